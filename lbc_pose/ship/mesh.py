"""Triangles with one colour each."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.collector import collector_paused
from lbc_pose.errors import InputError
from lbc_pose.files import atomic_path
from lbc_pose.ship.formats import read_scene, reading
from lbc_pose.ship.paint import face_colours

MAX_TRIANGLES = 5_000_000
FACES_AT_ONCE = 8192  # large temporaries would stay in the process's heap once freed
SAVED_HEADER = re.compile(
    rb"ply\nformat binary_little_endian 1.0\ncomment \S+\nelement vertex (?P<vertices>[1-9]\d{0,7})\n"
    rb"property float x\nproperty float y\nproperty float z\nelement face (?P<faces>[1-9]\d*)\n"
    rb"property list uchar int vertex_indices\n"
    rb"property uchar red\nproperty uchar green\nproperty uchar blue\nproperty uchar alpha\nend_header\n"
)
SAVED_FACE = np.dtype([("count", "u1"), ("corners", "<u4", 3), ("rgba", "u1", 4)])


@dataclass(eq=False)
class Mesh:
    vertices: np.ndarray  # (n, 3) float64
    faces: np.ndarray  # (m, 3) int32
    colours: np.ndarray  # (m, 3) uint8 RGB

    @cached_property
    def normals(self) -> np.ndarray:
        """Unit face normals. Their sign means nothing, as CAD meshes are wound either way."""
        normals = np.empty(self.faces.shape)
        for first in range(0, len(normals), FACES_AT_ONCE):
            corners = self.vertices[self.faces[first : first + FACES_AT_ONCE]]
            areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            lengths = np.maximum(np.linalg.norm(areas, axis=1, keepdims=True), 1e-30)
            normals[first : first + FACES_AT_ONCE] = areas / lengths
        return normals

    @property
    def areas(self) -> np.ndarray:
        return triangle_areas(self.vertices[self.faces])

    def selection(self, faces: np.ndarray) -> "Mesh":
        """Those faces, by number or by mask, and only their vertices."""
        chosen, used = self.faces[faces], np.zeros(len(self.vertices), bool)
        used[chosen] = True
        return Mesh(self.vertices[used], (np.cumsum(used, dtype=np.int32) - 1)[chosen], self.colours[faces])


def triangle_areas(corners: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2


def load_mesh(path: Path) -> Mesh:
    """Its parts are joined."""
    if mesh := _as_saved(path):
        return mesh
    with collector_paused():  # trimesh's copies of the mesh are held in reference cycles
        return join_parts(parts_of(read_scene(path), path), path)


def _as_saved(path: Path) -> Mesh | None:
    """A sound file from `save_mesh` is two arrays. To import trimesh would be a third of a node's start."""
    if path.suffix != ".ply" or not path.is_file():
        return None
    with path.open("rb") as file:
        header = SAVED_HEADER.match(file.read(1000))
        if not header or int(header["faces"]) > MAX_TRIANGLES:
            return None
        layout = np.dtype([("vertices", "<f4", (int(header["vertices"]), 3))])
        if path.stat().st_size != header.end() + layout.itemsize + int(header["faces"]) * SAVED_FACE.itemsize:
            return None
        file.seek(header.end())
        vertices, faces = np.fromfile(file, layout, 1)["vertices"][0], np.fromfile(file, SAVED_FACE)
    if (
        (faces["count"] != 3).any()
        or faces["corners"].max() >= len(vertices)
        or not np.isfinite(vertices).all()
    ):
        return None
    return Mesh(vertices.astype(np.float64), faces["corners"].astype(np.int32), faces["rgba"][:, :3].copy())


def parts_of(scene: Any, path: Path) -> list[Any]:
    """A trimesh scene's meshes, each in its place."""
    import trimesh

    with reading(path):
        return [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]


def join_parts(parts: list[Any], path: Path) -> Mesh:
    import trimesh

    with reading(path):
        colours = [face_colours(part) for part in parts]
    if not 0 < sum(len(part.faces) for part in parts) <= MAX_TRIANGLES:
        raise InputError(f"{path}: a mesh must have 1 to {MAX_TRIANGLES:,} triangles")
    vertices, faces = trimesh.util.append_faces([p.vertices for p in parts], [p.faces for p in parts])
    if not np.isfinite(vertices).all() or faces.min() < 0 or faces.max() >= len(vertices):
        raise InputError(f"{path}: the mesh has vertices that are missing or not finite")
    return Mesh(np.array(vertices, np.float64), np.array(faces, np.int32), np.concatenate(colours))


def save_mesh(mesh: Mesh, path: Path) -> None:
    """PLY keeps the face colours."""
    import trimesh

    with atomic_path(path) as scratch:
        trimesh.Trimesh(mesh.vertices, mesh.faces, face_colors=mesh.colours, process=False).export(scratch)
