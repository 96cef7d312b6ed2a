"""The bundle adjustment: the edges' offsets, with every pose and each camera's errors as nuisances.

The fits that made the readings leave only small steps, so it is one of sparse linear least squares.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import lsmr

from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.ship.survey import Survey
from lbc_pose.survey.pieces import Stretches
from lbc_pose.survey.readings import Readings

FRAME_PRIOR = np.eye(un.LASTING)[un.GLOW :]  # the pose has none
SIZES, SIZE_STEPS = (0.15, 4.0), 3  # the least and the most that the offsets can be, in their stated sigmas
CLEAR_SIGMAS = 0.5  # an unknown beyond this is more than the images' noise
LEAST_SHOWN = 0.05  # distinct views, below which a stretch keeps its sigma
LEAST_LEFT = 0.1  # of a sigma, since another day's light and load move an edge too


class Bundle:
    """Every unknown but a pose has unit variance. Of those that last, the cameras' come first."""

    def __init__(self, before: Survey, stretches: Stretches, readings: Sequence[Readings]) -> None:
        self._before, self._stretches = before, stretches
        count, takes = len(stretches.middles), sorted({each.take for each in readings})
        self._looks, self._shows = np.zeros((2, count))
        frames, cameras, offsets, misses = [], [], [], []
        for each in readings:
            stretch = stretches.of_piece[each.pieces]
            looks = each.share / np.bincount(stretch)[stretch]
            self._looks += np.bincount(stretch, looks, count)
            self._shows += np.bincount(stretch, looks * each.in_place, count)
            # A frame's own unknowns are not wanted, and any basis of them serves: this one converges fast.
            roots = np.sqrt(each.weights)[:, None]
            frames.append(sparse.csr_array(np.linalg.qr(np.vstack([roots * each.by_frame, FRAME_PRIOR])).Q))
            roots, take = roots * each.share**0.5, np.full(len(stretch), takes.index(each.take))
            cameras.append(_scattered(roots * each.by_camera, take, len(takes)))
            offsets.append(_scattered(roots * each.by_offset, stretch, count))
            left = each.misses - np.vecdot(each.by_offset, before.offsets[each.pieces])
            misses += [roots[:, 0] * left, np.zeros(len(FRAME_PRIOR))]
        self._frames, self._misses = sparse.block_diag(frames, "csr"), np.concatenate(misses)
        self._by_offset, self._first_of_shape = sparse.vstack(offsets, "csr"), cameras[0].shape[1]
        self._basis, own = stretches.basis(self._shows)
        self._seen = own[self._shows[own] > LEAST_SHOWN]
        self._lasting = sparse.hstack([sparse.vstack(cameras), self._by_offset @ self._basis], "csr")

    def offsets(self, size: float | np.ndarray = 1.0) -> np.ndarray:
        """Of each piece, if the ship's errors are `size` times as large as stated."""
        steps = (self._basis @ self._solve(size)).reshape(-1, 3)
        return np.asarray(self._before.offsets + steps[self._stretches.of_piece])

    def survey(self) -> Survey:
        before, of_piece, as_stated = self._before, self._stretches.of_piece, self._solve(1.0)
        size = self._likeliest_size(as_stated)
        # One part may be out of place on a ship otherwise as drawn, and must not shrink with the rest.
        sizes = np.sqrt(size**2 + np.maximum(as_stated**2 - CLEAR_SIGMAS**2, 0.0))
        # That the edges in view are as drawn says nothing of their depth, so sigmas never start smaller.
        covariances, frame = self._covariances(max(size, 1.0))
        seen = np.isin(of_piece, self._seen)[:, None, None]
        judged = self._stretches.freedom[of_piece] > 0  # the spot's edges are never dropped
        return replace(
            before,
            offsets=self.offsets(sizes),
            covariances=np.where(seen, covariances[of_piece], before.covariances),
            looks=before.looks + judged * self._looks[of_piece],
            shows=before.shows + judged * self._shows[of_piece],
            frame=frame,
        )

    def _solve(self, size: float | np.ndarray) -> np.ndarray:
        precisions = self._precisions(size)
        scales = 1 / np.sqrt(precisions + (self._lasting**2).sum(axis=0))
        prior = sparse.diags_array(scales * precisions**0.5)
        system = sparse.block_array([[self._frames, self._lasting * scales], [None, prior]], format="csr")
        solution = lsmr(system, np.append(self._misses, np.zeros(len(scales))), atol=1e-5, btol=1e-5)[0]
        return np.asarray(scales * solution[-len(scales) :])[self._first_of_shape :]

    def _likeliest_size(self, solution: np.ndarray) -> float:
        """By MacKay's update. On a ship that is as drawn it shrinks, and the offsets with it."""
        size = 1.0
        for step in range(SIZE_STEPS):
            solution = self._solve(size) if step else solution
            observed = len(solution) - (self._root(size) ** 2).sum() / size**2
            size = float(np.clip(np.sqrt(solution @ solution / max(observed, 1e-9)), *SIZES))
        return size

    def _covariances(self, size: float) -> tuple[np.ndarray, np.ndarray]:
        """Of each stretch's offset, less the turn and scale that all give a pose together; and of those."""
        stretches, seen = self._stretches, self._seen
        rows = (3 * seen[:, None] + np.arange(3)).ravel()
        errors = self._basis[rows] @ self._root(size)
        by_frame, by_offset = stretches.by_frame[seen].reshape(-1, 4), self._by_offset[:, rows]
        weighted = (by_offset.T @ (by_offset @ by_frame)).T
        frame = np.linalg.lstsq(weighted @ by_frame, weighted @ errors)[0]
        freedom = stretches.freedom[:, None, None]
        errors -= freedom[seen].repeat(3)[:, None] * by_frame @ frame
        errors = errors.reshape(len(seen), 3, errors.shape[1])
        covariances = np.maximum(1 - freedom**2, LEAST_LEFT**2) * stretches.covariances
        covariances[seen] += errors @ errors.mT
        return covariances, frame @ frame.T

    def _precisions(self, size: float | np.ndarray) -> np.ndarray:
        return np.append(np.ones(self._first_of_shape), np.ones(self._basis.shape[1]) / size**2)

    @cached_property
    def _information(self) -> np.ndarray:
        """On the lasting unknowns, whatever each frame's own."""
        shared = (self._frames.T @ self._lasting).toarray()
        return np.asarray((self._lasting.T @ self._lasting).toarray() - shared.T @ shared)

    def _root(self, size: float) -> np.ndarray:
        """Times its transpose, the covariance of the shape's unknowns."""
        factor = linalg.cholesky(self._information + np.diag(self._precisions(size)), overwrite_a=True)
        shape = slice(self._first_of_shape, None)
        return np.asarray(linalg.lapack.dtrtri(factor[shape, shape])[0])


def _scattered(values: np.ndarray, blocks: np.ndarray, count: int) -> sparse.csr_array:
    """Each row of `values` in its own one of `count` blocks of columns, above the frame's prior rows."""
    rows, width = values.shape
    places = np.arange(rows).repeat(width), (width * blocks[:, None] + np.arange(width)).ravel()
    return sparse.csr_array((values.ravel(), places), (rows + len(FRAME_PRIOR), width * count))
