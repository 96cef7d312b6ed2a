"""Mesh and CAD files as trimesh scenes."""

import io
import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lbc_pose.errors import InputError

FORMATS = "STEP, IGES, OBJ, STL, PLY, glTF, GLB, DAE, 3MF or DRC"
MAX_MESH_BYTES = 1 << 30
GLTF = (".gltf", ".glb")
CURVED = {".step": "step", ".stp": "step", ".iges": "iges", ".igs": "iges"}  # surfaces, not triangles
CHORD_ERROR = 0.01  # metres between a curved surface and its triangles
MODEL_SIZE, MODEL_CHORD_ERROR = 10.0, 1e-4  # a smaller file may be a scale model; a share of its size
MAX_TESSELLATION_S = 1800

logging.getLogger("trimesh").addHandler(logging.NullHandler())  # or its warnings would precede our one line


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever the parsers trip over into one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot be read as a mesh: {' '.join(str(error).split())}") from error


def read_scene(path: Path, **options: Any) -> Any:
    """In the file's coordinates, but STEP and IGES in metres. The options are trimesh's."""
    import trimesh  # slow to import, and not every process needs a mesh

    if not path.is_file():
        raise InputError(f"{path}: no such mesh file")
    if path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"{path}: larger than the {MAX_MESH_BYTES >> 30} GB limit for meshes")
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in CURVED:
            scene = _tessellated(path, CHORD_ERROR)
            size = scene.extents.max()
            return scene if size >= MODEL_SIZE else _tessellated(path, MODEL_CHORD_ERROR * size)
        if suffix == ".drc":
            return trimesh.Scene(_draco_mesh(path))
        if suffix == ".3mf":
            _require("networkx", path)
        if suffix[1:] not in trimesh.available_formats():
            raise InputError(f"{path}: not a known kind of mesh file: export {FORMATS}")
        scene = trimesh.load_scene(path, process=False, **options)
        if suffix in GLTF:
            _require_decoded(scene, path)
        return scene


def _require(module: str, path: Path) -> None:
    if not find_spec(module):
        raise InputError(
            f"{path}: STEP, IGES, 3MF and Draco need the 'cad' extra: pip install '.[cad]' in the checkout"
        )


def _tessellated(path: Path, chord_error: float) -> Any:
    import trimesh

    _require("cascadio", path)
    kind, program = CURVED[path.suffix.lower()], Path(__file__).with_name("tessellate.py")
    with TemporaryDirectory() as folder:
        target = Path(folder, "mesh.glb")
        command = [sys.executable, "-P", str(program), str(path), kind, str(1000 * chord_error), str(target)]
        try:
            run = subprocess.run(command, capture_output=True, timeout=MAX_TESSELLATION_S)
        except subprocess.TimeoutExpired as error:
            raise InputError(
                f"{path}: not meshed within {MAX_TESSELLATION_S // 60} minutes: export fewer parts, or a mesh"
            ) from error
        glb = b"" if run.returncode else target.read_bytes()
    # OpenCASCADE leaves out the faces whose entities are missing, and goes on.
    if b"Unresolved Reference" in run.stdout:
        raise InputError(f"{path}: the STEP file refers to entities that it lacks: export it again")
    scene = trimesh.load_scene(io.BytesIO(glb), "glb", process=False) if glb else trimesh.Scene()
    if scene.is_empty:
        raise InputError(f"{path}: no surfaces can be read from this {kind.upper()} file: export it again")
    # Whatever the file's unit, cascadio gives STEP in metres and IGES in millimetres.
    return scene.apply_scale(0.001) if kind == "iges" else scene


def _draco_mesh(path: Path) -> Any:
    _require("DracoPy", path)
    import DracoPy
    import trimesh

    decoded = DracoPy.decode(path.read_bytes())
    if not isinstance(decoded, DracoPy.DracoMesh):
        raise InputError(f"{path}: holds points and no triangles")
    return trimesh.Trimesh(decoded.points, decoded.faces, vertex_colors=decoded.colors, process=False)


def _require_decoded(scene: Any, path: Path) -> None:
    """trimesh leaves zeros in place of the vertices that it cannot unpack."""
    for name, part in scene.geometry.items():
        if len(part.vertices) and not part.vertices.any():
            _require("DracoPy", path)
            raise InputError(f"{path}: part {name!r} cannot be unpacked: export it without compression")
