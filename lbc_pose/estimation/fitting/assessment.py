"""What a finished fit says: how well the edges support it, and how wrong its pose can be."""

import math

import numpy as np

from lbc_pose.compiled import allocating_helper, kernel
from lbc_pose.estimation.cues.edges import reach_of
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.adjustment import RESIDUAL, SHARED, WEIGHT, moved_by
from lbc_pose.estimation.fitting.lines import (
    CONTRAST,
    DOUBT,
    LOOKED,
    NORMAL_U,
    NORMAL_V,
    SIGMA,
    TOLERANCE,
    U,
    V,
)
from lbc_pose.geometry.small_matrices import factorise, inner, median, substitute, whiten, whiten_rows
from lbc_pose.ship.parts import PARTS
from lbc_pose.ship.views import SHARING

IN_PLACE_SIGMAS = 2.5
DECOYS, DECOY_REACHES = 120, 2.3  # a decoy is a line moved aside, where only chance puts an edge
BEATS_DECOY = 0.75  # how often a line of a real ship has the stronger edge
FEWEST_LINES = 60  # a view with fewer cannot have full support
USUAL_MISFIT, FEWEST_NOISY = 0.64, 12  # the median residual in sigmas, and the lines that it needs
FREEDOM = 25  # about how many of the unknowns one frame decides, each of which takes up a residual
FAULT_SIGMAS = 8.0  # a part that is out of place, in the sigmas of its usual offset


@kernel
def count_support(lines: np.ndarray, misfits: np.ndarray) -> tuple[float, float, float]:
    """A `Fit`'s support, merit and misfit."""
    looked = in_place = merit = 0.0
    found, noisy, misses = 0, 0, np.zeros((2, len(lines)))
    for i in range(len(lines)):
        looked += lines[i, LOOKED]
        if lines[i, SIGMA] < math.inf:
            miss = abs(misfits[i, RESIDUAL]) / math.sqrt(lines[i, SIGMA] ** 2 + misfits[i, SHARED])
            misses[0, found], found, in_place = miss, found + 1, in_place + (miss < IN_PLACE_SIGMAS)
            merit += math.sqrt(lines[i, CONTRAST]) * math.exp(-0.25 * miss**2)
            if un.LINE_SHARE * lines[i, TOLERANCE] < lines[i, SIGMA]:
                misses[1, noisy], noisy = miss, noisy + 1
    if not found:
        return 0.0, 0.0, 1.0
    unspent = math.sqrt(found / max(found - FREEDOM, 0.25 * found + 1))
    # Close in, the shape's tolerance dwarfs most lines' noise. Only the others can show that it is smaller.
    least = min(unspent * median(misses[1, :noisy]), USUAL_MISFIT) if noisy >= FEWEST_NOISY else USUAL_MISFIT
    misfit = max(unspent * median(misses[0, :found]), least)
    return in_place / max(looked, FEWEST_LINES), merit / max(looked, FEWEST_LINES), misfit


@kernel
def median_residual(lines: np.ndarray, misfits: np.ndarray) -> float:
    """In pixels, of the lines that found an edge."""
    found, sizes = 0, np.zeros(len(lines))
    for i in range(len(lines)):
        if lines[i, SIGMA] < math.inf:
            sizes[found], found = abs(misfits[i, RESIDUAL]), found + 1
    return median(sizes[:found]) if found else math.nan


@kernel
def move_aside(decoys: np.ndarray, step: int) -> None:
    """Make decoys of lines that no cue has measured yet."""
    for i, line in enumerate(decoys):
        aside = (1 - 2 * (i % 2)) * DECOY_REACHES * step * reach_of(line[TOLERANCE], step)
        line[U], line[V] = line[U] + aside * line[NORMAL_U], line[V] + aside * line[NORMAL_V]


@kernel
def decoy_evidence(lines: np.ndarray, decoys: np.ndarray) -> float:
    """A sign test, as a log likelihood ratio: on sea or noise, a line beats its decoy half the time."""
    evidence = 0.0
    for i in range(len(decoys)):
        if lines[i, LOOKED] and decoys[i, LOOKED] and lines[i, CONTRAST] != decoys[i, CONTRAST]:
            beats = lines[i, CONTRAST] > decoys[i, CONTRAST]
            evidence += math.log(2 * (BEATS_DECOY if beats else 1 - BEATS_DECOY))
    return evidence


@kernel
def spread_errors(
    points: np.ndarray,
    lines: np.ndarray,
    jacobian: np.ndarray,
    misfits: np.ndarray,
    factor: np.ndarray,
    solution: np.ndarray,
    part_sizes: np.ndarray,
    by_pose: np.ndarray,
    variances: np.ndarray,
    changing: np.ndarray,
    part_faults: np.ndarray,
) -> None:
    """Write the pose's rows of the unknowns' covariance, and that covariance's diagonal.

    `changing` gets the share of the pose's covariance that is new in each frame or view.
    """
    gains, noises = np.empty((6, len(lines))), np.zeros(len(lines))
    for axis in range(6):
        by_pose[axis, axis] = 1.0
        substitute(factor, by_pose[axis])
        moved_by(points, jacobian, by_pose[axis], gains[axis])
    for i in range(len(lines)):
        if misfits[i, WEIGHT]:
            noises[i] = misfits[i, WEIGHT] ** 2 * (
                lines[i, SIGMA] ** 2 + points[i, SHARING] * (misfits[i, SHARED] + lines[i, DOUBT])
            )
    for a in range(6):
        for b in range(a + 1):
            total = inner(by_pose[a, un.GLOW : un.LASTING], by_pose[b, un.GLOW : un.LASTING])
            for i in range(len(lines)):
                total += gains[a, i] * gains[b, i] * noises[i]
            changing[a, b] = changing[b, a] = total
    _whitened_units(factor, un.WOBBLE, un.BEND, variances)
    white = _whitened_units(factor, un.OFFSETS, un.UNKNOWNS, variances)
    for part in range(PARTS):
        own = slice(un.OFFSETS + 3 * part, un.OFFSETS + 3 * part + 3)
        rows = white[3 * part : 3 * part + 3]
        _allow_fault(rows, by_pose[:, own], solution[own], part_sizes[part], part_faults[part])


@allocating_helper
def _whitened_units(factor: np.ndarray, first: int, stop: int, variances: np.ndarray) -> np.ndarray:
    """A row for each of these unknowns, whose inner products are covariances. Writes their `variances`."""
    white = np.zeros((stop - first, un.UNKNOWNS))
    for row in range(stop - first):
        white[row, first + row] = 1.0
    whiten_rows(factor, white, first)
    for row in range(stop - first):
        variances[first + row] = inner(white[row], white[row])
    return white


@allocating_helper
def _allow_fault(
    white: np.ndarray, by_pose: np.ndarray, offset: np.ndarray, size: float, fault: np.ndarray
) -> None:
    """How the solution changes when one part's prior is widened to FAULT_SIGMAS: a downdate of rank three."""
    dropped = 1 / size**2 - 1 / (size**2 + FAULT_SIGMAS**2)
    rest, whitened = np.zeros((3, 3)), np.zeros((7, 3))
    for a in range(3):
        for b in range(a + 1):
            rest[a, b] = (a == b) / dropped - inner(white[a], white[b])
        whitened[6, a] = offset[a]
        for axis in range(6):
            whitened[axis, a] = by_pose[axis, a]
    factorise(rest)
    for row in range(7):
        whiten(rest, whitened[row], 0)
    for axis in range(6):
        fault[0, axis] = inner(whitened[axis], whitened[6])
        for a in range(3):
            fault[1 + a, axis] = whitened[axis, a]
