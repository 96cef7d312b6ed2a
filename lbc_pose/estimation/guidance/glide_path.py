"""Turns the ship's pose into what a pilot or an autopilot flies by."""

import math
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from lbc_pose.estimation.guidance.levelling import levelled
from lbc_pose.estimation.guidance.wave_off import (
    COMMITTED_S,
    Alert,
    WaveOffSettings,
    glide_objection,
    is_committed,
    unfit_to_fly,
    vertical_objection,
)
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.sensors.inertial import NO_GYRO, TOO_SLOW
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.geometry.rotation import euler_of, exp_rotation, skew
from lbc_pose.measurements import NS_PER_S, ImuSample
from lbc_pose.settings import setting

QUANTITIES = (
    "distance_to_go",
    "closing_speed",
    "time_to_touchdown",
    "glide_deviation",
    "centreline_deviation",
    "deck_roll",
    "deck_pitch",
)
GUIDANCE_FIELDS = tuple(name + suffix for name in QUANTITIES for suffix in ("", "_sigma"))
MAX_ATTITUDE_AGE_NS = NS_PER_S // 20
NO_ATTITUDE = "level_glide_path needs a sound IMU with orientation"


@dataclass(frozen=True)
class GuidanceSettings(WaveOffSettings):
    glide_slope_deg: float = setting(4.0, "Angle of the glide path above the deck, degrees", 0.0, 89.0)
    centreline_deg: float = setting(
        0.0, "Heading of the landing from the bow, positive to port, degrees", -180.0, 180.0
    )
    level_glide_path: bool = setting(
        False, "Measure the glide path from the horizon, not from the rocking deck"
    )
    attitude_sigma_deg: float = setting(
        0.1, "Uncertainty of the aircraft's own roll and pitch, degrees", 0.0, 10.0
    )
    body_from_camera: Pose = field(default=FORWARD_CAMERA)


@dataclass(frozen=True, slots=True, eq=False)
class Guidance:
    """Metres, seconds and radians, NaN where unknown. Deviations are positive above and to port."""

    stamp_ns: int
    valid: bool
    wave_off: bool  # of a landing along the glide path
    reason: str  # why the pose is invalid or the path unknown, or else why `wave_off`
    values: dict[str, float]
    ship_from_aircraft: Pose | None = None
    covariance: np.ndarray | None = None
    velocity: np.ndarray | None = None
    velocity_covariance: np.ndarray | None = None
    vertical_wave_off: bool = False
    vertical_reason: str = ""  # why a vertical landing may not steer by this pose
    committed: bool = False  # to a vertical touchdown


class LandingGuidance:
    def __init__(self, settings: GuidanceSettings = GuidanceSettings()) -> None:
        self._settings = settings
        self._camera_from_body = settings.body_from_camera.inverse()
        slope, heading = np.radians([settings.glide_slope_deg, settings.centreline_deg])
        astern, port = (
            -np.array([np.cos(heading), np.sin(heading), 0.0]),
            np.array([-np.sin(heading), np.cos(heading), 0.0]),
        )
        # Times the position: distance to go, height above the path and offset from the centreline.
        self._path = np.stack([astern, np.array([0.0, 0.0, 1.0]) - np.tan(slope) * astern, port])
        self._attitudes: deque[ImuSample] = deque(maxlen=256)
        self._last_valid: tuple[int, float, float] | None = None  # stamp, distance and speed
        self._vertical = Alert(settings.wave_off_delay_s)
        self._committed_ns: int | None = None

    def add_imu(self, sample: ImuSample) -> None:
        if sample.world_from_body is not None:
            self._attitudes.append(sample)

    def compute(self, estimate: Estimate, steady_ns: int | None = None) -> Guidance:
        """The vertical wave-off is timed by `steady_ns` if that is given, as live stamps can stop."""
        settings, now_ns = self._settings, estimate.stamp_ns if steady_ns is None else steady_ns
        guidance = self._measure(estimate)
        if guidance.ship_from_aircraft:
            position = guidance.ship_from_aircraft.translation
            if guidance.reason:
                glide = guidance.reason if self._may_be_near(estimate.stamp_ns) else ""
            else:
                glide = glide_objection(settings, math.radians(settings.glide_slope_deg), guidance.values)
            vertical = vertical_objection(settings, position)
            if not is_committed(settings, position):
                self._committed_ns = None
            elif not self._vertical.raised:
                self._committed_ns = now_ns
        else:
            vertical = guidance.reason
            glide = vertical if self._may_be_near(estimate.stamp_ns) else ""
        committed = (
            self._committed_ns is not None and abs(now_ns - self._committed_ns) < COMMITTED_S * NS_PER_S
        )
        self._vertical.update(now_ns, bool(vertical) and not committed)
        return replace(
            guidance,
            wave_off=bool(glide),
            reason=guidance.reason or glide,
            vertical_wave_off=self._vertical.raised,
            vertical_reason=vertical or ("waiting for a steady pose" if self._vertical.raised else ""),
            committed=committed,
        )

    def _measure(self, estimate: Estimate) -> Guidance:
        values = dict.fromkeys(GUIDANCE_FIELDS, np.nan)
        if unfit := unfit_to_fly(estimate):
            return Guidance(estimate.stamp_ns, False, False, unfit, values)
        assert estimate.pose and estimate.covariance is not None
        assert estimate.velocity is not None and estimate.velocity_covariance is not None
        ship_from_aircraft, jacobian = aircraft_pose(estimate.pose, self._camera_from_body)
        covariance = jacobian @ estimate.covariance @ jacobian.T
        covariance += self._mounting_covariance(estimate)
        velocity = estimate.velocity
        if estimate.twist is not None:  # the aircraft's origin swings about the camera as it turns
            velocity = (
                velocity
                - skew(estimate.twist[3:]) @ self._camera_from_body.translation @ estimate.pose.rotation
            )

        place, place_covariance = ship_from_aircraft.translation, covariance[:3, :3]
        path_from_ship = None if self._settings.level_glide_path else np.eye(3)
        if (attitude := self._attitude(estimate)) is not None:
            roll, pitch, _ = euler_of(attitude @ ship_from_aircraft.rotation.T)
            own = np.radians(self._settings.attitude_sigma_deg) ** 2
            _put(values, "deck_roll", roll, covariance[3, 3] + own)
            _put(values, "deck_pitch", pitch, covariance[4, 4] + own)
            if self._settings.level_glide_path:
                path_from_ship, steps = levelled(ship_from_aircraft, attitude)
                by_pose, by_tilt = steps[:, :6], steps[:, 6:]
                place_covariance = by_pose @ covariance @ by_pose.T + own * by_tilt @ by_tilt.T
        if path_from_ship is not None:
            self._put_offsets(values, path_from_ship @ place, place_covariance)
            _put_closing(values, -self._path[0] @ path_from_ship, velocity, estimate.velocity_covariance)

        self._last_valid = (
            estimate.stamp_ns,
            ship_from_aircraft.distance,
            float(
                np.linalg.norm(velocity)
                + (self._path[0] @ estimate.velocity_covariance @ self._path[0]) ** 0.5
            ),
        )
        return Guidance(
            estimate.stamp_ns,
            True,
            False,
            NO_ATTITUDE if path_from_ship is None else "",
            values,
            ship_from_aircraft,
            covariance,
            velocity,
            estimate.velocity_covariance,
        )

    def _put_offsets(self, values: dict[str, float], place: np.ndarray, covariance: np.ndarray) -> None:
        names = "distance_to_go", "glide_deviation", "centreline_deviation"
        for name, axis in zip(names, self._path, strict=True):
            _put(values, name, axis @ place, axis @ covariance @ axis)

    def _mounting_covariance(self, estimate: Estimate) -> np.ndarray:
        """The aircraft's pose uses the mounting as stated, so its whole error counts, not just its sigma."""
        assert estimate.pose
        terms = estimate.calibration_by_name()
        errors = [math.hypot(*terms.get(f"mounting_{axis}", ())) for axis in "xyz"]
        by_turn = np.vstack([-skew(self._camera_from_body.translation), np.eye(3)]) * errors
        by_turn = (estimate.pose.rotation.T @ by_turn.reshape(2, 3, 3)).reshape(6, 3)
        return by_turn @ by_turn.T

    def _may_be_near(self, stamp_ns: int) -> bool:
        """True unless the last valid pose shows that the aircraft cannot have come near the deck yet."""
        if self._last_valid is None:
            return True
        then_ns, distance, speed = self._last_valid
        return distance - speed * abs(stamp_ns - then_ns) / NS_PER_S < self._settings.wave_off_distance

    def _attitude(self, estimate: Estimate) -> np.ndarray | None:
        """The nearest sample's, carried to the estimate's stamp by a sound gyro."""
        stamp_ns = estimate.stamp_ns
        nearest = min(self._attitudes, key=lambda sample: abs(sample.stamp_ns - stamp_ns), default=None)
        if not nearest or abs(stamp_ns - nearest.stamp_ns) > MAX_ATTITUDE_AGE_NS:
            return None
        turn = nearest.angular_velocity * ((stamp_ns - nearest.stamp_ns) / NS_PER_S)
        if not estimate.imu_fault and np.isfinite(turn).all():
            return nearest.world_from_body @ exp_rotation(turn)
        return nearest.world_from_body if estimate.imu_fault in ("", TOO_SLOW, NO_GYRO) else None


def _put(values: dict[str, float], name: str, value: float, variance: float) -> None:
    values[name], values[name + "_sigma"] = float(value), float(variance) ** 0.5


def _put_closing(
    values: dict[str, float], ahead: np.ndarray, velocity: np.ndarray, covariance: np.ndarray
) -> None:
    closing, variance, distance = ahead @ velocity, ahead @ covariance @ ahead, values["distance_to_go"]
    _put(values, "closing_speed", closing, variance)
    if distance >= 0 and closing > 3 * variance**0.5:
        seconds = distance / closing
        spread = values["distance_to_go_sigma"] ** 2 + seconds**2 * variance
        _put(values, "time_to_touchdown", seconds, spread / closing**2)


def aircraft_pose(camera_from_ship: Pose, camera_from_body: Pose) -> tuple[Pose, np.ndarray]:
    """ship_from_aircraft, and the Jacobian of its step by a step of `camera_from_ship`."""
    from_aircraft = Pose(
        camera_from_ship.rotation, camera_from_ship.translation - camera_from_body.translation
    )
    return camera_from_ship.inverse() @ camera_from_body, from_aircraft.inverse_jacobian()
