"""Watches a closed-loop landing, knowing the truth, and says when it is over and how it went."""

import math

from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.evaluation.ending import CRASH_SPEED, Ending, Landing
from lbc_pose.simulation.approach import time_of
from lbc_pose.simulation.rotorcraft.contact import Contact
from lbc_pose.simulation.rotorcraft.sortie import Sortie

STANDING_S = 1.0  # on the deck, for a landing
WATCHED_S = 30.0  # of an unbroken wave-off, for a hold
UNGUIDED_S = 15.0  # without a first set-point
PATIENCE_S, PATIENCE_S_PER_METRE = 100.0, 0.5  # of trying to land, and for each metre of the start's range
LAST_DESCENT_S = 20.0  # more, for one that is under way by then
BLIND_AGE_S = 0.25  # of the newest valid pose, its latency included


class Referee:
    def __init__(self, sortie: Sortie) -> None:
        self._sortie = sortie
        self._patience_s = PATIENCE_S + PATIENCE_S_PER_METRE * sortie.scenario.start_range
        self._phase, self._reason, self._wave_offs = Phase.IDLE, "", 0
        self._time = self._blind_s = 0.0
        self._seen_at: float | None = None
        self._flown_at: float | None = None  # when the guidance last asked for more than a wave-off

    def add_estimate(self, estimate: Estimate) -> None:
        if estimate.valid:
            self._seen_at = time_of(estimate.stamp_ns)

    def add_set_point(self, set_point: SetPoint) -> None:
        self._wave_offs += set_point.phase is Phase.WAVE_OFF and self._phase is not Phase.WAVE_OFF
        self._phase, self._reason = set_point.phase, set_point.reason or self._reason
        if set_point.phase not in (Phase.IDLE, Phase.WAVE_OFF):
            self._flown_at = time_of(set_point.stamp_ns)

    def watch(self, stamp_ns: int) -> Landing | None:
        """Call it as time passes. None while the outcome is open."""
        time, contact = time_of(stamp_ns), self._sortie.contact(stamp_ns)
        if contact is Contact.AIRBORNE and self._seen_at is not None and time - self._seen_at > BLIND_AGE_S:
            self._blind_s += time - self._time
        self._time = time
        ending = self._ending(time, contact)
        return self.result(stamp_ns, ending) if ending else None

    def result(self, stamp_ns: int, ending: Ending = Ending.CUT_SHORT) -> Landing:
        touches, landed = self._sortie.aircraft.touches, ending is Ending.LANDED
        touched = landed or ending in (Ending.STRUCK_SHIP, Ending.IN_SEA)
        return Landing(
            stamp_ns,
            ending,
            touches[-1].time if touched else time_of(stamp_ns),
            math.hypot(*touches[-1].place[:2]) if landed else math.nan,
            self._hardest_sink(),
            self._blind_s,
            self._wave_offs,
            "" if landed else self._reason,
        )

    def _hardest_sink(self) -> float:
        touches = (each for each in self._sortie.aircraft.touches if each.contact is Contact.WHEELS_DOWN)
        return max((-float(touch.velocity[2]) for touch in touches), default=math.nan)

    def _ending(self, time: float, contact: Contact) -> Ending | None:
        if contact is Contact.IN_SEA:
            return Ending.IN_SEA
        if contact is Contact.STRUCK_SHIP or self._hardest_sink() > CRASH_SPEED:
            return Ending.STRUCK_SHIP
        if contact is Contact.WHEELS_DOWN:
            return Ending.LANDED if time - self._sortie.aircraft.touches[-1].time >= STANDING_S else None
        if self._flown_at is None:
            return Ending.NOT_GUIDED if time > UNGUIDED_S else None
        if time - self._flown_at > WATCHED_S:
            return Ending.SAFE_HOLD
        if time > self._patience_s and self._phase in (Phase.APPROACH, Phase.HOLD):
            return Ending.SAFE_HOLD
        return Ending.CUT_SHORT if time > self._patience_s + WATCHED_S + LAST_DESCENT_S else None
