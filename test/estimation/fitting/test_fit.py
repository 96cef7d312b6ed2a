import numpy as np
import pytest

from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.assessment import FAULT_SIGMAS, USUAL_MISFIT
from lbc_pose.estimation.fitting.fit import Fitter
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.tracking.follower import Follower
from lbc_pose.estimation.tracking.novelty import Novelty
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.geometry.camera import Camera
from lbc_pose.ship.parts import PARTS


@pytest.fixture
def fitted(ship):
    step = Clip.of(ship, "reference", 3).step(300)
    model = Model(un.ModelSettings(), ship.length)
    model.use(step.frame.camera)
    fitter = Fitter(model, [EdgeCue()])
    fit = Follower(ship, fitter).acquire(step.frame, step.truth)
    return model, fit, fitter.errors(fit)


def test_a_part_s_fault_is_the_solution_with_that_part_s_prior_widened(fitted):
    _, fit, errors = fitted
    information = fit.factor @ fit.factor.T
    for part, (separation, *spread) in enumerate(errors.part_faults):
        widened, own = information.copy(), un.OFFSETS + 3 * part + np.arange(3)
        widened[own, own] -= 1 - 1 / (1 + FAULT_SIGMAS**2)
        solution, covariance = np.linalg.solve(widened, information @ fit.solution), np.linalg.inv(widened)
        np.testing.assert_allclose(separation, (solution - fit.solution)[:6], rtol=1e-4, atol=1e-8)
        added = np.transpose(spread) @ spread
        np.testing.assert_allclose(errors.by_pose[:, :6] + added, covariance[:6, :6], rtol=1e-4, atol=1e-10)


def test_a_hover_teaches_no_more_than_its_first_frames_and_a_new_track_forgets_nothing(fitted):
    (model, fit, errors), novelty = fitted, Novelty()
    model.learn(fit.solution, fit.factor, errors.variances, 0.55, novelty.of(fit.pose))
    known = model.prior[un.LASTING : un.RIM, un.RIM :].copy()
    for _ in range(50):
        model.learn(fit.solution, fit.factor, errors.variances, 0.55, novelty.of(fit.pose))
    model.doubt_sizes()
    np.testing.assert_array_equal(model.prior[un.LASTING : un.RIM, un.RIM :], known)
    assert np.abs(known).max() > 0 and model.guess[un.OFFSETS :].any()


@pytest.mark.parametrize(("parts_off", "is_rough"), [(1, False), (PARTS, True)])
def test_one_part_far_out_does_not_make_the_ship_rough(ship, parts_off, is_rough):
    model = Model(un.ModelSettings(), ship.length)
    model.use(Camera.pinhole(640, 480, 400.0))
    solution = np.zeros(un.UNKNOWNS)
    solution[un.OFFSETS : un.OFFSETS + 3 * parts_off : 3] = 8.0
    for _ in range(60):
        model.learn(solution, np.eye(un.UNKNOWNS), np.full(un.UNKNOWNS, 0.3), USUAL_MISFIT, 0.0)
    assert model.is_rough == is_rough == (model.roughness > 1.2)
    assert model.prior[un.OFFSETS, un.OFFSETS] == pytest.approx(model.part_sizes[0] ** -2)
    assert model.part_sizes[0] > 3
