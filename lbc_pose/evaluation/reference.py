"""The poses against RTK tracks of the aircraft and the ship.

Two antennas give no attitude, so all that they show is the distance between them. That can prove a pose
wrong, but not right.
"""

from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from lbc_pose.estimation.results import Estimate
from lbc_pose.evaluation.summary import rounded, statistics
from lbc_pose.recordings.tracks import Track

RTK_ERROR_M = 0.1  # of two fixed solutions, their interpolation and their lever arms
CLOCK_ERROR_S = 0.2  # an autopilot logs a fix up to this long after its time


class RtkReference:
    def __init__(
        self,
        aircraft: Track,
        ship: Track,
        on_camera: np.ndarray,
        on_ship: np.ndarray,
        utc: Callable[[int], float],
    ) -> None:
        """The aircraft's antenna is in the camera's frame, and the ship's in the ship frame."""
        self._aircraft, self._ship, self._utc = aircraft, ship, utc
        self._on_camera, self._on_ship = on_camera, on_ship
        self._rows = array("d")

    def add(self, estimate: Estimate) -> None:
        if estimate.valid and estimate.pose and (levels := estimate.protection):
            distance = np.linalg.norm(estimate.pose.apply(self._on_ship) - self._on_camera)
            bound = levels.translation + levels.rotation * np.linalg.norm(self._on_ship)
            self._rows.extend((self._utc(estimate.stamp_ns), distance, bound))

    def figures(self) -> dict[str, Any]:
        """Of the valid poses that both tracks cover. A positive bias means that ours are too far."""
        times, ours, bounds = np.reshape(self._rows, (-1, 3)).T
        early, true, late = (self._distances(times + shift) for shift in (-CLOCK_ERROR_S, 0, CLOCK_ERROR_S))
        errors, covered = ours - true, np.isfinite(true)
        allowed = bounds + RTK_ERROR_M + np.fmax(np.abs(early - true), np.abs(late - true))
        return {
            "frames": int(covered.sum()),
            "bias_m": rounded(errors[covered].mean()) if covered.any() else None,
            "error_m": statistics(np.abs(errors)),
            "error_percent": statistics(100 * np.abs(errors) / np.maximum(true, RTK_ERROR_M)),
            "beyond_protection_frames": int((np.abs(errors) > allowed).sum()),
        }

    def _distances(self, times: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self._ship.at(times) - self._aircraft.at(times), axis=1)
