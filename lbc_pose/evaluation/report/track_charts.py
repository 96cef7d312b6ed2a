"""The flight against the clock and around the ship, with its losses marked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Circle, Polygon

from lbc_pose.evaluation.intervals import Interval, gravest_first, lost_until
from lbc_pose.evaluation.report.charts import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    WIDE,
    Chart,
    evenly,
    extremes,
    plot,
    use_log_scale,
)
from lbc_pose.evaluation.report.markup import Html, tag

TIME_BINS, MAX_TRACK_POINTS, MAX_MARKS, MAX_LABELS = 500, 3000, 100, 6
LABEL_ROOM = 0.06  # of a small chart's width
BREAK_S = 0.5  # without a pose, across which a track is not joined
WIDE_SPAN = 20.0  # of distances, as a ratio, beyond which they are drawn by their logarithm
LAST_S, AFTER_S = 6.0, 2.0  # around a touchdown


def timeline(title: str, records: Any, summary: dict[str, Any], colour: str = BLUE) -> Html:
    """Red rises to the share of each moment that had no valid pose."""
    if not len(records):
        return Html()
    intervals, kept = summary["invalid_intervals"], extremes(records["distance"])
    edges, width = np.linspace(0, max(records["time"][-1], 1e-3), TIME_BINS + 1, retstep=True)
    lost = np.append(np.diff(lost_until(intervals, edges)) / width, 0)
    with (chart := Chart()).drawn(title, (11.8, 1.9)) as axes:
        upright = axes.get_xaxis_transform()
        axes.fill_between(edges, lost, step="post", transform=upright, color=RED, alpha=0.3, linewidth=0)
        plot(axes, records["time"][kept], distances := records["distance"][kept], colour)
        gravest = gravest_first(intervals)[:MAX_LABELS]
        middles = [each["start_s"] + each["seconds"] / 2 for each in gravest]
        for label, middle in _labels(gravest, middles, edges[-1] / 2):
            axes.text(middle, 0.92, label, transform=upright, color=RED, ha="center")
        for touchdown in summary["touchdowns"][:MAX_MARKS]:
            axes.plot(touchdown["time_s"], 0.04, "v", transform=upright, color="black")
        if not summary["valid_frames"]:
            axes.set_yticks([])
        elif np.nanmax(distances) > WIDE_SPAN * np.nanmin(distances):
            use_log_scale(axes)
        else:
            axes.set_ylim(0, 1.15 * np.nanmax(distances))
        axes.set(xlabel="time (s)", xlim=(0, edges[-1]))
    return tag("div", chart.html, kind="charts wide")


def tracks(runs: Sequence[Any], outline: list[list[float]], intervals: list[Interval]) -> Html:
    """From above and from the side, for each run's records."""
    placed = [each for each in gravest_first(intervals) if each["distance_m"] is not None][:MAX_MARKS]
    lines = [_track(records) for records in runs]
    with (plan := Chart()).drawn("From above: bow to the right, port side up", WIDE) as axes:
        _ship(axes, outline)
        for (x, y, _), colour in zip(lines, COLOURS, strict=False):
            plot(axes, x, y, colour)
            axes.plot(x[:1], y[:1], "o", color=colour, markerfacecolor="white")
        _marks(
            axes, placed, [_level(each) * -np.exp(-1j * np.radians(each["bearing_deg"])) for each in placed]
        )
    with (side := Chart()).drawn("Height above the spot (m)", WIDE) as axes:
        axes.plot(0, 0, "+", color="black")
        for (x, y, z), colour in zip(lines, COLOURS, strict=False):
            plot(axes, np.hypot(x, y), z, colour)
        _marks(axes, placed, [complex(_level(each), each["height_m"]) for each in placed])
        axes.set_xlabel("distance from the spot, along the deck (m)")
        axes.invert_xaxis()
    return tag("div", plan.html, side.html, kind="charts wide")


def last_seconds(records: Any, touchdown: dict[str, Any], spot_radius: float) -> Html:
    times = records["time"] - touchdown["time_s"]
    shown = (times > -LAST_S) & (times < AFTER_S)
    last = records[shown]
    with (plan := Chart()).drawn(
        f"The last {LAST_S:g} s from above, and the spot's clear deck", WIDE
    ) as axes:
        _ship(axes, [])
        axes.add_patch(Circle((0, 0), spot_radius, color=GREY, alpha=0.35, linewidth=0))
        plot(axes, last["aircraft_x"], last["aircraft_y"], BLUE)
        axes.plot(touchdown["forward_m"], touchdown["port_m"], "v", color="black")
    with (side := Chart()).drawn("Height above the spot (m)", WIDE) as axes:
        plot(axes, times[shown], last["aircraft_z"], BLUE)
        axes.plot(0, touchdown["height_m"], "v", color="black")
        axes.axhline(0, color=GREY)
        axes.set_xlabel("time from the touchdown (s)")
    return tag("div", plan.html, side.html, kind="charts wide")


def _track(records: Any) -> np.ndarray:
    """(3, n), with NaN where it breaks."""
    valid = np.flatnonzero(records["valid"] == 1)
    piece = np.cumsum(np.diff(records["time"][valid], prepend=0) > BREAK_S)
    kept = evenly(np.arange(len(valid)), MAX_TRACK_POINTS)
    places = np.array([records[f"aircraft_{axis}"][valid[kept]] for axis in "xyz"])
    return np.insert(places, np.flatnonzero(np.diff(piece[kept])) + 1, np.nan, axis=1)


def _ship(axes: Any, outline: list[list[float]]) -> None:
    if outline:
        axes.add_patch(Polygon(outline, color=GREY, alpha=0.6, linewidth=0))
    axes.plot(0, 0, "+", color="black")
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_xlabel("ahead of the spot (m)")


def _level(interval: Interval) -> float:
    return max(interval["distance_m"] ** 2 - interval["height_m"] ** 2, 0.0) ** 0.5


def _marks(axes: Any, intervals: list[Interval], places: list[complex]) -> None:
    axes.plot(np.real(places), np.imag(places), "x", color=RED, markersize=5)
    for label, place in _labels(intervals, places, max(axes.dataLim.size)):
        axes.annotate(label, (place.real, place.imag), (3, 4), textcoords="offset points", color=RED)


def _labels(intervals: list[Interval], places: Sequence[Any], span: float) -> list[tuple[int, Any]]:
    """The numbers and places of the first few, less any that would overlap an earlier one."""
    labels: list[tuple[int, Any]] = []
    for interval, place in zip(intervals[:MAX_LABELS], places, strict=False):
        if all(abs(place - other) > LABEL_ROOM * span for _, other in labels):
            labels.append((interval["number"], place))
    return labels
