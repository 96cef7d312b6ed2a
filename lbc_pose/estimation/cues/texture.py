"""Carries the pose over the last metres by the deck's own texture, from the last frame that edges placed.

The texture is in no mesh, so it tells only how the camera has moved since an anchor frame. Each fit solves
for both frames' poses and the camera's errors, so the anchor's error and every step's drift stay in the
covariance.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.fit import Errors, Fit
from lbc_pose.estimation.fitting.lines import (
    JACOBIAN_ROWS,
    LINE_SIZE,
    NORMAL_U,
    NORMAL_V,
    U,
    V,
    project_lines,
)
from lbc_pose.estimation.fitting.model import FIRST_WOBBLE_PX, MOST_WOBBLE_PX
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.perception.grain import LEAST_DEPRESSION, Grain, deck_points, find_again
from lbc_pose.ship.model import Ship
from lbc_pose.ship.views import COLUMNS, POSITION, TANGENT

HIGHEST = 6.0  # metres above the deck; higher up its grain is too fine, and the networks see enough
FLAT = 0.05  # metres from the spot's height, within which a surface is the deck
FEWEST_MATCHES, INLIER_SIGMAS = 20, 3.0
MATCH_SIGMA = 0.3  # cells, with what a deck that is not quite flat adds
WOBBLE_SHARE = 0.3  # of the shake, in each harmonic
LENIENCIES = (100.0, 2.0, 1.0, 1.0)
MOST_ZOOM, LEAST_OVERLAP = 1.4, 0.6  # before the next frame becomes the anchor
# A state is the pose's step, the frame's wobble, and then the camera's errors, which both frames share.
KEPT = np.r_[:6, un.WOBBLE : un.RIM]
OWN, SIZE = 6 + un.LASTING - un.WOBBLE, len(KEPT)
NEW = np.r_[SIZE : SIZE + OWN, OWN:SIZE]  # the new frame's state, among the unknowns of a fit
NO_GUESS = np.zeros(un.UNKNOWNS)


@dataclass(frozen=True, eq=False)
class Anchor:
    grain: Grain
    pose: Pose
    twist: np.ndarray
    sigmas: np.ndarray  # the units of the state; see `unknowns`
    state: np.ndarray
    covariance: np.ndarray
    part_faults: np.ndarray

    @staticmethod
    def at(frame: Frame, fit: Fit, errors: Errors, twist: np.ndarray, sigmas: np.ndarray) -> "Anchor":
        rows = np.linalg.inv(np.tril(fit.factor))[:, KEPT]
        state = np.r_[np.zeros(6), fit.solution[KEPT[6:]]]
        return Anchor(Grain(frame), fit.pose, twist, sigmas, state, rows.T @ rows, errors.part_faults)


class Carried(NamedTuple):
    anchor: Anchor  # this frame, should it become one
    changing: np.ndarray  # the share of the pose's covariance that is this frame's own
    is_far: bool  # from the anchor, which will not serve much longer

    @property
    def pose(self) -> Pose:
        return self.anchor.pose

    @property
    def covariance(self) -> np.ndarray:
        return self.anchor.covariance[:6, :6]

    @property
    def faults(self) -> np.ndarray:
        return self.anchor.part_faults


def is_low(pose: Pose, ship: Ship) -> bool:
    """And looking down at the deck."""
    looks_down = pose.rotation.item(2, 2) < -LEAST_DEPRESSION
    return looks_down and 0 < pose.viewpoint.item(2) < HIGHEST * un.ship_likeness(ship.length)


def carry(
    ship: Ship, anchor: Anchor, frame: Frame, expected: Pose, twist: np.ndarray, shake: float = 0.0
) -> Carried | None:
    """None if too little of the deck is found again. `shake` is the usual error of `expected`, in radians."""
    camera, grid = frame.camera, deck_points(frame.camera, expected)
    bare = _bare_deck(ship, expected.viewpoint, grid)
    if bare.sum() < 2 * FEWEST_MATCHES:
        return None
    grain = Grain(frame)
    points, pixels = find_again(anchor.grain, grain, camera, anchor.pose, grid, bare)
    if len(points) < FEWEST_MATCHES:
        return None
    sigma, sigmas = MATCH_SIGMA * grain.window.cell, anchor.sigmas.copy()
    # Under a rolling shutter, slow shake stretches a frame much as a tilt does, so no fit can learn its size.
    sigmas[un.WOBBLE_SIGMA] = min(max(WOBBLE_SHARE * shake * camera.fx, FIRST_WOBBLE_PX), MOST_WOBBLE_PX)
    old_pixels = camera.project(anchor.pose.apply(points))
    old = _sighted(points, old_pixels, camera, anchor.pose, anchor.twist, anchor.sigmas)
    prior = np.diag(np.r_[np.zeros(SIZE + 6), np.ones(OWN - 6)])
    prior[:SIZE, :SIZE] = np.linalg.inv(anchor.covariance)
    mean, pose = np.r_[anchor.state, np.zeros(OWN)], expected
    solution = mean
    for leniency in LENIENCIES:
        residuals, jacobian = motion_rows(old, _sighted(points, pixels, camera, pose, twist, sigmas))
        squares = ((residuals - jacobian @ solution).reshape(-1, 2) ** 2).sum(axis=1) / sigma**2
        weights = (1 + squares / (leniency * INLIER_SIGMAS) ** 2) ** -2 / (leniency * sigma) ** 2
        weighted = jacobian.T * weights.repeat(2)
        information = prior + weighted @ jacobian + 1e-9 * np.eye(len(prior))
        solution = np.linalg.solve(information, prior @ mean + weighted @ residuals)
        pose = pose.stepped(solution[SIZE : SIZE + 6])
        solution[SIZE : SIZE + 6] = 0.0
    inliers = np.count_nonzero(squares < INLIER_SIGMAS**2)
    if inliers < FEWEST_MATCHES:
        return None
    covariance = np.linalg.inv(information)
    gain = np.linalg.solve(covariance[:6, :6], covariance[:6, SIZE : SIZE + 6])
    state, kept = solution[NEW], covariance[np.ix_(NEW, NEW)]
    zoom = pose.viewpoint[2] / anchor.pose.viewpoint[2]
    return Carried(
        Anchor(grain, pose, twist, sigmas, state, kept, anchor.part_faults @ gain),
        np.linalg.inv(information[SIZE:, SIZE:])[:6, :6],
        not 1 / MOST_ZOOM < zoom < MOST_ZOOM or inliers < LEAST_OVERLAP * bare.sum() / 2,
    )


class Sighted(NamedTuple):
    """Two rows for each point: the lines through it along the ship's x and y."""

    residuals: np.ndarray
    jacobian: np.ndarray  # by the state
    by_slide: np.ndarray  # of the point over the deck, across its line


def motion_rows(old: Sighted, new: Sighted) -> tuple[np.ndarray, np.ndarray]:
    """Residuals and their Jacobian that are free of each point's unknown place on the deck."""
    ratio = new.by_slide / old.by_slide
    jacobian = np.zeros((len(ratio), SIZE + OWN))
    jacobian[:, NEW] = new.jacobian
    jacobian[:, :SIZE] -= ratio[:, None] * old.jacobian
    return np.nan_to_num(new.residuals - ratio * old.residuals, nan=1e6), np.nan_to_num(jacobian)


def _sighted(
    points: np.ndarray, pixels: np.ndarray, camera: Camera, pose: Pose, twist: np.ndarray, sigmas: np.ndarray
) -> Sighted:
    rows = np.zeros((2 * len(points), COLUMNS))
    rows[:, POSITION : POSITION + 3] = points.repeat(2, axis=0)
    rows[::2, TANGENT] = rows[1::2, TANGENT + 1] = 1.0
    lines, jacobian = np.empty((len(rows), LINE_SIZE)), np.empty((JACOBIAN_ROWS, len(rows)))
    project_lines(
        *(rows, camera.lens, (camera.width, camera.height), pose.rotation, pose.translation, twist),
        *(sigmas, 1.0, NO_GUESS, lines, jacobian),
    )
    misses = (pixels.repeat(2, axis=0) - lines[:, [U, V]]) * lines[:, [NORMAL_U, NORMAL_V]]
    across = np.tile(pose.rotation.T[1::-1], (len(points), 1))
    by_slide = np.where(np.isnan(lines[:, U]), math.nan, (jacobian[:3].T * across).sum(axis=1))
    return Sighted(misses.sum(axis=1), jacobian[KEPT].T, by_slide)


def _bare_deck(ship: Ship, eye: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Which nodes see the deck itself, and neither the sea beside it nor what stands on it."""
    bare: np.ndarray = np.isfinite(grid[..., 0])
    bare[bare] = np.abs(1 - ship.rays.cast(eye, grid[bare] - eye)[0]) * eye[2] < FLAT
    return bare
