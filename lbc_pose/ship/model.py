"""A ship folder in memory."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.files import finite_numbers, read_yaml
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.edges import MeshEdges, find_edges
from lbc_pose.ship.mesh import Mesh, load_mesh
from lbc_pose.ship.parts import Parts, find_parts
from lbc_pose.ship.rays import RayCaster
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.survey import SURVEY_FILE, Survey, load_survey

FORMAT_VERSION = 1
MAX_LANDMARKS = 128
SAME_CORNER = 0.1  # metres


@dataclass(eq=False)
class Ship:
    """Everything is in the ship frame: metres, x to the bow, y to port, z up, origin at the landing spot."""

    mesh: Mesh
    waterline_z: float
    landmarks: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    landmark_names: tuple[str, ...] = ()
    folder: Path | None = None
    sector: Sector = field(default_factory=Sector)
    survey: Survey | None = field(default=None, kw_only=True)

    @staticmethod
    def load(folder: Path | None = None) -> Ship:
        """Read a ship folder; the bundled ship by default."""
        folder = folder or bundled_ship()
        path = folder / "ship.yaml"
        content = read_yaml(path)
        version = content.get("format_version", FORMAT_VERSION)
        if str(version) != str(FORMAT_VERSION):
            raise InputError(
                f"{path}: format_version {version!r} is unknown; this release reads {FORMAT_VERSION}"
            )
        if not isinstance(content.get("mesh"), str):
            raise InputError(f"{path}: 'mesh' must name the mesh file")
        waterline_z = finite_numbers(content.get("waterline_z"), 1, f"{path}: 'waterline_z'")[0]
        named = content.get("landmarks") or {}
        if not isinstance(named, dict) or len(named) > MAX_LANDMARKS:
            raise InputError(
                f"{path}: 'landmarks' must be at most {MAX_LANDMARKS} lines of 'name: [x, y, z]'"
            )
        points = [finite_numbers(point, 3, f"{path}: landmark {name!r}") for name, point in named.items()]
        sector = _sector_in(content, path)
        mesh = load_mesh(folder / content["mesh"])
        if waterline_z >= mesh.vertices[:, 2].max():
            raise InputError(f"{path}: 'waterline_z' is {waterline_z:g}, above the whole ship")
        landmarks = np.array(points).reshape(-1, 3)
        ship = Ship(mesh, float(waterline_z), landmarks, tuple(map(str, named)), folder, sector)
        if (folder / SURVEY_FILE).exists():
            ship.survey = load_survey(folder / SURVEY_FILE, ship.mesh_digest)
        return ship

    @cached_property
    def length(self) -> float:
        return float(np.ptp(self.mesh.vertices, axis=0).max())

    @cached_property
    def stern(self) -> tuple[np.ndarray, float]:
        """The middle of the stern at the waterline, and half the beam there."""
        vertices = self.mesh.vertices
        aft = vertices[vertices[:, 0] < vertices[:, 0].min() + 0.08 * self.length]
        low, high = aft.min(axis=0), aft.max(axis=0)
        return np.array([low[0], (low[1] + high[1]) / 2, self.waterline_z]), float(high[1] - low[1]) / 2

    @cached_property
    def rays(self) -> RayCaster:
        return RayCaster(self.mesh)

    @cached_property
    def edges(self) -> MeshEdges:
        return find_edges(self.mesh, self.waterline_z)

    @cached_property
    def parts(self) -> Parts:
        return find_parts(self.edges, self.length)

    @cached_property
    def fingerprint(self) -> str:
        """Ties trained weights to the shape and landmarks they were trained on."""
        return self._digest_with(self.landmarks)

    @cached_property
    def mesh_digest(self) -> str:
        """Ties a survey to its mesh, whatever the landmarks."""
        return self._digest_with(np.array([self.waterline_z]))

    def _digest_with(self, metres: np.ndarray) -> str:
        digest = hashlib.sha256()
        vertices, others = (
            np.rint(points.astype(np.float32) * 1e3).astype("<i8") for points in (self.mesh.vertices, metres)
        )
        digest.update(vertices.take(self.mesh.faces, axis=0).data)
        digest.update(others.tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def telling(self) -> np.ndarray:
        """The landmarks that can vouch for a pose. On a narrow approach the way round is not in doubt."""
        if self.sector.all_round:
            return self.tell_bow_from_stern(self.landmarks)
        return np.ones(len(self.landmarks), bool)

    def tell_bow_from_stern(self, points: np.ndarray) -> np.ndarray:
        """Which of the mesh's corners do. Those of an H or a square do not: half a turn leaves it alike."""
        from scipy.spatial import KDTree  # slow to import, and most nodes do without

        return KDTree(self.edges.ends.reshape(-1, 3)).query(points * (-1, -1, 1))[0] > SAME_CORNER

    def visible(self, points: np.ndarray, viewpoint: np.ndarray) -> np.ndarray:
        """Which of the (n, 3) surface points neither the ship nor the calm sea hides from `viewpoint`."""
        towards = viewpoint - points
        distances = np.linalg.norm(towards, axis=1)
        towards /= distances[:, None]
        blocked_at, _ = self.rays.cast(points + towards * (3e-3 * self.length), towards)
        return (blocked_at > distances) & (points[:, 2] > self.waterline_z)


def _sector_in(content: dict[str, Any], path: Path) -> Sector:
    try:
        slopes, bearings = (
            finite_numbers(content.get(key, usual), 2, repr(key)).tolist()
            for key, usual in (("slope_deg", Sector.slopes), ("bearing_deg", Sector.bearings))
        )
        if not isinstance(all_round := content.get("all_round", False), bool):
            raise InputError("'all_round' must be true or false")
        return Sector(tuple(slopes), tuple(bearings), all_round)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
