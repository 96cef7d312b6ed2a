"""Charts of a number in each frame, as SVG. No text of a user's goes into one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from lbc_pose.evaluation.report.markup import Html, tag

MAX_POINTS = 1000
MIN_TRAVEL = 0.005  # of the range; a hover or a bench run is drawn against time instead
BLUE, GREY, RED = "#1565c0", "#90a4ae", "#c62828"
COLOURS = (BLUE, "#e07b00", "#00897b", "#8e24aa", "#6d4c41", "#d81b60", "#7c8b00", "#37474f")
SMALL, WIDE = (3.9, 2.1), (5.9, 2.9)  # inches
DEGREES = 180 / np.pi
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lbc_pose",  # the same results give the same file
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceff1",
    "lines.linewidth": 1.0,
}
AXIS_LABELS = {"time": "time (s)", "true_range": "true range (m)", "distance": "distance from the spot (m)"}


class Panel(NamedTuple):
    title: str
    y: str
    scale: float = 1.0
    x: str = "time"
    sigma: str = ""  # drawn as a 3σ band about the value, or about zero for an error
    limit: str = ""
    log: bool = False
    dots: bool = False  # for what only some frames have
    signed: bool = False


class Chart:
    """Draw on its axes inside `drawn`; then it has its `html`."""

    html = Html()

    @contextmanager
    def drawn(self, title: str, size: tuple[float, float]) -> Iterator[Any]:
        with rc_context(STYLE):
            figure, svg = Figure(figsize=size), StringIO()
            figure.subplots_adjust(0.58 / size[0], 0.42 / size[1], 1 - 0.1 / size[0], 1 - 0.1 / size[1])
            axes = figure.add_subplot()
            axes.locator_params(axis="x", nbins=round(1.3 * size[0]))
            axes.locator_params(axis="y", nbins=4)
            yield axes
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        text = svg.getvalue()
        self.html = tag("figure", Html(text[text.index("<svg") :]), tag("figcaption", title))


def charts(runs: Sequence[Any], panels: Iterable[Panel]) -> Html:
    """A line for each run's records, unless None. Panels without data are left out, so it may be empty."""
    return grid(*(chart(runs, panel) for panel in panels))


def chart(runs: Sequence[Any], panel: Panel) -> Html:
    canvas = Chart()
    if shown := {i: run for i, run in enumerate(runs) if run is not None and np.isfinite(run[panel.y]).any()}:
        with canvas.drawn(panel.title, SMALL) as axes:
            _draw(axes, shown, panel)
    return canvas.html


def grid(*figures: Html, kind: str = "charts") -> Html:
    return tag("div", *figures, kind=kind) if any(figures) else Html()


def extremes(values: np.ndarray) -> np.ndarray:
    """Indices that thin a long series but keep its peaks, and any gap that would show."""
    if len(values) <= MAX_POINTS:
        return np.arange(len(values))
    kept = []
    for bucket in np.array_split(np.arange(len(values)), MAX_POINTS // 2):
        known = bucket[np.isfinite(values[bucket])]
        kept += [known[values[known].argmin()], known[values[known].argmax()]] if len(known) else [bucket[0]]
    return np.unique(kept)


def evenly(indices: np.ndarray, most: int = MAX_POINTS) -> np.ndarray:
    return indices[np.linspace(0, len(indices) - 1, min(len(indices), most)).round().astype(int)]


def plot(axes: Any, x: np.ndarray, y: np.ndarray, colour: str) -> None:
    """A point between two gaps is drawn too."""
    lone = np.isfinite(y) & ~np.isfinite(np.append(y[1:], np.nan)) & ~np.isfinite(np.append(np.nan, y[:-1]))
    axes.plot(x, y, color=colour)
    axes.plot(x[lone], y[lone], ".", color=colour, markersize=3)


def use_log_scale(axes: Any) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.set_ylim(10 ** np.floor(np.log10(low)), max(high, 10 ** np.floor(np.log10(low) + 1)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _draw(axes: Any, runs: dict[int, Any], panel: Panel) -> None:
    along = np.concatenate([run[panel.x] for run in runs.values()])
    is_error = panel.x == "true_range"
    if panel.x != "time" and not np.nanstd(along) >= MIN_TRAVEL * abs(np.nanmean(along)):
        panel = panel._replace(x="time")
    for index, run in runs.items():
        kept = evenly(np.flatnonzero(np.isfinite(run[panel.y]))) if panel.dots else extremes(run[panel.y])
        x, y = run[panel.x][kept], run[panel.y][kept] * panel.scale
        if panel.dots:
            axes.plot(x, y, ".", color=COLOURS[index], markersize=3)
        else:
            plot(axes, x, y, COLOURS[index])
        if panel.limit:
            axes.plot(x, run[panel.limit][kept] * panel.scale, "--", color=RED)
        if panel.sigma:
            _band(axes, x, y, 3 * run[panel.sigma][kept] * panel.scale, is_error)
    if panel.log and (y > 0).any():
        use_log_scale(axes)
    elif not panel.signed:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    if panel.limit:  # a coasting pose's level would flatten everything else
        axes.set_ylim(top=np.fmin(axes.get_ylim()[1], 1.5 * panel.scale * np.fmax.reduce(run[panel.limit])))
    if panel.x == "time":
        axes.set_xlim(0, max(1e-3, *(run["time"][-1] for run in runs.values())))
    else:
        axes.invert_xaxis()
    axes.set_xlabel(AXIS_LABELS[panel.x])


def _band(axes: Any, x: np.ndarray, y: np.ndarray, spread: np.ndarray, is_error: bool) -> None:
    low, high = (np.zeros_like(y), spread) if is_error else (y - spread, y + spread)
    axes.fill_between(x, low, high, color=GREY, alpha=0.35, linewidth=0)
    if np.isfinite(spread).any():  # the first frames' sigmas would flatten everything else
        usual = float(np.nanpercentile(spread, 90))
        top = max(np.nanmax(y), usual) * 1.2 if is_error else np.nanmax(y) + usual
        axes.set_ylim(np.nanmin(y) - usual - 1e-9, top)
