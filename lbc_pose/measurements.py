"""What the sensors give. Stamps are integer nanoseconds, so that outputs can repeat them exactly."""

from dataclasses import dataclass, field

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera

NS_PER_S = 1_000_000_000
GRAVITY = 9.80665


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """`image` is uint8 or uint16 in native byte order: (height, width) grey or (height, width, 3) BGR."""

    stamp_ns: int
    image: np.ndarray
    camera: Camera
    source: str = ""  # the name of a further camera; empty for the first

    def __post_init__(self) -> None:
        height, width = self.image.shape[:2]
        if (width, height) != (self.camera.width, self.camera.height):
            calibrated = f"{self.camera.width}x{self.camera.height}"
            raise InputError(f"the image is {width}x{height} but the calibration is for {calibrated}")
        if self.image.dtype not in (np.uint8, np.uint16) or self.image.shape[2:] not in ((), (3,)):
            raise InputError(f"the image must be 8- or 16-bit grey or colour, not {self.image.dtype}")


@dataclass(frozen=True, slots=True)
class RangeReading:
    """Metres, after REP 117: +inf is no return, -inf too close, NaN a bad reading."""

    stamp_ns: int
    range: float

    @property
    def is_return(self) -> bool:
        return 0 < self.range < np.inf


@dataclass(frozen=True, slots=True, eq=False)
class ImuSample:
    """In the aircraft's body frame (forward, left, up), as in sensor_msgs/Imu. NaN where the IMU has none."""

    stamp_ns: int
    angular_velocity: np.ndarray
    specific_force: np.ndarray
    world_from_body: np.ndarray | None = None  # rotation into a frame with z up, where the IMU knows it


@dataclass(frozen=True, slots=True, eq=False)
class AircraftMotion:
    """What the aircraft's own navigation says, in a world frame that is east, north, up."""

    stamp_ns: int
    world_from_body: np.ndarray  # a rotation
    velocity: np.ndarray  # over the ground
    angular_velocity: np.ndarray | None = None  # in body axes


@dataclass(frozen=True, eq=False)
class Laser:
    """The beam in the camera's optical frame. `direction` is a unit vector; `sigma` is in metres."""

    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))
    direction: np.ndarray = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))
    sigma: float = 0.5
    direction_sigma: float = 2e-5  # radians
    time_offset: float = 0.0  # seconds that a source of readings adds to their stamps, to match the camera's
    max_range: float = 50_000.0  # metres, beyond which no return is expected


Measurement = Frame | RangeReading | ImuSample


@dataclass(frozen=True, slots=True)
class LinkMessage:
    """One or more whole MAVLink packets, stamped on the frames' clock when they were sent or received."""

    stamp_ns: int
    outgoing: bool  # to the autopilot
    data: bytes
