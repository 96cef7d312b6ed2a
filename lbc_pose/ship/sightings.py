"""How a ship looks from its approach, for choosing and previewing landmarks."""

from dataclasses import dataclass

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector

FAR_LENGTHS = 5.0  # the range of a far view, in ship lengths
NEAR_LENGTHS = (0.12, 0.3)
NEAR_FOCAL, WIDE_FOCAL = 1.25, 0.5  # in image widths: fields of view of 44° and 90°
ALL_ROUND = Sector((10.0, 80.0), (-150.0, 180.0))
HOVER_RANGES = (2.0, 4.0)  # metres


@dataclass(frozen=True, eq=False)
class Sighting:
    ship: Ship
    camera: Camera
    camera_from_ship: Pose

    @staticmethod
    def whole(ship: Ship, eye: np.ndarray, size: int) -> "Sighting":
        """The ship above the sea spans `size` pixels along its longer side in the image."""
        pose = Pose.looking_at(eye, np.zeros(3))
        points = pose.apply(ship.edges.ends.reshape(-1, 3))
        plane = points[:, :2] / points[:, 2:]
        focal, margin = size / np.ptp(plane, axis=0).max(), 0.06 * size
        width, height = np.ceil(np.ptp(plane, axis=0) * focal + 2 * margin).astype(int).tolist()
        cx, cy = margin - plane.min(axis=0) * focal
        return Sighting(ship, Camera(width, height, focal, focal, cx, cy), pose)

    @staticmethod
    def close(ship: Ship, eye: np.ndarray, size: int, focal: float = NEAR_FOCAL) -> "Sighting":
        camera = Camera.pinhole(size, round(0.8 * size), focal * size)
        return Sighting(ship, camera, Pose.looking_at(eye, np.zeros(3)))

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of surface points, and which of them can be seen."""
        pixels = self.camera.project(self.camera_from_ship.apply(points))
        return pixels, self.camera.contains(pixels) & self.ship.visible(
            points, self.camera_from_ship.viewpoint
        )

    def surfaces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Images of the height that each pixel hits (NaN for none), its normal turned to us, and its RGB."""
        shape = (self.camera.height, self.camera.width)
        pixels = np.indices(shape)[::-1].reshape(2, -1).T
        rays = self.camera.unproject(pixels) @ self.camera_from_ship.rotation
        eye = self.camera_from_ship.viewpoint
        depths, faces = self.ship.rays.cast(eye, rays)
        heights = eye[2] + rays[:, 2] * np.where(faces >= 0, depths, np.nan)
        normals = self.ship.mesh.normals[faces]
        normals *= -np.sign(np.einsum("ij,ij->i", normals, rays))[:, None]
        return (
            heights.reshape(shape),
            normals.reshape(*shape, 3),
            self.ship.mesh.colours[faces].reshape(*shape, 3),
        )


def far_sightings(ship: Ship, sector: Sector, size: int) -> list[Sighting]:
    bearings = max(5, round(np.ptp(sector.bearings) / 10))
    return [
        Sighting.whole(ship, way * FAR_LENGTHS * ship.length, size) for way in sector.directions(2, bearings)
    ]


def near_sightings(ship: Ship, sector: Sector, size: int) -> list[Sighting]:
    eyes = (way * lengths * ship.length for way in sector.directions(2, 3) for lengths in NEAR_LENGTHS)
    return [Sighting.close(ship, eye, size) for eye in eyes]


def all_round_sightings(ship: Ship, size: int) -> list[Sighting]:
    """From afar, and through a wide lens from the places near the spot that have a clear view of it."""
    sightings = [
        Sighting.whole(ship, way * FAR_LENGTHS * ship.length, size) for way in ALL_ROUND.directions(2, 12)
    ]
    distances = (*HOVER_RANGES, *(lengths * ship.length for lengths in NEAR_LENGTHS))
    for index, way in enumerate(ALL_ROUND.directions(3, 12)):
        eye = way * distances[(index + index // 12) % len(distances)]
        if ship.visible(np.zeros((1, 3)), eye)[0]:
            sightings.append(Sighting.close(ship, eye, size, WIDE_FOCAL))
    return sightings
