"""What a frame's fit solves for, and how large each error is expected to be.

Each unknown but the pose is counted in its own prior sigmas. Those before LASTING are new in every frame.
"""

import math
from dataclasses import dataclass

import numpy as np

from lbc_pose.compiled import helper
from lbc_pose.geometry.vectors import Vector, dot
from lbc_pose.settings import setting
from lbc_pose.ship.parts import PARTS

# After the pose's step:
GLOW = 6  # gamma after blur, and blooming, push every edge towards its dark side
SPREAD = 7  # blur pushes the edges of a thin stripe apart: of paint, and of anything else
WOBBLE, HARMONICS = 9, 4  # vibration under a rolling shutter: waves down the image, in u and in v
LASTING = FOCAL = WOBBLE + 4 * HARMONICS
CENTRE, DISTORTION, READOUT = FOCAL + 1, FOCAL + 3, FOCAL + 4
RIM = READOUT + 1  # how far railings, nets and cargo swell the outline: sideways, and up and down
BEND = RIM + 2  # of the whole ship against its spot: an offset, and how it changes along each axis
OFFSETS = BEND + 12  # of each part
UNKNOWNS = OFFSETS + 3 * PARTS

# A fit's `sigmas`, then the ship's length, and how many times the cues' own sigmas their noise is seen to be.
FOCAL_SIGMA, CENTRE_SIGMA, DISTORTION_SIGMA, READOUT_SIGMA, WOBBLE_SIGMA, SHAPE_SIGMA, LENGTH, NOISE = range(
    8
)

WOBBLE_CYCLES = 0.7  # of the first harmonic, over the image's height; the last is 90 Hz in 30 ms
GLOW_STEPS, SPREAD_STEPS = 0.5, 0.8  # for an edge from black; for one beside another
# Shares of the shape's sigma: the whole ship's offset, its change over BEND_LENGTHS, a part's, a line's own.
WHOLE_SHARE, BEND_SHARE, PART_SHARE, LINE_SHARE = 0.45, 0.65, 0.6, 0.4
BEND_LENGTHS, FADE_LENGTHS = 0.18, 0.1
# Metres, whatever the ship's size: what fittings do to one edge that is not paint, and to the whole outline.
FITTING_SIGMA, RIM_SIGMA = 0.12, 0.15


@dataclass(frozen=True)
class ModelSettings:
    """One sigma of each error that repeats. The defaults suit an ordinary calibration and a ship as built."""

    focal_sigma: float = setting(0.003, "Uncertainty of the focal length, as a share", 1e-6, 0.05)
    centre_sigma: float = setting(0.003, "Of the image's centre, as a share of its width", 0.0, 0.05)
    boresight_sigma_deg: float = setting(0.0, "Of the optical axis, beyond `centre_sigma`, degrees", 0.0, 1.0)
    distortion_sigma_px: float = setting(1.0, "Distortion that the calibration leaves at a corner", 0.0, 20.0)
    readout_sigma_s: float = setting(0.02, "Of a rolling shutter's time from top to bottom", 0.0, 0.1)
    mesh_sigma: float = setting(
        0.05, "Of the ship's shape away from the spot, metres, beyond `mesh_share_sigma`", 0.0, 5.0
    )
    mesh_share_sigma: float = setting(5e-4, "Of the ship's shape, as a share of its length", 1e-6, 0.05)
    laser_direction_sigma_deg: float = setting(0.05, "Drift of the beam since its calibration", 0.0, 0.5)
    laser_clock_sigma_s: float = setting(0.02, "Of the laser's stamps against the camera's", 0.0, 0.1)

    def shape_sigma(self, ship_length: float) -> float:
        return self.mesh_sigma * ship_likeness(ship_length) + self.mesh_share_sigma * ship_length

    def centre_sigma_px(self, width: int, focal: float) -> float:
        return math.hypot(self.centre_sigma * width, math.radians(self.boresight_sigma_deg) * focal)


@helper
def ship_likeness(length: float) -> float:
    """A table-top object is not wrong by a ship's centimetres."""
    return min(length / 20.0, 1.0)


@helper
def shape_tolerance(point: Vector, sigmas: np.ndarray) -> float:
    """In metres. It and its slope fade at the spot, which defines the frame's place and axes."""
    squared = dot(point, point)
    return sigmas[SHAPE_SIGMA] * squared / (squared + (FADE_LENGTHS * sigmas[LENGTH]) ** 2)
