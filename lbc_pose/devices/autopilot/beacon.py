"""The landing spot as the beacon that ArduPilot's ship landing follows: another system's position."""

import math

import numpy as np
from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.channel import OUR_COMPONENT, Channel
from lbc_pose.devices.autopilot.state import (
    MAX_SPEED,
    AutopilotState,
    is_velocity,
)
from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.formats.mavlink import ENU_FROM_NED, FRD_FROM_FLU
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S

PERIOD_NS = NS_PER_S // 10  # the autopilot passes each one on to its radios
MAX_REPORT_AGE_NS = NS_PER_S
# On ArduPilot's own sphere, so that it gets back the offset that we measured.
DEGREES_E7_PER_METRE = math.degrees(1e7 / 6_378_100)
HALF_TURN_E7 = 180 * 10**7


class Beacon:
    def __init__(self, system: int, channel: Channel, state: AutopilotState) -> None:
        self.sent = 0
        self.deck: DeckReport | None = None
        self._state = state
        self._mavlink = common.MAVLink(channel, system, OUR_COMPONENT)
        self._sent_ns = -math.inf

    def send(self, stamp_ns: int, body_from_ship: Pose) -> str:
        """Returns why it is dropped, if it is. The body frame is forward, left, up."""
        deck, attitude = self.deck, self._state.attitude(stamp_ns)
        own, age_s = self._state.near("GLOBAL_POSITION_INT", stamp_ns)
        if deck is None or abs(stamp_ns - deck.stamp_ns) > MAX_REPORT_AGE_NS:
            return "no fresh report of the deck's motion"
        if not (is_velocity(deck.ship_velocity) and math.isfinite(deck.heading)):
            return f"the ship has no course under {MAX_SPEED:g} m/s"
        if attitude is None or own is None or own.lat == own.lon == 0:
            return "no fresh GLOBAL_POSITION_INT and attitude"
        if abs(stamp_ns - self._sent_ns) < PERIOD_NS:
            return ""
        flown = age_s * np.array([own.vx, own.vy, own.vz]) / 100
        north, east, down = flown + attitude @ FRD_FROM_FLU @ body_from_ship.translation
        latitude = own.lat + north * DEGREES_E7_PER_METRE
        longitude = own.lon + east * DEGREES_E7_PER_METRE / math.cos(math.radians((own.lat + latitude) / 2e7))
        self._mavlink.global_position_int_send(
            stamp_ns // 1_000_000 % 2**32,  # ArduPilot finds the offset of this clock itself
            round(latitude),
            (round(longitude) + HALF_TURN_E7) % (2 * HALF_TURN_E7) - HALF_TURN_E7,
            round(own.alt - 1000 * down),
            round(own.relative_alt - 1000 * down),
            *(round(100 * speed) for speed in deck.ship_velocity @ ENU_FROM_NED),
            round(100 * (90 - math.degrees(deck.heading % math.tau))) % 36000,
        )
        self.sent, self._sent_ns = self.sent + 1, stamp_ns
        return ""
