"""The views that a ship's networks are trained for."""

from dataclasses import dataclass, replace

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import approach_direction, exp_rotation, rotation_from_euler
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector

RANGES_IN_LENGTHS = (0.05, 9.5)
FIELDS_OF_VIEW = (14.0, 100.0)
DISTORTED_SHARE, DISTORTED_FROM = 0.4, 45.0  # of the lenses wider than this many degrees
MAX_BANK = 35.0
MARGIN_SHARE = 0.2  # of the views lie in an envelope twice as wide
SECTOR_SHARE = 0.2  # of the views of a ship that must be found from all round
# Of the rest, arrivals: a flight must find the whole ship afresh, from these ship lengths off its middle.
ARRIVAL_SHARE, ARRIVAL_LENGTHS, ARRIVAL_SLOPES = 0.45, (0.65, 2.0), (8.0, 45.0)
ELSEWHERE_SHARE = 0.3  # of the others, in which a fixed camera faces some other part than the spot
NEAREST, LOWEST = 0.7, 0.2  # metres from the spot and above it, of an aircraft that stands on the deck
STEEP_BANK = 55.0  # looking down, any way may be up; the detector tries quarter turns for the rest


@dataclass(frozen=True)
class Envelope:
    """Metres and degrees, seen from the landing spot. Bearing 0 is dead astern, positive to port."""

    ranges: tuple[float, float]
    slopes: tuple[float, float]
    bearings: tuple[float, float]
    camera: Camera | None
    fields_of_view: tuple[float, float] = FIELDS_OF_VIEW  # across the image, when there is no camera
    all_round: bool = False

    @staticmethod
    def around(
        sector: Sector,
        ranges: tuple[float, float],
        camera: Camera | None = None,
        fields_of_view: tuple[float, float] = FIELDS_OF_VIEW,
    ) -> "Envelope":
        """The approach sector, widened for the deck's pitch and yaw and for a poorly flown approach."""
        slopes = (max(sector.slopes[0] - 1.5, sector.slopes[0] / 2), sector.slopes[1] + 3.0)
        bearings = (sector.bearings[0] - 6.0, sector.bearings[1] + 6.0)
        return Envelope(ranges, slopes, bearings, camera, fields_of_view, sector.all_round)

    def draw(self, rng: np.random.Generator, ship: Ship) -> tuple[Camera, Pose, Pose]:
        """A camera, camera_from_world and world_from_ship."""
        anywhere = self.all_round and rng.uniform() > SECTOR_SHARE
        distance, slope, bearing = self._anywhere(rng) if anywhere else self._in_sector(rng)
        eye = distance * approach_direction(slope, bearing)
        if anywhere and rng.uniform() < ARRIVAL_SHARE:
            arrival = _arrival(rng, ship)
            if (away := float(np.linalg.norm(arrival))) < self.ranges[1]:
                eye, distance, slope = arrival, away, np.arcsin(arrival[2] / away)
        eye[2] += LOWEST if anywhere else 0.002 * ship.length
        most = np.interp(np.degrees(slope), (20.0, 40.0), (MAX_BANK, STEEP_BANK))
        bank = np.radians(most * rng.uniform(-1, 1) * rng.choice([0.3, 1.0]))
        camera = self._camera(rng, distance / ship.length)
        aside = (
            rng.uniform(-0.45, 0.45, 2)
            * rng.choice([0.3, 1.0])
            * (camera.height / camera.fy, camera.width / camera.fx)
        )
        pointing = Pose(exp_rotation(np.append(aside, 0.0)), np.zeros(3))
        elsewhere = anywhere and rng.uniform() < ELSEWHERE_SHARE
        target = rng.choice(ship.landmarks) if elsewhere else np.zeros(3)
        camera_from_ship = pointing @ Pose.looking_at(eye, target, bank)
        roll, pitch = np.radians(rng.uniform(-1, 1, 2) * (5.0, 2.0))
        height = -ship.waterline_z * rng.uniform(0.85, 1.15)
        world_from_ship = Pose(rotation_from_euler(roll, pitch, 0.0), np.array([0.0, 0.0, height]))
        return camera, camera_from_ship @ world_from_ship.inverse(), world_from_ship

    def _in_sector(self, rng: np.random.Generator) -> tuple[float, float, float]:
        wide = rng.uniform() < MARGIN_SHARE
        distance = np.exp(rng.uniform(*np.log(self.ranges)))
        if rng.uniform() < 0.45:  # most of an approach is flown far out
            distance = rng.uniform(*self.ranges)
        slope = rng.uniform(self.slopes[0] / (1 + wide), min(self.slopes[1] + 8.0 * wide, 89.0))
        bearing = np.mean(self.bearings) + rng.uniform(-0.5, 0.5) * np.ptp(self.bearings) * (1 + wide)
        return distance, np.radians(slope), np.radians(bearing)

    def _anywhere(self, rng: np.random.Generator) -> tuple[float, float, float]:
        """Most often at the middle ranges, where a rotorcraft manoeuvres and the view changes most."""
        near, far = np.log([min(NEAREST, self.ranges[0]), self.ranges[1]])
        distance = np.exp(near + (far - near) * rng.beta(1.8, 1.4))
        return distance, np.radians(89.0) * rng.uniform() ** 1.2, rng.uniform(-np.pi, np.pi)

    def _camera(self, rng: np.random.Generator, ship_lengths_away: float) -> Camera:
        if self.camera:
            zoom = rng.uniform(0.9, 1.1)
            return replace(self.camera, fx=self.camera.fx * zoom, fy=self.camera.fy * zoom)
        # Short lenses cannot see the ship far out, and long ones see too little of it close in.
        suitable = 2 * np.arctan(640 / np.array([1800 + 3000 * ship_lengths_away, 330 * ship_lengths_away]))
        field = np.exp(rng.uniform(*np.log(np.clip(suitable, *np.radians(self.fields_of_view)))))
        wide = np.degrees(field) > DISTORTED_FROM
        width, height = (640, 480) if wide and rng.uniform() < 0.5 else (1280, 1024)
        if wide and rng.uniform() < DISTORTED_SHARE:
            bend = rng.uniform(0.0, 0.3)  # from a fisheye to nearly a pinhole
            focal = width / (field * (1 + bend * field**2 / 4))
            return replace(
                Camera.pinhole(width, height, focal), model="equidistant", distortion=(bend, 0, 0, 0)
            )
        return Camera.pinhole(width, height, width / 2 / np.tan(field / 2))


def _arrival(rng: np.random.Generator, ship: Ship) -> np.ndarray:
    """More often beyond the end away from the spot, from where the superstructure hides most landmarks."""
    along = ship.mesh.vertices[:, 0]
    middle = np.array([(along.min() + along.max()) / 2, 0.0, 0.0])
    bearing = rng.vonmises(np.pi if middle[0] > 0 else 0.0, 1.0)
    distance = ship.length * np.exp(rng.uniform(*np.log(ARRIVAL_LENGTHS)))
    return middle + distance * approach_direction(np.radians(rng.uniform(*ARRIVAL_SLOPES)), bearing)
