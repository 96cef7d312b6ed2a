"""Lands a multirotor on its ship: decides the phase, and gives the set-point for it.

A phase lasts only while the aircraft is where that phase belongs, so none goes stale while the pilot flies.
"""

import math
from dataclasses import replace

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.rotorcraft.control import VelocityControl
from lbc_pose.estimation.rotorcraft.obstacles import Obstacles
from lbc_pose.estimation.rotorcraft.reckoning import LEVEL, NO_MOTION, Reckoning, Situation
from lbc_pose.estimation.rotorcraft.route import CLIMB_SPEED, HEAVE, OVERHEAD, Route
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.estimation.rotorcraft.settings import RotorcraftSettings
from lbc_pose.geometry.rotation import euler_of
from lbc_pose.measurements import NS_PER_S, AircraftMotion
from lbc_pose.ship.model import Ship

COMMIT_HEIGHT, AIRBORNE_HEIGHT = 0.4, 0.8
CENTRED, FUNNEL = 0.15, 0.15  # metres from the spot, and more for each metre of height
MOST_MISS = 0.5  # metres, beyond which even a touchdown is given up
LAST_CHANCE_HEIGHT, PUSHED_OFF = 0.2, 0.2  # above it, a touchdown that would miss by this is broken off
PROTECTION_SLOPE = 0.1  # metres more are allowed for each metre from the spot
FRESH_S = 0.3  # a pose's age
GAP_S, GAP_S_PER_METRE, LONGEST_GAP_S = 0.6, 0.2, 2.0
RETRY_S = 2.0  # of good poses
# Enough to start down, and to go on, from any height. Only the touch itself must fall within a window, and a
# forecast that is sure enough of it comes only on the way.
STARTING_WINDOW_S, GOING_WINDOW_S = 1.5, 0.9
CONTACT_S, LANDED_S, DISARMED_S = 0.3, 1.0, 10.0  # for which the aircraft has not sunk
BLIND_TOUCHDOWN_S, BLIND_HEAVE = 2.5, 1.5
LONGEST_STEP_S = 0.2
UNSETTLED, ON_DECK = "the ship's velocity is not known yet", "on the deck"


class RotorcraftGuidance:
    """Give it measurements as they come, and call `compute` from a timer, 20 times a second or more."""

    def __init__(self, ship: Ship, settings: RotorcraftSettings) -> None:
        obstacles = Obstacles(ship)
        needed = settings.aircraft_radius + settings.touchdown_protection + MOST_MISS
        if obstacles.room < needed:
            raise InputError(
                f"the mesh leaves {max(obstacles.room, 0):.1f} m free around the spot, but aircraft_radius "
                f"and touchdown_protection need {needed:.1f} m"
            )
        self._settings, self._room = settings, obstacles.room - settings.aircraft_radius
        self._reckoning, self._route = Reckoning(settings), Route(obstacles, settings)
        self._control = VelocityControl()
        self._last = SetPoint(0, Phase.IDLE, np.zeros(3), 0.0)
        self._good_s = self._stopped_s = 0.0
        self._climb_out: SetPoint | None = None
        self._climb_out_s = (obstacles.highest + settings.clearance + HEAVE) / CLIMB_SPEED

    def add_estimate(self, estimate: Estimate) -> None:
        self._reckoning.add_estimate(estimate)
        last, fix = self._last, self._reckoning.odometer.latest
        flying = last.phase is not Phase.IDLE and self._stopped_s <= CONTACT_S
        if estimate.mounting_fault and flying and fix and not self._climb_out:
            # Nothing is known of the ship now. To fall silent would stop the aircraft in the ship's way.
            velocity = fix.velocity * LEVEL + (0.0, 0.0, CLIMB_SPEED)
            heading = euler_of(fix.world_from_body.rotation)[2]
            self._climb_out = SetPoint(
                last.stamp_ns, Phase.WAVE_OFF, velocity, heading, estimate.mounting_fault
            )

    def add_motion(self, motion: AircraftMotion) -> None:
        self._reckoning.odometer.add(motion)

    def add_deck(self, report: DeckReport) -> None:
        self._reckoning.report = report

    def compute(self, now_ns: int) -> SetPoint:
        if climb := self._climb_out:
            if abs(now_ns - climb.stamp_ns) < self._climb_out_s * NS_PER_S:
                return replace(climb, stamp_ns=now_ns)
            self._climb_out, self._last = None, SetPoint(now_ns, Phase.IDLE, np.zeros(3), 0.0)
        reckoning, last = self._reckoning, self._last
        seconds = min(max((now_ns - last.stamp_ns) / NS_PER_S, 0.0), LONGEST_STEP_S)
        has_motion = reckoning.odometer.is_live(now_ns)
        if not has_motion and last.phase is not Phase.IDLE:
            reckoning.odometer.assume(now_ns, last.velocity)
        if now := reckoning.situation(now_ns):
            objection = self._objection(now) if has_motion else NO_MOTION
            self._count(now, objection, seconds)
            phase, reason = self._next_phase(now, objection)
        else:
            phase, reason = Phase.IDLE, (reckoning.fault or UNSETTLED) if has_motion else NO_MOTION
        if phase in (Phase.IDLE, Phase.WAVE_OFF):
            self._control = VelocityControl()
        if not now or phase is Phase.IDLE:
            if now and now.blind_s > LONGEST_GAP_S:
                reckoning.forget_ship()
            self._last = SetPoint(now_ns, phase, np.zeros(3), 0.0, reason)
        else:
            heading = now.heading if phase is Phase.TOUCHDOWN else self._route.heading(now)
            self._last = SetPoint(now_ns, phase, self._velocity(now, phase, seconds), heading, reason)
        return self._last

    def _objection(self, now: Situation) -> str:
        """Why the aircraft may not stay where it is. The nearer the deck, the less is tolerated."""
        if now.blind_s > min(GAP_S + GAP_S_PER_METRE * now.distance, LONGEST_GAP_S):
            return self._reckoning.fault or "the poses have stopped"
        level = max(now.level_protection, now.vertical_protection)
        limit = self._settings.touchdown_protection + PROTECTION_SLOPE * now.distance
        if not level <= limit:
            return f"the position may be wrong by {level:.2f} m, and the limit here is {limit:.2f} m"
        return ""

    def _count(self, now: Situation, objection: str, seconds: float) -> None:
        self._good_s = 0.0 if objection else self._good_s + seconds * (now.blind_s < FRESH_S)
        sink = now.spot_velocity[2] - now.velocity[2]
        if self._last.phase is not Phase.TOUCHDOWN:
            self._stopped_s = 0.0
        elif sink < self._settings.touchdown_speed / 2 or self._stopped_s > LANDED_S:
            self._stopped_s += seconds

    def _next_phase(self, now: Situation, objection: str) -> tuple[Phase, str]:
        phase = self._last.phase
        if phase is Phase.TOUCHDOWN and (outcome := self._touchdown(now, objection)):
            return outcome
        if phase is Phase.IDLE and (objection or self._may_be_on_deck(now)):  # never ask for a take-off
            return Phase.IDLE, objection or ON_DECK
        if objection or (phase is Phase.WAVE_OFF and self._good_s < RETRY_S):
            return Phase.WAVE_OFF, objection or self._last.reason
        slack = 1.0 if phase in (Phase.HOLD, Phase.DESCEND, Phase.TOUCHDOWN) else 0.5
        if now.miss > slack * OVERHEAD or now.height > self._route.hold_height(now) + slack * OVERHEAD:
            return Phase.APPROACH, ""
        if reason := self._why_wait(now, descending=phase is Phase.DESCEND):
            return Phase.HOLD, reason
        committed = now.height < COMMIT_HEIGHT and self._is_ready(now)
        return Phase.TOUCHDOWN if committed else Phase.DESCEND, ""

    def _touchdown(self, now: Situation, objection: str) -> tuple[Phase, str] | None:
        """None once the aircraft is seen to have left. Standing on the deck, a camera may see nothing."""
        in_contact = self._stopped_s > CONTACT_S
        if now.blind_s < FRESH_S:
            if now.height > AIRBORNE_HEIGHT or now.miss > (OVERHEAD if in_contact else MOST_MISS):
                return None
            if not in_contact and now.height > LAST_CHANCE_HEIGHT and self._coming_miss(now) > PUSHED_OFF:
                return None
        elif in_contact:
            if self._stopped_s > DISARMED_S or abs(now.height) > BLIND_HEAVE:
                return Phase.IDLE, ON_DECK
        elif now.blind_s > BLIND_TOUCHDOWN_S or now.height > AIRBORNE_HEIGHT:
            return Phase.WAVE_OFF, objection or "the deck was not reached"
        if not in_contact and now.height < -AIRBORNE_HEIGHT:
            return Phase.WAVE_OFF, "the deck was not where it should be"
        return Phase.TOUCHDOWN, ON_DECK if self._stopped_s > LANDED_S else ""

    def _may_be_on_deck(self, now: Situation) -> bool:
        return abs(now.height) < AIRBORNE_HEIGHT and now.miss < 2 * OVERHEAD

    def _why_wait(self, now: Situation, descending: bool) -> str:
        """Going on takes less than starting, so that the phase does not flicker."""
        if now.window_s is None:
            return "there is no report of the deck's motion"
        needed_s = min(self._route.seconds_to_land(now), GOING_WINDOW_S if descending else STARTING_WINDOW_S)
        if now.window_s <= max(needed_s, 0.0):
            return "waiting for a landing window"
        if now.miss + now.level_protection > self._room:
            return "the position is too uncertain for the room around the spot"
        if now.miss > self._funnel(now) + MOST_MISS * descending or not (descending or self._is_ready(now)):
            return "not yet steady over the spot"
        return ""

    def _funnel(self, now: Situation) -> float:
        return CENTRED + FUNNEL * max(now.height - COMMIT_HEIGHT, 0.0)

    def _is_ready(self, now: Situation) -> bool:
        """Whether it is seen to be over the spot, and will still be once a set-point takes effect."""
        return now.blind_s < FRESH_S and max(now.miss, self._coming_miss(now)) < self._funnel(now)

    def _coming_miss(self, now: Situation) -> float:
        coming = now.offset + (now.velocity - now.spot_velocity) * self._settings.velocity_lag_s
        return math.hypot(*coming[:2])

    def _velocity(self, now: Situation, phase: Phase, seconds: float) -> np.ndarray:
        if phase is Phase.WAVE_OFF:
            rise = max(now.spot_velocity[2], 0.0) * (now.height < self._settings.hold_height)  # of the deck
            return now.ship_velocity + self._route.retreat(now) + (0.0, 0.0, rise)
        if phase is Phase.TOUCHDOWN and self._stopped_s > LANDED_S:  # pulling sideways could tip it over
            return now.velocity - (0.0, 0.0, self._settings.touchdown_speed)
        if phase in (Phase.APPROACH, Phase.HOLD):
            relative = self._route.approach(now)
        elif phase is Phase.TOUCHDOWN or self._is_ready(now):
            relative = self._route.descent(now)
        else:
            relative = self._route.descent(now, stop_height=AIRBORNE_HEIGHT)
        return self._control.command(now, relative, seconds)
