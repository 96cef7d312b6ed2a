"""An artist's trimaran and a plain copy of it: differences between ship and mesh that we did not invent.

Its licence lets us ship nothing made from it, so both are made on first use and kept in `out/trimaran`.
"""

import fcntl
from functools import lru_cache
from pathlib import Path

import numpy as np

from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.geometry.rotation import approach_direction
from lbc_pose.ship.baking import bake_textures
from lbc_pose.ship.cad import load_cad
from lbc_pose.ship.folder import write_ship
from lbc_pose.ship.landmarks import choose_landmarks
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.paint import PLAIN_GREY
from lbc_pose.ship.rays import RayCaster
from lbc_pose.simulation.parts import Parts
from lbc_pose.training.course import DEFAULT_STEPS, can_train, train_ship
from lbc_pose.training.envelope import RANGES_IN_LENGTHS, Envelope
from lbc_pose.training.examples import Examples

SOURCE = Path("textured", "rv_triton", "rv_triton.obj")
CACHE = Path("out", "trimaran")
AFLOAT = "afloat"  # the textured ship's folder, inside the plain one's
LANDMARKS = 20

SHIP_FROM_FILE = np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0)])
SPOT = np.array([-25.345, 5.414, 0.01])  # in the file: on the deck, at the centre of the painted circle
WATERLINE_Z = -float(SPOT[1])
# A part of the structure is large and made of large faces, as railings, rigging, nets and boats are not.
MIN_PART_AREA, MIN_MEAN_FACE_AREA = 6.0, 0.35
FINEST_PAINT = 0.4  # metres
ALWAYS_SEEN_AREA = 0.5  # a larger face may show only in part, which a few rays would miss


def trimaran(plan: Plan) -> tuple[Ship, Ship] | None:
    """The plain copy with its trained networks, and the ship as it floats, in the same frame.

    None without the data, or if the networks have yet to be trained and torch is missing.
    """
    if plan.data is None or not (plan.data / SOURCE).is_file():
        return None
    return _cached(plan.data / SOURCE, CACHE.resolve())


@lru_cache
def _cached(source: Path, folder: Path) -> tuple[Ship, Ship] | None:
    if not (folder / "weights.pt").is_file():  # training writes it last
        if not can_train():
            return None
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # a benchmark's processes all arrive here at once
            if not (folder / "ship.yaml").is_file():
                write_trimaran(source, folder)
            if not (folder / "weights.pt").is_file():
                _train(folder)
    return Ship.load(folder), Ship.load(folder / AFLOAT)


def write_trimaran(source: Path, folder: Path) -> None:
    cad = load_cad(source)
    mesh, textures = cad.mesh, cad.textures
    mesh = Mesh((mesh.vertices - SPOT) @ SHIP_FROM_FILE.T, mesh.faces, mesh.colours)
    plain = Ship(_structure(mesh, [texture.faces for texture in textures]), WATERLINE_Z)
    landmarks = choose_landmarks(plain, plain.sector, LANDMARKS)
    afloat = bake_textures(mesh, textures, _showing(mesh), FINEST_PAINT)
    write_ship(folder / AFLOAT, "mesh.ply", afloat, WATERLINE_Z, landmarks)
    write_ship(folder, "mesh.ply", plain.mesh, WATERLINE_Z, landmarks)


def envelope_of(ship: Ship) -> Envelope:
    near, far = ship.length * np.array(RANGES_IN_LENGTHS)
    return Envelope.around(ship.sector, (near, far))


def _train(folder: Path) -> None:
    ship = Ship.load(folder)
    train_ship(ship, folder, Examples(ship, envelope_of(ship)), DEFAULT_STEPS)


def _structure(mesh: Mesh, materials: list[np.ndarray]) -> Mesh:
    """Hulls, decks and houses, in one grey. The markings have no texture, so they are in no material."""
    kept = []
    showing = _showing(mesh)
    for faces in materials:
        material = mesh.selection(faces)
        parts = Parts.of(material)
        part = parts.of_vertex[material.faces[:, 0]]
        large = (parts.areas > MIN_PART_AREA) & (parts.areas > MIN_MEAN_FACE_AREA * np.bincount(part))
        kept.append(faces[(large & (np.bincount(part, showing[faces]) > 0) & ~_is_load(parts))[part]])
    structure = mesh.selection(np.concatenate(kept))
    structure.colours[:] = PLAIN_GREY
    return structure


def _is_load(parts: Parts) -> np.ndarray:
    """Whatever stands on the landing deck."""
    return (parts.low[:, 2] > -0.3) & (parts.high[:, 0] < 9.4)


def _showing(mesh: Mesh) -> np.ndarray:
    """Which faces can be seen from the air. Of a two-sided face, only the first copy."""
    corners = mesh.vertices[mesh.faces]
    welded = np.unique(corners.reshape(-1, 3).round(4), axis=0, return_inverse=True)[1].reshape(-1, 3)
    hidden = np.unique(np.sort(welded, axis=1), axis=0, return_index=True)[1]
    hidden = hidden[corners[hidden, :, 2].max(axis=1) > WATERLINE_Z - 2.0]
    showing, rays, rng = np.zeros(len(corners), bool), RayCaster(mesh), np.random.default_rng(0)
    for _ in range(100):
        count = len(hidden)
        ways = approach_direction(rng.uniform(0, 1, count) ** 2, rng.uniform(-np.pi, np.pi, count))
        points = np.einsum("nc,ncx->nx", rng.dirichlet([1, 1, 1], count), corners[hidden])
        showing[hidden] = rays.cast(points + 1e-3 * ways, ways)[1] < 0
        hidden = hidden[~showing[hidden]]
    showing[hidden] = mesh.areas[hidden] > ALWAYS_SEEN_AREA
    return showing
