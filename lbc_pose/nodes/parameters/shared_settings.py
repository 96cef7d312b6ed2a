"""Parameters that several nodes have. A configuration file gives them once, under "/**"."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.mounting import Mounting as Mounting
from lbc_pose.formats.mounting import mounting_values
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.recording import BODY_FRAME, CAMERA_FRAME, LASER_FRAME, SHIP_FRAME, Recording
from lbc_pose.settings import limits_of, setting
from lbc_pose.ship.model import Ship

SAME_MOUNTING = 2e-3  # metres and radians


@dataclass(frozen=True)
class ShipSettings:
    ship: Path | None = setting(None, "Ship folder; empty for the bundled ship")


@dataclass(frozen=True)
class CameraDelay:
    camera_delay_s: float = setting(
        0.0, "Seconds by which the images' stamps are late against the IMU", -1, 1
    )

    @property
    def camera_delay_ns(self) -> int:
        return round(self.camera_delay_s * NS_PER_S)


@dataclass(frozen=True)
class FrameNames:
    camera_frame: str = setting(CAMERA_FRAME, "Frame of our camera node's images")
    laser_frame: str = setting(
        LASER_FRAME, "Frame of our range finder node's readings, with x along the beam"
    )
    body_frame: str = setting(BODY_FRAME, "The aircraft's frame: forward, left, up")
    ship_frame: str = setting(SHIP_FRAME, "The ship's frame, with its origin at the landing spot")


def recorded_mounting(recording: Recording, given: Mapping[str, Any]) -> dict[str, Any]:
    """`Mounting`'s values: those among `given`, and for the others the recording's. It notes a conflict."""
    values = {name: given[name] for name in limits_of(Mounting) if name in given}
    if recording.mounting is None:
        return values
    recorded = mounting_values(recording.mounting)
    if np.abs(Mounting(**recorded | values).mounting.minus(recording.mounting)).max() > SAME_MOUNTING:
        told = ", ".join(f"{name} {(np.round(recorded[name], 2) + 0.0).tolist()}" for name in values)
        recording.notes.append(
            f"the mounting that was given is used, but {recording.mounting_file} has {told}"
        )
    return recorded | values


def check_landmark_count(points: np.ndarray, ship: Ship) -> None:
    """Compiled code does not check its indices."""
    if points.shape not in ((0, 4), (len(ship.landmarks), 4)):
        raise InputError("the landmarks are not this ship's: give every node the same 'ship'")
