import numpy as np
import pytest
from filterpy import kalman as filterpy
from scipy.stats import multivariate_normal

from lbc_pose.estimation.acquisition.requests import Acquisition
from lbc_pose.estimation.cues.cue import Search
from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.assessment import FAULT_SIGMAS
from lbc_pose.estimation.fitting.fit import Fitter
from lbc_pose.estimation.fitting.lines import DOUBT, FOUND, LINE_SIZE
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.integrity.identity import Identity, Sighting
from lbc_pose.estimation.integrity.protection import AlertLimits, protect, radius
from lbc_pose.estimation.results import Candidates, Protection
from lbc_pose.estimation.sensors import kalman
from lbc_pose.estimation.states import Cause, Objection, State, next_state
from lbc_pose.estimation.tracking.follower import Follower
from lbc_pose.estimation.tracking.novelty import Novelty
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.ship.views import COLUMNS

CAMERA = Camera.pinhole(1280, 1024, 4000.0)
POSE = Pose.looking_at(np.array([-1000.0, 30.0, 70.0]), np.zeros(3))


def random_covariance(rng, size):
    root = rng.normal(size=(size, size)) * rng.uniform(0, 1, size) ** 2
    return root @ root.T + 1e-6 * np.eye(size)


@pytest.mark.parametrize("seed", range(3))
def test_the_update_is_filterpy_s_and_its_gate_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    state, covariance, noise = rng.normal(size=7), random_covariance(rng, 7), random_covariance(rng, 3)
    jacobian, innovation = rng.normal(size=(3, 7)), rng.normal(size=3)
    expected = filterpy.update(
        state, covariance, innovation + jacobian @ state, noise, jacobian, return_all=True
    )
    before = state.copy()
    chi_square, log_density = kalman.update(state, covariance, innovation, jacobian, noise, 0.0)
    assert (state == before).all() and log_density == pytest.approx(
        multivariate_normal(cov=expected[4]).logpdf(innovation)
    )
    kalman.update(state, covariance, innovation, jacobian, noise, 1.01 * chi_square)
    np.testing.assert_allclose(state, expected[0], atol=1e-7)
    np.testing.assert_allclose(covariance, expected[1], atol=1e-7)


@pytest.mark.parametrize("sigmas", [(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0.5, 0.2), (1, 0.7, 0.7)])
def test_an_error_passes_its_bound_as_rarely_as_the_risk_says(sigmas):
    limits = AlertLimits()
    errors = np.linalg.norm(np.random.default_rng(0).normal(0, sigmas, (400_000, 3)), axis=1)
    bound = radius(np.diag(np.square(sigmas)), 0, limits.risks[0])
    assert 0.2 < (errors > bound).mean() / limits.integrity_risk < 1.2


def test_the_level_covers_a_lying_laser_and_a_part_out_of_place():
    lasting = np.diag([0.1, 0.1, 3.0, 1e-3, 1e-3, 1e-3]) ** 2

    def protected(laser, fault, scale_variance=0.0):
        step, levels, faults = np.zeros(6), np.zeros(4), np.zeros((1, 4, 6))
        faults[0, 0, 3] = fault
        pose = POSE.rotation.tolist(), POSE.translation
        protect(
            pose,
            0 * lasting,
            lasting,
            faults,
            (*laser, scale_variance),
            AlertLimits().risks,
            step,
            0 * lasting,
            levels,
        )
        return step, levels

    step, levels = protected((0.012, 1e8), 0.0)
    assert step[2] == pytest.approx(12.0, rel=0.01) and levels[0] > 12.0 + 0.95 * 3.0
    assert protected((0.0, 1e8), 0.0)[1][0] < 0.7 * protected((0.0, 0.0), 0.0)[1][0]
    assert protected((0.0, 0.0), 0.02)[1][1] > 0.022
    # A doubt of the focal length widens the level until the laser has fixed the scale.
    assert protected((0.0, 0.0), 0.0, 1e-4)[1][0] > 30 > 10 > protected((0.0, 1e8), 0.0, 1e-4)[1][0]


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


def test_a_second_edge_beside_the_first_adds_doubt_but_does_not_move_it():
    image = np.full((40, 60, 1), 40, np.uint8)
    image[:, 30:], image[20:, 34:] = 120, 200
    lines = np.zeros((2, LINE_SIZE))
    lines[:, :5] = [(30.0, row, 1.0, 0.0, 4.0) for row in (10.0, 30.0)]
    EdgeCue().measure(Search(image, np.zeros((2, COLUMNS)), lines, 1, True, True))
    np.testing.assert_allclose(lines[:, FOUND], -0.5, atol=0.05)
    assert lines[0, DOUBT] == 0 and lines[1, DOUBT] > 1


def test_the_wider_limit_on_rotation_starts_where_the_range_is_surely_short():
    protection = Protection(1.0, np.radians(3.0), 0.0, 0.0)
    assert AlertLimits().objection(protection, 49.5) and not AlertLimits().objection(protection, 48.5)


def landmarks_seen(ship, agreeing):
    points = np.column_stack([CAMERA.project(POSE.apply(ship.landmarks)), np.ones((len(ship.landmarks), 2))])
    points[agreeing:, 0] += 40
    return Sighting(ship, points, CAMERA, 0.1)


def test_landmarks_from_before_the_track_began_do_not_confirm_it(ship):
    identity = Identity(since_ns=100, ship_length=1.0)
    for stamp_ns, confirmed in ((50, False), (100, False), (101, True)):
        identity.check(stamp_ns, landmarks_seen(ship, 24), POSE)
        assert identity.confirmed is confirmed


def test_a_new_track_waits_while_the_landmarks_fit_a_far_pose_much_better(ship):
    nearer = Pose(POSE.rotation, 0.9 * POSE.translation)
    pixels = CAMERA.project(nearer.apply(ship.landmarks))
    sigmas = np.linalg.norm(pixels - CAMERA.project(POSE.apply(ship.landmarks)), axis=1) / 3
    sighting = Sighting(ship, np.column_stack([pixels, np.ones(len(pixels)), sigmas]), CAMERA, 0.0)
    for rivals in ((), (nearer,)):
        identity = Identity(0, 1.0)
        identity.check(1, sighting, POSE, rivals)
        assert identity.confirmed is not bool(rivals)


def test_asking_again_about_one_view_does_not_wear_the_test_down(ship):
    identity = Identity(0, 1.0)
    for stamp_ns in range(1, 200):
        identity.check(stamp_ns, landmarks_seen(ship, 17 if stamp_ns % 9 == 0 else 8), POSE)
        assert not identity.confirmed


@pytest.mark.parametrize(("ship_length", "found", "kept"), [(1e4, 0, True), (1e4, 1, False), (1.0, 0, False)])
def test_close_to_a_well_known_ship_only_misplaced_landmarks_count_against_it(ship, ship_length, found, kept):
    identity = Identity(0, ship_length)
    for zoom in np.geomspace(1, 30, 30):
        identity.see(Pose(POSE.rotation, zoom * POSE.translation))
    identity.check(1, landmarks_seen(ship, 24), POSE)
    for stamp_ns in range(2, 12):
        missed = Sighting(ship, np.empty((0, 4)), CAMERA, 0.1)
        identity.check(stamp_ns, landmarks_seen(ship, 0) if found else missed, POSE)
    assert identity.confirmed is kept


def test_an_answer_counts_once_and_only_if_it_was_asked_for():
    acquisition, image = Acquisition(), np.zeros((1024, 1280, 3), np.uint8)
    frames = [Frame(index * 10_000_000, image, CAMERA) for index in range(90)]
    for frame in frames:
        acquisition.add(frame)
        acquisition.ask(frame, every_s=0.0)
    for stamp_ns, taken in ((frames[1].stamp_ns, False), (0, True), (0, False)):
        acquisition.offer(Candidates(stamp_ns, (), np.empty((0, 4))))
        answer = acquisition.take()
        assert bool(answer) is taken
        if answer:
            assert answer[1][0] is frames[0] and answer[1][-1] is frames[-1] and len(answer[1]) < 35


@pytest.mark.parametrize(
    ("state", "followed", "predictable", "expected"),
    [
        (State.SEARCHING, False, False, State.SEARCHING),
        (State.SEARCHING, True, False, State.CONFIRMING),
        (State.TRACKING, True, True, State.CONFIRMING),
        (State.TRACKING, False, True, State.COASTING),
        (State.COASTING, False, False, State.LOST),
    ],
)
def test_states(state, followed, predictable, expected):
    assert next_state(state, Objection(Cause.NO_SHIP, "none"), followed, predictable) is expected
    assert next_state(state, None, True, predictable) is State.TRACKING
