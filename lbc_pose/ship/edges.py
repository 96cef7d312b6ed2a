"""The mesh edges that can show as edges in an image."""

from dataclasses import dataclass

import numpy as np

from lbc_pose.ship.mesh import Mesh

CREASE_COSINE = float(np.cos(np.radians(25.0)))
PAINT_STEP = 24  # of 255, in any channel
MAX_EDGES = 30_000  # the longest are kept, which bounds the cost of a view whatever the mesh
WATERLINE_MARGIN = 0.15  # of the landing spot's height above the sea


@dataclass(frozen=True, eq=False)
class MeshEdges:
    """Edges cut off above the waves. A sharp one shows from anywhere, a smooth one only on the outline."""

    ends: np.ndarray  # (n, 2, 3)
    sharp: np.ndarray  # (n,) a crease, a change of paint or an open border
    normals: np.ndarray  # (n, 2, 3) of the two faces, on the same side of the surface
    lowest_z: float


def find_edges(mesh: Mesh, waterline_z: float) -> MeshEdges:
    vertices, faces, kept = _weld(mesh)
    starts, stops = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    one, other, paired = _pair_sides(starts, stops)

    face_one, face_other = kept[one // 3], kept[other // 3]
    same_winding = np.where(starts[one] == starts[other], np.int8(-1), np.int8(1))
    # An axis at a time, which is faster and needs less memory for a large mesh.
    cosine = same_winding * sum(axis[face_one] * axis[face_other] for axis in mesh.normals.T)
    sharp = ~paired | (cosine < CREASE_COSINE)
    for channel in mesh.colours.T.astype(np.int16):
        sharp |= np.abs(channel[face_one] - channel[face_other]) > PAINT_STEP

    lowest_z = waterline_z + WATERLINE_MARGIN * abs(waterline_z)
    dry = vertices[:, 2] > lowest_z
    useful = np.flatnonzero((sharp | (cosine < 1 - 1e-6)) & (dry[starts[one]] | dry[stops[one]]))
    ends = _cut_below(vertices[np.stack([starts[one[useful]], stops[one[useful]]], axis=1)], lowest_z)
    worth = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) * np.where(sharp[useful], 4.0, 1.0)
    best = np.sort(np.argsort(-worth, kind="stable")[:MAX_EDGES])
    chosen = useful[best]
    normals = mesh.normals[face_one[chosen]], mesh.normals[face_other[chosen]] * same_winding[chosen, None]
    return MeshEdges(ends[best], sharp[chosen], np.stack(normals, axis=1), lowest_z)


def _pair_sides(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each edge, two of the faces' sides that lie on it, and whether there are exactly two."""
    keys = np.minimum(starts, stops).astype(np.int64) << 32 | np.maximum(starts, stops)
    order = np.argsort(keys, kind="stable").astype(np.int32)
    keys = keys[order]
    # np.diff would make two more copies of the keys, which shows in the peak memory of a fine mesh.
    first = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    sharing = np.diff(first, append=len(keys))
    return order[first], order[first + (sharing > 1)], sharing == 2


def _weld(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join coincident vertices; drop degenerate faces and the second copy of two-sided ones."""
    cells = (mesh.vertices - mesh.vertices.min(axis=0)) / np.ptp(mesh.vertices, axis=0).max()
    keys = np.rint(cells * 1e6).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    _, representative, index = np.unique(keys, return_index=True, return_inverse=True)
    faces = index.astype(np.int32)[mesh.faces]
    low, middle, high = np.sort(faces, axis=1).T
    side = low.astype(np.int64) * len(representative) + middle
    order = np.lexsort((high, side))
    kept = order[(np.diff(side[order], prepend=-1) != 0) | (np.diff(high[order], prepend=-1) != 0)]
    has_area = (low < middle) & (middle < high) & (np.einsum("ij,ij->i", mesh.normals, mesh.normals) > 0)
    kept = np.sort(kept[has_area[kept]]).astype(np.int32)
    return mesh.vertices[representative], faces[kept], kept


def _cut_below(ends: np.ndarray, lowest_z: float) -> np.ndarray:
    for end in (0, 1):
        low = ends[:, end, 2] < lowest_z
        under, over = ends[low, end], ends[low, 1 - end]
        ends[low, end] = under + (over - under) * ((lowest_z - under[:, 2:]) / (over[:, 2:] - under[:, 2:]))
    return ends
