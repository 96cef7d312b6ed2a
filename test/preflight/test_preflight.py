"""The judgements of `lbc-pose check`, without ROS."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from autopilot_emulators import EPOCH_NS, Copter, Px4

from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.guidance.glide_path import GuidanceSettings
from lbc_pose.formats.mounting import Mounting
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import GRAVITY, NS_PER_S, Frame, ImuSample, RangeReading
from lbc_pose.preflight import computer, picture, sensors
from lbc_pose.preflight.autopilot import Interview
from lbc_pose.preflight.findings import Finding, Status, Verdict, conclusion
from lbc_pose.preflight.heard import Frames, Stream
from lbc_pose.preflight.mounting import judge_mounting
from lbc_pose.preflight.ship import judge_sector
from lbc_pose.ship.sector import Sector
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import EXACT

OK, CAUTION, FAILED, UNCHECKED, UNUSED = Status
CAMERA = Camera.pinhole(640, 480, 500.0)
TINY, LEVEL = Camera.pinhole(64, 48, 50.0), np.eye(3)
RNG = np.random.default_rng(0)


def filled(stream, readings, age_s=0.01):
    for reading in readings:
        stream.add(reading, reading.stamp_ns + round(age_s * NS_PER_S))
    return stream


def stamps(rate, count=30):
    return [round(index * NS_PER_S / rate) for index in range(count)]


def noisy(image):
    return np.clip(RNG.normal(image, 2.0), 0, 255).astype(np.uint8)


def imu(rate=100, force=(0, 0, GRAVITY), gyro=0.0, noise=0.01, attitude=LEVEL):
    samples = (
        ImuSample(at, RNG.normal(gyro, noise, 3), RNG.normal(force, noise), attitude) for at in stamps(rate)
    )
    return filled(Stream(), samples)


@pytest.fixture(scope="module")
def hover(ship):
    still = {"speed": 0.0, "bank": 0.0, "max_frames": 12, "frame_rate": 20.0, "imu_rate": 100.0}
    scenario = Scenario(1, replace(CAMERA, fx=1500.0, fy=1500.0), start_range=600.0, grey=True, world=EXACT)
    approach = Approach(ship, replace(scenario, **still))
    return filled(Frames(), approach.frames()), filled(Stream(), approach.imu_samples())


def test_only_a_check_that_was_whole_gives_go():
    def status(*statuses):
        return conclusion([Finding(each.name, Verdict(each, "")) for each in statuses])

    assert status(OK, UNUSED, CAUTION) == (0, "GO. Caution: CAUTION")
    assert status(OK, UNCHECKED)[0] == 3
    assert status(FAILED, UNCHECKED) == (1, "NO-GO: FAILED")


def test_exposure_and_focus(hover):
    image = hover[0].readings[0].image
    for sound in (image, image.astype(np.uint16) * 16, np.dstack([image] * 3)):
        assert picture.judge_exposure(sound).status is picture.judge_focus(sound).status is OK
    for burnt in (noisy(4.0 * image), np.minimum(image.astype(np.uint16) * 64, 4095)):
        assert "lower exposure_ms" in picture.judge_exposure(burnt).remedy
    capped = noisy(np.full(image.shape, 6))
    assert picture.judge_exposure(capped).status is FAILED and picture.judge_focus(capped).status is UNCHECKED
    assert picture.judge_focus(noisy(cv2.GaussianBlur(image, (0, 0), 6))).status is FAILED


@pytest.mark.parametrize("sigma", [1.0, 2.0, 3.0, 5.0])
def test_blur_is_measured_in_pixels(sigma):
    disc = cv2.circle(np.full((300, 300), 50.0, np.float32), (150, 150), 100, 200.0, -1)
    blurred = picture.brightness(noisy(cv2.GaussianBlur(disc, (0, 0), sigma)))
    assert picture.sharpest_blur(blurred) == pytest.approx(sigma, abs=0.5, rel=0.15)


@pytest.mark.parametrize(("pitch", "status"), [(0, OK), (13, CAUTION), (-25, FAILED)])
def test_the_deck_shows_the_mounting(ship, hover, pitch, status):
    mounting = Mounting(camera_rpy_deg=(0, pitch, 0)).mounting
    estimator = Estimator(ship, None, 1, FilterSettings(body_from_camera=mounting))
    verdict = judge_mounting(*hover, mounting.rotation, estimator)
    assert verdict.status is status and "deck slopes" in verdict.text


@pytest.mark.parametrize(
    ("stated", "status"),
    [((5, 20, 0), OK), ((5, -20, 0), UNCHECKED), ((-5, 20, 0), UNCHECKED), ((185, 20, 0), UNCHECKED)],
)
def test_without_a_pose_the_horizon_shows_it(stated, status):
    camera = replace(CAMERA, distortion=(-0.2, 0.05, 0.0, 0.0, 0.0))
    rays = camera.unproject(np.indices((480, 640))[::-1].reshape(2, -1).T)
    sky = rays @ Mounting(camera_rpy_deg=(5, 20, 0)).mounting.rotation[2] > 0
    frames = filled(Frames(), [Frame(0, noisy(70 + 90 * sky.reshape(480, 640)), camera)])
    mounting = Mounting(camera_rpy_deg=stated).mounting.rotation
    assert judge_mounting(frames, imu(), mounting, None).status is status
    assert judge_mounting(frames, Stream(), mounting, None).status is UNCHECKED


def test_a_camera_that_is_frozen_misdescribed_or_slow():
    def frames(rate=30, camera=TINY, noise=noisy):
        image = np.full((48, 64), 90, np.uint8)
        return filled(Frames(), (Frame(at, noise(image), camera) for at in stamps(rate)))

    assert sensors.judge_camera(frames(), False).status is OK
    assert sensors.judge_camera(frames(noise=np.copy), False)[:2] == (
        FAILED,
        "the image is frozen, in 29 of 30 frames",
    )
    aside = frames(camera=Camera(64, 48, 50, 50, 15, 24))
    assert [sensors.judge_camera(aside, cropped).status for cropped in (False, True)] == [FAILED, OK]
    cases = (30, 0), (30, 60), (10, 0), (4, 0)
    judged = [sensors.judge_frame_rate(frames(rate), asked, 0.3).status for rate, asked in cases]
    assert judged == [OK, CAUTION, CAUTION, FAILED]


@pytest.mark.parametrize(
    ("metres", "status"), [(12.0, OK), (np.inf, UNCHECKED), (-np.inf, UNCHECKED), (np.nan, FAILED)]
)
def test_a_laser_passes_only_with_returns(metres, status):
    assert (
        sensors.judge_laser(filled(Stream(), (RangeReading(at, metres) for at in stamps(10)))).status
        is status
    )


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ({}, OK, "100 Hz"),
        ({"force": (0, 0, 1)}, FAILED, "m/s²"),
        ({"force": (0, 0, -GRAVITY)}, FAILED, "contradicts"),
        ({"force": (0, 0, -GRAVITY), "attitude": None}, FAILED, "points down"),
        ({"attitude": None}, FAILED, "without attitude"),
        ({"noise": 0}, FAILED, "frozen"),
        ({"rate": 10}, CAUTION, "too slow"),
        ({"gyro": 1.0}, CAUTION, "rad/s"),
    ],
)
def test_the_imu(fault, status, words):
    verdict = sensors.judge_imu(imu(**fault), needed=True, needs_attitude=True)
    assert verdict.status is status and words in verdict.text


def test_a_silent_imu_fails_only_if_it_is_asked_for():
    assert [sensors.judge_imu(Stream(), needed, False).status for needed in (False, True)] == [UNUSED, FAILED]


@pytest.mark.parametrize(("age_s", "status"), [(0.05, OK), (0.5, FAILED), (-37, FAILED)])
def test_clocks(age_s, status):
    streams = {"laser": filled(Stream(), (RangeReading(at, 1.0) for at in stamps(10)), age_s)}
    assert sensors.judge_clocks(streams, 0.3).status is status
    assert sensors.judge_clocks(streams | {"IMU": Stream()}, 0.3).status is not OK


@pytest.mark.parametrize(
    ("slope", "heading", "status"), [(4, -10, OK), (7, -10, CAUTION), (20, -10, FAILED), (4, 10, FAILED)]
)
def test_the_glide_path_must_lie_in_the_trained_sector(slope, heading, status):
    guidance, port_side = (
        GuidanceSettings(glide_slope_deg=slope, centreline_deg=heading),
        Sector(bearings=(5, 15)),
    )
    assert judge_sector(port_side, guidance, is_rotorcraft=False).status is status
    assert judge_sector(port_side, guidance, is_rotorcraft=True).status is FAILED
    assert judge_sector(Sector(all_round=True), guidance, is_rotorcraft=True).status is OK


def test_the_disk_and_the_frame_time(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=60e9))
    judged = [computer.judge_disk(tmp_path / "new" / "flights", flow).status for flow in (1e7, 1e8, 1e9, 0)]
    assert judged == [OK, CAUTION, FAILED, UNCHECKED]
    (tmp_path / "file").touch()
    assert computer.judge_disk(tmp_path / "file" / "flights", 1.0).status is FAILED
    timings = [computer.Timing(12.0, 50.0, 30.0)]
    judged = [computer.judge_speed(each).status for each in (timings, 2 * timings, 3 * timings, [None])]
    assert judged == [OK, CAUTION, FAILED, UNCHECKED]


def interviewed(vehicle, **settings):
    def now_ns():
        return EPOCH_NS + round(vehicle.time * NS_PER_S)

    interview = Interview(AutopilotSettings(vehicle.NAME, **settings), vehicle, now_ns, now_ns)
    for _ in range(600):
        vehicle.step(0.015)
        interview.poll()
    return [verdict for _, verdict in interview.verdicts("")]


@pytest.mark.parametrize(("kind", "unsafe"), [(Copter, "PLND_STRICT 1: lands blind"), (Px4, "PLD_BTOUT 5")])
def test_the_autopilot_is_asked_and_never_steered_even_while_it_lands(kind, unsafe):
    vehicle = kind()
    vehicle.mode = vehicle.LAND
    link, clock, *parameters = interviewed(vehicle, send_set_points=True)
    assert link.status is clock.status is OK
    assert any(status is FAILED and unsafe in text for status, text, _ in parameters)
    sent = {message.get_type() for message in vehicle.heard}
    assert sent == {"HEARTBEAT", "TIMESYNC", "PARAM_REQUEST_READ", "STATUSTEXT", "COMMAND_LONG"}
    assert {message.command for message in vehicle.received("COMMAND_LONG")} == {511}  # a stream's rate


def test_an_autopilot_that_is_sound_passes_and_a_mute_one_passes_nothing():
    vehicle = Px4(PLD_BTOUT=1.0, RTL_PLD_MD=1)
    assert [verdict.status for verdict in interviewed(vehicle)] == [OK] * 3
    vehicle.mute = True
    assert [verdict.status for verdict in interviewed(vehicle)] == [FAILED, UNCHECKED, UNCHECKED]
