"""A picture of a ship folder, and one to choose a landing spot from."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from lbc_pose.geometry.rotation import approach_direction
from lbc_pose.ship.charts import Chart, save_figure, shaded
from lbc_pose.ship.convert import Upright
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.sightings import FAR_LENGTHS, NEAR_LENGTHS, Sighting
from lbc_pose.ship.spot import usual_radius

CLOSE_UP_RADII = 5  # how far the chart of the spot reaches
QUARTERS = {"port quarter": 45, "port bow": 135, "starboard bow": -135, "starboard quarter": -45}  # bearings
QUARTER_SLOPE = 25
COLUMNS = 6
OUTLINED = [withStroke(linewidth=2.5, foreground="white")]


def draw_preview(ship: Ship, sector: Sector, radius: float, path: Path) -> None:
    way, length, spot = sector.directions(1, 1)[0], ship.length, np.zeros(3)
    quarters = list(QUARTERS) if sector.all_round else []
    figure, axes, charts = _charted(ship, spot, radius, [["spot", "far", "near"], quarters[:2], quarters[2:]])
    for name in ("side", "top"):
        chart = charts[name]
        seen = ship.visible(ship.landmarks, chart.towards_viewer * 50 * length)
        _draw_landmarks(axes[name], chart.project(ship.landmarks), seen)
        reach = length * min(0.15, 0.25 * chart.aspect)
        _draw_frame(axes[name], chart.project(np.eye(4, 3, -1) * reach), 0.0)
    far, near = FAR_LENGTHS * length, max(NEAR_LENGTHS) * length
    _draw_sighting(axes["far"], Sighting.whole(ship, way * far, 400), f"On the approach at {far:.0f} m")
    _draw_sighting(axes["near"], Sighting.close(ship, way * near, 450), f"On the approach at {near:.0f} m")
    for name in quarters:
        eye = far * approach_direction(*np.radians([QUARTER_SLOPE, QUARTERS[name]]))
        _draw_sighting(axes[name], Sighting.whole(ship, eye, 500), f"From the {name}")
    figure.suptitle(
        f"{length:.1f} m long; the landing spot is at the axes' origin, {-ship.waterline_z:.1f} m above the "
        "waterline (blue). Hollow landmarks are hidden in that view."
    )
    save_figure(figure, path)


def draw_spot_chooser(upright: Upright, radius: float, path: Path) -> None:
    """For a ship that has no good landing spot yet."""
    ship = Ship(upright.mesh, upright.draught)
    spot = upright.spot if upright.spot is not None and np.isfinite(upright.spot).all() else None
    if spot is not None and upright.on_top:
        down = np.array([[0.0, 0.0, -1.0]])
        spot = spot + down[0] * min(ship.rays.cast(spot, down)[0][0], spot[2])
    figure, _, _ = _charted(ship, spot, radius, [] if spot is None else [["spot"]])
    figure.suptitle(f"Choose a landing spot that is flat and clear for {radius:.2g} m around")
    save_figure(figure, path)


def _charted(
    ship: Ship, spot: np.ndarray | None, radius: float, panels: list[list[str]]
) -> tuple[Figure, dict[str, Axes], dict[str, Chart]]:
    """A figure with the ship from starboard and from above, and rows of up to three panels."""
    charts = {"side": Chart.whole(ship, 2), "top": Chart.whole(ship, 1)}
    rows: list[Any] = [[name] * COLUMNS for name in charts]
    heights = [min(chart.aspect, 0.45) for chart in charts.values()]
    if spot is not None:
        charts["spot"] = Chart.around(ship, spot, CLOSE_UP_RADII * max(radius, usual_radius(ship.mesh)))
    for row in filter(None, panels):
        rows.append(np.repeat(row, COLUMNS // len(row)).tolist())
        heights.append(0.3)
    figure = Figure(figsize=(14, 13 * sum(heights) + 0.9 * len(rows) + 0.3), layout="constrained")
    axes = figure.subplot_mosaic(rows, height_ratios=heights)
    for (name, chart), title in zip(
        charts.items(), ("From starboard", "From above", "The spot"), strict=False
    ):
        chart.draw(axes[name])
        axes[name].set_title(title)
        if spot is not None:
            chart.mark(axes[name], spot, radius)
    return figure, axes, charts


def _draw_sighting(axes: Axes, view: Sighting, title: str) -> None:
    camera, distance = view.camera, view.camera_from_ship.distance
    axes.imshow(shaded(*view.surfaces(), view.ship.waterline_z))
    axes.set(autoscale_on=False, title=title)
    axes.set_axis_off()
    _draw_landmarks(axes, *view.locate(view.ship.landmarks))
    reach = min(0.15 * camera.width, 0.25 * camera.height) / camera.fx * distance
    ends = camera.project(view.camera_from_ship.apply(np.eye(4, 3, -1) * reach))
    _draw_frame(axes, ends, 0.03 * camera.width)
    axes.plot(*ends[0], "o", color="magenta", zorder=4)


def _draw_landmarks(axes: Axes, places: np.ndarray, seen: np.ndarray) -> None:
    fill = np.where(seen, "yellow", "none")
    axes.scatter(places[:, 0], places[:, 1], s=36, edgecolors="darkorange", facecolors=fill, zorder=3)
    for number in np.flatnonzero(seen):
        label = axes.annotate(str(number + 1), places[number], (4, 4), textcoords="offset points")
        label.set(path_effects=OUTLINED, in_layout=False)


def _draw_frame(axes: Axes, ends: np.ndarray, shortest: float) -> None:
    """`ends` are the origin and the tips of the ship's three axes."""
    origin, *tips = ends
    for tip, name, colour in zip(tips, ("x bow", "y port", "z up"), ("red", "green", "blue"), strict=True):
        if np.linalg.norm(tip - origin) > shortest:
            axes.plot(*np.transpose([origin, tip]), color=colour, linewidth=2)
            axes.text(tip[0], tip[1], name, color=colour, path_effects=OUTLINED, clip_on=True)
