"""report.html: the verdict, and then what a pilot asks about, in that order."""

from typing import Any

import numpy as np

from lbc_pose.estimation.guidance.wave_off import WaveOffSettings
from lbc_pose.estimation.tally import USED
from lbc_pose.evaluation.link import GAP_S
from lbc_pose.evaluation.report.charts import DEGREES, Panel, chart, charts, grid
from lbc_pose.evaluation.report.markup import (
    UNKNOWN,
    Html,
    badge,
    bullets,
    document,
    folded,
    joined,
    number,
    section,
    table,
    tag,
    tiles,
)
from lbc_pose.evaluation.report.page_details import against_rtk, details, errors
from lbc_pose.evaluation.report.page_intervals import invalid_intervals
from lbc_pose.evaluation.report.pictures import Pictures
from lbc_pose.evaluation.report.track_charts import last_seconds, timeline, tracks
from lbc_pose.evaluation.summary import headlines

MAX_TOUCHDOWNS, OPEN_NOTES = 50, 6
OWN_WORD = "No truth was given: this is the system's own account, blind to any error that its tests miss."
TRACK = "In the ship's frame, so a rocking deck sways a distant track. ○: first pose. ×: invalid interval."
GRAZING = "A beam that grazes the deck scatters by a percent or two of the range. Look for a drift or a step."
PROTECTION_PANELS = (
    Panel("Position (m)", "protection_translation", limit="limit_translation", log=True),
    Panel("Attitude (°)", "protection_rotation", DEGREES, limit="limit_rotation"),
)
PLACE_PANEL = Panel("Aircraft: sideways in blue, height in orange (m)", "level")
RESIDUAL_PANELS = (
    Panel("Camera: edges from the model (px)", "residual_edges"),
    Panel("Laser: return less the expected range (m)", "residual_laser", dots=True, signed=True),
    Panel("IMU: attitude foreseen, from the camera's (°)", "residual_imu", DEGREES),
)
SENSORS = {"camera": ("edges", 1.0, " px"), "laser": ("laser", 1.0, " m"), "imu": ("imu", DEGREES, "°")}
TOUCHDOWN_COLUMNS = {
    "time_s": ("Time", 1, " s"),
    "miss_m": ("From the spot", 2, " m"),
    "forward_m": ("Ahead", 2, " m"),
    "port_m": ("To port", 2, " m"),
    "height_m": ("Height", 2, " m"),
    "protection_m": ("Protection", 2, " m"),
    "sink_m_s": ("Sink", 2, " m/s"),
    "drift_m_s": ("Along the deck", 2, " m/s"),
    "deck_roll_deg": ("Deck roll", 1, "°"),
    "deck_pitch_deg": ("Deck pitch", 1, "°"),
}


def render_page(
    summary: dict[str, Any], records: Any, pictures: Pictures, sent: dict[str, Any], settings: WaveOffSettings
) -> str:
    """`sent` has the series of each stream to the autopilot."""
    return document(
        f"{summary['verdict']['level'].upper()}: {summary['source']}",
        _verdict(summary),
        tiles(headlines(summary, brief=True)),
        timeline("Distance from the spot (m). Red: no valid pose. ▼: touchdown.", records, summary),
        section("track", "Track around the ship", _track(summary, records)),
        section("intervals", "Invalid intervals", invalid_intervals(summary, pictures.of_intervals)),
        section("touchdown", "Touchdown", _touchdown(summary, records, settings.spot_radius)),
        section("protection", "Protection levels", _protection(records)),
        section("sensors", "Sensors", _sensors(summary, records)),
        section("autopilot", "Sent to the autopilot", _autopilot(summary["autopilot"], sent)),
        section("errors", "Errors against the truth", errors(summary, records)),
        section("rtk", "Against the RTK tracks", against_rtk(summary["rtk"])) if "rtk" in summary else "",
        section("details", "For the engineer", details(summary, records, pictures.snapshots)),
    )


def _verdict(summary: dict[str, Any]) -> Html:
    verdict = summary["verdict"]
    headline, remedy, others = verdict["headline"], "", []
    for each in verdict["findings"]:
        linked = tag("a", each["text"], href=f"#{each['topic']}")
        if each["text"] == verdict["headline"]:
            headline, remedy = linked, each["remedy"]
        else:
            others.append(joined(badge(each["level"]), " ", linked, ". ", each["remedy"]))
    own_word = "" if summary["frames_with_truth"] else OWN_WORD
    return tag(
        "header",
        tag("h1", badge(verdict["level"]), " ", headline),
        remedy and tag("p", remedy, kind="remedy"),
        bullets(others),
        tag("p", f"{summary['source']}, {summary['duration_s']:.1f} s. {own_word}"),
        folded(
            f"Notes ({len(summary['notes'])})",
            bullets(summary["notes"]),
            is_open=len(summary["notes"]) <= OPEN_NOTES,
        ),
        kind=verdict["level"],
    )


def _track(summary: dict[str, Any], records: Any) -> Html:
    if not summary["valid_frames"]:
        return tag("p", "No pose was valid, so there is no track.")
    return joined(tag("p", TRACK), tracks([records], summary["ship_outline"], summary["invalid_intervals"]))


def _touchdown(summary: dict[str, Any], records: Any, spot_radius: float) -> Html:
    def moments(labelled: list[tuple[str, dict[str, Any]]]) -> Html:
        columns = {
            name: each for name, each in TOUCHDOWN_COLUMNS.items() if labelled[-1][1][name] is not None
        }
        rows = [
            (label, *(number(at[name], *each[1:]) for name, each in columns.items()))
            for label, at in labelled
        ]
        return table(("", *(each[0] for each in columns.values())), rows)

    if not (seen := summary["touchdowns"][-MAX_TOUCHDOWNS:]):
        nearest = summary["nearest"] and moments([("Nearest pose", summary["nearest"])])
        return joined(tag("p", "The poses show no touchdown."), nearest or "")
    return joined(
        tag("p", "The aircraft's origin against the spot, by its own poses. Speeds are from just before."),
        moments([("Came to rest" if each["at_rest"] else "Last pose", each) for each in seen]),
        last_seconds(records, seen[-1], spot_radius),
    )


def _protection(records: Any) -> Html:
    place = [
        {"time": records["time"], "level": np.where(records["valid"], records[f"protection_{way}"], np.nan)}
        for way in ("lateral", "vertical")
    ]
    if not (
        drawn := grid(*(chart([records], panel) for panel in PROTECTION_PANELS), chart(place, PLACE_PANEL))
    ):
        return tag("p", "No frame has protection levels.")
    meaning = "How wrong the pose can be, even with one fault. It is valid only under the red alert limits."
    return joined(tag("p", meaning), drawn)


def _sensors(summary: dict[str, Any], records: Any) -> Html:
    readings = {
        "camera": {USED: summary["valid_frames"], **summary["reasons"]},
        **summary.get("readings", {}),
    }
    rows = []
    for sensor, (name, scale, unit) in SENSORS.items():
        counts, residual = dict(readings.get(sensor, {})), summary["residuals"][name]
        total, used = sum(counts.values()), counts.pop(USED, 0)
        uncounted = UNKNOWN if residual or "readings" not in summary else "none"
        sizes = [number(residual and residual[key] * scale, 2, unit) for key in ("median", "p99")]
        unused = [f"{count}: {reason}" for reason, count in counts.items()]
        why = joined(*(tag("div", each) for each in unused[:2]), folded("More", bullets(unused[2:])))
        label = "IMU" if sensor == "imu" else sensor.title()
        rows.append((label, f"{used} of {total}" if total else uncounted, *sizes, why))
    cameras = [(name, each["frames"], each["led"]) for name, each in summary.get("cameras", {}).items()]
    return joined(
        table(("Sensor", "Readings used", "Median residual", "99th percentile", "Not used"), rows),
        table(("Camera", "Frames", "Valid poses that it led"), cameras),
        charts([records], RESIDUAL_PANELS),
        tag("p", GRAZING) if summary["residuals"]["laser"] else "",
    )


def _autopilot(link: dict[str, Any] | None, sent: dict[str, Any]) -> Html:
    if not link:
        return tag("p", "No MAVLink traffic was recorded, so what the autopilot was sent is not known.")
    rows, gaps, drawn = [], [], []
    for name, stream in link["streams"].items():
        latency = stream["latency_ms"]
        late = [number(latency[key], 0, " ms") if latency else "another clock" for key in ("median", "max")]
        rate, longest = number(stream["rate_hz"], 1, " Hz"), number(stream["longest_gap_s"], 2, " s")
        rows.append((name.capitalize(), stream["sent"], rate, *late, stream["gap_count"], longest))
        gaps += [
            (name.capitalize(), *(number(value, 1, " s") for value in gap.values())) for gap in stream["gaps"]
        ]
        panels = [Panel(f"Time between {name} (s)", "step", log=True)]
        drawn.append(
            charts([sent[name]], panels + [Panel(f"Latency of {name} (ms)", "latency")] * bool(latency))
        )
    meaning = (
        "As flown, whatever this replay's settings. Latency is from a message's own stamp to its sending."
    )
    header = "Stream", "Sent", "Rate", "Median latency", "Largest", f"Gaps over {GAP_S} s", "Longest"
    events = [(number(each["time_s"], 1, " s"), each["text"]) for each in link["events"]]
    return joined(
        tag("p", meaning if rows else "The link was recorded, but no target, beacon or set-point went out."),
        table(header, rows),
        *drawn,
        folded("The worst gaps", table(("Stream", "From", "For", "With a valid pose"), gaps)),
        folded(
            f"Texts, holds and landings ({len(events)} of {link['event_count']})", table(("Time", ""), events)
        ),
    )
