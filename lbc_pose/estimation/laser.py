"""Turns a laser return, which comes from some surface of the ship, into the distance to its origin."""

import numpy as np
from numba import njit

from lbc_pose.estimation.results import RangeFix
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Laser, RangeReading
from lbc_pose.ship.model import Ship
from lbc_pose.ship.rays import Tree, cast_ray, new_stack

FOOTPRINT_SIGMAS = 2.5  # any step in the surface within this much of the beam's direction widens the sigma


def is_return(reading: RangeReading) -> bool:
    return 0 < reading.range < np.inf


def fix_range(
    ship: Ship, laser: Laser, reading: RangeReading, pose: Pose, covariance: np.ndarray, pointing_sigma: float
) -> RangeFix | None:
    """None if, from `pose`, the beam misses the ship.

    `covariance` is the pose's; `pointing_sigma` is how far the camera may have turned by the reading.
    """
    pointing = float(np.hypot(pointing_sigma, laser.direction_sigma))
    expected, variance = _intersect(
        ship.rays.tree,
        ship.mesh.normals,
        ship.waterline_z,
        laser.origin.astype(float),
        laser.direction.astype(float),
        pose.rotation,
        pose.translation,
        covariance,
        pointing,
        ship.length,
    )
    if not np.isfinite(variance):
        return None
    # Sliding the ship along the beam leaves the spot where it is, so it changes the range one for one.
    slid = pose.translation + (reading.range - expected) * laser.direction
    return RangeFix(reading.stamp_ns, float(slid @ slid) ** 0.5, (variance + laser.sigma**2) ** 0.5)


@njit(cache=True, error_model="numpy")
def range_jacobian(normal: np.ndarray, direction: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Of the range to a plane, by a pose step. In optical axes; `arm` runs from the origin to the spot."""
    return np.concatenate((normal, np.cross(arm, normal))) / (normal @ direction)


@njit(cache=True, error_model="numpy")
def _intersect(
    tree: Tree,
    normals: np.ndarray,
    waterline_z: float,
    origin: np.ndarray,
    direction: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    covariance: np.ndarray,
    pointing_sigma: float,
    ship_length: float,
) -> tuple[float, float]:
    """The expected range, and the variance of its difference from the origin's distance."""
    start, beam, stack = (origin - translation) @ rotation, direction @ rotation, new_stack()
    expected, face = cast_ray(tree, stack, start, beam)
    if face < 0 or start[2] + expected * beam[2] < waterline_z:
        return np.inf, np.inf
    arm = origin + expected * direction - translation
    sight = np.concatenate((translation / np.linalg.norm(translation), np.zeros(3)))
    across = np.cross(direction, np.array([0.0, 1.0, 0.0]))
    across /= np.linalg.norm(across)
    leap = 0.0
    for side in (across, np.cross(direction, across)):
        drift = np.concatenate((side - (side @ sight[:3]) * sight[:3], np.cross(arm, side)))
        spread = FOOTPRINT_SIGMAS * np.sqrt(pointing_sigma**2 + drift @ covariance @ drift / expected**2)
        for sign in (-1.0, 1.0):
            ray = (direction + sign * spread * side) @ rotation
            on_plane = expected * (normals[face] @ beam) / (normals[face] @ ray)
            leap = max(leap, min(abs(cast_ray(tree, stack, start, ray)[0] - on_plane), ship_length))
    normal = rotation @ normals[face]
    jacobian = range_jacobian(normal, direction, arm) - sight
    obliqueness = 1 / (normal @ direction) ** 2 - 1
    return expected, jacobian @ covariance @ jacobian + (pointing_sigma * expected) ** 2 * obliqueness + (
        leap / 2
    ) ** 2
