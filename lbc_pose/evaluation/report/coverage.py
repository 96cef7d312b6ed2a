"""A ship's coverage as a picture, and in words along the two usual ways in."""

from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lbc_pose.evaluation.coverage import FACINGS, Coverage, Sight
from lbc_pose.perception.detector import MIN_LANDMARKS
from lbc_pose.ship.charts import SKY, Chart, draw_grid, save_figure

LEGEND = {
    Sight.TOO_FEW: (f"fewer than {MIN_LANDMARKS} landmarks in view", "white"),
    Sight.TOO_SMALL: ("too small in the image", "mediumorchid"),
    Sight.WHEN_LEVEL: ("enough when level, not at every tilt", "orange"),
    Sight.ENOUGH: ("enough", "seagreen"),
}
COLOURS = to_rgba_array([LEGEND[sight][1] for sight in Sight], alpha=0.6)
CELLS = 72  # across a panel
CLOSE_REACH = 12.0  # metres
NEAREST, FARTHEST_LENGTHS, STEPS = 0.2, 100.0, 500


def describe_coverage(coverage: Coverage) -> str:
    distances = np.geomspace(FARTHEST_LENGTHS * coverage.ship.length, NEAREST, STEPS)
    paths = {
        "On the approach": coverage.ship.sector.directions(1, 1)[0],
        "Straight down": np.array([0.0, 0.0, 1.0]),
    }
    lines = []
    for name, way in paths.items():
        for facing in FACINGS if way[:2].any() else FACINGS[:1]:
            sights = coverage.at(distances[:, None] * way, facing)
            lines += [
                f"{name}, facing {facing}",
                f"  level:         {_stretches(distances, sights >= Sight.WHEN_LEVEL)}",
                f"  at every tilt: {_stretches(distances, sights == Sight.ENOUGH)}",
            ]
    return "\n".join(lines)


def _stretches(distances: np.ndarray, enough: np.ndarray) -> str:
    runs = [list(run) for good, run in groupby(range(len(enough)), enough.__getitem__) if good]
    ends = [[f"{end:.{0 if end >= 10 else 1}f}" for end in distances[[run[0], run[-1]]]] for run in runs]
    return ", ".join(f"{first} to {last} m" for first, last in ends) or "nowhere"


def draw_coverage(coverage: Coverage, reach: float, height: float, path: Path) -> None:
    """Out to `reach` metres from the spot, with the plan at `height` above it."""
    ship, close = coverage.ship, min(CLOSE_REACH, reach / 2)
    panels = [
        (f"plan at {height:g} m above the deck", 1, (-reach, -reach, height), (reach, reach, height)),
        ("side view through the spot", 2, (-reach, 0, ship.waterline_z), (reach, 0, reach)),
        ("the same, close to the spot", 2, (-close, 0, -close / 6), (close, 0, close)),
    ]
    charts = [Chart(ship, upward, np.array(low), np.array(high), 600) for _, upward, low, high in panels]
    figure = Figure(figsize=(14, 16), layout="constrained")
    rows = figure.subplots(len(charts), len(FACINGS), height_ratios=[chart.aspect for chart in charts])
    for row, chart, (title, *_) in zip(rows, charts, panels, strict=True):
        image = chart.image()
        backdrop = np.where((image == SKY).all(axis=2), 1.0, 0.2 + 0.5 * image.mean(axis=2))
        for axes, facing in zip(row, FACINGS, strict=True):
            _draw_panel(axes, chart, backdrop, coverage, facing)
            axes.set_title(f"Facing {facing}: {title}")
    patches = [Patch(fc=COLOURS[sight], ec="grey", label=LEGEND[sight][0]) for sight in reversed(Sight)]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches))
    figure.suptitle(f"Where the aircraft sees enough of the ship, tilting by {np.degrees(coverage.tilt):g}°")
    save_figure(figure, path)


def _draw_panel(axes: Axes, chart: Chart, backdrop: np.ndarray, coverage: Coverage, facing: str) -> None:
    shape = (int(np.clip(chart.aspect * CELLS, 1, CELLS)), CELLS)
    sights = coverage.at(chart.places(shape), facing).reshape(shape)
    extent = (chart.low[0], chart.high[0], chart.low[chart.upward], chart.high[chart.upward])
    axes.imshow(backdrop, origin="lower", extent=extent, cmap="gray", vmin=0, vmax=1)
    axes.imshow(COLOURS[sights], origin="lower", extent=extent, interpolation="nearest")
    upward = "metres to port" if chart.upward == 1 else "metres above the spot"
    axes.set(autoscale_on=False, xlabel="metres ahead of the spot", ylabel=upward)
    axes.plot(0, 0, "+", color="magenta", markersize=10)
    draw_grid(axes, 14, "grey")
