"""What is worth a second look in a ship folder."""

import numpy as np

from lbc_pose.ship.convert import looks_reversed
from lbc_pose.ship.landmarks import FEWEST_LANDMARKS
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.sightings import ALL_ROUND, Sighting, all_round_sightings, far_sightings, near_sightings

FEWEST_NEAR_LANDMARKS = 4
FEWEST_EDGE_LENGTHS = 2.0  # visible sharp edges, in spans of the ship in the image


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
    seen_far, seen_near = _seen(far), _seen(near)
    if (fewest := seen_far.sum(axis=1).min()) < FEWEST_LANDMARKS:
        warnings.append(
            f"only {fewest} landmarks show from part of the approach; {FEWEST_LANDMARKS} are needed"
        )
    if np.median(seen_near.sum(axis=1)) < FEWEST_NEAR_LANDMARKS:
        warnings.append("few landmarks stay in view near the spot, so a lost pose may not be regained there")
    ever_seen, where = seen_far.any(axis=0) | seen_near.any(axis=0), "on the whole approach"
    if sector.all_round:
        ever_seen, where = ever_seen | _seen(all_round_sightings(ship, 100)).any(axis=0), "from all round"
        if (fewest := _seen(far_sightings(ship, ALL_ROUND, 100)).sum(axis=1).min()) < FEWEST_LANDMARKS:
            warnings.append(f"only {fewest} landmarks show from some bearings; {FEWEST_LANDMARKS} are needed")
    for name, seen, attached in zip(ship.landmark_names, ever_seen, _on_surface(ship), strict=True):
        if not attached:
            warnings.append(f"landmark {name!r} is not on the mesh")
        elif not seen:
            warnings.append(f"landmark {name!r} is hidden {where}")
    return warnings


def _seen(views: list[Sighting]) -> np.ndarray:
    """(views, landmarks)"""
    return np.array([view.locate(view.ship.landmarks)[1] for view in views])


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
