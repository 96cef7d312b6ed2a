"""Ray casting against a mesh, through a bounding-volume tree. Numba, since Embree has no ARM wheels."""

import numpy as np
from numba import njit

from lbc_pose.ship.mesh import Mesh

LEAF_SIZE = 4
MAX_DEPTH = 60
BINS = 12

# Node boxes (low, high); per node the first child or triangle and the triangle count (0 for a branch);
# triangles in tree order as a corner and two sides; their face numbers.
Tree = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class RayCaster:
    def __init__(self, mesh: Mesh) -> None:
        corners = mesh.vertices[mesh.faces]
        boxes, links, order = _build(np.hstack([corners.min(axis=1), corners.max(axis=1)]))
        corners = corners[order]
        corners[:, 1:] -= corners[:, :1]
        self.tree: Tree = (boxes, links, corners.reshape(-1, 9), order)

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first hit of each ray, in lengths of its direction (inf for none), and its face (-1)."""
        starts = np.empty(directions.shape)
        starts[:] = origins
        return _cast_all(self.tree, starts, np.ascontiguousarray(directions, np.float64))


@njit(cache=True, inline="always")
def _grow(box: np.ndarray, other: np.ndarray) -> None:
    for axis in range(3):
        box[axis], box[axis + 3] = min(box[axis], other[axis]), max(box[axis + 3], other[axis + 3])


@njit(cache=True)
def _cheapest_split(extents: np.ndarray, members: np.ndarray, box: np.ndarray) -> tuple[int, float]:
    """The axis and position that minimise the surface-area heuristic; axis -1 if none separates anything."""
    best_cost, best_axis, best_position = np.inf, -1, 0.0
    bins, side, counts, costs = np.empty((BINS, 6)), np.empty(6), np.empty(BINS), np.empty(BINS + 1)
    for axis in range(3):
        width = (box[axis + 3] - box[axis]) / BINS + 1e-12
        bins[:, :3], bins[:, 3:], counts[:], costs[:] = np.inf, -np.inf, 0.0, 0.0
        for member in members:
            slot = int((0.5 * (extents[member, axis] + extents[member, axis + 3]) - box[axis]) / width)
            _grow(bins[slot], extents[member])
            counts[slot] += 1
        for upwards in (True, False):
            side[:3], side[3:], count = np.inf, -np.inf, 0.0
            for step in range(BINS - 1):
                slot = step if upwards else BINS - 1 - step
                _grow(side, bins[slot])
                count += counts[slot]
                x, y, z = side[3] - side[0], side[4] - side[1], side[5] - side[2]
                costs[slot + upwards] += count * (x * y + y * z + z * x) if count else np.inf
        for slot in range(1, BINS):
            if costs[slot] < best_cost:
                best_cost, best_axis, best_position = costs[slot], axis, box[axis] + slot * width
    return best_axis, best_position


@njit(cache=True)
def _build(extents: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.arange(len(extents))
    boxes, links = np.empty((2 * len(extents), 6)), np.zeros((2 * len(extents), 3), np.int32)
    links[0, 1] = len(extents)
    node, nodes = 0, 1
    while node < nodes:
        first, count, depth = links[node, 0], links[node, 1], links[node, 2]
        members = order[first : first + count]
        boxes[node, :3], boxes[node, 3:] = np.inf, -np.inf
        for member in members:
            _grow(boxes[node], extents[member])
        if count > LEAF_SIZE and depth < MAX_DEPTH:
            axis, position = _cheapest_split(extents, members, boxes[node])
            below = 0
            for i in range(count):
                if axis >= 0 and extents[members[i], axis] + extents[members[i], axis + 3] < 2 * position:
                    members[i], members[below] = members[below], members[i]
                    below += 1
            if below == 0 or below == count:
                below = count // 2
            links[nodes, 0], links[nodes, 1], links[nodes, 2] = first, below, depth + 1
            links[nodes + 1, 0], links[nodes + 1, 1], links[nodes + 1, 2] = (
                first + below,
                count - below,
                depth + 1,
            )
            links[node, 0], links[node, 1] = nodes, 0
            nodes += 2
        node += 1
    return boxes[:nodes].copy(), links[:nodes].copy(), order


@njit(cache=True)
def new_stack() -> np.ndarray:
    return np.empty(MAX_DEPTH + 2, np.int32)


@njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "nnan"})
def cast_ray(tree: Tree, stack: np.ndarray, origin: np.ndarray, direction: np.ndarray) -> tuple[float, int]:
    boxes, links, triangles, order = tree
    ox, oy, oz = origin[0], origin[1], origin[2]
    dx, dy, dz = direction[0], direction[1], direction[2]
    ix, iy, iz = 1 / (dx if dx else 1e-30), 1 / (dy if dy else 1e-30), 1 / (dz if dz else 1e-30)
    nearest, face = np.inf, -1
    stack[0], size = 0, 1
    while size:
        size -= 1
        node = stack[size]
        x0, y0, z0 = (boxes[node, 0] - ox) * ix, (boxes[node, 1] - oy) * iy, (boxes[node, 2] - oz) * iz
        x1, y1, z1 = (boxes[node, 3] - ox) * ix, (boxes[node, 4] - oy) * iy, (boxes[node, 5] - oz) * iz
        enter = max(min(x0, x1), min(y0, y1), min(z0, z1), 0.0)
        if enter > min(max(x0, x1), max(y0, y1), max(z0, z1), nearest) * (1 + 1e-12):
            continue
        first = links[node, 0]
        if links[node, 1] == 0:
            ahead = (boxes[first + 1, 0] - boxes[first, 0]) * dx + (
                boxes[first + 1, 1] - boxes[first, 1]
            ) * dy
            nearer = int(ahead + (boxes[first + 1, 2] - boxes[first, 2]) * dz < 0)
            stack[size], stack[size + 1] = first + 1 - nearer, first + nearer
            size += 2
        for i in range(first, first + links[node, 1]):  # Möller and Trumbore
            ax, ay, az = triangles[i, 3], triangles[i, 4], triangles[i, 5]
            bx, by, bz = triangles[i, 6], triangles[i, 7], triangles[i, 8]
            px, py, pz = dy * bz - dz * by, dz * bx - dx * bz, dx * by - dy * bx
            determinant = ax * px + ay * py + az * pz
            if determinant == 0:
                continue
            sx, sy, sz = ox - triangles[i, 0], oy - triangles[i, 1], oz - triangles[i, 2]
            qx, qy, qz = sy * az - sz * ay, sz * ax - sx * az, sx * ay - sy * ax
            inverse = 1 / determinant
            u, v = (sx * px + sy * py + sz * pz) * inverse, (dx * qx + dy * qy + dz * qz) * inverse
            distance = (bx * qx + by * qy + bz * qz) * inverse
            if min(u, v, 1 - u - v) >= -1e-9 and 0 < distance < nearest:
                nearest, face = distance, order[i]
    return nearest, face


@njit(cache=True)
def _cast_all(tree: Tree, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances, faces, stack = np.empty(len(origins)), np.empty(len(origins), np.int64), new_stack()
    for i in range(len(origins)):
        distances[i], faces[i] = cast_ray(tree, stack, origins[i], directions[i])
    return distances, faces
