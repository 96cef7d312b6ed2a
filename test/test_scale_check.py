import numpy as np
import pytest

from lbc_pose.estimation.scale_check import ScaleCheck
from lbc_pose.measurements import NS_PER_S


def objections(excesses, sigma=0.001):
    check, said = ScaleCheck(), []
    for index, (excess, spread) in enumerate(np.broadcast(excesses, sigma)):
        check.compare(excess, spread, 3e-4, 0.0)
        said.append(check.objection(index * NS_PER_S // 10))
    return said


@pytest.mark.parametrize(("excess", "sigma"), [(0.02, 0.001), (-0.02, 0.008), (-0.2, 0.001), (2.28, 0.001)])
def test_a_wrong_scale_never_passes(excess, sigma):
    said = objections([excess] * 30, sigma)
    assert all(said) and "disagree" in said[-1]


@pytest.mark.parametrize("excess", [0.022, -0.03, -0.2])
def test_a_wrong_scale_is_not_forgotten_as_the_readings_grow_vague(excess):
    sigmas = 0.5 / np.linspace(500, 5, 80)  # half a metre, down to the deck
    for seed in range(50):
        assert all(objections(np.random.default_rng(seed).normal(excess, sigmas), sigmas))


def test_vague_readings_are_enough_to_rule_out_a_sea_echo():
    said = objections([0.5] * 5 + [0.0] * 20, [0.001] * 5 + [0.05] * 20)
    assert "disagree" in said[4] and not said[-1]


def test_an_inherited_disagreement_outlasts_a_silent_laser_but_not_two_good_readings():
    check = ScaleCheck(suspected=0.03)
    assert check.objection(0) and "+3.0%" in check.objection(10 * NS_PER_S)
    check.compare(0.0, 0.001, 3e-4, 0.0)
    assert check.objection(10 * NS_PER_S)
    check.compare(0.0, 0.001, 3e-4, 0.0)
    assert not check.objection(10 * NS_PER_S)


def test_one_chance_echo_does_not_outvote_a_wrong_scale():
    assert all(objections([-0.21] * 5 + [0.001] + [-0.21] * 20))
    assert all(objections([0.001] + [-0.21] * 20)[3:])
    rain = list(np.linspace(-0.9, -0.1, 4)) * 5
    assert all(objections([0.03] * 5 + rain + [0.001, -0.4, 0.0] + rain))


def test_sea_and_spray_do_not_unseat_a_confirmed_camera():
    assert not any(objections([0.0] * 3 + [0.3] * 12 + [0.0] * 9 + [-0.02, -0.07, 0.0, -0.5, -0.04, 0.0]))


def test_a_silent_laser_is_waited_for_briefly():
    check = ScaleCheck()
    assert check.objection(0) and not check.objection(NS_PER_S // 2)
