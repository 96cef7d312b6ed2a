"""Turns a laser return, which comes from some surface of the ship, into the distance to its origin."""

import math

import numpy as np

from lbc_pose.compiled import allocating_helper, helper, kernel
from lbc_pose.estimation.results import RangeFix
from lbc_pose.geometry.pose import Pose, rigid_of
from lbc_pose.geometry.small_matrices import variance_along
from lbc_pose.geometry.vectors import (
    Vector,
    cross,
    dot,
    norm,
    plus,
    put,
    scaled,
    turned,
    turned_back,
    unit,
    vector_at,
)
from lbc_pose.measurements import Laser, RangeReading
from lbc_pose.ship.model import Ship
from lbc_pose.ship.rays import Tree, cast_ray

FOOTPRINT_SIGMAS = 2.5  # any step in the surface within this much of the beam's direction widens the sigma


def fix_range(
    ship: Ship, laser: Laser, reading: RangeReading, pose: Pose, covariance: np.ndarray, pointing_sigma: float
) -> RangeFix | None:
    """None if, from `pose`, the beam misses the ship.

    `covariance` is the pose's; `pointing_sigma` is how far the camera may have turned by the reading.
    """
    distance, variance = _intersect(
        ship.rays.tree,
        ship.mesh.normals,
        ship.waterline_z,
        ship.length,
        np.asarray(laser.origin, float),
        np.asarray(laser.direction, float),
        float(reading.range),
        pose.rotation,
        pose.translation,
        covariance,
        math.hypot(pointing_sigma, laser.direction_sigma),
    )
    if not variance < math.inf:
        return None
    return RangeFix(reading.stamp_ns, distance, math.sqrt(variance + laser.sigma**2))


def range_gradient(pose: Pose, spot: np.ndarray, normal: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """How the range to a flat face changes with a step of its body's pose. All in the optical frame."""
    return np.ravel(_range_gradient(spot - pose.translation, normal, direction))


@helper
def right_of(beam: Vector) -> Vector:
    """Square to it, whether it points ahead or down."""
    return unit(plus((1.0, 0.0, 0.0), beam, -beam[0]))


@helper
def _range_gradient(arm: Vector, normal: Vector, direction: Vector) -> tuple[Vector, Vector]:
    """By a shift and by a turn. `arm` runs from the body's origin to the spot."""
    by_shift = scaled(normal, 1 / dot(normal, direction))
    return by_shift, cross(arm, by_shift)


@allocating_helper
def _variance(by_shift: Vector, by_turn: Vector, covariance: np.ndarray) -> float:
    jacobian = np.zeros(6)
    put(jacobian, 0, by_shift)
    put(jacobian, 3, by_turn)
    return max(variance_along(jacobian, covariance), 0.0)


@kernel
def _intersect(
    tree: Tree,
    normals: np.ndarray,
    waterline_z: float,
    ship_length: float,
    laser_origin: np.ndarray,
    laser_direction: np.ndarray,
    measured: float,
    rotation: np.ndarray,
    translation: np.ndarray,
    covariance: np.ndarray,
    pointing_sigma: float,
) -> tuple[float, float]:
    """The origin's distance that a measured range implies, and the variance that the geometry adds to it."""
    (turn, shift), direction = rigid_of(rotation, translation), vector_at(laser_direction, 0)
    offset = plus(vector_at(laser_origin, 0), shift, -1.0)
    start, beam = turned_back(turn, offset), turned_back(turn, direction)
    expected, face = cast_ray(tree, start, beam)
    if face < 0 or start[2] + expected * beam[2] < waterline_z:
        return math.inf, math.inf
    arm, sight, normal = plus(offset, direction, expected), unit(shift), vector_at(normals[face], 0)
    across = right_of(direction)
    leap = 0.0
    for side in (across, cross(direction, across)):
        drift = _variance(plus(side, sight, -dot(side, sight)), cross(arm, side), covariance)
        spread = FOOTPRINT_SIGMAS * math.sqrt(pointing_sigma**2 + drift / expected**2)
        for sign in (-1.0, 1.0):
            ray = turned_back(turn, plus(direction, side, sign * spread))
            on_plane = expected * dot(normal, beam) / dot(normal, ray)
            leap = max(leap, min(abs(cast_ray(tree, start, ray)[0] - on_plane), ship_length))
    by_shift, by_turn = _range_gradient(arm, turned(turn, normal), direction)
    from_pose = _variance(plus(by_shift, sight, -1.0), by_turn, covariance)
    from_pointing = (pointing_sigma * expected) ** 2 * (1 / dot(normal, beam) ** 2 - 1)
    # Sliding the ship along the beam leaves the spot where it is, so it changes the range one for one.
    return norm(plus(shift, direction, measured - expected)), from_pose + from_pointing + (leap / 2) ** 2
