"""A point-mass multirotor over a ship in sea state 4, flown by `RotorcraftGuidance`. Nothing is rendered.

`python test/point_mass.py FIRST_SEED COUNT [blind]` flies many landings, and prints their figures.
"""

import math
import sys
from collections import Counter, deque
from dataclasses import dataclass
from functools import cache

import numpy as np
import trimesh
from scipy.spatial import KDTree

from lbc_pose.estimation.deck.monitor import DeckMonitor, DeckSettings
from lbc_pose.estimation.results import Estimate, Protection
from lbc_pose.estimation.rotorcraft.guidance import RotorcraftGuidance
from lbc_pose.estimation.rotorcraft.set_point import Phase
from lbc_pose.estimation.rotorcraft.settings import RotorcraftSettings
from lbc_pose.estimation.states import State
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.measurements import GRAVITY, AircraftMotion
from lbc_pose.resources import share_directory
from lbc_pose.ship.model import Ship

STEP_S, STEP_NS, START_NS = 0.05, 50_000_000, 10**18
WAVE_SIGMAS = np.array([0.2, 0.3, 0.5, math.radians(3), math.radians(1.5)])  # surge, sway, heave, roll, pitch
GUST_SIGMAS = np.array([0.5, 0.5, 0.3])  # m/s²
HALF_VIEW, TURN_SIGMA = math.radians(50), math.radians(0.2)


@cache
def small_ship():
    return Ship.load(share_directory() / "models" / "small_ship")


@cache
def structure():
    """Points on all that stands above the deck."""
    mesh = small_ship().mesh
    points, _ = trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, 0.5)
    return KDTree(points[points[:, 2] > 0.1])


def mounted(pitch_deg):
    return Pose(rotation_from_euler(0.0, math.radians(pitch_deg), 0.0) @ BODY_FROM_OPTICAL, (0.1, 0.0, -0.05))


@dataclass
class Contact:
    miss: float
    sink: float
    phase: Phase


class Flight:
    """Tests may change `sees`, `reports`, `navigates`, `protection`, `mounting_fault` and `pilot`."""

    def __init__(self, seed, camera_pitch_deg=45.0, bearing_deg=None, distance=40.0, height=None, sea=1.0):
        self.random = random = np.random.default_rng(seed)
        self.settings = RotorcraftSettings(body_from_camera=mounted(camera_pitch_deg))
        self.guidance = RotorcraftGuidance(small_ship(), self.settings)
        self.monitor = DeckMonitor(DeckSettings(body_from_camera=self.settings.body_from_camera))
        self.mounting_fault, self.lowest, self._sea = "", math.inf, sea
        self.sees = self.reports = self.navigates = True
        self.protection, self.pilot = 0.25, None  # the pilot's velocity is relative to the ship
        self.speed, self.course = random.uniform(0, 7.7), random.uniform(-math.pi, math.pi)
        self.turn_rate = math.radians(random.uniform(-0.5, 0.5))
        self._rates, self._phases = math.tau / random.uniform(5, 10, (5, 6)), random.uniform(0, 7, (5, 6))
        self._lag, self._late = random.uniform(0.3, 0.6), deque(maxlen=int(random.integers(2, 4)))
        self._bias, self._scale = random.normal(0, 0.03, 3), random.normal(0, 0.007, 3)
        self._noise, self._gust, self._thrust, self._mean_place = np.zeros((4, 3))
        self.seconds = self._gap_ends = 0.0
        self._move_ship()

        bearing = random.uniform(-math.pi, math.pi) if bearing_deg is None else math.radians(bearing_deg)
        self.heading = self.course - bearing
        slope = math.radians(min(camera_pitch_deg, 65.0))
        out, up = distance * math.cos(slope), distance * math.sin(slope) if height is None else height
        self.place = self.deck.translation + np.array(
            [-out * math.cos(self.heading), -out * math.sin(self.heading), up]
        )
        self.velocity = self.ship_velocity.copy()
        self.contact, self.set_points, self.nearest, self.unseen_s = None, [], math.inf, 0.0

    @property
    def set_point(self):
        return self.set_points[-1]

    @property
    def phases(self):
        return {set_point.phase for set_point in self.set_points}

    @property
    def on_ship(self):
        """The landing gear in the ship frame."""
        return (self.place - self.deck.translation) @ self.deck.rotation - (0, 0, self.settings.gear_height)

    def fly(self, seconds, until=lambda flight: flight.contact):
        for _ in range(round(seconds / STEP_S)):
            self._step()
            if until(self):
                break
        return self

    def _move_ship(self):
        self.course += self.turn_rate * STEP_S
        level = rotation_from_euler(0.0, 0.0, self.course)
        self.ship_velocity = self.speed * level[:, 0]
        self._mean_place = self._mean_place + self.ship_velocity * STEP_S
        angles, sizes = self._rates * self.seconds + self._phases, self._sea * WAVE_SIGMAS / math.sqrt(3)
        wave, rate = sizes * np.sin(angles).sum(axis=1), sizes * (self._rates * np.cos(angles)).sum(axis=1)
        self.deck = Pose(rotation_from_euler(*wave[3:], self.course), self._mean_place + level @ wave[:3])
        self.spot_velocity = self.ship_velocity + level @ rate[:3]

    def _step(self):
        self.seconds += STEP_S
        now_ns = START_NS + len(self.set_points) * STEP_NS
        self._move_ship()
        self._move_aircraft()
        self._late.append(self._measure(now_ns))
        estimate, motion = self._late[0]
        if self.navigates:
            self.guidance.add_motion(motion)
            self.monitor.add_motion(motion)
        report = self.monitor.update(estimate) if estimate else self.monitor.report(motion.stamp_ns)
        if report and self.reports:
            self.guidance.add_deck(report)
        if estimate:
            self.guidance.add_estimate(estimate)
        self.set_points.append(self.guidance.compute(now_ns))

    def _move_aircraft(self):
        wanted = self.ship_velocity + (0 if self.pilot is None else np.array(self.pilot))
        if self.pilot is None and len(self.set_points) > 1 and self.set_points[-2].phase is not Phase.IDLE:
            wanted = self.set_points[-2].velocity
            self.heading += (
                math.remainder(self.set_points[-2].heading - self.heading, math.tau) * STEP_S / 0.5
            )
        elif self.pilot is None and self.contact:  # disarmed, it has its weight
            wanted = self.spot_velocity - (0, 0, 1)
        self._gust = self._coloured(self._gust, 2.0)
        asked = np.clip((wanted - self.velocity) / self._lag, -4.0, 4.0)
        self._thrust = self._thrust + (asked - self._thrust) * STEP_S / 0.12
        before, self.velocity = (
            self.velocity,
            self.velocity + (self._thrust + GUST_SIGMAS * self._gust) * STEP_S,
        )
        self.place = self.place + (before + self.velocity) / 2 * STEP_S
        x, y, height = gear = self.on_ship
        self.nearest = min(self.nearest, structure().query(gear)[0] - self.settings.aircraft_radius)
        if abs(x) > 5.5 or abs(y) > 4:
            self.lowest = min(self.lowest, self.place[2] - self.settings.gear_height)
        elif height <= 0:
            self.contact = self.contact or Contact(
                math.hypot(x, y), self.spot_velocity[2] - self.velocity[2], self.set_point.phase
            )
            self.place, self.velocity = self.place - (0, 0, height), self.spot_velocity

    def _measure(self, stamp_ns):
        forward, left, _ = self._thrust @ rotation_from_euler(0.0, 0.0, self.heading) / GRAVITY
        attitude = rotation_from_euler(-math.atan(left), math.atan(forward), self.heading)
        motion = AircraftMotion(
            stamp_ns, attitude, self.velocity + self._bias + self.random.normal(0, 0.03, 3)
        )
        pose = (Pose(attitude, self.place) @ self.settings.body_from_camera).inverse() @ self.deck
        sights = pose.apply(np.array([[0.0, 0.0, 0.0], [4.0, 0.0, 0.0]]))
        in_view = (sights[:, 2] > math.cos(HALF_VIEW) * np.linalg.norm(sights, axis=1)).any()
        self.unseen_s += STEP_S * (not in_view and self.on_ship[2] > 0.4)
        if self.random.random() < STEP_S / 5:
            self._gap_ends = self.seconds + self.random.uniform(0.1, 0.5)
        if not (self.sees and in_view and self.seconds > self._gap_ends and self.on_ship[2] > 0.25):
            return None, motion
        self._noise = self._coloured(self._noise, 0.5)
        scatter, level = 0.01 + 0.007 * pose.distance, self.protection + 0.02 * pose.distance
        error = self._scale * pose.distance + scatter * self._noise
        seen = Pose(rotation_from_euler(*TURN_SIGMA * self._noise) @ pose.rotation, pose.translation + error)
        covariance = np.diag(np.repeat([math.hypot(scatter, 0.007 * pose.distance), TURN_SIGMA], 3) ** 2)
        estimate = Estimate(stamp_ns, State.TRACKING, "", seen, covariance)
        estimate.protection, estimate.mounting_fault = (
            Protection(level, 0.02, level, level),
            self.mounting_fault,
        )
        return estimate, motion

    def _coloured(self, noise, seconds):
        memory = math.exp(-STEP_S / seconds)
        return memory * noise + math.sqrt(1 - memory**2) * self.random.normal(size=3)


def flown(seed, blind):
    """A blind flight loses its poses for good: at a random time, or every other one at a random height."""
    flight = Flight(seed, (30.0, 45.0, 90.0)[seed % 3])
    if not blind:
        return flight.fly(180)
    seconds, height = (
        (flight.random.uniform(3, 40), 0.3) if seed % 2 else (180, 2 * flight.random.uniform(0.3, 1) ** 2)
    )
    flight.fly(seconds, lambda flight: flight.on_ship[2] < height).sees = False
    return flight.fly(30)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    flights = [flown(seed, "blind" in sys.argv) for seed in range(first, first + count)]
    landings = [(each.contact.miss, each.contact.sink, each.seconds) for each in flights if each.contact]
    misses, sinks, seconds = np.reshape(landings, (-1, 3)).T
    print(f"{len(misses)} of {count} landed, {(misses < 0.25).sum()} within 0.25 m")
    for name, values in (("miss, m", misses), ("sink, m/s", sinks), ("seconds", seconds)):
        print(
            f"{name}: median, 95 %, most", np.percentile(values, (50, 95, 100)).round(2) if landings else ""
        )
    print(f"nearest to the structure: {min(flight.nearest for flight in flights):.1f} m")
    print(f"lowest beside the pad: {min(flight.lowest for flight in flights):.1f} m over its mean height")
    print("phases at contact:", dict(Counter(each.contact.phase.value for each in flights if each.contact)))
    print("flights with a wave-off:", sum(Phase.WAVE_OFF in flight.phases for flight in flights))
    print("last phases:", dict(Counter(flight.set_point.phase.value for flight in flights)))
