"""One record of numbers per frame, kept on disk so that a long run needs no more memory than a short one."""

import math
import tempfile
from array import array
from typing import Any

import numpy as np

from lbc_pose.estimation.guidance import GUIDANCE_FIELDS, Guidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import State
from lbc_pose.evaluation.metrics import PoseError, errors_in_sigmas, is_misleading, nees, pose_error
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.results import guidance_numbers

STATES = tuple(State)
MAX_STEP_S = 10.0  # a longer or backward step of the stamps is drawn as one ordinary step
FIELDS = (
    *("time", "state", "ms", "range", "true_range", "wave_off", "misleading"),
    *PoseError._fields,
    *("rotation_sigma_deg", "translation_sigma_percent", "nees_position", "nees_rotation", "within_3_sigma"),
    *("aircraft_x", "aircraft_y", "aircraft_z"),
    *GUIDANCE_FIELDS,
)


class FrameLog:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._last_stamp_ns: int | None = None
        self._step_s, self._last_source = 0.0, ""
        self.time_s = 0.0  # since the first frame
        self.count = 0

    def add(
        self, estimate: Estimate, guidance: Guidance | None, ms: float, truth: Pose | None, source: str = ""
    ) -> dict[str, float]:
        if self._last_stamp_ns is not None:
            step_s = (estimate.stamp_ns - self._last_stamp_ns) / NS_PER_S
            together = step_s == 0 and source != self._last_source  # cameras on one trigger
            self._step_s = step_s if together or 0 < step_s <= MAX_STEP_S else self._step_s
            self.time_s += self._step_s
        self._last_stamp_ns, self._last_source = estimate.stamp_ns, source
        record = {"time": self.time_s, "state": STATES.index(estimate.state), "ms": ms}
        if truth is not None:
            record["true_range"] = truth.distance
        if guidance is not None:
            record.update(guidance_numbers(guidance), wave_off=guidance.wave_off)
        pose, covariance = estimate.pose, estimate.covariance
        if estimate.valid and pose is not None and covariance is not None:
            position_sigma, rotation_sigma = np.sqrt(covariance.diagonal().reshape(2, 3).sum(axis=1))
            record["range"] = pose.distance
            record["rotation_sigma_deg"] = math.degrees(rotation_sigma)
            record["translation_sigma_percent"] = 100 * position_sigma / max(pose.distance, 1e-9)
            if truth is not None:
                error = pose_error(pose, truth)
                record.update(error._asdict(), misleading=is_misleading(estimate, truth))
                record["nees_position"], record["nees_rotation"] = nees(pose, covariance, truth)
                record["within_3_sigma"] = float(np.mean(errors_in_sigmas(pose, covariance, truth) <= 3))
        self._file.write(array("f", (record.get(name, math.nan) for name in FIELDS)))
        self.count += 1
        return record

    def records(self) -> Any:
        """A structured array over the file, NaN where a frame has no such number."""
        self._file.flush()
        dtype = np.dtype([(name, np.float32) for name in FIELDS])
        return np.memmap(self._file, dtype, "r") if self.count else np.empty(0, dtype)

    def close(self) -> None:
        self._file.close()
