"""One record of numbers per frame, kept on disk so that a long run needs no more memory than a short one."""

import math
import tempfile
from array import array
from typing import Any

import numpy as np

from lbc_pose.estimation.guidance.glide_path import GUIDANCE_FIELDS
from lbc_pose.estimation.integrity.protection import AlertLimits
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import State
from lbc_pose.evaluation.metrics import PoseError, errors_in_sigmas, is_misleading, nees, pose_error
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import rotation_of
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.results import POSE_COLUMNS, PROTECTION_COLUMNS, RESIDUAL_COLUMNS, Row

STATES = tuple(State)
MAX_STEP_S = 300.0  # a longer or backward step of the stamps is the clock's, and is drawn as an ordinary one
PLACE = ("aircraft_x", "aircraft_y", "aircraft_z")
COLUMNS = (  # of poses.csv
    *("valid", "ms", "wave_off", "vertical_wave_off", *POSE_COLUMNS[:7]),
    *(
        *PLACE,
        "aircraft_vx",
        "aircraft_vy",
        "aircraft_vz",
        *GUIDANCE_FIELDS,
        *PROTECTION_COLUMNS,
        *RESIDUAL_COLUMNS,
    ),
)
FIELDS = (
    *(*COLUMNS, "stamp_s", "time", "state_index", "distance", "limit_translation", "limit_rotation"),
    *("true_range", "misleading", *PoseError._fields),
    *("rotation_sigma_deg", "translation_sigma_percent", "nees_position", "nees_rotation", "within_3_sigma"),
)


class FrameLog:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._last: Row | None = None
        self._step_s = self._time_s = 0.0
        self.count = 0

    def add(self, row: Row) -> Row:
        """The row with its time since the first frame, and the aircraft's place if its pose is valid."""
        if self._last:
            step_s = (row["stamp"] - self._last["stamp"]) / NS_PER_S
            together = step_s == 0 and row["camera"] != self._last["camera"]  # cameras on one trigger
            self._step_s = step_s if together or 0 < step_s <= MAX_STEP_S else self._step_s
            self._time_s += self._step_s
        self._last = record = {**row, "stamp_s": row["stamp"] / NS_PER_S, "time": self._time_s}
        record["state_index"] = STATES.index(row["state"])
        if row["valid"]:
            if math.isnan(row.get(PLACE[0], math.nan)):  # without guidance, the camera's place must do
                numbers = np.array([row[name] for name in POSE_COLUMNS[:7]])
                record.update(zip(PLACE, (-numbers[:3] @ rotation_of(numbers[3:])).tolist(), strict=True))
            record["distance"] = math.hypot(*(record[name] for name in PLACE))
        self._file.write(array("d", (record.get(name, math.nan) for name in FIELDS)))
        self.count += 1
        return record

    def records(self) -> Any:
        """A structured array over the file, NaN where a frame has no such number."""
        self._file.flush()
        dtype = np.dtype([(name, float) for name in FIELDS])
        return np.asarray(np.memmap(self._file, dtype, "r")) if self.count else np.empty(0, dtype)

    def close(self) -> None:
        self._file.close()


def place_of(record: Row, prefix: str = "aircraft_") -> np.ndarray:
    return np.array([record.get(prefix + axis, math.nan) for axis in "xyz"])


def protection_numbers(estimate: Estimate, limits: AlertLimits) -> dict[str, float]:
    """Of an invalid pose too, unlike in poses.csv, so that a chart shows a level passing its limit."""
    if not (estimate.pose and (levels := estimate.protection)):
        return {}
    return {
        **dict(zip(PROTECTION_COLUMNS, levels, strict=True)),
        "limit_translation": limits.translation(estimate.pose.distance),
        "limit_rotation": limits.rotation(estimate.pose.distance + levels.translation),
    }


def truth_numbers(estimate: Estimate, truth: Pose | None) -> dict[str, float]:
    if truth is None:
        return {}
    numbers = {"true_range": truth.distance}
    pose, covariance = estimate.pose, estimate.covariance
    if estimate.valid and pose is not None and covariance is not None:
        position_sigma, rotation_sigma = np.sqrt(covariance.diagonal().reshape(2, 3).sum(axis=1))
        numbers["rotation_sigma_deg"] = math.degrees(rotation_sigma)
        numbers["translation_sigma_percent"] = 100 * position_sigma / max(pose.distance, 1e-9)
        numbers.update(pose_error(pose, truth)._asdict(), misleading=is_misleading(estimate, truth))
        numbers["nees_position"], numbers["nees_rotation"] = nees(pose, covariance, truth)
        numbers["within_3_sigma"] = float(np.mean(errors_in_sigmas(pose, covariance, truth) <= 3))
    return numbers
