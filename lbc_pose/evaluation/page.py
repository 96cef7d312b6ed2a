"""report.html: one file that loads nothing and runs no script."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from typing import Any, NamedTuple

from lbc_pose.evaluation import charts
from lbc_pose.evaluation.summary import headlines

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2529; background: #fff; max-width: 1180px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { margin-bottom: 0 } h2 { margin: 1.6em 0 .2em; border-bottom: 1px solid #cfd8dc }
p, figcaption, dt { color: #52646d; margin: .3em 0 }
svg, img { width: 100%; height: auto }
dl, .frames { display: grid; gap: .8em; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr)) }
.frames { grid-template-columns: repeat(auto-fill, minmax(340px, 1fr)) }
dl div { background: #f1f5f7; border-radius: 6px; padding: .5em .9em }
dd { margin: 0; font-size: 1.3em; font-weight: 600 } figure { margin: 0 }
.warning { background: #fff3e0; border-left: 4px solid #ef6c00; color: inherit; padding: .5em .9em }
table { border-collapse: collapse; margin: .6em 0 } th, td { padding: .2em 1.6em .2em 0; text-align: right }
th:first-child, td:first-child { text-align: left } tr + tr { border-top: 1px solid #eceff1 }
"""
ERROR_ROWS = {
    "rotation_deg": "Rotation (°)",
    "translation_percent": "Translation (% of range)",
    "translation_m": "Translation (m)",
    "viewpoint_m": "Camera position in the ship frame (m)",
}


class Snapshot(NamedTuple):
    caption: str
    jpeg: bytes


def render_page(summary: dict[str, Any], records: Any, snapshots: list[Snapshot]) -> str:
    warnings = list(summary["notes"])
    if summary["misleading_frames"]:
        count = summary["misleading_frames"]
        warnings.insert(
            0, f"{count} poses marked valid are further from the truth than the default alert limits"
        )
    tiles = "".join(f"<div><dt>{label}</dt><dd>{value}</dd></div>" for label, value in headlines(summary))
    timings = {"Whole frame": summary["ms"], **summary["stage_ms"]}
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>lbc_pose report: {escape(summary['source'])}</title><style>{STYLE}</style>",
            f"<h1>Approach report</h1><p>{escape(summary['source'])}</p>",
            *(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
            f"<dl>{tiles}</dl>",
            "<h2>Error against range</h2>",
            _errors(summary, records),
            "<h2>State over time</h2>",
            charts.chart(records, charts.STATE_PANELS),
            _table(("Why frames were not valid", "Frames"), summary["reasons"].items()),
            *(
                _table((f"What became of the {sensor} readings", "Readings"), counts.items())
                for sensor, counts in summary.get("readings", {}).items()
            ),
            _table(
                ("Camera", "Frames", "Valid poses that it led"),
                ((name, each["frames"], each["led"]) for name, each in summary.get("cameras", {}).items()),
            ),
            "<h2>Landing guidance</h2>",
            _guidance(records),
            _calibration(summary["calibration"], summary.get("calibration_of")),
            "<h2>Timings</h2>",
            charts.chart(records, charts.TIMING_PANELS),
            _statistics_table("Milliseconds, where the stage ran", timings),
            "<h2>Frames</h2><p>The model at the estimated pose, enlarged. Green is valid; orange is not.</p>",
            f'<div class="frames">{"".join(map(_figure, snapshots))}</div></html>\n',
        ]
    )


def _errors(summary: dict[str, Any], records: Any) -> str:
    if not summary["scored_frames"]:
        cause = "No frame with truth is valid" if summary["frames_with_truth"] else "There is no truth"
        return f"<p>{cause}, so there are no errors to show.</p>"
    consistency = (
        f"{summary['nees_position']:.2f} for position and {summary['nees_rotation']:.2f} for rotation"
    )
    return (
        f"<p>Valid frames only. Grey is the reported 3σ. Mean NEES, ideally 3, is {consistency}.</p>"
        + charts.chart(records, charts.ERROR_PANELS)
        + _statistics_table("Error", {label: summary[name] for name, label in ERROR_ROWS.items()})
    )


def _guidance(records: Any) -> str:
    svg = charts.chart(records, charts.GUIDANCE_PANELS)
    return f"<p>In the ship frame. Grey is ±3σ.</p>{svg}" if svg else "<p>No frame has valid guidance.</p>"


def _calibration(terms: dict[str, dict[str, float]], camera: str | None) -> str:
    title = f"Calibration of the camera {escape(camera)}" if camera else "Calibration"
    rows = [(name, f"{term['value']:.4g}", f"{term['sigma']:.2g}") for name, term in terms.items()]
    units = (
        "<p>The truth less your files, at the last valid pose: shares, pixels, seconds, radians, metres.</p>"
    )
    return f"<h2>{title}</h2>{units}{_table(('Term', 'Estimate', 'Sigma'), rows)}" if rows else ""


def _statistics_table(title: str, rows: dict[str, dict[str, float] | None]) -> str:
    cells = [(name, *(f"{value:.3f}" for value in row.values())) for name, row in rows.items() if row]
    return _table((title, "Mean", "Median", "99th percentile", "Largest"), cells)


def _table(header: tuple[str, ...], rows: Iterable[tuple]) -> str:
    def line(tag: str, cells: tuple) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table>{line('th', header)}{body}</table>" if body else ""


def _figure(snapshot: Snapshot) -> str:
    source, caption = f"data:image/jpeg;base64,{b64encode(snapshot.jpeg).decode()}", escape(snapshot.caption)
    return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
