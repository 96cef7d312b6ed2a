"""Which way to fly and to face in each phase. Velocities are relative to the spot: east, north, up."""

import math

import numpy as np

from lbc_pose.estimation.rotorcraft.obstacles import Obstacles
from lbc_pose.estimation.rotorcraft.reckoning import Situation
from lbc_pose.estimation.rotorcraft.settings import RotorcraftSettings

LEVEL_GAIN, VERTICAL_GAIN = 1.8, 1.0  # m/s for each metre
BRAKING = 0.6  # m/s², gentle, as the camera tilts with the airframe
CLIMB_SPEED, SINK_SPEED, RETREAT_SPEED = 2.0, 1.5, 2.0
FLARE = 0.4  # m/s of sink for each metre of height
LOOK_AHEAD_S = 4.0
SHALLOWEST, STEEPEST = math.radians(10), math.radians(70)  # of the approach; a steeper camera looks down
OVERHEAD = 2.0  # metres from the spot
CIRCLE, CIRCLE_STEP, FINAL_SECTOR = 18.0, math.radians(40), math.radians(20)
SEA_SLOPE, SEA_MARGIN = 0.15, 5.0  # away from the spot, the least height rises so, by up to so many metres
HEAVE = 2.0  # metres by which the ship may rise unseen
DRIFT_SPEED, MOST_DRIFT = 0.1, 10.0  # of a reckoned height
FURTHEST_RETREAT = 40.0
MOST_TURN = math.radians(30)  # asked at once


class Route:
    def __init__(self, obstacles: Obstacles, settings: RotorcraftSettings) -> None:
        self._obstacles, self._settings = obstacles, settings
        forward, left, up = settings.body_from_camera.rotation[:, 2]
        depression = math.atan2(-up, math.hypot(forward, left))
        self._looks_down = depression > STEEPEST
        self._camera_yaw = 0.0 if self._looks_down else math.atan2(left, forward)
        self._slope = math.tan(min(max(depression, SHALLOWEST), STEEPEST))
        self._centreline = math.radians(settings.centreline_deg)

    def hold_height(self, now: Situation) -> float:
        return max(self._settings.hold_height, self._floor(now, np.zeros(2), np.zeros(2)))

    def approach(self, now: Situation) -> np.ndarray:
        """To the hold point, down the camera's line of sight, and over whatever is in the way."""
        place = _turned(now.offset, -now.ship_heading)
        to_go = self._waypoint(place) - place
        level = self._closing(to_go)
        sight_height = self._settings.hold_height + self._slope * now.miss
        ahead = limited(to_go, LOOK_AHEAD_S * math.hypot(*level))
        floor = self._floor(now, place, ahead)
        sea_margin = min(SEA_SLOPE * now.miss, SEA_MARGIN + now.vertical_protection)
        lowest = max(floor, self._settings.hold_height + sea_margin)
        if now.miss > OVERHEAD:
            too_high = (now.height - max(sight_height, lowest)) / now.distance
            level *= np.interp(too_high, (0.0, 0.3), (1.0, 0.2))  # or the ship would slip below the view
            level *= np.interp(floor - now.height, (0.3, 1.0), (1.0, 0.0))  # climb first
        climb = VERTICAL_GAIN * (max(min(now.height, sight_height), lowest) - now.height)
        return np.append(_turned(level, now.ship_heading), min(max(climb, -SINK_SPEED), CLIMB_SPEED))

    def descent(self, now: Situation, stop_height: float = -math.inf) -> np.ndarray:
        sink = min(self._sink(now.height), VERTICAL_GAIN * (now.height - stop_height))
        return np.append(self._closing(-now.offset[:2]), -sink)

    def seconds_to_land(self, now: Situation) -> float:
        return now.height / self._sink(now.height / 2)

    def retreat(self, now: Situation) -> np.ndarray:
        """Up and away, never back. Above the masthead it is safe whatever the ship does unseen."""
        doubt = now.vertical_protection + HEAVE + min(DRIFT_SPEED * now.blind_s, MOST_DRIFT)
        height = self._obstacles.highest + self._settings.clearance + doubt
        stand_off = min(height / self._slope, FURTHEST_RETREAT)  # where the camera can find the ship again
        away = self._obstacles.away(_turned(now.offset, -now.ship_heading))
        speed = min(max(0.5 * (stand_off - now.miss), 0.0), RETREAT_SPEED)
        away = away if away.any() else _turned(np.array([-1.0, 0.0]), self._centreline)
        climb = min(max(VERTICAL_GAIN * (height - now.height), 0.0), CLIMB_SPEED)
        return np.append(_turned(speed * away, now.ship_heading), climb)

    def heading(self, now: Situation) -> float:
        """The camera faces the spot, and once over it, along the centreline."""
        facing = now.ship_heading + self._centreline
        if not self._looks_down:
            to_spot = math.atan2(-now.offset[1], -now.offset[0])
            facing += _wrapped(to_spot - facing) * np.interp(now.miss, (OVERHEAD, 3 * OVERHEAD), (0.0, 1.0))
        turn = _wrapped(facing - self._camera_yaw - now.heading)
        return _wrapped(now.heading + min(max(turn, -MOST_TURN), MOST_TURN))

    def _waypoint(self, place: np.ndarray) -> np.ndarray:
        """A camera that looks forward goes round to the centreline, so as to end up facing the ship."""
        astern = self._centreline + math.pi
        bearing, miss = _wrapped(math.atan2(place[1], place[0]) - astern), math.hypot(*place)
        if self._looks_down or miss < 2 * OVERHEAD:
            return np.zeros(2)
        radius = min(CIRCLE, miss / math.cos(CIRCLE_STEP))
        radius *= np.interp(abs(bearing), (FINAL_SECTOR, FINAL_SECTOR + CIRCLE_STEP), (0.0, 1.0))
        bearing -= min(max(bearing, -CIRCLE_STEP), CIRCLE_STEP)
        return _turned(np.array([radius, 0.0]), astern + bearing)

    def _floor(self, now: Situation, place: np.ndarray, step: np.ndarray) -> float:
        settings = self._settings
        reach = settings.aircraft_radius + settings.clearance + now.level_protection
        return self._obstacles.top_along(place, step, reach) + settings.clearance + now.vertical_protection

    def _closing(self, to_go: np.ndarray) -> np.ndarray:
        stoppable = math.sqrt(2 * BRAKING * math.hypot(*to_go))
        return limited(LEVEL_GAIN * to_go, min(stoppable, self._settings.approach_speed))

    def _sink(self, height: float) -> float:
        return min(self._settings.touchdown_speed + FLARE * max(height - 0.5, 0.0), SINK_SPEED)


def _turned(vector: np.ndarray, angle: float) -> np.ndarray:
    cosine, sine = math.cos(angle), math.sin(angle)
    return np.array([cosine * vector[0] - sine * vector[1], sine * vector[0] + cosine * vector[1]])


def _wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


def limited(vector: np.ndarray, length: float) -> np.ndarray:
    return vector * min(length / max(math.hypot(*vector), 1e-9), 1.0)
