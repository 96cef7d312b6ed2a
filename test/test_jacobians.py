import numpy as np
import pytest
from differences import jacobian_of, random_pose

from lbc_pose.estimation import motion
from lbc_pose.estimation.guidance import aircraft_pose
from lbc_pose.estimation.laser import range_gradient
from lbc_pose.estimation.residuals import ROW_SIZE, hold_viewpoint, linearised
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation, log_rotation
from lbc_pose.geometry.vectors import IDENTITY, ZERO


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


def random_state(rng):
    pose, vector = random_pose(rng), rng.normal(0, 0.05, motion.SIZE)
    vector[:9] = 0, 0, 0, *pose.viewpoint, *rng.normal(0, 20, 3)
    vector[motion.BIAS :] = 0
    return pose.rotation, vector


def nudged(rotation, vector, error):
    return exp_rotation(error[:3]) @ rotation, vector + np.r_[0, 0, 0, error[3:]]


def test_line_residuals(rng):
    rows, pose = rng.normal(size=(10, ROW_SIZE)), random_pose(rng)
    numeric = jacobian_of(lambda step: linearised(rows, pose.stepped(step))[0], 6)
    np.testing.assert_allclose(linearised(rows, pose)[1].T, numeric, atol=1e-7)


def test_expected_viewpoint(rng):
    pose, viewpoint, gradient = random_pose(rng), rng.normal(size=3), np.zeros(6)
    hold_viewpoint(np.zeros((6, 6)), gradient, (pose.rotation, pose.translation), viewpoint, 2.0)
    numeric = jacobian_of(lambda step: np.sum((pose.stepped(step).viewpoint - viewpoint) ** 2) / 8, 6)
    np.testing.assert_allclose(gradient, numeric, atol=1e-5)


def test_laser_range(rng):
    pose, corner, normal, direction = random_pose(rng), *rng.normal(size=(3, 3))

    def distance(step):
        moved = pose.stepped(step)
        return (moved.rotation @ normal) @ moved.apply(corner) / ((moved.rotation @ normal) @ direction)

    jacobian = range_gradient(pose, distance(np.zeros(6)) * direction, pose.rotation @ normal, direction)
    np.testing.assert_allclose(jacobian, jacobian_of(distance, 6), rtol=1e-5, atol=1e-5)


def test_aircraft_pose(rng):
    pose, mounting = random_pose(rng), random_pose(rng)
    aircraft, jacobian = aircraft_pose(pose, mounting)
    numeric = jacobian_of(lambda step: aircraft_pose(pose.stepped(step), mounting)[0].minus(aircraft), 6)
    np.testing.assert_allclose(jacobian, numeric, atol=1e-5)


def advanced(rotation, vector, seconds, acceleration=ZERO):
    vector, transition = vector.copy(), np.zeros((motion.SIZE, motion.SIZE))
    return np.array(motion.advance(rotation, vector, seconds, acceleration, transition)), vector, transition


def outputs(rotation, vector):
    twist, jacobian = np.zeros(6), np.zeros((motion.OUTPUTS, motion.SIZE))
    return motion.outputs(rotation, vector, twist, jacobian), twist, jacobian


def test_filter_transition(rng):
    state, acceleration = random_state(rng), rng.normal(size=3)
    rotation, vector, transition = advanced(*state, 0.04, acceleration)

    def error_after(error):
        turned, moved, _ = advanced(*nudged(*state, error), 0.04, acceleration)
        return np.r_[log_rotation(turned @ rotation.T), (moved - vector)[3:]]

    # The transition drops terms of the second order in the turn of one step.
    np.testing.assert_allclose(transition, jacobian_of(error_after, motion.SIZE), atol=0.01, rtol=1e-3)


def test_filter_measurements(rng):
    state = rotation, vector = random_state(rng)
    pose, covariance = Pose(rotation, -rotation @ vector[3:6]), np.diag(rng.uniform(0.1, 1, 6))
    rigid, jacobian = (pose.rotation, pose.translation), np.zeros((7, motion.SIZE))

    def predicted_less_measured(error):
        (turned, moved), innovation = nudged(*state, error), np.zeros(7)
        spread, noise = np.zeros((2, 6, 6))
        motion.observe_pose(turned, moved, spread, rigid, covariance, innovation, jacobian, noise)
        innovation[6] = motion.observe_distance(moved, 40.0, 0.1, jacobian[6])
        return -innovation

    np.testing.assert_allclose(jacobian_of(predicted_less_measured, motion.SIZE), jacobian, atol=1e-5)

    to_state = np.zeros((6, 6))
    motion.state_from_pose_step(rigid, IDENTITY, to_state)
    numeric = jacobian_of(lambda step: np.r_[step[3:], pose.stepped(step).viewpoint], 6)
    np.testing.assert_allclose(to_state, numeric, atol=1e-5)


def test_filter_outputs(rng):
    state = random_state(rng)
    translation, twist, jacobian = outputs(*state)

    def published(error):
        rotation, vector = nudged(*state, error)
        moved, rate, _ = outputs(rotation, vector)
        return np.r_[moved, error[:3], rate, vector[6:9]]

    def step_after(seconds):
        rotation, vector, _ = advanced(*state, seconds[0])
        return Pose(rotation, outputs(rotation, vector)[0]).minus(Pose(state[0], translation))

    np.testing.assert_allclose(jacobian, jacobian_of(published, motion.SIZE), atol=1e-5)
    np.testing.assert_allclose(twist, jacobian_of(step_after, 1)[:, 0], atol=1e-5)
