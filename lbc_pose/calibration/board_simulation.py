"""A simulated laser calibration: rendered pictures of the board, and ranges from a planted beam."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from lbc_pose.calibration.beam import direction_of
from lbc_pose.calibration.board import Board
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import NS_PER_S, Frame, Laser, Measurement, RangeReading
from lbc_pose.simulation.approach import START_NS

SQUARE_TEXELS = 96
OVERSAMPLING = 3
STATION_SECONDS = 30


@dataclass(frozen=True)
class BoardSession:
    """The board faces left, right, up and down in turn, at distances spread between two bounds."""

    seed: int = 0
    range_sigma: float = 0.02
    stations: int = 24
    readings: int = 100  # at each station, at 10 Hz, with a frame every second
    distances: tuple[float, float] = (5.0, 18.0)
    board: Board = field(default_factory=Board)
    camera: Camera = field(default_factory=lambda: Camera.pinhole(1280, 1024, 4000.0))

    @property
    def laser(self) -> Laser:
        random = np.random.default_rng([self.seed, 0])
        return Laser(random.uniform(-0.1, 0.1, 3), direction_of(np.radians(random.uniform(-0.5, 0.5, 2))))

    def placements(self) -> Iterator[tuple[Pose, float]]:
        """camera_from_board and the true range."""
        random, laser = np.random.default_rng([self.seed, 1]), self.laser
        distances = np.linspace(*self.distances, self.stations) * random.uniform(0.98, 1.02, self.stations)
        for index, distance in enumerate(distances):
            way = np.pi / 2 * index + random.uniform(-0.3, 0.3)
            tilt = np.radians(random.uniform(35, 50)) * np.array([np.cos(way), np.sin(way), 0.0])
            rotation = exp_rotation(tilt) @ exp_rotation(np.array([0.0, 0.0, random.uniform(-0.2, 0.2)]))
            struck = np.append(self.board.size * random.uniform(0.35, 0.65, 2), 0.0)
            yield Pose(rotation, laser.origin + distance * laser.direction - rotation @ struck), distance

    def measurements(self) -> Iterator[Measurement]:
        random = np.random.default_rng([self.seed, 2])
        grain = random.normal(0, 2.0, (self.camera.height + 64, self.camera.width)).astype(np.float32)
        for index, (pose, distance) in enumerate(self.placements()):
            start_ns = START_NS + index * (STATION_SECONDS + self.readings // 10) * NS_PER_S
            picture = self.render(pose)
            for count in range(self.readings):
                stamp_ns = start_ns + count * NS_PER_S // 10
                if count % 10 == 0:
                    noisy = picture + grain[random.integers(64) :][: len(picture)]
                    yield Frame(stamp_ns, cv2.convertScaleAbs(noisy), self.camera)
                yield RangeReading(stamp_ns, float(random.normal(distance, self.range_sigma)))

    def render(self, camera_from_board: Pose) -> np.ndarray:
        camera, texel = self.camera, self.board.square / SQUARE_TEXELS
        first = (0.5 - SQUARE_TEXELS // 2) * texel  # the first texel's centre, out in the margin
        board_from_texel = np.array([[texel, 0, first], [0, texel, first], [0, 0, 1]])
        plane = np.column_stack((camera_from_board.rotation[:, :2], camera_from_board.translation))
        size = (camera.width * OVERSAMPLING, camera.height * OVERSAMPLING)
        fine = camera.view(0, 0, *size, 1 / OVERSAMPLING, 1 / OVERSAMPLING)
        ink = cv2.convertScaleAbs(self.board.picture(SQUARE_TEXELS), alpha=0.7, beta=30)
        image = cv2.warpPerspective(ink, fine.matrix @ plane @ board_from_texel, size, borderValue=(110,))
        image = cv2.resize(image, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.7)
