"""A user's CAD file: its mesh, its textures, the names of its parts, and the unit and up axis it declares."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from lbc_pose.collector import collector_paused
from lbc_pose.errors import InputError
from lbc_pose.ship.formats import CURVED, GLTF, read_scene, reading
from lbc_pose.ship.mesh import Mesh, join_parts, parts_of
from lbc_pose.ship.paint import Texture, texture_of

UP_BY_STANDARD = dict.fromkeys(GLTF, "y") | {".3mf": "z"}
MADE_UP_NAME = re.compile(r"\d+|=>\[[\d:]+\]|GLTF(_\d+)?")  # what trimesh and OpenCASCADE call the nameless


@dataclass(frozen=True, eq=False)
class CadModel:
    mesh: Mesh
    textures: list[Texture]
    metres_per_unit: float | None
    up: str | None
    # Each face's part, as "assembly/part". On demand, since an OBJ file has to be read again for it.
    names: Callable[[], np.ndarray]

    def without(self, patterns: Sequence[str]) -> "CadModel":
        """Drops the parts that have one of these names, or lie in an assembly that has."""
        if not patterns:
            return self
        names, dropped = self.names(), set()
        known = set(names)
        for pattern in patterns:
            if not (matching := {name for name in known if _matches(name, pattern)}):
                raise InputError(f"no part is named {pattern!r}: `lbc-pose ship parts` lists them")
            dropped |= matching
        if dropped == known:
            raise InputError("--drop leaves nothing of the ship")
        kept = np.array([name not in dropped for name in names])
        numbers = np.cumsum(kept) - 1
        textures = [
            Texture(numbers[texture.faces[own]], texture.uv[own], texture.picture)
            for texture in self.textures
            if (own := kept[texture.faces]).any()
        ]
        return replace(self, mesh=self.mesh.selection(kept), textures=textures, names=lambda: names[kept])


def load_cad(path: Path) -> CadModel:
    with collector_paused():  # trimesh's copies of the mesh are held in reference cycles
        scene = read_scene(path)
        parts = parts_of(scene, path)
        mesh = join_parts(parts, path)
    counts = [len(part.faces) for part in parts]
    textures = [texture for texture in map(texture_of, parts, np.cumsum([0, *counts])) if texture]
    is_obj = path.suffix.lower() == ".obj"
    labels = [_material_name(part) if is_obj else _scene_name(part, scene.graph) for part in parts]

    @cache
    def names() -> np.ndarray:
        own = np.repeat(np.array(labels, object), counts)
        return _with_object_names(own, mesh, path) if is_obj else own

    return CadModel(mesh, textures, _declared_unit(parts[0], path), _declared_up(path), names)


def _matches(name: str, pattern: str) -> bool:
    name, pattern = f"/{name}/".casefold(), f"/{pattern}/".casefold()
    return pattern in name or fnmatchcase(name, f"*{pattern}*")


def _declared_unit(part: Any, path: Path) -> float | None:
    from trimesh.units import unit_conversion

    if path.suffix.lower() in CURVED:
        return 1.0
    with suppress(ValueError):  # glTF's free-form extras may hold anything under "units"
        return unit_conversion(str(part.units), "meters")
    return None


def _declared_up(path: Path) -> str | None:
    if path.suffix.lower() != ".dae":
        return UP_BY_STANDARD.get(path.suffix.lower())
    with reading(path), path.open("rb") as file:
        elements = (element for _, element in ElementTree.iterparse(file))
        asset = next((element for element in elements if element.tag.endswith("asset")), None)
    declared = "" if asset is None else asset.findtext("{*}up_axis", "").strip()
    return {"X_UP": "x", "Y_UP": "y", "Z_UP": "z"}.get(declared)


def _scene_name(part: Any, graph: Any) -> str:
    lineage, node = [part.metadata["name"]], part.metadata["node"]
    while node != graph.base_frame and node not in lineage[1:]:
        lineage.append(node)
        node = graph.transforms.parents[node]
    given = [name for name in map(str, reversed(lineage)) if not MADE_UP_NAME.fullmatch(name)]
    return "/".join(dict.fromkeys(given)) or str(lineage[0])


def _material_name(part: Any) -> str:
    return getattr(getattr(part.visual, "material", None), "name", None) or ""


def _with_object_names(materials: np.ndarray, mesh: Mesh, path: Path) -> np.ndarray:
    """An OBJ file's mesh is read whole, as a texture's markings are found once for all its objects."""
    scene = read_scene(path, split_objects=True, split_groups=True, group_material=False, skip_materials=True)
    parts = parts_of(scene, path)
    labels = np.array([part.metadata["name"] for part in parts], object)
    labels[labels == path.name] = ""  # trimesh's name for what is in no object
    objects = np.empty_like(materials)
    split_order = _order_by_place(join_parts(parts, path))
    objects[_order_by_place(mesh)] = np.repeat(labels, [len(part.faces) for part in parts])[split_order]
    join = cache(lambda *names: "/".join(filter(None, names)) or path.name)
    return np.array(list(map(join, objects, materials)), object)


def _order_by_place(mesh: Mesh) -> np.ndarray:
    return np.lexsort(np.sort(mesh.vertices[mesh.faces], axis=1).reshape(-1, 9).T)
