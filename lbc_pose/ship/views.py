"""The sparse viewpoint model: the points on a ship's edges that a camera sees well from one place.

A view is built by ray casting when the camera has moved, so it exists for any distance and direction,
over the deck too, and needs no OpenGL.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.edges import CREASE_COSINE, PAINT_STEP
from lbc_pose.ship.model import Ship
from lbc_pose.ship.rays import Tree, cast_ray, new_stack

MAX_POINTS = 176
RESOLUTION = 700  # steps across the ship; a real one does not match its mesh more finely
CANDIDATES = 800
LONG_EDGE = (
    0.1  # of the ship's size in the image; points on one edge share its errors, so long ones get fewer
)

# Columns of `View.points`. TANGENT is a unit vector. CLEARANCE counts the rings of PROBES that show no other
# edge. OUTWARD is +1 if the background lies on the side (ty, -tx) of the image tangent, -1 if opposite, or 0.
# PAINT is likewise the side with the much lighter paint, where both are one flat surface.
POSITION, TANGENT, CLEARANCE, OUTWARD, PAINT, COLUMNS = 0, 3, 6, 7, 8, 9
# Pixels across and along the edge, mirrored to both sides.
PROBES = np.array([(0.25, 0.0), (1.3, 1.2), (1.3, -1.2), (2.5, 0.0), (3.8, 0.0)])


@dataclass(frozen=True, slots=True, eq=False)
class View:
    points: np.ndarray  # any leading run of rows is spread over the whole ship
    size: float  # of the ship in the image, in pixels
    step: int  # the pixels that count as one, in clearances and in searching
    overflows: bool


class ViewCache:
    """Keeps a view for as long as the camera stays near where it was built."""

    def __init__(self, ship: Ship, outline_only: bool = False) -> None:
        self._ship, self._outline_only = ship, outline_only
        self._kept: tuple[Camera, Pose, View] | None = None

    def get(self, camera: Camera, pose: Pose, least_step: int = 1) -> View:
        if self._kept:
            built_for, built_at, view = self._kept
            turn_limit = 0.08 * camera.width / camera.fx if view.overflows else np.inf
            poses = built_at.rotation, built_at.translation, pose.rotation, pose.translation
            if (
                camera == built_for
                and view.step == _step(view.size, least_step)
                and _is_near(*poses, turn_limit)
            ):
                return view
        self._kept = camera, pose, build_view(self._ship, camera, pose, least_step, self._outline_only)
        return self._kept[2]


def build_view(
    ship: Ship, camera: Camera, pose: Pose, least_step: int = 1, outline_only: bool = False
) -> View:
    """The view leaves out detail that is too fine for its step."""
    edges, mesh = ship.edges, ship.mesh
    field = np.clip(camera.field, -3.0, 3.0)
    candidates, size, overflows = _sample_edges(
        edges.ends, edges.sharp, edges.normals, pose.rotation, pose.translation, field, camera.fx
    )
    step = _step(size, least_step)
    surface = mesh.vertices, mesh.faces, mesh.normals, mesh.colours
    points = _probe(
        candidates, ship.rays.tree, surface, pose.viewpoint, camera.fx / step, ship.waterline_z, outline_only
    )
    return View(points, size, step, overflows)


def _step(size: float, least_step: int) -> int:
    return max(least_step, 1 + int(size / RESOLUTION))


@njit(cache=True)
def _is_near(
    rotation: np.ndarray,
    translation: np.ndarray,
    new_rotation: np.ndarray,
    new_translation: np.ndarray,
    turn_limit: float,
) -> bool:
    eye, new_eye = -translation @ rotation, -new_translation @ new_rotation
    distance, new_distance = np.linalg.norm(eye) + 1e-9, np.linalg.norm(new_eye) + 1e-9
    swing = new_eye / new_distance - eye / distance
    # At a shallow slope the deck's foreshortening changes much faster than anything else.
    return bool(
        abs(new_distance / distance - 1) < 0.12
        and abs(swing[2]) < 0.004 + 0.08 * abs(eye[2]) / distance
        and np.hypot(swing[0], swing[1]) < 0.02
        and np.linalg.norm(new_rotation[2] - rotation[2]) < turn_limit
    )


@njit(cache=True, error_model="numpy")
def _sample_edges(
    ends: np.ndarray,
    sharp: np.ndarray,
    normals: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    field: np.ndarray,
    focal: float,
) -> tuple[np.ndarray, float, bool]:
    """Points spread along the parts of the sharp and outline edges that are inside the field of view."""
    eye = -translation @ rotation
    spans = np.zeros((len(ends), 5))  # start and stop along the edge, their depths, and the length in pixels
    seen, box, overflows = np.empty((2, 3)), np.array([np.inf, np.inf, -np.inf, -np.inf]), False
    for i in range(len(ends)):
        one, other = 0.0, 0.0
        for axis in range(3):
            one += normals[i, 0, axis] * (eye[axis] - ends[i, 0, axis])
            other += normals[i, 1, axis] * (eye[axis] - ends[i, 0, axis])
        if not sharp[i] and one * other > 0:
            continue
        for end in range(2):
            for axis in range(3):
                seen[end, axis] = translation[axis]
                for k in range(3):
                    seen[end, axis] += rotation[axis, k] * ends[i, end, k]
        start, stop = 0.0, 1.0
        for side in range(4):
            sign = 1.0 if side < 2 else -1.0
            a = sign * (seen[0, side % 2] - field[side] * seen[0, 2])
            b = sign * (seen[1, side % 2] - field[side] * seen[1, 2])
            if a < 0:
                start = max(start, a / (a - b) if b > 0 else 1.0)
            elif b < 0:
                stop = min(stop, a / (a - b))
        overflows |= stop - start < 1
        near, far = (
            seen[0, 2] + start * (seen[1, 2] - seen[0, 2]),
            seen[0, 2] + stop * (seen[1, 2] - seen[0, 2]),
        )
        if stop <= start or min(near, far) < 1e-6:
            continue
        squared = 0.0
        for axis in range(2):
            a = (seen[0, axis] + start * (seen[1, axis] - seen[0, axis])) / near
            b = (seen[0, axis] + stop * (seen[1, axis] - seen[0, axis])) / far
            box[axis], box[axis + 2] = min(box[axis], a, b), max(box[axis + 2], a, b)
            squared += (a - b) ** 2
        spans[i, 0], spans[i, 1], spans[i, 2], spans[i, 3], spans[i, 4] = (
            start,
            stop,
            near,
            far,
            focal * np.sqrt(squared),
        )
    size = focal * max(box[2] - box[0], box[3] - box[1], 0.0)
    shares = np.cumsum(np.minimum(spans[:, 4], np.sqrt(spans[:, 4] * LONG_EDGE * size)))
    points = np.zeros((CANDIDATES if size > 0 else 0, COLUMNS))
    for n in range(len(points)):
        at = (0.5 + n * 0.6180339887498949) % 1.0 * shares[-1]  # the golden ratio spreads every prefix evenly
        i = np.searchsorted(shares, at)
        before = shares[i - 1] if i else 0.0
        in_image = (at - before) / (shares[i] - before)
        along = in_image * spans[i, 2] / (in_image * spans[i, 2] + (1 - in_image) * spans[i, 3])
        along = spans[i, 0] + along * (spans[i, 1] - spans[i, 0])
        x, y, z = ends[i, 1, 0] - ends[i, 0, 0], ends[i, 1, 1] - ends[i, 0, 1], ends[i, 1, 2] - ends[i, 0, 2]
        for axis, extent in enumerate((x, y, z)):
            points[n, POSITION + axis] = ends[i, 0, axis] + along * extent
            points[n, TANGENT + axis] = extent / np.sqrt(x * x + y * y + z * z)
    return points, size, overflows


@njit(cache=True, inline="always")
def _look_alike(normals: np.ndarray, colours: np.ndarray, one: int, other: int) -> bool:
    if one < 0 or other < 0:
        return one == other
    cosine, step = 0.0, 0.0
    for axis in range(3):
        cosine += normals[one, axis] * normals[other, axis]
        step = max(step, abs(float(colours[one, axis]) - float(colours[other, axis])))
    return abs(cosine) > CREASE_COSINE and step <= PAINT_STEP


@njit(cache=True)
def _lighter_side(normals: np.ndarray, colours: np.ndarray, one: int, other: int) -> int:
    cosine, lighter = 0.0, 0.0
    for axis in range(3):
        cosine += normals[one, axis] * normals[other, axis]
        lighter += (float(colours[one, axis]) - float(colours[other, axis])) / 3
    if min(one, other) < 0 or abs(cosine) < 0.999 or abs(lighter) < 2 * PAINT_STEP:
        return 0
    return 1 if lighter > 0 else -1


@njit(cache=True, error_model="numpy")
def _probe(
    candidates: np.ndarray,
    tree: Tree,
    surface: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    eye: np.ndarray,
    focal: float,
    waterline_z: float,
    outline_only: bool,
) -> np.ndarray:
    """Keep the candidates that are in sight and part two different looks, noting how much room each has."""
    vertices, faces, normals, colours = surface
    stack, sides = new_stack(), np.empty(2, np.int64)
    sight, across, along, ray = np.empty(3), np.empty(3), np.empty(3), np.empty(3)
    clear, crowded = [0][:0], [0][:0]
    for n, point in enumerate(candidates):
        for axis in range(3):
            sight[axis] = point[POSITION + axis] - eye[axis]
        distance = np.sqrt(sight[0] ** 2 + sight[1] ** 2 + sight[2] ** 2)
        pixel = distance / focal
        for axis in range(3):
            j, k = (axis + 1) % 3, (axis + 2) % 3
            across[axis] = point[TANGENT + j] * sight[k] - point[TANGENT + k] * sight[j]
        across *= pixel / (np.sqrt(across[0] ** 2 + across[1] ** 2 + across[2] ** 2) + 1e-30)
        for axis in range(3):
            j, k = (axis + 1) % 3, (axis + 2) % 3
            along[axis] = (sight[j] * across[k] - sight[k] * across[j]) / distance
        in_sight, passed = False, 0
        for probe in range(len(PROBES)):
            unchanged = True
            for side in range(2):
                for axis in range(3):
                    ray[axis] = (
                        sight[axis]
                        + (1 - 2 * side) * PROBES[probe, 0] * across[axis]
                        + PROBES[probe, 1] * along[axis]
                    )
                reach, face = cast_ray(tree, stack, eye, ray)
                if face >= 0 and eye[2] + reach * ray[2] < waterline_z:
                    face = -1
                if probe:
                    unchanged = _look_alike(normals, colours, face, sides[side]) or (
                        outline_only and min(face, sides[side]) >= 0
                    )
                    if not unchanged:
                        break
                    continue
                sides[side] = face
                if face >= 0:
                    height = 0.0
                    for axis in range(3):
                        height += normals[face, axis] * (
                            point[POSITION + axis] - vertices[faces[face, 0], axis]
                        )
                    in_sight |= abs(height) < 0.2 * pixel
            if probe == 0:
                unchanged = in_sight and not _look_alike(normals, colours, sides[0], sides[1])
                unchanged &= min(sides[0], sides[1]) < 0 or not outline_only
            if not unchanged:
                break
            passed += 1
        if passed:
            point[CLEARANCE], point[OUTWARD] = max(passed - 2, 0), int(sides[0] < 0) - int(sides[1] < 0)
            point[PAINT] = _lighter_side(normals, colours, sides[0], sides[1])
            (clear if passed > 2 else crowded).append(n)
        if len(clear) == MAX_POINTS:
            break
    # Crowded edges blur into their neighbours, so they serve only when there is little else.
    return candidates[np.array(clear + crowded[: max(MAX_POINTS // 2 - len(clear), 0)], np.int64)]
