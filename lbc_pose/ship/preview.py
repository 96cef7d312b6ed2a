"""A picture of a ship folder, and what is worth a second look in it."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from lbc_pose.files import atomic_path
from lbc_pose.ship.convert import looks_reversed
from lbc_pose.ship.landmarks import FEWEST_LANDMARKS
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.sightings import FAR_LENGTHS, NEAR_LENGTHS, Sighting, far_sightings, near_sightings

SEA, SKY = np.array([0.25, 0.45, 0.65]), np.array([0.87, 0.92, 0.97])
LIGHT = np.array([-0.45, -0.35, 0.82])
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


def draw_preview(ship: Ship, sector: Sector, path: Path) -> None:
    way, length = sector.directions(1, 1)[0], ship.length
    far, near = FAR_LENGTHS * length, max(NEAR_LENGTHS) * length
    panels = {
        "side": ("From starboard", Sighting.whole(ship, np.array([0.0, -50 * length, 0.0]), 1400)),
        "top": ("From above", Sighting.whole(ship, np.array([0.0, -0.01, 50 * length]), 1400)),
        "far": (f"On the approach at {far:.0f} m", Sighting.whole(ship, way * far, 700)),
        "near": (f"On the approach at {near:.0f} m", Sighting.close(ship, way * near, 800)),
    }
    aspects = [panels[name][1].camera.height / panels[name][1].camera.width for name in ("side", "top")]
    heights = [*np.minimum(aspects, 0.4), 0.45]
    figure = Figure(figsize=(14, 14 * sum(heights) + 1), layout="constrained")
    axes = figure.subplot_mosaic([["side", "side"], ["top", "top"], ["far", "near"]], height_ratios=heights)
    for name, (title, view) in panels.items():
        _draw_panel(axes[name], view)
        axes[name].set_title(title)
    figure.suptitle(
        f"{length:.1f} m long; the landing spot is at the axes' origin, {-ship.waterline_z:.1f} m above the "
        "waterline (blue). Hollow landmarks are hidden in that view."
    )
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=100)


def _draw_panel(axes: Axes, view: Sighting) -> None:
    ship = view.ship
    heights, normals, colours = view.surfaces()
    image = colours / 255 * (0.9 + 0.5 * normals @ LIGHT)[:, :, None]
    submerged = heights <= ship.waterline_z
    image[submerged] = 0.25 * image[submerged] + 0.75 * SEA
    image[np.isnan(heights)] = SKY
    axes.imshow(image.clip(0, 1))
    axes.set_autoscale_on(False)
    axes.set_axis_off()

    pixels, seen = view.locate(ship.landmarks)
    axes.scatter(
        pixels[:, 0],
        pixels[:, 1],
        s=36,
        edgecolors="darkorange",
        facecolors=np.where(seen, "yellow", "none"),
        zorder=3,
    )
    for number in np.flatnonzero(view.camera.contains(pixels)):
        label = axes.annotate(str(number + 1), pixels[number], (4, 4), textcoords="offset points")
        label.set(path_effects=OUTLINED, alpha=1.0 if seen[number] else 0.5)

    reach = (
        min(0.15 * view.camera.width, 0.25 * view.camera.height)
        / view.camera.fx
        * view.camera_from_ship.distance
    )
    origin, *tips = view.camera.project(view.camera_from_ship.apply(np.eye(4, 3, -1) * reach))
    for tip, name, colour in zip(tips, ("x bow", "y port", "z up"), ("red", "green", "blue"), strict=True):
        if np.linalg.norm(tip - origin) > 0.03 * view.camera.width:
            axes.plot(*np.transpose([origin, tip]), color=colour, linewidth=2)
            axes.text(tip[0], tip[1], name, color=colour, path_effects=OUTLINED, clip_on=True)
    axes.plot(*origin, "o", color="magenta", zorder=4)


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
