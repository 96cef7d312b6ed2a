"""A mesh's connected parts, and which of them carries which."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from lbc_pose.ship.mesh import Mesh

TOUCHING = 0.05  # metres
MAX_CARRIERS = 200  # only the largest parts carry others, which bounds the cost for any mesh


@dataclass(frozen=True, eq=False)
class Parts:
    of_vertex: np.ndarray
    low: np.ndarray  # (parts, 3) corners of the bounding boxes
    high: np.ndarray
    areas: np.ndarray

    @staticmethod
    def of(mesh: Mesh) -> "Parts":
        welded = np.unique(np.rint(mesh.vertices * 1e4), axis=0, return_inverse=True)[1].ravel()
        faces, size = welded[mesh.faces], welded.max() + 1
        links = faces[:, :2].ravel(), faces[:, 1:].ravel()
        count, labels = connected_components(coo_matrix((np.ones(len(links[0])), links), (size, size)))
        of_vertex = labels[welded]
        low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
        np.minimum.at(low, of_vertex, mesh.vertices)
        np.maximum.at(high, of_vertex, mesh.vertices)
        return Parts(of_vertex, low, high, np.bincount(of_vertex[mesh.faces[:, 0]], mesh.areas, count))

    @property
    def extents(self) -> np.ndarray:
        return self.high - self.low

    def holding(self, points: np.ndarray) -> np.ndarray:
        """For one point a part, the smallest other part whose box holds it; its own number if none does."""
        own = np.arange(len(points))
        holders = own.copy()
        for part in np.argsort(-self.areas)[:MAX_CARRIERS]:
            inside = (points > self.low[part] - TOUCHING) & (points < self.high[part] + TOUCHING)
            holders[inside.all(axis=1) & (own != part)] = part
        return holders

    def carriers(self) -> np.ndarray:
        """The part that each stands on."""
        under = (self.low + self.high) / 2
        under[:, 2] = self.low[:, 2] - 1.5 * TOUCHING
        return self.holding(under)

    def with_load(self, part: int) -> np.ndarray:
        """Which parts are this one or stand on it, however indirectly."""
        carriers, chosen = self.carriers(), np.arange(len(self.areas)) == part
        while (chosen[carriers] & ~chosen).any():
            chosen |= chosen[carriers]
        return chosen


def joined(*meshes: Mesh) -> Mesh:
    firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate(
            [mesh.faces + first for mesh, first in zip(meshes, firsts, strict=True)], dtype=np.int32
        ),
        np.concatenate([mesh.colours.reshape(-1, 3) for mesh in meshes]),
    )
