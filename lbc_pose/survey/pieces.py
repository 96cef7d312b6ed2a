"""Cuts a ship's edges into the pieces of a survey, and says how far each may be from its place."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.ship.model import Ship
from lbc_pose.ship.survey import Survey

PIECE_LENGTHS, BLOCK_LENGTHS = 1 / 40, 1 / 3  # of the ship
SPOT_LENGTHS = 0.05  # within this the ship stays as drawn, and beyond twice this it is free
# Shares of a stretch's sigma: what it has in common with the whole ship, its block, its part and its line,
# and its own. An added marking was found as built, so its error is not its neighbours'.
SHARES = np.sqrt([0.2, 0.15, 0.25, 0.3, 0.15])
ADDED_SHARES = np.sqrt([0, 0, 0, 0.8, 0.2])
MOST_GROUPS = 700  # of each kind, which bounds time and memory for any mesh


def blank_survey(ship: Ship, shape_sigma: float) -> Survey:
    edges = ship.edges
    spans = edges.ends[:, 1] - edges.ends[:, 0]
    counts = 1 + (np.linalg.norm(spans, axis=1) / (PIECE_LENGTHS * ship.length)).astype(int)
    edge = np.repeat(np.arange(len(counts)), counts)
    along = ((np.arange(len(edge)) - (counts.cumsum() - counts)[edge])[:, None] + (0, 1)) / counts[edge, None]
    ends = edges.ends[edge, :1] + along[..., None] * spans[edge, None]
    offsets, covariances, looks = (np.zeros((len(edge), *shape)) for shape in ((3,), (3, 3), ()))
    drawn = ends, edges.sharp[edge], edges.normals[edge], ship.parts.lines[edge], np.zeros(len(edge), bool)
    # The ship may be bent against its spot, by as much as it is out of shape.
    frame = np.eye(4) * (un.BEND_SHARE * shape_sigma / (BLOCK_LENGTHS * ship.length)) ** 2
    return Survey(*drawn, offsets, covariances, looks, looks, frame, shape_sigma, ship.mesh_digest)


def on_trial(survey: Survey) -> Survey:
    """With every piece kept, so that one that was dropped can come back."""
    return replace(survey, looks=np.ones(len(survey.ends)), shows=np.ones(len(survey.ends)))


@dataclass(frozen=True, eq=False)
class Stretches:
    """Pieces that lie together on one line move together. Arrays have a row for each stretch."""

    of_piece: np.ndarray  # but this, which gives each piece's stretch
    middles: np.ndarray
    covariances: np.ndarray  # before these flights
    freedom: np.ndarray  # 0 at the spot, which defines the frame
    added: np.ndarray
    groups: tuple[np.ndarray, ...]  # a number for each of SHARES
    frame: np.ndarray  # and this, which is the survey's

    @staticmethod
    def of(survey: Survey, ship: Ship) -> "Stretches":
        cells = np.floor(survey.middles / (PIECE_LENGTHS * ship.length))
        of_piece = _numbered(survey.lines, cells)
        first = survey.selection(np.unique(of_piece, return_index=True)[1])
        middles, parts = first.middles, ship.parts.of(first.middles)
        blocks = _numbered(np.rint(middles / (BLOCK_LENGTHS * ship.length)))
        groups = 0 * blocks, blocks, parts, _numbered(first.lines, parts), np.arange(len(middles))
        usual = _usual_sigmas(first, ship.length)[:, None, None] ** 2 * np.eye(3)
        covariances = np.where(first.seen[:, None, None], first.covariances, usual)
        freedom = np.clip(np.linalg.norm(middles, axis=1) / (SPOT_LENGTHS * ship.length) - 1, first.added, 1)
        return Stretches(of_piece, middles, covariances, freedom, first.added, groups, survey.frame)

    @property
    def by_frame(self) -> np.ndarray:
        """(n, 3, 4): how a turn about the spot, and a change of scale, move each."""
        turns = np.cross(np.eye(3), self.middles[:, None]).mT
        return np.concatenate([turns, self.middles[..., None]], axis=2)

    def basis(self, evidence: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """The offsets, three rows a stretch, by unknowns of unit variance; and which have their own.

        Only the groups with the most `evidence` get unknowns.
        """
        roots = _matrix_root(self.covariances) * self.freedom[:, None, None]
        columns = [(self.freedom[:, None, None] * self.by_frame @ _matrix_root(self.frame)).reshape(-1, 4)]
        for groups, share, added_share in zip(self.groups, SHARES, ADDED_SHARES, strict=True):
            worth = np.bincount(groups, evidence)
            chosen = np.argsort(-worth, kind="stable")[: min(np.count_nonzero(worth), MOST_GROUPS)]
            blocks = roots * np.where(self.added, added_share, share)[:, None, None]
            by_group = sparse.bsr_array((blocks, groups, np.arange(len(groups) + 1))).tocsc()
            columns.append(by_group[:, (3 * chosen[:, None] + np.arange(3)).ravel()])
        return sparse.hstack([sparse.csc_array(each) for each in columns], "csr"), np.sort(chosen)


def _matrix_root(covariances: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariances)
    return np.asarray(vectors * np.sqrt(values.clip(0))[..., None, :] @ vectors.mT)


def shape_sigmas(points: np.ndarray, survey: Survey, length: float) -> np.ndarray:
    sigmas = np.zeros(un.NOISE + 1)
    sigmas[un.SHAPE_SIGMA], sigmas[un.LENGTH] = survey.shape_sigma, length
    return np.asarray(un.shape_tolerance(points.T, sigmas))


def _usual_sigmas(survey: Survey, length: float) -> np.ndarray:
    """What the tracker allows an edge that nobody has surveyed."""
    flat = np.vecdot(survey.normals[:, 0], survey.normals[:, 1]) > 0.999
    fittings = un.FITTING_SIGMA * un.ship_likeness(length) * ~(flat & survey.sharp)
    return np.hypot(shape_sigmas(survey.middles, survey, length), fittings)


def _numbered(*keys: np.ndarray) -> np.ndarray:
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
