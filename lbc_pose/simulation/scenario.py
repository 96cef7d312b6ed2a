"""The settings of a simulated approach, and the named cases."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.measurements import Laser
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector
from lbc_pose.simulation.world import ORDINARY, World

REFERENCE_SHIP_LENGTH = 260.0


@dataclass(frozen=True)
class Scenario:
    """Metres, seconds and degrees. Motions are amplitudes. The seed draws whatever is None."""

    seed: int = 0
    camera: Camera = field(default_factory=lambda: Camera.pinhole(1280, 1024, 4000.0))
    body_from_camera: Pose = FORWARD_CAMERA  # as the user states it
    source: str = ""  # the name of a further camera; empty for the first
    start_range: float = 2000.0
    end_range: float = 500.0
    max_frames: int | None = None
    duration: float | None = None  # at the most
    scales_with_ship: bool = True  # whether `fitted_to` changes the ranges and the slopes
    speeds: tuple[float, float] = (55.0, 70.0)
    speed: float | None = None  # within `speeds`; 0 hovers at the start range
    frame_rate: float | None = None  # 20 to 30
    sector: Sector = field(default_factory=Sector)
    slope: float | None = None  # within the sector
    off_centreline: float | None = None  # likewise
    deck_roll: float = 3.0
    deck_pitch: float = 1.5
    heave: float = 1.0
    deck_periods: tuple[float, float] = (7.0, 14.0)
    bank: float = 5.0
    jitter: float = 0.1  # one sigma on each pointing axis, at 0.3 to 3 Hz
    shake: float = 0.0  # one sigma on each pointing axis, new in every frame
    visibility: float | None = None  # 12 to 40 km
    blur: float | None = None  # Gaussian sigma, 0.5 to 1 px
    noise: float = 0.008  # of full scale
    grey: bool = False
    bits: int = 8  # above 8, in the low bits of 16
    hot_pixels: float = 0.0  # share of all pixels
    exposure_step: float = 0.0  # the gain jumps by up to this share every 2 s
    laser: Laser | None = field(default_factory=Laser)
    laser_rate: float = 10.0
    laser_misses: float = 0.05
    sea_echoes: float = 0.05
    imu_rate: float = 0.0
    deck_texture: bool = False  # grain, stains and tyre marks, for a camera within a few metres
    draft: bool = False  # the first renderer draws ships at half size: faster, and softer
    world: World = ORDINARY

    def camera_rng(self, *stream: int) -> np.random.Generator:
        """For what each of an aircraft's cameras draws for itself."""
        return np.random.default_rng([self.seed, *stream, *self.source.encode()])

    def fitted_to(self, ship: Ship) -> Self:
        """The same views of a ship of another size, from its own sector. The speed stays."""
        if not self.scales_with_ship:
            return replace(self, sector=replace(self.sector, bearings=ship.sector.bearings))
        scale = ship.length / REFERENCE_SHIP_LENGTH
        return replace(
            self, sector=ship.sector, start_range=self.start_range * scale, end_range=self.end_range * scale
        )


SCENARIOS = {
    "reference": Scenario(),
    "haze": Scenario(visibility=5000.0, grey=True, bits=12, hot_pixels=1e-4, exposure_step=0.3),
    "touchdown": Scenario(camera=Camera.pinhole(1280, 1024, 1600.0), start_range=500.0, end_range=20.0),
    "no_laser": Scenario(laser=None),
    "small_ship": Scenario(
        camera=replace(Camera.pinhole(640, 480, 380.0), distortion=(-0.2, 0.05, 0.0, 0.0, 0.0)),
        start_range=40.0,
        end_range=3.0,
        scales_with_ship=False,
        speeds=(1.0, 10.0),
        sector=Sector(slopes=(5.0, 25.0)),
        deck_roll=4.0,
        deck_pitch=2.0,
        heave=0.4,
        deck_periods=(4.0, 8.0),
    ),
}
