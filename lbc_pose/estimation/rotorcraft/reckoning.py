"""Where the aircraft is from the landing spot now: by the poses while they come, and then by reckoning."""

import math
from dataclasses import dataclass

import numpy as np

from lbc_pose.estimation.deck.odometer import Odometer
from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.estimation.guidance.wave_off import unfit_to_fly
from lbc_pose.estimation.results import Estimate, Protection
from lbc_pose.estimation.rotorcraft.settings import RotorcraftSettings
from lbc_pose.estimation.rotorcraft.spot import HORIZON_S, SpotFilter
from lbc_pose.geometry.rotation import euler_of
from lbc_pose.measurements import NS_PER_S

NO_POSE = "no pose has come"
NO_MOTION = "the aircraft's attitude and velocity are missing, or on another clock"
STALE_REPORT_S = 1.0
SCATTER_METRES, SCATTER_SHARE = 0.01, 0.01  # of a pose turned into the world
LEVEL = np.array([1.0, 1.0, 0.0])


@dataclass(slots=True, eq=False)
class Situation:
    """Vectors are east, north, up. Velocities are over the ground."""

    offset: np.ndarray  # of the landing gear from the spot
    velocity: np.ndarray
    heading: float
    ship_velocity: np.ndarray
    ship_heading: float
    spot_velocity: np.ndarray
    coming_spot_velocity: np.ndarray  # when a set-point given now takes effect
    level_protection: float  # of the last pose
    vertical_protection: float
    blind_s: float  # that pose's age
    window_s: float | None  # None without a fresh report

    @property
    def height(self) -> float:
        return float(self.offset[2])

    @property
    def miss(self) -> float:
        return math.hypot(self.offset[0], self.offset[1])

    @property
    def distance(self) -> float:
        return math.hypot(self.miss, self.height)


def why_unusable(estimate: Estimate) -> str:
    """Empty for an estimate that may be flown by."""
    return unfit_to_fly(estimate) or ("" if estimate.protection else "the pose has no protection level")


class Reckoning:
    def __init__(self, settings: RotorcraftSettings) -> None:
        self.odometer = Odometer()
        self.report: DeckReport | None = None
        self.fault = NO_POSE  # why the latest estimate was not used
        self._settings = settings
        self._spot: SpotFilter | None = None
        self._protection = Protection(*[math.inf] * 4)
        self._ship_heading = 0.0
        self._ship_velocity: np.ndarray | None = None

    def add_estimate(self, estimate: Estimate) -> None:
        if estimate.mounting_fault:  # the earlier poses were turned by the same mounting
            self.forget_ship()
        stamp_ns, spot = estimate.stamp_ns, self._spot
        aircraft = self.odometer.at(stamp_ns)
        self.fault = why_unusable(estimate) or ("" if aircraft else NO_MOTION)
        if self.fault:
            return
        assert aircraft and estimate.pose and estimate.protection and self.odometer.latest
        world_from_ship = aircraft.world_from_body @ self._settings.body_from_camera @ estimate.pose
        place = world_from_ship.translation
        if not spot or abs(stamp_ns - spot.stamp_ns) > HORIZON_S * NS_PER_S:
            spot = self._spot = SpotFilter(stamp_ns, place, self.odometer.latest.velocity * LEVEL)
        elif stamp_ns <= spot.stamp_ns:
            return
        spot.correct(stamp_ns, place, SCATTER_METRES + SCATTER_SHARE * estimate.pose.distance)
        self._protection, self._ship_heading = estimate.protection, euler_of(world_from_ship.rotation)[2]
        if report := self._fresh_report(stamp_ns):
            self._ship_velocity = report.ship_velocity * LEVEL
        elif spot.is_settled:
            self._ship_velocity = spot.course * LEVEL

    def forget_ship(self) -> None:
        self._spot = self._ship_velocity = self.report = None

    def situation(self, now_ns: int) -> Situation | None:
        """None until the ship's place and velocity have been known."""
        spot, fix, ship_velocity = self._spot, self.odometer.latest, self._ship_velocity
        if not spot or not fix or ship_velocity is None:
            return None
        blind_s = abs(now_ns - spot.stamp_ns) / NS_PER_S
        place, velocity = spot.foresee(now_ns)
        _, coming_velocity = spot.foresee(now_ns + round(self._settings.velocity_lag_s * NS_PER_S))
        if blind_s > HORIZON_S or not spot.is_settled:
            velocity = coming_velocity = ship_velocity
        place = place + ship_velocity * max(blind_s - HORIZON_S, 0.0)
        report = self._fresh_report(now_ns)
        return Situation(
            fix.place(now_ns) - place - (0.0, 0.0, self._settings.gear_height),
            fix.velocity,
            euler_of(fix.world_from_body.rotation)[2],
            ship_velocity,
            self._ship_heading,
            velocity,
            coming_velocity,
            max(self._protection.translation, self._protection.lateral),
            self._protection.vertical,
            blind_s,
            max(report.window_s - (now_ns - report.stamp_ns) / NS_PER_S, 0.0) if report else None,
        )

    def _fresh_report(self, stamp_ns: int) -> DeckReport | None:
        report = self.report
        if not report or abs(stamp_ns - report.stamp_ns) > STALE_REPORT_S * NS_PER_S:
            return None
        return report if np.isfinite(report.ship_velocity).all() and report.window_s >= 0 else None
