"""Where a camera sits on the aircraft, as users type it: in a configuration, or in a mounting.yaml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.files import read_yaml, write_yaml
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import euler_of, rotation_from_euler
from lbc_pose.settings import checked_values, limits_of, setting


@dataclass(frozen=True)
class Mounting:
    camera_position: tuple[float, float, float] = setting(
        (0.0, 0.0, 0.0), "The camera in the aircraft's frame, in metres: forward, left, up", -100, 100
    )
    camera_rpy_deg: tuple[float, float, float] = setting(
        (0.0, 0.0, 0.0),
        "Roll, pitch and yaw of the camera from facing forward; positive pitch looks down",
        -180,
        180,
    )

    @property
    def mounting(self) -> Pose:
        """body_from_camera."""
        turn = rotation_from_euler(*np.radians(self.camera_rpy_deg))
        return Pose(turn @ BODY_FROM_OPTICAL, np.array(self.camera_position))


@dataclass(frozen=True)
class FurtherMounting(Mounting):
    time_offset: float = setting(0.0, "Seconds added to its stamps, to match the first camera's", -1, 1)


def mounting_values(body_from_camera: Pose) -> dict[str, Any]:
    turn = body_from_camera.rotation @ BODY_FROM_OPTICAL.T
    _, pitch, yaw = euler_of(turn)
    roll = euler_of(rotation_from_euler(0, pitch, yaw).T @ turn)[0]  # right also for a camera facing down
    return {
        "camera_position": tuple(body_from_camera.translation.tolist()),
        "camera_rpy_deg": tuple(np.degrees([roll, pitch, yaw]).tolist()),
    }


def read_mounting(path: Path) -> FurtherMounting:
    content = read_yaml(path)
    try:
        values = checked_values(FurtherMounting, content)
        for name in (name for name in limits_of(Mounting) if name not in values):
            raise InputError(f"{name} is missing")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return FurtherMounting(**values)


def write_mounting(path: Path, body_from_camera: Pose) -> None:
    values = mounting_values(body_from_camera)
    write_yaml(path, {name: (np.round(numbers, 9) + 0.0).tolist() for name, numbers in values.items()})
