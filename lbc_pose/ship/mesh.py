"""Triangles with one colour each."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.collector import collector_paused
from lbc_pose.errors import InputError
from lbc_pose.files import atomic_path
from lbc_pose.ship.paint import Texture, face_colours, texture_of

MAX_TRIANGLES = 5_000_000
MAX_MESH_BYTES = 1 << 30
FACES_AT_ONCE = 8192  # large temporaries would stay in the process's heap once freed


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


def triangle_areas(corners: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2


def load_mesh(path: Path) -> Mesh:
    """Any format that trimesh reads; its parts are joined."""
    with collector_paused():  # trimesh's copies of the mesh are held in reference cycles
        return _read(path)[0]


def load_textured_mesh(path: Path) -> tuple[Mesh, list[Texture], float]:
    """Also gives the metres in a unit, as the file declares them, or else 1."""
    from trimesh.units import unit_conversion

    with collector_paused():
        mesh, parts = _read(path)
    firsts = np.cumsum([0, *(len(part.faces) for part in parts)])
    textures = [texture for texture in map(texture_of, parts, firsts) if texture]
    return mesh, textures, unit_conversion(parts[0].units, "meters") if path.suffix.lower() == ".dae" else 1.0


def _read(path: Path) -> tuple[Mesh, list[Any]]:
    import trimesh  # slow to import, and not every process needs a mesh

    if not path.is_file():
        raise InputError(f"{path}: no such mesh file")
    if path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"{path}: larger than the {MAX_MESH_BYTES >> 30} GB limit for meshes")
    try:
        scene = trimesh.load_scene(path, process=False)
        parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        colours = [face_colours(part) for part in parts]
    except Exception as error:  # trimesh's parsers raise whatever they trip over
        raise InputError(f"{path}: cannot be read as a mesh: {' '.join(str(error).split())}") from error
    if not 0 < sum(len(part.faces) for part in parts) <= MAX_TRIANGLES:
        raise InputError(f"{path}: a mesh must have 1 to {MAX_TRIANGLES:,} triangles")
    vertices, faces = trimesh.util.append_faces([p.vertices for p in parts], [p.faces for p in parts])
    if not np.isfinite(vertices).all() or faces.min() < 0 or faces.max() >= len(vertices):
        raise InputError(f"{path}: the mesh has vertices that are missing or not finite")
    return Mesh(np.array(vertices, np.float64), np.array(faces, np.int32), np.concatenate(colours)), parts


def save_mesh(mesh: Mesh, path: Path) -> None:
    """PLY keeps the face colours."""
    import trimesh

    with atomic_path(path) as scratch:
        trimesh.Trimesh(mesh.vertices, mesh.faces, face_colors=mesh.colours, process=False).export(scratch)
