"""The report's charts, as SVG."""

from io import StringIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from lbc_pose.evaluation.frame_log import STATES

MAX_POINTS = 1500
MIN_TRAVEL = 0.005  # of the range; a hover or a bench run is drawn against time instead
BLUE, GREY, RED = "#1565c0", "#90a4ae", "#c62828"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lbc_pose",  # the same results give the same file
    "font.size": 9,
    "axes.grid": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceff1",
    "lines.linewidth": 1.0,
}
AXIS_LABELS = {"time": "time (s)", "true_range": "true range (m)", "aircraft_x": "x, towards the bow (m)"}


class Panel(NamedTuple):
    title: str
    x: str
    y: str
    sigma: str = ""  # drawn as a 3σ band about the value, or about zero for an error
    scale: float = 1.0


ERROR_PANELS = (
    Panel("Rotation error (°)", "true_range", "rotation_deg", "rotation_sigma_deg"),
    Panel("Translation error (% of range)", "true_range", "translation_percent", "translation_sigma_percent"),
    Panel("Camera position error in the ship frame (m)", "true_range", "viewpoint_m"),
)
STATE_PANELS = (
    Panel("State", "time", "state"),
    Panel("Range (m)", "time", "range"),
    Panel("Wave-off", "time", "wave_off"),
)
GUIDANCE_PANELS = (
    Panel("Aircraft above the landing spot, z (m)", "aircraft_x", "aircraft_z"),
    Panel("Aircraft to port, y (m)", "aircraft_x", "aircraft_y"),
    *(
        Panel(title, "time", name, f"{name}_sigma", scale)
        for title, name, scale in (
            ("Distance to go (m)", "distance_to_go", 1.0),
            ("Glide path deviation (m)", "glide_deviation", 1.0),
            ("Centreline deviation (m)", "centreline_deviation", 1.0),
            ("Closing speed (m/s)", "closing_speed", 1.0),
            ("Time to touchdown (s)", "time_to_touchdown", 1.0),
            ("Deck roll (°)", "deck_roll", 180 / np.pi),
            ("Deck pitch (°)", "deck_pitch", 180 / np.pi),
        )
    ),
)
TIMING_PANELS = (Panel("Time a frame (ms)", "time", "ms"),)


def chart(records: Any, panels: tuple[Panel, ...]) -> str:
    """Panels without data are left out; without any, the result is empty."""
    shown = [panel for panel in panels if np.isfinite(records[panel.y]).any()]
    if not shown:
        return ""
    columns = min(len(shown), 3)
    rows = -(-len(shown) // columns)
    with rc_context(STYLE):
        figure = Figure(figsize=(11.5, 2.6 * rows))
        figure.subplots_adjust(0.07, 0.18 / rows, 0.99, 1 - 0.1 / rows, wspace=0.2, hspace=0.45)
        for index, panel in enumerate(shown, 1):
            _draw(figure.add_subplot(rows, columns, index), records[_extremes(records[panel.y])], panel)
        svg = StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]


def _extremes(values: np.ndarray) -> np.ndarray:
    """Indices that thin a long series but keep its peaks and its gaps."""
    if len(values) <= MAX_POINTS:
        return np.arange(len(values))
    kept = []
    for bucket in np.array_split(np.arange(len(values)), MAX_POINTS // 2):
        known = np.nan_to_num(values[bucket], nan=-np.inf)
        kept += [bucket[known.argmin()], bucket[known.argmax()]]
    return np.unique(kept)


def _draw(axes: Any, records: Any, panel: Panel) -> None:
    is_error = panel.x == "true_range"
    if panel.x != "time" and np.nanstd(records[panel.x]) < MIN_TRAVEL * abs(np.nanmean(records[panel.x])):
        panel = panel._replace(x="time")
    x, y = records[panel.x], records[panel.y] * panel.scale
    levels = {"state": [state.value for state in STATES], "wave_off": ["no", "yes"]}.get(panel.y)
    colour = RED if panel.y == "wave_off" else BLUE
    axes.locator_params(nbins=5)
    axes.plot(x, y, color=colour, drawstyle="steps-post" if levels else "default")
    lone = np.isfinite(y) & ~np.isfinite(np.append(y[1:], np.nan)) & ~np.isfinite(np.append(np.nan, y[:-1]))
    axes.plot(x[lone], y[lone], ".", color=colour, markersize=3)
    if panel.sigma:
        spread = 3 * records[panel.sigma] * panel.scale
        low, high = (np.zeros_like(y), spread) if is_error else (y - spread, y + spread)
        axes.fill_between(x, low, high, color=GREY, alpha=0.35, linewidth=0)
        if np.isfinite(spread).any():  # the first frames' sigmas would flatten everything else
            usual = float(np.nanpercentile(spread, 90))
            top = max(np.nanmax(y), usual) * 1.2 if is_error else np.nanmax(y) + usual
            axes.set_ylim(np.nanmin(y) - usual - 1e-9, top)
    if is_error:
        axes.set_ylim(bottom=0)
        axes.xaxis.set_inverted(panel.x == "true_range")
    if levels:
        axes.set_yticks(range(len(levels)), levels)
        axes.set_ylim(-0.5, len(levels) - 0.5)
    if panel.y == "ms":
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.set_ylim(min(np.nanmin(y[y > 0], initial=1), 0.1), max(np.nanmax(y) * 1.5, 10))
    axes.set(title=panel.title, xlabel=AXIS_LABELS[panel.x])
