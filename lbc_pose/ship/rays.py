"""Ray casting against a mesh, through a bounding-volume tree. Numba, since Embree has no ARM wheels."""

import math

import numpy as np
from numba.extending import register_jitable

from lbc_pose.compiled import allocating_helper, helper, kernel
from lbc_pose.geometry.vectors import Vector, cross, dot, plus, vector_at
from lbc_pose.ship.mesh import Mesh

LEAF_SIZE = 4
MAX_DEPTH = 60
BINS = 12
PADDING = 2e-7  # of a coordinate, so that a box of single precision still holds its triangle

Box = tuple[Vector, Vector]  # its low and high corners; in an array, a row of six
EMPTY: Box = ((math.inf,) * 3, (-math.inf,) * 3)
# Columns of a link. A leaf holds COUNT faces from FIRST on; a branch has no COUNT, and two children at FIRST.
# The first of two children has an odd number.
FIRST, COUNT, DEPTH, PARENT = range(4)
# Each node's box and link, the faces' numbers in the order of the leaves, and the mesh's faces and vertices.
Tree = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class RayCaster:
    def __init__(self, mesh: Mesh) -> None:
        count = len(mesh.faces)
        boxes, links = np.empty((2 * count, 6), np.float32), np.zeros((2 * count, 4), np.int32)
        order, extents = np.arange(count, dtype=np.int32), np.empty((count, 6), np.float32)
        nodes = _build(mesh.vertices, mesh.faces, extents, order, boxes, links)
        self.tree: Tree = (boxes[:nodes], links[:nodes], order, mesh.faces, mesh.vertices)

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first hit of each ray, in lengths of its direction (inf for none), and its face (-1)."""
        starts, distances = np.empty(directions.shape), np.empty(len(directions))
        starts[:], faces = origins, np.empty(len(directions), np.int64)
        _cast_all(self.tree, starts, np.ascontiguousarray(directions, np.float64), distances, faces)
        return distances, faces


@helper
def _grown(box: Box, row: np.ndarray) -> Box:
    (x, y, z), (far_x, far_y, far_z) = box
    return (min(x, row[0]), min(y, row[1]), min(z, row[2])), (
        max(far_x, row[3]),
        max(far_y, row[4]),
        max(far_z, row[5]),
    )


@helper
def _store(row: np.ndarray, box: Box) -> None:
    (row[0], row[1], row[2]), (row[3], row[4], row[5]) = box


@allocating_helper
def _cheapest_split(extents: np.ndarray, box: Box) -> tuple[int, float]:
    """The axis and position that minimise the surface-area heuristic; axis -1 if none separates anything."""
    best_cost, best_axis, best_position = math.inf, -1, 0.0
    bins, counts, costs = np.zeros((BINS, 6), np.float32), np.zeros(BINS), np.zeros(BINS + 1)
    slots = min(BINS, len(extents))
    for axis in range(3):
        low, width = box[0][axis], (box[1][axis] - box[0][axis]) / slots + 1e-12
        for slot in range(slots):
            _store(bins[slot], EMPTY)
            counts[slot] = costs[slot] = 0.0
        for extent in extents:
            slot = min(int((0.5 * (extent[axis] + extent[axis + 3]) - low) / width), slots - 1)
            for k in range(3):
                bins[slot, k] = min(bins[slot, k], extent[k])
                bins[slot, k + 3] = max(bins[slot, k + 3], extent[k + 3])
            counts[slot] += 1
        for upwards in (True, False):
            side, count = EMPTY, 0.0
            for step in range(slots - 1):
                slot = step if upwards else slots - 1 - step
                side, count = _grown(side, bins[slot]), count + counts[slot]
                x, y, z = plus(side[1], side[0], -1.0)
                costs[slot + upwards] += count * (x * y + y * z + z * x) if count else math.inf
        for slot in range(1, slots):
            if costs[slot] < best_cost:
                best_cost, best_axis, best_position = costs[slot], axis, low + slot * width
    return best_axis, best_position


@kernel
def _build(
    vertices: np.ndarray,
    faces: np.ndarray,
    extents: np.ndarray,
    order: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
) -> int:
    """Gives the number of nodes. `extents` is room for the faces' own boxes."""
    for i, (a, b, c) in enumerate(faces):
        for axis in range(3):
            low = min(vertices[a, axis], vertices[b, axis], vertices[c, axis])
            high = max(vertices[a, axis], vertices[b, axis], vertices[c, axis])
            extents[i, axis], extents[i, axis + 3] = low - PADDING * abs(low), high + PADDING * abs(high)
    links[0, FIRST], links[0, COUNT], links[0, DEPTH] = 0, len(faces), 0
    node, nodes = 0, 1
    while node < nodes:
        first, count, depth, _ = links[node]
        box = EMPTY
        for i in range(first, first + count):
            box = _grown(box, extents[i])
        _store(boxes[node], box)
        if count > LEAF_SIZE and depth < MAX_DEPTH:
            axis, position = _cheapest_split(extents[first : first + count], box)
            split = first
            for i in range(first, first + count):
                if axis >= 0 and extents[i, axis] + extents[i, axis + 3] < 2 * position:
                    order[i], order[split] = order[split], order[i]
                    for k in range(6):
                        extents[i, k], extents[split, k] = extents[split, k], extents[i, k]
                    split += 1
            below = split - first if first < split < first + count else count // 2
            links[nodes, FIRST], links[nodes + 1, FIRST] = first, first + below
            links[nodes, COUNT], links[nodes + 1, COUNT] = below, count - below
            links[nodes, DEPTH] = links[nodes + 1, DEPTH] = depth + 1
            links[nodes, PARENT] = links[nodes + 1, PARENT] = node
            links[node, FIRST], links[node, COUNT] = nodes, 0
            nodes += 2
        node += 1
    return nodes


@register_jitable(_nrt=False, error_model="numpy", fastmath={"nnan", "nsz"}, forceinline=True)
def _entry(box: np.ndarray, origin: Vector, slowness: Vector, nearest: float) -> float:
    """Where the ray enters the box; -1 if not before `nearest`."""
    enter, leave = 0.0, nearest
    for axis in range(3):
        one, other = (
            (box[axis] - origin[axis]) * slowness[axis],
            (box[axis + 3] - origin[axis]) * slowness[axis],
        )
        enter, leave = max(enter, min(one, other)), min(leave, max(one, other))
    return enter if enter <= leave * (1 + 1e-12) else -1.0


@helper
def _hit(corner: Vector, second: Vector, third: Vector, origin: Vector, direction: Vector) -> float:
    """Möller and Trumbore's test; infinite for a miss."""
    one, other, offset = plus(second, corner, -1.0), plus(third, corner, -1.0), plus(origin, corner, -1.0)
    p, q = cross(direction, other), cross(offset, one)
    inverse = 1 / dot(one, p)
    u, v, distance = dot(offset, p) * inverse, dot(direction, q) * inverse, dot(other, q) * inverse
    return distance if (u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9) & (distance > 0) else math.inf


@helper
def cast_ray(tree: Tree, origin: Vector, direction: Vector) -> tuple[float, int]:
    boxes, links, order, faces, vertices = tree
    slowness = 1 / (direction[0] or 1e-30), 1 / (direction[1] or 1e-30), 1 / (direction[2] or 1e-30)
    nearest, face, node = math.inf, -1, 0
    put_off = 0  # a bit for each level above, set if the farther child is still to be visited
    while True:
        first, count = links[np.uint32(node), FIRST], links[np.uint32(node), COUNT]
        if count:
            for i in order[first : first + count]:
                a, b, c = faces[np.uint32(i)]
                corners = vertices[np.uint32(a)], vertices[np.uint32(b)], vertices[np.uint32(c)]
                distance = _hit(
                    vector_at(corners[0], 0),
                    vector_at(corners[1], 0),
                    vector_at(corners[2], 0),
                    origin,
                    direction,
                )
                if distance < nearest:
                    nearest, face = distance, i
        else:
            one = _entry(boxes[np.uint32(first)], origin, slowness, nearest)
            other = _entry(boxes[np.uint32(first + 1)], origin, slowness, nearest)
            if one >= 0 or other >= 0:
                both = one >= 0 and other >= 0
                node, put_off = first + (other < one if both else other >= 0), 2 * put_off + int(both)
                continue
        while True:
            if not put_off:
                return nearest, face
            while not put_off & 1:
                node, put_off = links[np.uint32(node), PARENT], put_off >> 1
            node, put_off = ((node - 1) ^ 1) + 1, put_off - 1
            if _entry(boxes[np.uint32(node)], origin, slowness, nearest) >= 0:
                break


@kernel
def _cast_all(
    tree: Tree, origins: np.ndarray, directions: np.ndarray, distances: np.ndarray, faces: np.ndarray
) -> None:
    for i in range(len(origins)):
        distances[i], faces[i] = cast_ray(tree, vector_at(origins[i], 0), vector_at(directions[i], 0))
