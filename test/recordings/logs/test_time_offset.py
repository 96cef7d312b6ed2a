import csv

import cv2
import numpy as np
import pytest
from log_writers import dataflash_bytes, turning, write_video
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import write_camera
from lbc_pose.geometry.camera import Camera
from lbc_pose.recordings.logs.time_offset import Stretch, find_timing

TIMES = np.arange(0, 240, 0.01)
PERIOD = 0.04


def swaying(seed):
    """Small angles about the optical axes."""
    return 0.05 * gaussian_filter1d(np.random.default_rng(seed).normal(size=(len(TIMES), 3)), 10, 0)


def at(angles, moments):
    return np.column_stack([np.interp(moments, TIMES, axis) for axis in angles.T])


def gyro(angles):
    """With a bias and noise, and mounted anyhow."""
    rates = Rotation.from_rotvec([1.0, -2.0, 0.5]).apply(np.gradient(angles, TIMES, axis=0))
    return np.column_stack((TIMES, rates + np.random.default_rng(9).normal(0.01, 0.002, rates.shape)))


def stretch(angles, offset, start=0.0, drift=0.0, seconds=10):
    """With vibration that the gyro misses, and the flow of the camera's travel."""
    times, rng = start + np.arange(0, seconds, PERIOD), np.random.default_rng(5)
    seen = at(angles, offset + times * (1 + drift)) + rng.normal(0, 1e-4, (len(times), 3))
    seen += np.outer(np.sin(2 * np.pi * 23.3 * times), [0.004, 0.002, 0]) + 0.003 * times[:, None] ** 2
    return Stretch(times[:-1], times[1:], np.diff(seen, axis=0))


@pytest.mark.parametrize(("seed", "offset"), [(0, 123.456), (1, -3.0), (2, 233.0)])
def test_frames_are_placed_in_a_long_log_even_at_its_ends(seed, offset):
    angles = swaying(seed)
    assert find_timing([stretch(angles, offset)], gyro(angles)).start == pytest.approx(offset, abs=PERIOD / 4)


def test_drift_is_followed_and_a_splice_is_refused():
    angles = swaying(3)
    timing = find_timing([stretch(angles, 5.0, start, 1e-3) for start in (0, 110, 220)], gyro(angles))
    assert timing.start == pytest.approx(5.0, abs=PERIOD / 2) and timing.drift == pytest.approx(
        1e-3, rel=0.15
    )
    with pytest.raises(InputError, match="spliced"):
        find_timing([stretch(angles, 5.0), stretch(angles, 9.0, 100)], gyro(angles))


def test_another_flight_a_still_camera_and_a_repeated_motion_are_refused():
    angles = swaying(4)
    for seen, sensed in ((swaying(5), angles), (0 * angles, angles), (angles, 0 * angles)):
        with pytest.raises(InputError, match="nowhere turns"):
            find_timing([stretch(seen, 50.0)], gyro(sensed))
    angles[12_000:] = angles[:12_000]
    with pytest.raises(InputError, match=r"both (50\.0|49\.9|170\.0|169\.9)"):
        find_timing([stretch(angles, 50.0)], gyro(angles))


def test_replay_places_a_video_in_its_log(tmp_path, capsys):
    angles, camera, rng = swaying(6), Camera.pinhole(160, 120, 300.0), np.random.default_rng(7)
    scene = cv2.normalize(
        cv2.GaussianBlur(rng.random((120, 160)), (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U
    )
    times = np.append(0, rng.choice([0.033, 0.067], 110, p=[0.8, 0.2])).cumsum()
    warps = (
        camera.matrix
        @ Rotation.from_rotvec(-at(angles, 31.5 + times)).as_matrix()
        @ np.linalg.inv(camera.matrix)
    )
    images = [cv2.warpPerspective(scene, warp, (160, 120), borderMode=cv2.BORDER_REFLECT) for warp in warps]
    video, log, lens = (
        write_video(tmp_path / "a.mp4", images, times),
        tmp_path / "a.bin",
        tmp_path / "lens.yaml",
    )
    write_camera(lens, camera)
    log.write_bytes(dataflash_bytes(turning(500 + TIMES[:6000:2], gyro(angles)[:6000:2, 1:])))
    assert main(["replay", str(video), "--camera", str(lens), "--out", str(tmp_path)]) == 0
    assert float(capsys.readouterr().err.split("the frames start ")[1].split()[0]) == pytest.approx(
        31.5, abs=0.01
    )
    rows = csv.DictReader((tmp_path / "poses.csv").read_text().splitlines())
    assert [float(row["stamp"]) for row in rows] == pytest.approx(times, abs=1e-6)
