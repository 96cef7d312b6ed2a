from dataclasses import replace

import cv2
import numpy as np
import pytest

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.states import Cause
from lbc_pose.estimation.tally import UNMET, USED
from lbc_pose.estimation.tracker import Tracker, TrackerSettings
from lbc_pose.estimation.tracking.follower import BUDGET, Follower
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.evaluation.metrics import errors_in_sigmas, is_misleading, pose_error
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.measurements import Frame, Laser, RangeReading
from lbc_pose.nodes.parameters.shared_settings import Mounting
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.mesh import load_mesh
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.scenario import SCENARIOS
from lbc_pose.simulation.world import EXACT

BARREL = Camera(640, 512, 900.0, 905.0, 330.0, 250.0, "plumb_bob", (-0.35, 0.1, 0.002, -0.001))
SMALL = Camera.pinhole(640, 512, 2400.0)
STILL = {"deck_roll": 0.0, "deck_pitch": 0.0, "heave": 0.0, "bank": 0.0, "jitter": 0.0, "speed": 0.0}


def steps(ship, case, **changes):
    scenario = replace(SCENARIOS[case].fitted_to(ship), **{"seed": 7, "max_frames": 20} | changes)
    return Clip(ship, scenario, RasterRenderer(ship, scenario))


def flown(ship, clip, laser, **options):
    estimator = Estimator(ship, laser, threads=1, **options)
    return [step.feed(estimator) for step in clip]


@pytest.fixture(scope="module")
def clean(ship):
    """Two seconds of an ordinary approach."""
    return list(
        steps(ship, "reference", seed=3, camera=SMALL, start_range=800.0, frame_rate=25.0, max_frames=50)
    )


def showing(step, image):
    return replace(step, frame=replace(step.frame, image=image))


@pytest.mark.parametrize(
    ("case", "changes", "degrees", "percent"),
    [
        ("reference", {}, 0.1, 0.15),
        ("reference", {"start_range": 900.0, "shake": 0.1}, 0.1, 0.1),
        ("no_laser", {"start_range": 1200.0}, 0.15, 0.3),
        ("haze", {"start_range": 1200.0, "bits": 14}, 0.3, 0.2),
        ("touchdown", {"start_range": 70.0, "max_frames": 12, "laser": None}, 0.2, 0.3),
        ("touchdown", {"start_range": 220.0, "camera": BARREL}, 0.2, 0.2),
    ],
)
def test_a_cold_start_reaches_the_truth_in_the_exact_world(ship, case, changes, degrees, percent):
    clip = steps(ship, case, world=EXACT, **changes)
    estimator = Estimator(ship, clip.approach.laser, threads=1)
    results = [(step.feed(estimator), step.truth) for step in clip]
    errors = np.array([pose_error(estimate.pose, truth)[:2] for estimate, truth in results if estimate.valid])
    assert all(estimate.valid for estimate, _ in results[-5:])
    assert (errors.mean(axis=0) < (degrees, percent)).all()


@pytest.mark.parametrize(
    ("name", "case", "start", "seed"),
    [
        ("demo_ship", "reference", 1500.0, 1),
        ("demo_ship", "touchdown", 90.0, 2),
        ("small_ship", "small_ship", 25.0, 6),
        ("small_ship", "small_ship", 7.0, 1),
    ],
)
def test_an_ordinary_flight_is_valid_and_within_its_sigmas_and_protection_levels(name, case, start, seed):
    ship = Ship.load(bundled_ship(name))
    clip = list(steps(ship, case, start_range=start, seed=seed))
    flight = list(zip(flown(ship, clip, Laser()), clip, strict=True))
    valid = [(each, step.truth) for each, step in flight if each.valid]
    assert np.mean([each.valid for each, step in flight if step.time > 0.5]) > 0.85
    assert np.mean([errors_in_sigmas(each.pose, each.covariance, truth) < 3 for each, truth in valid]) > 0.95
    for each, truth in valid:
        error = pose_error(each.pose, truth)
        assert error.translation_m < each.protection.translation
        assert np.radians(error.rotation_deg) < each.protection.rotation


def test_a_rolling_shutter_s_readout_is_learnt_close_in(ship):
    clip = next(
        clip
        for seed in range(50)
        if (
            clip := steps(ship, "touchdown", seed=seed, start_range=100.0, max_frames=30)
        ).approach.errors.readout
        > 0.02
    )
    value, sigma = flown(ship, clip, None)[-1].calibration_by_name()["readout"]
    assert sigma < 0.008 and abs(value - clip.approach.errors.readout) < 3 * sigma


def test_one_bad_frame_costs_that_frame_and_no_frame_exceeds_its_budget(ship, clean, monkeypatch):
    fits, fit = [], Follower._fit
    monkeypatch.setattr(
        Follower, "_fit", lambda self, frame, *rest: fits.append(frame) or fit(self, frame, *rest)
    )
    estimator = Estimator(ship, None, threads=1)
    for step in clean[:30]:
        bad = step.index > 10 and step.index % 3 == 0
        image = cv2.line(step.frame.image.copy(), (300, 0), (360, 512), (20, 20, 20), 110)
        fits.clear()
        estimate = (showing(step, image) if bad else step).feed(estimator)
        assert step.index < 5 or estimator.track.trusted is not bad
        assert step.index < 5 or bad or estimate.valid
        assert len(fits) <= BUDGET + 2  # the last may be a pair, and the newest frame is always fitted


@pytest.mark.parametrize("dress", ["counter", "noise", "jpeg"])
def test_a_frozen_picture_is_named_however_its_frames_differ(ship, clean, dress):
    rng, held = np.random.default_rng(0), clean[14].frame.image

    def frozen(step):
        if dress == "counter":
            return cv2.putText(held.copy(), str(step.index), (10, 40), 0, 1, (255, 255, 255), 2)
        noisy = (held + rng.normal(0, 3, held.shape)).clip(0, 255).astype(np.uint8)
        return noisy if dress == "noise" else cv2.imdecode(cv2.imencode(".jpg", noisy, [1, 60])[1], 1)

    estimates = flown(ship, [*clean[:15], *(showing(s, frozen(s)) for s in clean[15:35]), *clean[35:]], None)
    assert {estimate.cause for estimate in estimates[15:35]} == {Cause.FROZEN}
    assert estimates[14].valid and estimates[-1].valid


@pytest.mark.parametrize(
    "changes", [{"speed": 0.0}, STILL | {"world": EXACT}, STILL | {"world": EXACT, "speed": 60.0}]
)
def test_a_hover_or_a_stabilised_camera_is_not_frozen(ship, changes):
    clip = steps(ship, "reference", seed=3, camera=SMALL, start_range=900.0, max_frames=40, **changes)
    estimates = flown(ship, clip, Laser())
    assert Cause.FROZEN not in {estimate.cause for estimate in estimates}
    assert np.mean([estimate.valid for estimate in estimates[20:]]) > 0.9


@pytest.mark.parametrize(
    ("spoil", "cause", "named"),
    [
        (
            lambda reading: replace(reading, stamp_ns=reading.stamp_ns - 37 * 10**9),
            Cause.LASER_SILENT,
            "clock",
        ),
        (
            lambda reading: replace(reading, stamp_ns=reading.stamp_ns + 37 * 10**9),
            Cause.LASER_SILENT,
            "clock",
        ),
        (lambda reading: None, Cause.LASER_SILENT, "none has come"),
        (lambda reading: RangeReading(reading.stamp_ns, np.inf), Cause.LASER_BLIND, "no return"),
        (lambda reading: replace(reading, range=reading.range / 0.3048), Cause.LASER_DISAGREES, "disagree"),
    ],
)
def test_a_laser_that_cannot_vouch_is_named(ship, clean, spoil, cause, named):
    spoilt = [replace(step, ranges=tuple(filter(None, map(spoil, step.ranges)))) for step in clean]
    estimates = flown(ship, spoilt, Laser())
    assert not any(estimate.valid for estimate in estimates)
    assert estimates[-1].cause is cause and named in estimates[-1].reason


@pytest.mark.parametrize(
    ("laser", "settings"),
    [(Laser(max_range=180.0), TrackerSettings()), (Laser(), TrackerSettings(laser_timeout_s=0))],
)
def test_the_camera_goes_on_alone_where_the_user_expects_no_return(ship, clean, laser, settings):
    blind = [replace(step, ranges=(RangeReading(step.frame.stamp_ns, np.inf),)) for step in clean]
    assert flown(ship, blind, laser, tracker_settings=settings)[-1].valid


def test_an_untrusted_focal_length_waits_for_the_laser(ship, clean):
    camera = replace(SMALL, fx=1.025 * SMALL.fx, fy=1.025 * SMALL.fy)
    wrong = [replace(step, frame=replace(step.frame, camera=camera)) for step in clean]
    estimates = flown(ship, wrong, Laser(), tracker_settings=TrackerSettings(focal_sigma=0.02))
    assert not any(
        is_misleading(estimate, step.truth) for estimate, step in zip(estimates, clean, strict=True)
    )
    assert Cause.PROTECTION in {estimate.cause for estimate in estimates}


@pytest.mark.parametrize(("delay_s", "cause"), [(0.5, Cause.NONE), (1.3, Cause.DETECTOR)])
def test_a_late_detector_acquires_or_is_named(ship, clean, delay_s, cause):
    estimator = Estimator(ship, None, threads=1)
    estimator.detector_delay_s = delay_s
    last = [step.feed(estimator) for step in clean][-1]
    assert last.cause is cause and (last.valid or "late" in last.reason)


def test_the_region_cue_follows_the_ship_but_is_never_valid_alone(ship):
    estimator = Estimator(ship, None, threads=1, cues="region")
    for step in steps(ship, "no_laser", world=EXACT, start_range=900.0, max_frames=10):
        assert not step.feed(estimator).valid
        assert not step.index or pose_error(estimator.track.pose, step.truth).rotation_deg < 2


@pytest.mark.parametrize(
    ("name", "stem", "mesh", "camera"),
    [
        ("visp_cube", "cube", "cube.obj", Camera(640, 480, 547.737, 542.074, 338.704, 234.508)),
        ("visp_castle", "chateau", "castle.obj", Camera(640, 480, 615.167, 615.168, 312.189, 243.437)),
    ],
)
def test_the_tracker_holds_a_real_object(outside_data, name, stem, mesh, camera):
    folder = outside_data / "sequences" / name
    given = np.loadtxt(folder / f"{stem}.0.pos")
    images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted((folder / "images").iterdir())]
    ship, held = Ship(load_mesh(folder / mesh), waterline_z=-1.0), []
    # A start 0.3 mm away can cost the castle a fifth of its frames, so one start shows little.
    for start in given + np.random.default_rng(0).normal(0, 3e-4, (400 // len(images), 6)):
        tracker = Tracker(ship, None, settings=TrackerSettings(may_stop_dead=True))
        tracker.start(Pose(cv2.Rodrigues(start[3:])[0], start[:3]))
        frames = (Frame(index * 33_000_000, image, camera) for index, image in enumerate(images))
        # These objects have no networks, so no pose is valid. A pose means that its edges passed their tests.
        held += [tracker.track(frame).pose is not None for frame in frames]
    assert np.mean(held) > 0.9 and any(held[-5:])  # at the very end a cylinder hides the cube's left edge


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_camera_on_its_side_or_upside_down_finds_the_ship(ship, clean, quarters):
    mounting = Mounting(camera_rpy_deg=((90 * quarters + 180) % 360 - 180, 0, 0)).mounting
    estimator = Estimator(ship, None, 1, FilterSettings(body_from_camera=mounting))
    for step in clean[:12]:
        image = np.ascontiguousarray(np.rot90(step.frame.image, quarters))
        estimate = estimator.process(
            Frame(step.frame.stamp_ns, image, Camera.pinhole(*image.shape[1::-1], SMALL.fx))
        )
    assert estimate.valid and not estimate.mounting_fault
    assert pose_error(FORWARD_CAMERA.inverse() @ mounting @ estimate.pose, step.truth).rotation_deg < 1


def test_a_calibration_for_another_size_is_named_unless_the_image_is_cut(ship, clean):
    frame, cut = clean[0].frame, SMALL.view(0, 0, 440, 400)
    image, unexplained = frame.image[:400, :440].copy(), replace(cut, is_cut=False)

    def cause(camera, **settings):
        return Tracker(ship, None, settings=TrackerSettings(**settings)).track(Frame(0, image, camera)).cause

    assert cause(unexplained) is Cause.INPUT
    assert cause(cut) is cause(unexplained, image_is_cropped=True) is Cause.DETECTOR


def test_every_range_is_counted_with_its_cause(ship, clean):
    estimator = Estimator(ship, Laser(), threads=1)
    for step in clean:
        step.feed(estimator)
    estimator.add_range(RangeReading(10**9, 500.0))
    counts = estimator.readings()["laser"]
    assert sum(counts.values()) == sum(len(step.ranges) for step in clean) + 1
    assert counts[USED] > 10 and counts[UNMET] >= 1


def test_residuals_are_small_and_show_a_laser_that_steps(ship, clean):
    def residuals(metres):
        clip = clean[:35] + [
            replace(step, ranges=[replace(each, range=each.range + metres) for each in step.ranges])
            for step in clean[35:39]
        ]
        return np.array([estimate.residuals for estimate in flown(ship, clip, Laser())[10:]])

    sound, stepped = residuals(0.0), residuals(-3.0)
    assert np.median(sound[:, 0]) < 0.5 < np.median(sound[:, 1])
    first = 25 + np.isfinite(sound[25:, 2]).argmax()
    assert stepped[first, 2] - sound[first, 2] == pytest.approx(-3.0, abs=0.01)
