"""Puts the ship's pose into the world with the aircraft's own navigation, and reports the deck's motion."""

import math
from dataclasses import dataclass, field

import numpy as np

from lbc_pose.estimation.deck.forecast import MAX_AGE_S, Forecaster
from lbc_pose.estimation.deck.odometer import Odometer, Viewpoint
from lbc_pose.estimation.deck.report import HORIZONS_S, MOTIONS, DeckReport
from lbc_pose.estimation.deck.voyage import MEAN, RATE, WAVE, WAVE_RATE, Sighting, Voyage
from lbc_pose.estimation.filter.pose_filter import IMU_CLOCK_SIGMA
from lbc_pose.estimation.results import Estimate
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.geometry.rotation import euler_of, rotation_from_euler, skew
from lbc_pose.measurements import NS_PER_S, AircraftMotion
from lbc_pose.settings import setting

LIMITED = [MOTIONS.index(name) for name in ("roll", "pitch", "heave_rate")]
LEVEL = np.ix_([0, 1, 5], [0, 1, 5])  # east, north and heading, in a pose's covariance
MAX_VELOCITY_SIGMA = 2.0  # m/s; a velocity that is less sure is not reported
MAX_GAP_S = 60.0
MAX_LATENESS_S = 2.0  # an older stamp means that time has jumped back
NOISE_S = 0.2  # poses that lie closer in time repeat one error

NO_POSE = "no valid pose"
NO_MOTION = "the aircraft's motion is missing at the pose's stamp: check its source, rate and clock"
UNSURE = "the ship's velocity is not known yet"


@dataclass(frozen=True)
class DeckSettings:
    max_roll_deg: float = setting(7.0, "The deck's greatest roll for a landing, degrees", 0.1, 45.0)
    max_pitch_deg: float = setting(7.0, "The deck's greatest pitch for a landing, degrees", 0.1, 45.0)
    max_heave_rate: float = setting(1.0, "The spot's fastest rise or fall for a landing, m/s", 0.01, 10.0)
    window_sigmas: float = setting(2.0, "Sigmas by which a forecast must keep within each limit", 0.0, 6.0)
    tilt_sigma_deg: float = setting(
        0.6, "Uncertainty of the aircraft's roll and pitch, with the camera's mounting, degrees", 0.0, 10.0
    )
    yaw_sigma_deg: float = setting(2.0, "Uncertainty of the aircraft's heading, degrees", 0.0, 20.0)
    velocity_sigma: float = setting(0.05, "Lasting error of the aircraft's own velocity, m/s", 0.0, 1.0)
    body_from_camera: Pose = field(default=FORWARD_CAMERA)


def window_s(forecast: np.ndarray, sigmas: np.ndarray | float, settings: DeckSettings) -> float:
    """The last of HORIZONS_S up to which the forecast keeps within the limits."""
    limits = (
        math.radians(settings.max_roll_deg),
        math.radians(settings.max_pitch_deg),
        settings.max_heave_rate,
    )
    extremes = (np.abs(forecast) + settings.window_sigmas * sigmas)[:, LIMITED]
    rows = np.logical_and.accumulate((extremes <= limits).all(axis=1)).sum()
    return float(HORIZONS_S[max(rows - 1, 0)])


class DeckMonitor:
    def __init__(self, settings: DeckSettings = DeckSettings()) -> None:
        self.problem = NO_POSE  # why the last estimate gave no fresh report; empty if it did
        self._settings = settings
        self._attitude_sigmas = np.radians([settings.tilt_sigma_deg] * 2 + [settings.yaw_sigma_deg])
        self._aircraft = Odometer()
        self._forecaster = Forecaster(settings.velocity_sigma)
        self._voyage: Voyage | None = None
        self._origin_ns = self._seen_ns = 0
        self._level_from_ship = np.eye(3)
        self._lasting = np.zeros(len(MOTIONS))  # variances that no averaging shrinks

    def add_motion(self, motion: AircraftMotion) -> None:
        self._aircraft.add(motion)

    def update(self, estimate: Estimate) -> DeckReport | None:
        """Learns from a valid estimate, and reports at its stamp. Give it each frame's, not predictions."""
        seconds = (estimate.stamp_ns - self._seen_ns) / NS_PER_S
        if estimate.mounting_fault:  # all that was learnt rests on it
            if self._voyage:
                self._voyage, self._forecaster = None, Forecaster(self._settings.velocity_sigma)
            self.problem = estimate.mounting_fault
            return None
        if self._voyage and -MAX_LATENESS_S < seconds <= 0:  # a slower camera's, which says nothing new
            return self.report(self._seen_ns)
        if not estimate.valid:
            self.problem = NO_POSE
        elif not (aircraft := self._aircraft.at(estimate.stamp_ns)):
            self.problem = NO_MOTION
        else:
            self._learn(estimate, aircraft, seconds)
        return self.report(estimate.stamp_ns)

    def report(self, stamp_ns: int) -> DeckReport | None:
        """Carried on from the last valid pose. None before it, and while the ship's velocity is unsure."""
        age_s = (stamp_ns - self._seen_ns) / NS_PER_S
        if not self._voyage or not 0 <= age_s <= MAX_GAP_S:
            return None
        voyage = self._voyage.after(age_s) if age_s else self._voyage
        sigma = math.hypot(voyage.velocity_sigma, self._settings.velocity_sigma)
        if sigma > MAX_VELOCITY_SIGMA:
            self.problem = self.problem or UNSURE
            return None
        state = voyage.state
        ship_velocity, spot_velocity = state[RATE].copy(), state[RATE] + state[WAVE_RATE]
        ship_velocity[2] = spot_velocity[2] = 0.0
        heading = math.remainder(state[MEAN][2] + state[WAVE][2], math.tau)
        report = DeckReport(
            stamp_ns, ship_velocity, spot_velocity, heading, 0.0, sigma, float(state[RATE][2]), age_s
        )
        report.level_from_ship = None if age_s else self._level_from_ship
        if age_s <= MAX_AGE_S:
            means, sigmas = self._forecaster.forecast(stamp_ns / NS_PER_S)
            report.forecast, report.forecast_sigmas = means, np.sqrt(sigmas**2 + self._lasting)
            report.window_s = window_s(means, report.forecast_sigmas, self._settings)
            spot_velocity[2] = means[0, MOTIONS.index("heave_rate")]
        return report

    def _learn(self, estimate: Estimate, aircraft: Viewpoint, seconds: float) -> None:
        assert estimate.pose and estimate.covariance is not None
        world_from_camera = aircraft.world_from_body @ self._settings.body_from_camera
        world_from_ship = world_from_camera @ estimate.pose
        offset = world_from_ship.translation - aircraft.world_from_body.translation
        roll, pitch, heading = euler_of(world_from_ship.rotation)
        # Steps of world_from_ship: by the pose's, and by a turn of the aircraft.
        by_pose, by_turn = np.zeros((6, 6)), np.vstack([-skew(offset), np.eye(3)])
        by_pose[:3, :3] = by_pose[3:, 3:] = world_from_camera.rotation
        mistimed = by_turn @ aircraft.angular_velocity * IMU_CLOCK_SIGMA
        covariance = by_pose @ estimate.covariance @ by_pose.T + np.outer(mistimed, mistimed)

        if seconds < 0:
            self._forecaster = Forecaster(self._settings.velocity_sigma)
        voyage = self._voyage.after(seconds) if self._voyage and 0 < seconds <= MAX_GAP_S else None
        if aircraft.origin_ns != self._origin_ns:
            self._forecaster.forget_samples()
            voyage = voyage and voyage.unplaced()
        noise = covariance[LEVEL] * max(NOISE_S / seconds if voyage else 1.0, 1.0)
        sighting = Sighting(np.append(world_from_ship.translation[:2], heading), noise, offset)
        self._voyage = (voyage or Voyage.first(sighting, self._attitude_sigmas)).corrected(sighting)

        cosine, sine = math.cos(heading), math.sin(heading)
        axes = np.array([[0, 0, 0, cosine, sine, 0], [0, 0, 0, -sine, cosine, 0], [0, 0, 1, 0, 0, 0]])
        variances = (axes @ covariance * axes).sum(axis=1) + (axes @ by_turn) ** 2 @ self._attitude_sigmas**2
        values = roll, pitch, world_from_ship.translation[2]
        self._forecaster.add(estimate.stamp_ns / NS_PER_S, values, tuple(variances))
        self._lasting[:2] = variances[:2]
        self._level_from_ship = rotation_from_euler(roll, pitch, 0.0)
        self._origin_ns, self._seen_ns, self.problem = aircraft.origin_ns, estimate.stamp_ns, ""
