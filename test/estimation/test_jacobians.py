from dataclasses import replace

import numpy as np
import pytest
from differences import jacobian_of, random_pose

from lbc_pose.estimation.acquisition.residuals import ROW_SIZE, linearised
from lbc_pose.estimation.filter import motion
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.adjustment import hold_viewpoint
from lbc_pose.estimation.fitting.lines import JACOBIAN_ROWS, LINE_SIZE, NORMAL_U, project_lines
from lbc_pose.estimation.guidance.glide_path import aircraft_pose
from lbc_pose.estimation.integrity.protection import viewpoint_gradient
from lbc_pose.estimation.sensors.alignment import range_to_surface
from lbc_pose.estimation.sensors.laser import range_gradient, right_of
from lbc_pose.estimation.sensors.ranging import write_rows
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation, log_rotation
from lbc_pose.geometry.vectors import IDENTITY
from lbc_pose.ship import views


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
    np.testing.assert_allclose(-gradient, numeric, atol=1e-5)


def test_viewpoint_gradient(rng):
    pose, gradients = random_pose(rng), np.zeros((3, 6))
    for axis in range(3):
        viewpoint_gradient((pose.rotation.tolist(), pose.translation), axis, gradients[axis])
    np.testing.assert_allclose(
        gradients, jacobian_of(lambda step: pose.stepped(step).viewpoint, 6), atol=1e-5
    )


def test_every_unknown_moves_a_line_as_its_jacobian_says(rng):
    camera = Camera(640, 480, 400.0, 410.0, 330.0, 230.0, "plumb_bob", (-0.2, 0.05, 0.002, -0.001))
    pose = Pose.looking_at(np.array([-30.0, 4.0, 9.0]), rng.normal(size=3), 0.3)
    points, twist = np.zeros((1, views.COLUMNS)), rng.normal(size=6)
    place, tangent = points[0, :3], points[0, 3:6] = rng.normal(0, 5, (2, 3))
    sigmas = np.array([0.003, 2.0, 1.0, 0.02, 0.5, 0.1, 30.0, 1.0])
    lines, jacobian = np.empty((1, LINE_SIZE)), np.zeros((JACOBIAN_ROWS, 1))
    seen = camera.lens, (640, 480), pose.rotation, pose.translation
    project_lines(points, *seen, twist, sigmas, 1.0, np.zeros(un.UNKNOWNS), lines, jacobian)
    normal, down = lines[0, NORMAL_U : NORMAL_U + 2], (lines[0, 1] - 239.5) / 480

    def along_normal(x):
        lever = un.BEND_SHARE * place / np.hypot(np.linalg.norm(place), un.BEND_LENGTHS * 30)
        bends = np.r_[un.WHOLE_SHARE, lever] @ x[un.BEND : un.OFFSETS].reshape(4, 3)
        moved = place + un.shape_tolerance(place, sigmas) * (bends + un.PART_SHARE * x[un.OFFSETS :])
        focal, centre = 1 + 0.003 * x[un.FOCAL], 2.0 * x[un.CENTRE : un.CENTRE + 2] + (330, 230)
        true = replace(camera, fx=400 * focal, fy=410 * focal, cx=centre[0], cy=centre[1])
        then = pose.stepped(x[:6]).stepped(twist, 0.02 * x[un.READOUT] * down)
        pixel = true.project(then.apply(moved[None]))[0]
        pixel += x[un.DISTORTION] * (pixel - centre) * np.sum((pixel - centre) ** 2) / 400**3
        phases = 2 * np.pi * un.WOBBLE_CYCLES * down * np.arange(1, un.HARMONICS + 1)
        waves = np.column_stack([np.sin(phases), np.cos(phases) - 1])
        return normal @ (
            pixel + 0.5 * np.einsum("hak,hk->a", x[un.WOBBLE : un.LASTING].reshape(-1, 2, 2), waves)
        )

    np.testing.assert_allclose(jacobian[:, 0], jacobian_of(along_normal, JACOBIAN_ROWS), atol=2e-3, rtol=1e-4)
    ends = camera.project(pose.apply(np.array([place, place + 1e-5 * tangent])))
    assert abs(normal @ (ends[1] - ends[0])) < 1e-4 * np.linalg.norm(ends[1] - ends[0])


def test_a_beam_s_range_by_its_direction(ship, rng):
    start, ways = np.array([-300.0, 5.0, 40.0]), rng.normal(size=(2, 3))
    beam = (rng.normal(0, 3, 3) * (1, 1, 0) - start) / np.linalg.norm(start)

    def ranged(turn):
        return range_to_surface(
            ship.rays.tree, ship.mesh.normals, ship.waterline_z, start, beam + turn @ ways, ways
        )

    np.testing.assert_allclose(
        ranged(np.zeros(2))[1:3], jacobian_of(lambda turn: ranged(turn)[0], 2), rtol=1e-5
    )


def test_the_laser_s_rows_by_a_step_of_the_pose(rng):
    """The beam that meets the true spot seems, against the camera's pose, to be turned and stretched."""
    translation = rng.normal((0, 0, 400), 30)
    ahead, shown, rows = translation / np.linalg.norm(translation), rng.normal(size=(2, 2)), np.zeros((2, 7))
    write_rows(shown, np.zeros(2), np.ones(2), 0.0, 0.0, ahead, translation, rows)

    def seen(step):
        true = translation + step[:3]
        down = -np.cross(ahead, right_of(ahead)) @ true / (ahead @ true)
        return shown @ (down, np.linalg.norm(true) / np.linalg.norm(translation) - 1)

    np.testing.assert_allclose(rows[:, :6], jacobian_of(seen, 6), atol=1e-7)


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


def advanced(rotation, vector, seconds):
    vector, transition = vector.copy(), np.zeros((motion.SIZE, motion.SIZE))
    return np.array(motion.advance(rotation, vector, seconds, transition)), vector, transition


def outputs(rotation, vector):
    twist, jacobian = np.zeros(6), np.zeros((motion.OUTPUTS, motion.SIZE))
    return motion.outputs(rotation, vector, twist, jacobian), twist, jacobian


def test_filter_transition(rng):
    state = random_state(rng)
    rotation, vector, transition = advanced(*state, 0.04)

    def error_after(error):
        turned, moved, _ = advanced(*nudged(*state, error), 0.04)
        return np.r_[log_rotation(turned @ rotation.T), (moved - vector)[3:]]

    # The transition drops terms of the second order in the turn of one step.
    np.testing.assert_allclose(transition, jacobian_of(error_after, motion.SIZE), atol=0.01, rtol=1e-3)


def test_the_imu_s_terms(rng):
    rotation, vector = random_state(rng)
    vector, measured = np.append(vector, rng.normal(0, 0.01, 10)), rng.normal(size=(3, 3))
    jacobian = np.zeros((motion.AIDED_SIZE, motion.AIDED_SIZE))

    def driven(error):
        moved = vector + error
        motion.take_inertia(rotation, moved, 0.04, *measured, jacobian)
        return moved

    np.testing.assert_allclose(jacobian_of(driven, motion.AIDED_SIZE), jacobian, atol=1e-5)


def test_filter_measurements(rng):
    state = rotation, vector = random_state(rng)
    pose, covariance = Pose(rotation, -rotation @ vector[3:6]), np.diag(rng.uniform(0.1, 1, 6))
    rigid, jacobian = (pose.rotation, pose.translation), np.zeros((6, motion.SIZE))

    def predicted_less_measured(error):
        (turned, moved), innovation = nudged(*state, error), np.zeros(6)
        spread, noise = np.zeros((2, 6, 6))
        motion.observe_pose(turned, moved, spread, rigid, covariance, innovation, jacobian, noise)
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
