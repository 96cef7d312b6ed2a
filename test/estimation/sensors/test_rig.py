from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.errors import InputError
from lbc_pose.estimation.filter import FilterSettings, PoseFilter
from lbc_pose.estimation.results import LastingError, Track
from lbc_pose.estimation.sensors.rig import Mount, step_jacobian
from lbc_pose.estimation.states import Cause
from lbc_pose.evaluation.metrics import errors_in_sigmas
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import NS_PER_S
from lbc_pose.simulation.rotorcraft.scenario import mounted

FIRST, DOWN = mounted(0.2, 30.0), mounted(0.0, 90.0)
CROOKED = np.radians([0.6, -0.5, 0.4])
NOISE = np.repeat([0.003, 0.0005], 3)
PERIOD_NS = NS_PER_S // 40


def truth(stamp_ns):
    eye = np.array([-3.0 + 0.4 * stamp_ns / NS_PER_S, 0.5, 4.0])
    return Pose.looking_at(eye, eye + np.array([1.0, 0.0, -0.6]))


def fly(sigma_of, error_of=lambda source, seconds: np.zeros(6), seconds=4, seeing=("", "down")):
    """The cameras take turns. A lasting sigma of None is a camera without a pose; of NaN, a silent one."""
    pose_filter = PoseFilter(FilterSettings(body_from_camera=FIRST, further_cameras={"down": DOWN}))
    rng, crooked = np.random.default_rng(0), Pose(exp_rotation(CROOKED) @ DOWN.rotation, DOWN.translation)
    for index in range(40 * seconds):
        stamp_ns, source = index * PERIOD_NS, ("", "down")[index % 2]
        pose = crooked.inverse() @ FIRST @ truth(stamp_ns) if source else truth(stamp_ns)
        if (sigma := sigma_of(source, index / 40)) is None:
            track = Track(stamp_ns, False, "no ship is seen", cause=Cause.NO_SHIP)
        elif np.isnan(sigma):
            continue
        else:
            pose = pose.stepped(rng.normal(error_of(source, index / 40), NOISE))
            lasting = LastingError(np.diag(np.repeat([sigma, 0.003], 3) ** 2), np.zeros((0, 4, 6)))
            track = Track(stamp_ns, True, "", pose, np.diag(NOISE**2), lasting)
        yield pose_filter.update(replace(track, source=source, sees_spot=source in seeing)), pose_filter


def test_the_jacobians_match_finite_differences():
    stated, pose = FIRST.inverse() @ DOWN, truth(0)
    for axis, step in enumerate(1e-6 * np.eye(6)):
        moved = (stated @ pose.stepped(step)).minus(stated @ pose) / 1e-6
        np.testing.assert_allclose(moved, step_jacobian(stated.rotation)[:, axis], atol=1e-5)
    for axis, turn in enumerate(1e-6 * np.eye(3)):
        moved = (Pose(exp_rotation(turn) @ stated.rotation, stated.translation) @ pose).minus(stated @ pose)
        np.testing.assert_allclose(
            moved / 1e-6, Mount(stated, 0.01).by_turn(stated @ pose)[:, axis], atol=1e-4
        )


def test_the_surer_camera_takes_over_without_a_gap_or_a_jump_outside_the_sigmas():
    flight = fly(
        lambda source, seconds: 0.02 if source else 0.02 + 0.1 * (seconds > 2),
        lambda source, seconds: np.r_[0.03 * (not source), np.zeros(5)],
    )
    estimates = [estimate for estimate, _ in flight][4:]
    assert all(estimate.valid for estimate in estimates)
    assert (estimates[0].source, estimates[-1].source) == ("", "down")
    for estimate in estimates:
        assert errors_in_sigmas(estimate.pose, estimate.covariance, truth(estimate.stamp_ns)).max() < 3
        assert abs(estimate.velocity[0] - 0.4) < 3 * np.sqrt(estimate.velocity_covariance[0, 0])


@pytest.mark.parametrize("lost", ["", "down"])
@pytest.mark.parametrize("sigma", [None, np.nan], ids=["blind", "silent"])
def test_losing_either_camera_leaves_the_other_working(lost, sigma):
    estimates = [each for each, _ in fly(lambda source, at: sigma if source == lost and at > 2 else 0.02)]
    assert all(estimate.valid for estimate in estimates[4:]) and estimates[-1].source != lost
    # The crooked mounting, of 0.9°, was learnt while both saw the ship.
    assert np.degrees(np.linalg.norm(estimates[-1].pose.minus(truth(estimates[-1].stamp_ns))[3:])) < 0.4


def test_with_both_lost_the_pose_is_invalid():
    estimates = [each for each, _ in fly(lambda source, at: None if at >= 1 else 0.02, seconds=2)]
    assert not any(estimate.valid for estimate in estimates[41:]) and estimates[-1].cause is Cause.NO_SHIP


def test_two_cameras_that_disagree_are_both_doubted():
    flight = fly(lambda *_: 0.02, lambda source, at: np.r_[0.6 * bool(source and at > 1), np.zeros(5)], 2)
    assert {estimate.cause for estimate, _ in list(flight)[46:]} == {Cause.CAMERAS}


def test_a_camera_that_sees_the_spot_outranks_one_that_does_not():
    flight = fly(lambda *_: 0.02, lambda source, _: np.r_[0.6 * (not source), np.zeros(5)], 1, ("down",))
    assert all(estimate.valid and estimate.source == "down" for estimate, _ in list(flight)[8:])


def test_a_camera_without_a_pose_is_told_where_to_look():
    *_, (estimate, pose_filter) = fly(lambda source, _: None if source else 0.02, seconds=1)
    [hint] = pose_filter.hints()
    assert hint.source == "down" and estimate.valid
    assert np.abs(hint.pose.minus(DOWN.inverse() @ FIRST @ truth(hint.stamp_ns))).max() < 0.02


def test_an_unknown_camera_is_refused():
    with pytest.raises(InputError, match="no mounting is given for the camera 'aft'"):
        PoseFilter().update(Track(0, False, "", source="aft"))
