"""Chooses landmarks: corners of the mesh that look like corners from the approach, well spread."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from lbc_pose.errors import InputError
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.sightings import Sighting, all_round_sightings, far_sightings, near_sightings

FEWEST_LANDMARKS = 8
SECTOR_LANDMARKS, ALL_ROUND_LANDMARKS = 20, 56
SHIP_PIXELS = 100  # corners are judged at this size, about what the landmark network sees
OVERSAMPLING = 3
MIN_SEPARATION = 4.0  # pixels at that size; closer heatmap peaks get mixed up
DEPTH_WEIGHT = 0.25  # the ship's whole depth counts as this fraction of its size in the image
MIN_SEEN = 0.6  # of the views
MIN_STRENGTH = 0.12  # a right angle against the sky has about 1
NEAR_SHARE = 0.3  # of the landmarks, chosen for the last part of the approach
ENOUGH_ROOM = 25.0  # pixels at that size
DIMINISHING = 0.8  # what one more landmark is worth to a view, for each that it has
SYMMETRIC_WORTH, LEAST_APART = 0.3, 0.015  # of a corner that half a turn repeats; ship lengths
CORNER_ANGLE = np.radians(30.0)


@dataclass(frozen=True, eq=False)
class _Survey:
    """Candidate corners as a set of views shows them."""

    pixels: np.ndarray  # (views, corners, 2)
    seen: np.ndarray  # (views, corners)
    responses: np.ndarray  # (views, corners) how much each looks like a corner; zero where it is hidden

    @cached_property
    def strength(self) -> np.ndarray:
        """Over all the views; zero for the corners that will not do."""
        # A chance crossing of edges is a corner in a few views only, so judge by the weaker ones.
        strength = np.percentile(self.responses, 100 * (1 - MIN_SEEN), axis=0) * self.seen.mean(axis=0)
        return np.where(strength > MIN_STRENGTH, strength, 0.0)

    def separation(self, index: int) -> np.ndarray:
        """Each corner's typical image distance from one, over the views that show both."""
        both = self.seen & self.seen[:, index, None]
        distances = np.where(both, np.linalg.norm(self.pixels - self.pixels[:, index, None], axis=2), 0.0)
        return np.where(both.any(axis=0), distances.sum(axis=0) / both.sum(axis=0).clip(1), SHIP_PIXELS)


def choose_landmarks(ship: Ship, sector: Sector, count: int | None = None) -> dict[str, np.ndarray]:
    """Up to `count` named points, from stern to bow."""
    count = count or (ALL_ROUND_LANDMARKS if sector.all_round else SECTOR_LANDMARKS)
    for_sector = min(count, SECTOR_LANDMARKS) if sector.all_round else count
    corners = _mesh_corners(ship)
    if len(corners) < FEWEST_LANDMARKS:
        raise InputError(f"the mesh has only {len(corners)} corners above the waterline")
    size = SHIP_PIXELS * OVERSAMPLING
    far = _survey(far_sightings(ship, sector, size), corners)
    near = _survey(near_sightings(ship, sector, 2 * size), corners)
    depths = corners @ sector.directions(1, 1)[0] * (DEPTH_WEIGHT * SHIP_PIXELS / ship.length)

    # A near landmark that also shows from afar serves twice.
    near_strength = near.strength * np.where(far.strength > 0, 1.0, 0.5)
    chosen = _spread([], round(NEAR_SHARE * for_sector), near, near_strength, depths, far)
    chosen = _spread(chosen, for_sector, far, far.strength, depths, far)
    usable = np.count_nonzero(far.strength[chosen])
    if usable < FEWEST_LANDMARKS:
        raise InputError(
            f"only {usable} distinct corners show from the approach and {FEWEST_LANDMARKS} are needed: "
            "check --waterline, --slope and --bearing, or use a mesh with more of the superstructure"
        )
    if sector.all_round:
        chosen = _cover(chosen, count, ship, corners)
    return _name(ship, corners[chosen][np.argsort(corners[chosen, 0], kind="stable")])


def _mesh_corners(ship: Ship) -> np.ndarray:
    """Points where sharp edges meet at an angle."""
    ends = ship.edges.ends[ship.edges.sharp]
    along = ends[:, 1] - ends[:, 0]
    along = np.repeat(along / np.linalg.norm(along, axis=1, keepdims=True).clip(1e-12), 2, axis=0)
    points, index = np.unique(ends.reshape(-1, 3), axis=0, return_inverse=True)
    scatter = np.zeros((len(points), 3, 3))
    np.add.at(scatter, index.ravel(), along[:, :, None] * along[:, None, :])
    bent = np.linalg.eigvalsh(scatter)[:, 1] > 1 - np.cos(CORNER_ANGLE)
    return points[bent & (points[:, 2] > ship.edges.lowest_z + 1e-6)]


def _survey(sightings: list[Sighting], corners: np.ndarray) -> _Survey:
    pixels, seen = (
        np.array(part) for part in zip(*(view.locate(corners) for view in sightings), strict=True)
    )
    responses = [
        map_coordinates(_corner_response(view), np.nan_to_num(at).T[::-1], order=1)
        for view, at in zip(sightings, pixels, strict=True)
    ]
    return _Survey(pixels / OVERSAMPLING, seen, np.where(seen, responses, 0.0))


def _corner_response(view: Sighting) -> np.ndarray:
    """Shi and Tomasi's measure on outline, slope and paint: what makes contrast under any light."""
    heights, normals, colours = view.surfaces()
    on_ship = (heights > view.ship.waterline_z)[:, :, None]
    layers = (np.dstack([np.ones_like(heights), 0.7 * normals, colours / 700]) * on_ship).astype(np.float32)
    layers = cv2.GaussianBlur(layers, (0, 0), 0.8 * OVERSAMPLING)
    down, right = np.gradient(layers, 1 / OVERSAMPLING, axis=(0, 1))
    products = np.dstack([(a * b).sum(axis=2) for a, b in ((right, right), (down, down), (right, down))])
    xx, yy, xy = cv2.GaussianBlur(products, (0, 0), 1.2 * OVERSAMPLING).transpose(2, 0, 1)
    return 6.0 * np.sqrt(np.maximum((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), 0.0))


def _spread(
    chosen: list[int], count: int, survey: _Survey, strength: np.ndarray, depths: np.ndarray, far: _Survey
) -> list[int]:
    """Extend `chosen` by the corners that are strongest and farthest from those before, one at a time."""
    chosen = list(chosen)
    room = np.full(len(strength), float(SHIP_PIXELS))
    for place in range(count):
        if place == len(chosen):
            merit = np.minimum(strength, 1.0) ** 2 * room
            if not merit.any():
                break
            chosen.append(int(np.argmax(merit)))
        last = chosen[place]
        room = np.minimum(room, np.hypot(survey.separation(last), depths - depths[last]))
        room[np.minimum(survey.separation(last), far.separation(last)) < MIN_SEPARATION] = 0.0
    return chosen


def _cover(chosen: list[int], count: int, ship: Ship, corners: np.ndarray) -> list[int]:
    """Extend `chosen` by the corners that do most for the views that have the fewest, one at a time."""
    chosen, survey = list(chosen), _survey(all_round_sightings(ship, SHIP_PIXELS * OVERSAMPLING), corners)
    room, need = np.where(survey.seen, ENOUGH_ROOM, 0.0), np.ones(len(survey.seen))
    worth = np.where(survey.responses > MIN_STRENGTH, np.minimum(survey.responses, 1.0), 0.0)
    worth *= np.where(ship.tell_bow_from_stern(corners), 1.0, SYMMETRIC_WORTH)
    for place in range(count):
        if place == len(chosen):
            merit = need @ (worth * room * (room >= MIN_SEPARATION))
            if not merit.any():
                break
            chosen.append(int(np.argmax(merit)))
        views = survey.seen[:, chosen[place]]
        apart = survey.pixels[views] - survey.pixels[views, chosen[place], None]
        room[views] = np.fmin(room[views], np.linalg.norm(apart, axis=2))
        need[views] *= DIMINISHING
        worth[:, np.linalg.norm(corners - corners[chosen[place]], axis=1) < LEAST_APART * ship.length] = 0.0
    return chosen


def _name(ship: Ship, points: np.ndarray) -> dict[str, np.ndarray]:
    low, size = ship.mesh.vertices.min(axis=0), np.ptp(ship.mesh.vertices, axis=0)
    thirds = np.clip(3 * (points - low) // size, 0, 2).astype(int)
    return {
        f"{index + 1:02}_{('aft', 'mid', 'fore')[along]}_{('starboard', 'centre', 'port')[across]}": points[
            index
        ]
        for index, (along, across, _) in enumerate(thirds)
    }
