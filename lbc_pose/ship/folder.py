"""Writes a ship folder."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lbc_pose.files import write_yaml, written_together
from lbc_pose.ship.mesh import Mesh, save_mesh
from lbc_pose.ship.model import FORMAT_VERSION
from lbc_pose.ship.sector import Sector


@written_together()
def write_ship(
    folder: Path,
    mesh_name: str,
    mesh: Mesh,
    waterline_z: float,
    landmarks: Mapping[str, ArrayLike],
    sector: Sector | None = None,
) -> None:
    save_mesh(mesh, folder / mesh_name)
    content = {"format_version": FORMAT_VERSION, "mesh": mesh_name, "waterline_z": waterline_z}
    if sector:
        content |= {"slope_deg": list(sector.slopes), "bearing_deg": list(sector.bearings)}
        content["all_round"] = sector.all_round
    named = {name: np.array(point, float).round(3).tolist() for name, point in landmarks.items()}
    write_yaml(folder / "ship.yaml", content | {"landmarks": named})
