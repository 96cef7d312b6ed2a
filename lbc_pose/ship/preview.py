"""A picture of a ship folder, and what is worth a second look in it."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from lbc_pose.files import atomic_path
from lbc_pose.ship.charts import Chart, shaded
from lbc_pose.ship.convert import Upright, looks_reversed
from lbc_pose.ship.landmarks import FEWEST_LANDMARKS
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.sightings import FAR_LENGTHS, NEAR_LENGTHS, Sighting, far_sightings, near_sightings
from lbc_pose.ship.spot import usual_radius

CLOSE_UP_RADII = 5  # how far the chart of the spot reaches
FEWEST_NEAR_LANDMARKS = 4
FEWEST_EDGE_LENGTHS = 2.0  # visible sharp edges, in spans of the ship in the image
OUTLINED = [withStroke(linewidth=2.5, foreground="white")]


def review(ship: Ship, sector: Sector) -> list[str]:
    """Warnings: none of them stops the ship from loading."""
    warnings = []
    if looks_reversed(ship.mesh):
        warnings.append("the bow is blunter than the stern: check in the preview that x points to the bow")
    ways = sector.directions(3, 5)
    blocked = np.isfinite(ship.rays.cast(np.array([0.0, 0.0, 1.0]), ways)[0])
    if blocked.any():
        warnings.append(f"the ship's structure blocks {blocked.mean():.0%} of the straight paths to the spot")

    far, near = far_sightings(ship, sector, 100), near_sightings(ship, sector, 100)
    if min(_visible_edge_pixels(view) for view in far) < 100 * FEWEST_EDGE_LENGTHS:
        warnings.append("few sharp edges show from the approach, so tracking will be weak")
    seen_far, seen_near = (np.array([v.locate(ship.landmarks)[1] for v in views]) for views in (far, near))
    if (fewest := seen_far.sum(axis=1).min()) < FEWEST_LANDMARKS:
        warnings.append(
            f"only {fewest} landmarks show from part of the approach; {FEWEST_LANDMARKS} are needed"
        )
    if np.median(seen_near.sum(axis=1)) < FEWEST_NEAR_LANDMARKS:
        warnings.append("few landmarks stay in view near the spot, so a lost pose may not be regained there")
    times_seen = np.count_nonzero(np.vstack([seen_far, seen_near]), axis=0)
    for name, seen, attached in zip(ship.landmark_names, times_seen, _on_surface(ship), strict=True):
        if not attached:
            warnings.append(f"landmark {name!r} is not on the mesh")
        elif not seen:
            warnings.append(f"landmark {name!r} is hidden on the whole approach")
    return warnings


def draw_preview(ship: Ship, sector: Sector, radius: float, path: Path) -> None:
    way, length, spot = sector.directions(1, 1)[0], ship.length, np.zeros(3)
    figure, axes, charts = _charted(ship, spot, radius, ["spot", "far", "near"])
    for name in ("side", "top"):
        chart = charts[name]
        seen = ship.visible(ship.landmarks, chart.towards_viewer * 50 * length)
        _draw_landmarks(axes[name], chart.project(ship.landmarks), seen)
        reach = length * min(0.15, 0.25 * chart.aspect)
        _draw_frame(axes[name], chart.project(np.eye(4, 3, -1) * reach), 0.0)
    far, near = FAR_LENGTHS * length, max(NEAR_LENGTHS) * length
    _draw_sighting(axes["far"], Sighting.whole(ship, way * far, 500))
    _draw_sighting(axes["near"], Sighting.close(ship, way * near, 600))
    figure.suptitle(
        f"{length:.1f} m long; the landing spot is at the axes' origin, {-ship.waterline_z:.1f} m above the "
        "waterline (blue). Hollow landmarks are hidden in that view."
    )
    _save(figure, path)


def draw_spot_chooser(upright: Upright, radius: float, path: Path) -> None:
    """For a ship that has no good landing spot yet."""
    spot = upright.spot if upright.spot is not None and np.isfinite(upright.spot).all() else None
    figure, _, _ = _charted(
        Ship(upright.mesh, upright.draught), spot, radius, [] if spot is None else ["spot"]
    )
    figure.suptitle(f"Choose a landing spot that is flat and clear for {radius:.2g} m around")
    _save(figure, path)


def _charted(
    ship: Ship, spot: np.ndarray | None, radius: float, last_row: list[str]
) -> tuple[Figure, dict[str, Axes], dict[str, Chart]]:
    """A figure with the ship from starboard and from above, and a last row of panels."""
    charts = {"side": Chart.whole(ship, 2), "top": Chart.whole(ship, 1)}
    rows: list[Any] = [[name] * max(len(last_row), 1) for name in charts]
    heights = [min(chart.aspect, 0.45) for chart in charts.values()]
    if spot is not None:
        charts["spot"] = Chart.around(ship, spot, CLOSE_UP_RADII * max(radius, usual_radius(ship.mesh)))
        rows, heights = [*rows, last_row], [*heights, 0.32]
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


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=100)


def _draw_sighting(axes: Axes, view: Sighting) -> None:
    camera, distance = view.camera, view.camera_from_ship.distance
    axes.imshow(shaded(*view.surfaces(), view.ship.waterline_z))
    axes.set(autoscale_on=False, title=f"On the approach at {distance:.0f} m")
    axes.set_axis_off()
    _draw_landmarks(axes, *view.locate(view.ship.landmarks))
    reach = min(0.15 * camera.width, 0.25 * camera.height) / camera.fx * distance
    ends = camera.project(view.camera_from_ship.apply(np.eye(4, 3, -1) * reach))
    _draw_frame(axes, ends, 0.03 * camera.width)
    axes.plot(*ends[0], "o", color="magenta", zorder=4)


def _draw_landmarks(axes: Axes, places: np.ndarray, seen: np.ndarray) -> None:
    fill = np.where(seen, "yellow", "none")
    axes.scatter(places[:, 0], places[:, 1], s=36, edgecolors="darkorange", facecolors=fill, zorder=3)
    for number in np.flatnonzero(np.isfinite(places).all(axis=1)):
        label = axes.annotate(str(number + 1), places[number], (4, 4), textcoords="offset points")
        label.set(path_effects=OUTLINED, alpha=1.0 if seen[number] else 0.5)


def _draw_frame(axes: Axes, ends: np.ndarray, shortest: float) -> None:
    """`ends` are the origin and the tips of the ship's three axes."""
    origin, *tips = ends
    for tip, name, colour in zip(tips, ("x bow", "y port", "z up"), ("red", "green", "blue"), strict=True):
        if np.linalg.norm(tip - origin) > shortest:
            axes.plot(*np.transpose([origin, tip]), color=colour, linewidth=2)
            axes.text(tip[0], tip[1], name, color=colour, path_effects=OUTLINED, clip_on=True)


def _visible_edge_pixels(view: Sighting) -> float:
    ends = view.ship.edges.ends[view.ship.edges.sharp]
    starts, stops = (view.camera.project(view.camera_from_ship.apply(ends[:, end])) for end in (0, 1))
    return float(np.linalg.norm(stops - starts, axis=1) @ view.locate(ends.mean(axis=1))[1])


def _on_surface(ship: Ship) -> np.ndarray:
    import trimesh

    tolerance = 2e-3 * ship.length
    triangles = ship.mesh.vertices[ship.mesh.faces[ship.mesh.normals.any(axis=1)]]
    low, high = triangles.min(axis=1) - tolerance, triangles.max(axis=1) + tolerance
    attached = []
    for point in ship.landmarks:
        abreast = np.flatnonzero((low[:, 0] <= point[0]) & (point[0] <= high[:, 0]))
        close = triangles[abreast[((low[abreast] <= point) & (point <= high[abreast])).all(axis=1)]]
        nearest = (
            trimesh.triangles.closest_point(close, np.tile(point, (len(close), 1)))
            if len(close)
            else close[:, 0]
        )
        attached.append((np.linalg.norm(nearest - point, axis=1) <= tolerance).any())
    return np.array(attached, bool)
