"""The report's parts that need truth, or that only an engineer reads."""

from typing import Any

from lbc_pose.evaluation.report.charts import DEGREES, Panel, charts
from lbc_pose.evaluation.report.markup import Html, folded, joined, photo, table, tag
from lbc_pose.evaluation.report.pictures import Picture

ERROR_ROWS = {
    "rotation_deg": "Rotation (°)",
    "translation_percent": "Translation (% of range)",
    "translation_m": "Translation (m)",
    "viewpoint_m": "Camera position in the ship frame (m)",
}
ERROR_PANELS = (
    Panel("Rotation error (°)", "rotation_deg", x="true_range", sigma="rotation_sigma_deg"),
    Panel(
        "Translation error (% of range)",
        "translation_percent",
        x="true_range",
        sigma="translation_sigma_percent",
    ),
    Panel("Camera position error in the ship frame (m)", "viewpoint_m", x="true_range"),
)
GUIDANCE_PANELS = tuple(
    Panel(title, name, scale, sigma=f"{name}_sigma", signed=True)
    for title, name, scale in (
        ("Distance to go (m)", "distance_to_go", 1.0),
        ("Glide path deviation (m)", "glide_deviation", 1.0),
        ("Centreline deviation (m)", "centreline_deviation", 1.0),
        ("Closing speed (m/s)", "closing_speed", 1.0),
        ("Time to touchdown (s)", "time_to_touchdown", 1.0),
        ("Deck roll (°)", "deck_roll", DEGREES),
        ("Deck pitch (°)", "deck_pitch", DEGREES),
    )
)
WAVE_OFF_PANELS = (
    Panel("Glide path: wave-off", "wave_off"),
    Panel("Vertical: wave-off", "vertical_wave_off"),
)
TIMING_PANEL = Panel("Time a frame (ms)", "ms", log=True)


def errors(summary: dict[str, Any], records: Any) -> Html:
    if not summary["scored_frames"]:
        cause = "No frame with truth is valid" if summary["frames_with_truth"] else "There is no truth"
        return tag("p", f"{cause}, so there are no errors to show.")
    nees = f"{summary['nees_position']:.2f} for position and {summary['nees_rotation']:.2f} for rotation"
    within = f"{100 * summary['within_3_sigma']:.1f} % of the errors"
    return joined(
        tag(
            "p",
            f"Valid frames only. Grey is the reported 3σ, which holds {within}. "
            f"Mean NEES, ideally 3, is {nees}.",
        ),
        charts([records], ERROR_PANELS),
        _statistics("Error", {label: summary[name] for name, label in ERROR_ROWS.items()}),
    )


def against_rtk(rtk: dict[str, Any]) -> Html:
    if not rtk["frames"]:
        return tag("p", "No valid pose has a fixed solution in both tracks.")
    text = (
        f"The distance between the two antennas, in {rtk['frames']} valid frames: ours less theirs is "
        f"{rtk['bias_m']:+.2f} m on average. The tracks show no error of attitude, nor any across that line."
    )
    return joined(tag("p", text), _statistics("Error", {"Metres": rtk["error_m"], "%": rtk["error_percent"]}))


def details(summary: dict[str, Any], records: Any, snapshots: list[Picture]) -> Html:
    raised = [panel for panel in WAVE_OFF_PANELS if (records[panel.y] == 1).any()]
    guidance = charts([records], (*GUIDANCE_PANELS, *raised))
    return joined(
        folded(
            "Landing guidance",
            tag("p", "In the ship frame. Grey is ±3σ." if guidance else "No frame has valid guidance."),
            guidance,
            table(
                ("Why a valid pose was waved off the glide path", "Frames"),
                summary["wave_off_reasons"].items(),
            ),
        ),
        _calibration(summary["calibration"], summary.get("calibration_of")),
        folded(
            "Timings",
            charts([records], [TIMING_PANEL]),
            _statistics(
                "Milliseconds, where the stage ran", {"Whole frame": summary["ms"], **summary["stage_ms"]}
            ),
        ),
        folded(
            "Frames",
            tag("p", "The model at the estimated pose, enlarged. Green is valid; orange is not."),
            tag("div", *(photo(*snapshot) for snapshot in snapshots), kind="cards"),
        ),
        folded("Settings that were given", table(("Setting", "Value"), summary["settings"].items())),
    )


def _calibration(terms: dict[str, dict[str, float]], camera: str | None) -> Html:
    rows = [(name, f"{term['value']:.4g}", f"{term['sigma']:.2g}") for name, term in terms.items()]
    units = "The truth less your files, at the last valid pose: shares, pixels, seconds, radians, metres."
    title = f"Calibration of the camera {camera}" if camera else "Calibration"
    return folded(title, tag("p", units), table(("Term", "Estimate", "Sigma"), rows)) if rows else Html()


def _statistics(title: str, rows: dict[str, dict[str, float] | None]) -> Html:
    cells = [(name, *(f"{value:.3f}" for value in row.values())) for name, row in rows.items() if row]
    return table((title, "Mean", "Median", "99th percentile", "Largest"), cells)
