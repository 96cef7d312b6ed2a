import numpy as np
import pytest

from lbc_pose.estimation.sensors.alignment import SCALE, Alignment
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import approach_direction, exp_rotation
from lbc_pose.measurements import Laser

DISTANCE = 800.0


def aligned(ship, seed, excess, cluttered=0.0, down=0.0):
    """From a beam that wanders over stern and deck, while the camera's range is `excess` short."""
    rng, laser = np.random.default_rng(seed), Laser()
    alignment = Alignment(ship, laser, np.radians(0.07), 0.02, 0.18)
    eye, beam = DISTANCE * approach_direction(np.radians(4.0), 0.0), np.array([0.0, np.radians(down), 1.0])
    for _ in range(80):
        turn = exp_rotation(np.radians(rng.normal(0, (0.25, 0.25, 0))))
        truth = Pose(turn, np.zeros(3)) @ Pose.looking_at(eye, np.zeros(3))
        measured = ship.rays.cast(eye, (beam @ truth.rotation)[None])[0][0] + rng.normal(0, laser.sigma)
        measured -= rng.uniform(5, 20) * (rng.random() < cluttered)
        if np.isfinite(measured):
            poses = np.zeros(1), truth.rotation[None], truth.translation[None] / (1 + excess)
            alignment.weigh(measured, poses, 0.0, 0.0, learn=True)
    return alignment


@pytest.mark.parametrize("seed", range(4))
def test_cargo_that_shortens_many_returns_does_not_shorten_the_scale(ship, seed):
    alignment = aligned(ship, seed, 0.01, cluttered=0.4)
    mean, sigma = alignment.estimate[SCALE]
    assert abs(mean - 0.01) < 3 * sigma < 0.015 and not alignment.other_size


def test_a_beam_far_out_of_line_is_known_for_that(ship):
    assert aligned(ship, 0, 0.0).knocked < 0.1 and aligned(ship, 0, 0.0, down=0.35).knocked > 0.9
