"""The sparse viewpoint model: the points on a ship's edges that a camera sees well from one place.

A view is built by ray casting when the camera has moved, so it exists for any distance and direction,
over the deck too, and needs no OpenGL.
"""

import math
from dataclasses import dataclass

import numpy as np

from lbc_pose.compiled import helper, kernel
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose, placed, rigid_of, viewpoint_of
from lbc_pose.geometry.vectors import Vector, cross, dot, norm, plus, put, scaled, unit, vector_at
from lbc_pose.ship.edges import CREASE_COSINE, PAINT_STEP
from lbc_pose.ship.model import Ship
from lbc_pose.ship.parts import PARTS
from lbc_pose.ship.rays import Tree, cast_ray
from lbc_pose.ship.survey import Survey

MAX_POINTS = 240
SURVEYED_POINTS = 480  # once the edges' lasting errors are known, more points average their noise
RESOLUTION = 700  # steps across the ship; a real one does not match its mesh more finely
SHORTEST_ADDED = 16  # steps. No ray can tell what crowds a marking that the mesh lacks, so it must be large.
CANDIDATES = 2400
KEPT_VIEWS = 24
# Of the ship's size in the image. Points on one edge share its errors, so long ones get fewer.
LONG_EDGE = 0.1

# Columns of `View.points`. TANGENT is a unit vector. CLEARANCE counts the rings of PROBES that show no other
# edge. OUTWARD is +1 if the background lies on the side (ty, -tx) of the image tangent, -1 if opposite, or 0.
# PAINT is likewise the side with the much lighter paint, where both are one flat surface.
# PART numbers the ship's part. SHARING counts the view's points on the same line of that part.
# CROWDING is how far, for its width, blur pushes the edge to side (ty, -tx), away from a near neighbour.
# EDGE numbers the point's edge. SURVEYED is the sigma of its place across the view, if a survey gives one.
POSITION, TANGENT = 0, 3
CLEARANCE, OUTWARD, PAINT, PART, SHARING, CROWDING, EDGE, SURVEYED, COLUMNS = range(6, 15)
# Pixels across and along the edge, mirrored to both sides.
PROBES = np.array([(0.25, 0.0), (1.3, 1.2), (1.3, -1.2), (2.5, 0.0), (3.8, 0.0)])
PUSHES = np.array([0.0, 1.0, 1.0, 0.55, 0.2])  # by a neighbour that each probe is the first to meet
# Columns of a span, an edge's part in view: its ends along the edge, their depths, its share of the points.
START, STOP, NEAR, FAR, SHARE, SPAN_SIZE = range(6)


@dataclass(frozen=True, slots=True, eq=False)
class View:
    points: np.ndarray  # any leading run of rows is spread over the whole ship
    size: float  # of the ship in the image, in pixels
    step: int  # the pixels that count as one, in clearances and in searching
    overflows: bool


class ViewCache:
    """Keeps the last few views, as a rocking deck or a hover comes back to where each was built."""

    def __init__(self, ship: Ship) -> None:
        self._ship = ship
        self._kept: list[tuple[Camera, Pose, View]] = []  # the one last used first

    def get(self, camera: Camera, pose: Pose, least_step: int = 1) -> View:
        for age, (built_for, built_at, view) in enumerate(self._kept):
            turn_limit = 0.08 * camera.width / camera.fx if view.overflows else math.inf
            poses = built_at.rotation, built_at.translation, pose.rotation, pose.translation
            alike = (camera is built_for or camera == built_for) and view.step == _step(view.size, least_step)
            if alike and _is_near(*poses, turn_limit):
                self._kept.insert(0, self._kept.pop(age))
                return view
        view = build_view(self._ship, camera, pose, least_step)
        self._kept = [(camera, pose, view), *self._kept[: KEPT_VIEWS - 1]]
        return view


def build_view(ship: Ship, camera: Camera, pose: Pose, least_step: int = 1) -> View:
    """The view leaves out detail that is too fine for its step."""
    survey = ship.survey and ship.survey.to_track
    edges, mesh, field = survey or ship.edges, ship.mesh, np.clip(camera.field, -3.0, 3.0)
    spans, points = np.zeros((len(edges.ends), SPAN_SIZE)), np.zeros((CANDIDATES, COLUMNS))
    extent, overflows = _clip_edges(
        edges.ends, edges.sharp, edges.normals, pose.rotation, pose.translation, field, spans
    )
    step = _step(camera.fx * extent, least_step)
    if survey:
        spans[survey.added & (camera.fx * spans[:, SHARE] < SHORTEST_ADDED * step), SHARE] = 0.0
    if not (extent > 0 and spans[:, SHARE].any()):
        return View(points[:0], 0.0, step, overflows)
    _spread_points(edges.ends, (survey or ship.parts).lines, spans, np.cumsum(spans[:, SHARE]), points)
    if survey:
        points[:, PAINT] = survey.added[points[:, EDGE].astype(int)]
    probed = ship.rays.tree, mesh.normals, mesh.colours, ship.waterline_z
    rings, most = np.zeros(CANDIDATES, np.int64), SURVEYED_POINTS if survey else MAX_POINTS
    _probe(points, *probed, pose.viewpoint, camera.fx / step, most, rings)
    clear, crowded = points[rings > 2], points[(rings > 0) & (rings <= 2)]
    # Crowded edges blur into their neighbours, so they serve only when there is little else.
    points = np.concatenate((clear, crowded[: max(MAX_POINTS // 2 - len(clear), 0)]))
    points[:, PART] = ship.parts.of(points[:, POSITION : POSITION + 3])
    _count_sharing(points)
    if survey:
        _place_as_built(points, survey, pose.viewpoint)
    return View(points, camera.fx * extent, step, overflows)


def _place_as_built(points: np.ndarray, survey: Survey, viewpoint: np.ndarray) -> None:
    pieces, places = points[:, EDGE].astype(int), points[:, POSITION : POSITION + 3]
    across = np.cross(points[:, TANGENT : TANGENT + 3], places - viewpoint)
    points[:, SURVEYED] = survey.sigmas_across(pieces, across / np.linalg.norm(across, axis=1, keepdims=True))
    places += survey.offsets[pieces]


def _step(size: float, least_step: int) -> int:
    return max(least_step, 1 + int(size / RESOLUTION))


@kernel
def _is_near(
    rotation: np.ndarray,
    translation: np.ndarray,
    new_rotation: np.ndarray,
    new_translation: np.ndarray,
    turn_limit: float,
) -> bool:
    pose, new_pose = rigid_of(rotation, translation), rigid_of(new_rotation, new_translation)
    eye, new_eye = viewpoint_of(pose), viewpoint_of(new_pose)
    swing = plus(unit(new_eye), unit(eye), -1.0)
    # At a shallow slope the deck's foreshortening changes much faster than anything else.
    return (
        abs(norm(new_eye) / norm(eye) - 1) < 0.12
        and abs(swing[2]) < 0.006 + 0.13 * abs(unit(eye)[2])
        and swing[0] ** 2 + swing[1] ** 2 < 0.03**2
        and norm(plus(new_pose[0][2], pose[0][2], -1.0)) < turn_limit
    )


@kernel
def _clip_edges(
    ends: np.ndarray,
    sharp: np.ndarray,
    normals: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    field: np.ndarray,
    spans: np.ndarray,
) -> tuple[float, bool]:
    """Write the spans of the sharp and outline edges. Gives their extent on z = 1, and whether any is cut."""
    pose, overflows = rigid_of(rotation, translation), False
    eye, left, top, right, bottom = viewpoint_of(pose), math.inf, math.inf, -math.inf, -math.inf
    for i in range(len(ends)):
        sight = plus(eye, vector_at(ends[i, 0], 0), -1.0)
        if (
            not sharp[i]
            and dot(vector_at(normals[i, 0], 0), sight) * dot(vector_at(normals[i, 1], 0), sight) > 0
        ):
            continue
        one, other = placed(pose, vector_at(ends[i, 0], 0)), placed(pose, vector_at(ends[i, 1], 0))
        start, stop = 0.0, 1.0
        for side in range(4):
            sign = 1.0 if side < 2 else -1.0
            a = sign * (one[side % 2] - field[side] * one[2])
            b = sign * (other[side % 2] - field[side] * other[2])
            if a < 0:
                start = max(start, a / (a - b) if b > 0 else 1.0)
            elif b < 0:
                stop = min(stop, a / (a - b))
        overflows |= stop - start < 1
        near, far = plus(one, plus(other, one, -1.0), start), plus(one, plus(other, one, -1.0), stop)
        if stop > start and min(near[2], far[2]) >= 1e-6:
            (x, y, _), (far_x, far_y, _) = scaled(near, 1 / near[2]), scaled(far, 1 / far[2])
            left, right = min(left, x, far_x), max(right, x, far_x)
            top, bottom = min(top, y, far_y), max(bottom, y, far_y)
            spans[i, START], spans[i, STOP], spans[i, NEAR], spans[i, FAR] = start, stop, near[2], far[2]
            spans[i, SHARE] = math.sqrt((x - far_x) ** 2 + (y - far_y) ** 2)
    extent = max(right - left, bottom - top, 0.0)
    for span in spans:
        span[SHARE] = min(span[SHARE], math.sqrt(span[SHARE] * LONG_EDGE * extent))
    return extent, overflows


@kernel
def _count_sharing(points: np.ndarray) -> None:
    """Replace each point's line by the number of points on it."""
    keys = np.zeros(len(points))
    for n in range(len(points)):
        keys[n] = points[n, SHARING] * PARTS + points[n, PART]
    for n in range(len(points)):
        count = 0
        for key in keys:
            count += key == keys[n]
        points[n, SHARING] = count


@kernel
def _spread_points(
    ends: np.ndarray, lines: np.ndarray, spans: np.ndarray, shares: np.ndarray, points: np.ndarray
) -> None:
    """Evenly in the image. `shares` is the running sum of the spans' own. SHARING gets the point's line."""
    for n, point in enumerate(points):
        at = (0.5 + n * 0.6180339887498949) % 1.0 * shares[-1]  # the golden ratio spreads every prefix evenly
        i = np.searchsorted(shares, at)
        span, first = spans[i], vector_at(ends[i, 0], 0)
        in_image = 1 - (shares[i] - at) / span[SHARE]
        along = in_image * span[NEAR] / (in_image * span[NEAR] + (1 - in_image) * span[FAR])
        edge = plus(vector_at(ends[i, 1], 0), first, -1.0)
        put(point, POSITION, plus(first, edge, span[START] + along * (span[STOP] - span[START])))
        put(point, TANGENT, unit(edge))
        point[SHARING], point[EDGE] = lines[i], i


@helper
def _look_alike(normals: np.ndarray, colours: np.ndarray, one: int, other: int) -> bool:
    if one < 0 or other < 0:
        return one == other
    step = 0.0
    for channel in range(3):
        step = max(step, abs(float(colours[one, channel]) - float(colours[other, channel])))
    return (
        abs(dot(vector_at(normals[one], 0), vector_at(normals[other], 0))) > CREASE_COSINE
        and step <= PAINT_STEP
    )


@helper
def _lighter_side(normals: np.ndarray, colours: np.ndarray, one: int, other: int) -> int:
    if min(one, other) < 0 or abs(dot(vector_at(normals[one], 0), vector_at(normals[other], 0))) < 0.999:
        return 0
    lighter = 0.0
    for channel in range(3):
        lighter += (float(colours[one, channel]) - float(colours[other, channel])) / 3
    return 0 if abs(lighter) < 2 * PAINT_STEP else 1 if lighter > 0 else -1


@helper
def _surface_seen(tree: Tree, waterline_z: float, eye: Vector, ray: Vector) -> tuple[float, int]:
    reach, face = cast_ray(tree, eye, ray)
    return reach, -1 if face >= 0 and eye[2] + reach * ray[2] < waterline_z else face


@kernel
def _probe(
    points: np.ndarray,
    tree: Tree,
    normals: np.ndarray,
    colours: np.ndarray,
    waterline_z: float,
    viewpoint: np.ndarray,
    focal: float,
    most: int,
    rings: np.ndarray,
) -> None:
    """Count the PROBES that each point passes, until enough are clear.

    The first passes if the point is in sight and parts two different looks; the others, if they see the same.
    A point that has its PAINT already is on a marking that the mesh lacks, so the mesh must be plain there.
    """
    eye, sides, clear = vector_at(viewpoint, 0), np.zeros(2, np.int64), 0
    for n, point in enumerate(points):
        sight = plus(vector_at(point, POSITION), eye, -1.0)
        pixel = norm(sight) / focal
        across = cross(vector_at(point, TANGENT), sight)
        across = scaled(across, pixel / (norm(across) + 1e-30))
        along, in_sight = cross(unit(sight), across), False
        for side in range(2):
            ray = plus(sight, across, (1 - 2 * side) * PROBES[0, 0])
            reach, face = _surface_seen(tree, waterline_z, eye, ray)
            sides[side] = face
            if face >= 0:
                in_sight |= abs(dot(vector_at(normals[face], 0), plus(sight, ray, -reach))) < 0.2 * pixel
        if not in_sight or _look_alike(normals, colours, sides[0], sides[1]) != bool(point[PAINT]):
            continue
        rings[n] = len(PROBES)
        for side in range(2):
            for probe in range(1, len(PROBES)):
                ray = plus(plus(sight, across, (1 - 2 * side) * PROBES[probe, 0]), along, PROBES[probe, 1])
                if not _look_alike(
                    normals, colours, _surface_seen(tree, waterline_z, eye, ray)[1], sides[side]
                ):
                    rings[n] = min(rings[n], probe)
                    point[CROWDING] += (2 * side - 1) * PUSHES[probe]
                    break
        point[CLEARANCE], point[OUTWARD] = max(rings[n] - 2, 0), int(sides[0] < 0) - int(sides[1] < 0)
        point[PAINT] = point[PAINT] or _lighter_side(normals, colours, sides[0], sides[1])
        clear += rings[n] > 2
        if clear == most:
            break
