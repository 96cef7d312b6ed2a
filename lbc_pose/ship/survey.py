"""What flights have shown of the ship as built: its edges in short pieces, each with an offset and a sigma.

The mesh and the landmarks stay as they were drawn, so the networks still fit.
"""

import zlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from lbc_pose.errors import InputError

SURVEY_FILE, FORMAT_VERSION = "survey.npz", 1
# Of each piece: the shape and the type of its entry in each array.
PIECE = {
    "ends": ((2, 3), float),
    "sharp": ((), bool),
    "normals": ((2, 3), float),
    "lines": ((), np.int64),
    "added": ((), bool),
    "offsets": ((3,), float),
    "covariances": ((3, 3), float),
    "looks": ((), float),
    "shows": ((), float),
}
FEWEST_LOOKS = 0.5
# Shares of its looks: in fewer an edge of the mesh is dropped, and in more one that it lacks is added.
SELDOM, LASTING = 0.25, 0.7


@dataclass(frozen=True, eq=False)
class Survey:
    ends: np.ndarray  # on the mesh; these three are as in `MeshEdges`
    sharp: np.ndarray
    normals: np.ndarray
    lines: np.ndarray  # as in `Parts`
    added: np.ndarray  # a marking that the mesh lacks. It runs so that its PAINT in a view is +1.
    offsets: np.ndarray  # from the mesh to the ship
    covariances: np.ndarray  # of those, beyond `frame`; zeros where no flight has seen the piece
    looks: np.ndarray  # the distinct views in which it should have shown
    shows: np.ndarray  # and those in which it did
    frame: np.ndarray  # the covariance of the whole ship's turn about the spot (3) and of its scale
    shape_sigma: float  # of what no flight has seen
    mesh_digest: str

    @cached_property
    def middles(self) -> np.ndarray:
        return self.ends.mean(axis=1)

    @property
    def built_ends(self) -> np.ndarray:
        return np.asarray(self.ends + self.offsets[:, None])

    @property
    def seen(self) -> np.ndarray:
        return np.asarray(self.covariances.any(axis=(1, 2)))

    @property
    def kept(self) -> np.ndarray:
        judged = self.looks >= FEWEST_LOOKS
        lasts = judged & (self.shows > LASTING * self.looks)
        return np.where(self.added, lasts, ~judged | (self.shows >= SELDOM * self.looks))

    @cached_property
    def to_track(self) -> Self:
        return self.selection(self.kept)

    def selection(self, pieces: np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[pieces] for name in PIECE})

    def followed_by(self, other: Self) -> Self:
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in PIECE
        }
        return replace(self, **joined)

    def sigmas_across(self, pieces: np.ndarray, across: np.ndarray) -> np.ndarray:
        """Along these unit vectors, in metres."""
        return np.sqrt(np.abs(np.einsum("ni,nij,nj->n", across, self.covariances[pieces], across)))

    def save(self, folder: Path) -> None:
        content = {field.name: getattr(self, field.name) for field in fields(self)}
        np.savez_compressed(folder / SURVEY_FILE, format_version=FORMAT_VERSION, **content)


def load_survey(path: Path, mesh_digest: str) -> Survey:
    advice = "delete it to fly by the mesh alone, and survey again"
    try:
        with np.load(path) as file:
            if (version := file["format_version"].item()) != FORMAT_VERSION:
                raise ValueError(f"its format_version is {version!r}, not {FORMAT_VERSION}")
            count = len(file["ends"])
            pieces = {
                name: np.ascontiguousarray(file[name], kind).reshape(count, *shape)
                for name, (shape, kind) in PIECE.items()
            }
            frame, sigma = file["frame"].astype(float).reshape(4, 4), float(file["shape_sigma"].item())
            survey = Survey(**pieces, frame=frame, shape_sigma=sigma, mesh_digest=str(file["mesh_digest"]))
        if not (sigma > 0 and all(np.isfinite(each).all() for each in (*pieces.values(), frame, sigma))):
            raise ValueError("it holds a number that is out of range")
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a usable survey ({error}): {advice}") from error
    if survey.mesh_digest != mesh_digest:
        raise InputError(f"{path} is a survey of another mesh or waterline: {advice}")
    return survey
