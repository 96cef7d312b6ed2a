"""Ray casting against a mesh, on Embree."""

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from lbc_pose.ship.mesh import Mesh


class RayCaster:
    def __init__(self, mesh: Mesh) -> None:
        self._scene = EmbreeScene()
        TriangleMesh(self._scene, mesh.vertices.astype(np.float32), mesh.faces)
        self.cast(np.zeros(3), np.ones((1, 3)))  # Embree builds its tree on the first ray

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first hit of each ray, in lengths of its direction (inf for none), and its face (-1)."""
        starts = np.empty(directions.shape, np.float32)
        starts[:] = origins
        hits = self._scene.run(starts, np.ascontiguousarray(directions, np.float32), output=1)
        return np.where(hits["primID"] >= 0, hits["tfar"], np.inf), hits["primID"]
