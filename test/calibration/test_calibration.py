import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lbc_pose.calibration.beam import angles_of, direction_of
from lbc_pose.calibration.board import Board
from lbc_pose.calibration.board_simulation import BoardSession
from lbc_pose.calibration.boresight import refine_boresight
from lbc_pose.calibration.laser import ANGLES, fit_laser
from lbc_pose.calibration.stations import Station, find_stations
from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_camera, read_laser, write_laser
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import NS_PER_S, Frame, Laser, RangeReading
from lbc_pose.recordings.sequence import SequenceWriter
from lbc_pose.simulation.approach import START_NS, Approach
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import EXACT

SMALL = BoardSession(
    range_sigma=0.003, stations=16, readings=10, distances=(3.0, 8.0), camera=Camera.pinhole(800, 640, 1800.0)
)


def stations_of(session, spoil=lambda index, ranges: ranges):
    """Without images: the board's corners get noise instead."""
    random, stations = np.random.default_rng(session.seed), []
    for index, (pose, distance) in enumerate(session.placements()):
        pixels = random.normal(session.camera.project(pose.apply(session.board.corners)), 0.05)
        ranges = spoil(index, random.normal(distance, session.range_sigma, session.readings))
        stations.append(Station(index, *session.board.solve_pose(pixels, session.camera), ranges))
    return stations


def miss_of(laser, planted):
    return angles_of(laser.direction) - angles_of(planted.direction)


def test_the_command_finds_the_beam_in_rendered_images(tmp_path, capsys):
    with SequenceWriter(tmp_path / "boards", SMALL.camera, None) as writer:
        for item in SMALL.measurements():
            writer.add(item)
    command = ["calibrate", "laser", str(tmp_path / "boards"), "--out", str(tmp_path / "laser.yaml")]
    assert main([*command, "--square", "0.1"]) == 1
    assert re.search(r"1\.[45]\d* times the camera's distances", capsys.readouterr().err)
    assert main([*command, "--dictionary", "6X6_250"]) == 1
    assert "no frame shows the board" in capsys.readouterr().err

    assert main([*command, "--sigma", "0.3"]) == 0
    assert "More data would bring" in capsys.readouterr().out
    laser = read_laser(tmp_path / "laser.yaml")
    assert np.linalg.norm(miss_of(laser, SMALL.laser)) < 3 * laser.direction_sigma < np.radians(0.15)
    np.testing.assert_allclose(laser.origin, SMALL.laser.origin, atol=0.01)
    assert laser.sigma == 0.3
    assert main(command) == 1
    assert "exists" in capsys.readouterr().err


def test_ranges_taken_while_the_board_moves_are_left_out():
    (first, near), (second, far) = list(SMALL.placements())[:8:4]
    shares = [0.0] * 6 + [0.2, 0.4, 0.6, 0.8] + [1.0] * 6
    items = []
    for index, share in enumerate(shares):
        image = cv2.convertScaleAbs(SMALL.render(first.interpolate(second, share))).astype(np.uint16) * 16
        stamp_ns = index * NS_PER_S // 4
        items += [
            Frame(stamp_ns, image, SMALL.camera),
            RangeReading(stamp_ns + 1000, near + share * (far - near)),
        ]
    stations = find_stations(items, SMALL.board)
    assert [station.ranges.tolist() for station in stations] == [[near] * 5, pytest.approx([far] * 5)]
    assert np.abs(stations[0].camera_from_board.minus(first)).max() < 3e-3


def test_a_board_too_far_to_tell_from_its_mirror_image_is_not_used():
    board, camera = Board(), Camera.pinhole(1280, 1024, 40000.0)
    pose = Pose(exp_rotation(np.array([0.0, 0.7, 0.0])), np.array([0.0, 0.0, 400.0]))
    pixels = np.random.default_rng(0).normal(camera.project(pose.apply(board.corners)), 0.1)
    assert board.solve_pose(pixels, camera) is None


@pytest.mark.parametrize(
    ("sigma", "spoil"),
    [
        (0.5, lambda index, ranges: ranges),
        (0.01, lambda index, ranges: np.round(ranges, 1)),
        (0.02, lambda index, ranges: ranges * 1.008 + 0.3),
        (0.02, lambda index, ranges: ranges + 4.0 * (index % 9 == 4) + 9.0 * (np.arange(len(ranges)) < 5)),
    ],
    ids=["noisy", "coarse steps", "scale and bias", "misses and strays"],
)
def test_the_uncertainty_covers_the_error(sigma, spoil):
    scores = []
    for seed in range(12):
        session = BoardSession(seed, sigma)
        fit = fit_laser(stations_of(session, spoil))
        miss = miss_of(fit.laser, session.laser)
        scores.append(miss @ np.linalg.solve(fit.covariance[ANGLES, ANGLES], miss))
    assert 0.7 < np.mean(scores) < 3.5


def test_a_missed_board_is_flagged_and_the_advice_holds():
    session = BoardSession()
    fit = fit_laser(stations_of(session, lambda index, ranges: ranges + 2.0 * (index == 7)))
    assert np.flatnonzero(~fit.used).tolist() == [7]
    fit, taped = (fit_laser(stations_of(session), origin) for origin in (None, session.laser.origin[:2]))
    assert taped.laser.direction_sigma == pytest.approx(fit.outlook["--origin, measured to 5 mm"], rel=0.2)
    farther = replace(session, stations=8, distances=(36.0, 36.0), board=Board(square=0.3))
    extended = fit_laser(stations_of(session) + stations_of(farther))
    assert extended.laser.direction_sigma == pytest.approx(min(fit.outlook.values()), rel=0.3)


@pytest.mark.parametrize(
    ("session", "part", "spoil", "message"),
    [
        (BoardSession(), slice(5), 1, "only 5 stations"),
        (BoardSession(), slice(None, None, 2), 1, "turn it 30° to 50° left and right"),
        (BoardSession(), slice(1, None, 2), 1, "turn it 30° to 50° up and down"),
        (BoardSession(distances=(9.0, 10.0)), slice(None), 1, "an offset looks like an angle"),
        (BoardSession(range_sigma=0.5, readings=2), slice(None), 1, "fix the direction only to"),
        (BoardSession(), slice(None), 100, "the laser's unit"),
        (BoardSession(), slice(None), 1.08, "1.08 times"),
    ],
)
def test_degenerate_data_are_refused(session, part, spoil, message):
    with pytest.raises(InputError, match=message):
        fit_laser(stations_of(session, lambda index, ranges: ranges * spoil)[part])


def test_the_printed_board_has_its_size_and_is_found(tmp_path):
    for name in ("board.png", "board.pdf"):
        assert main(["calibrate", "board", "--out", str(tmp_path / name)]) == 0
    page = re.search(rb"MediaBox \[ 0 0 ([\d.]+) ", (tmp_path / "board.pdf").read_bytes())
    assert float(page[1]) / 72 * 0.0254 == pytest.approx(8 * 0.15)
    assert np.isfinite(Board().find_corners(cv2.imread(str(tmp_path / "board.png"))[::6, ::6])).all()


def test_a_kalibr_camera_is_imported(tmp_path):
    lens = "intrinsics: [900, 901, 320, 240], resolution: [640, 480], distortion_coeffs: [0.1, 0, 0, 0]"
    (tmp_path / "chain.yaml").write_text(f"cam0: {{{lens}, distortion_model: equidistant}}")
    assert (
        main(["calibrate", "camera", str(tmp_path / "chain.yaml"), "--out", str(tmp_path / "camera.yaml")])
        == 0
    )
    assert read_camera(tmp_path / "camera.yaml") == Camera(
        640, 480, 900, 901, 320, 240, "equidistant", (0.1, 0, 0, 0)
    )


def flight(ship, seed, delay, unit=1.0):
    """True poses with a camera's errors, which last a second; ranges from a planted beam, stamped late."""
    random = np.random.default_rng(seed)
    planted = Laser(np.array([0.1, 0.0, 0.0]), direction_of(np.radians(random.uniform(-0.2, 0.2, 2))))
    approach = Approach(ship, Scenario(seed, laser=planted, frame_rate=25.0, world=EXACT))
    poses, error = [], random.normal(size=6)
    for index in range(approach.frame_count):
        stamp_ns = START_NS + index * NS_PER_S // 25
        truth = approach.truth(stamp_ns)
        sigmas = np.array([2e-5, 2e-5, 1e-3, 5e-7, 5e-7, 5e-7]) * truth.distance
        error = 0.96 * error + 0.28 * random.normal(size=6)
        poses.append((stamp_ns, truth.stepped(error * sigmas), np.diag(sigmas**2)))
    readings = [RangeReading(r.stamp_ns + round(delay * NS_PER_S), r.range * unit) for r in approach.ranges()]
    return planted, poses, readings


@pytest.mark.parametrize(("seed", "delay"), [(0, 0.08), (1, -0.2), (2, 0.0)])
def test_boresight_and_clock_offset_come_from_an_approach(ship, seed, delay):
    planted, poses, readings = flight(ship, seed, delay)
    fit = refine_boresight(ship, Laser(planted.origin, time_offset=0.5), poses, readings)
    assert np.linalg.norm(miss_of(fit.laser, planted)) < 3.5 * fit.laser.direction_sigma < np.radians(0.2)
    assert fit.laser.time_offset == pytest.approx(0.5 - delay, abs=0.01)
    assert fit.explained_before < fit.explained_after > 0.8 * fit.returns


def test_an_approach_that_cannot_be_explained_is_refused(ship):
    planted, poses, readings = flight(ship, 0, 0.0, unit=3.28)
    with pytest.raises(InputError, match="the laser's unit"):
        refine_boresight(ship, planted, poses, readings)
    with pytest.raises(InputError, match="only 0 laser returns"):
        refine_boresight(ship, planted, poses[::10], readings)
    with pytest.raises(InputError, match="only 0 valid poses"):
        refine_boresight(ship, planted, [], readings)


def test_the_command_realigns_the_laser_from_a_rendered_approach(ship, tmp_path, capsys):
    camera = Camera.pinhole(640, 512, 2000.0)
    flown = {"start_range": 900.0, "end_range": 300.0, "max_frames": 180, "frame_rate": 20.0}
    scenario = Scenario(5, camera, **flown, laser_rate=30.0, grey=True, world=EXACT)
    with SequenceWriter(tmp_path / "flight", camera, scenario.laser) as writer:
        for item in Approach(ship, scenario).measurements():
            writer.add(item)
    write_laser(
        tmp_path / "bumped.yaml", Laser(direction=direction_of(np.radians([0.2, -0.15])), time_offset=0.08)
    )
    files = ["--laser", str(tmp_path / "bumped.yaml"), "--out", str(tmp_path / "laser.yaml")]
    assert main(["calibrate", "boresight", str(tmp_path / "flight"), *files]) == 0
    assert "clock offset" in capsys.readouterr().out
    laser = read_laser(tmp_path / "laser.yaml")
    assert np.linalg.norm(miss_of(laser, scenario.laser)) < 3 * laser.direction_sigma < np.radians(0.2)
    assert laser.time_offset == pytest.approx(0, abs=0.015)
