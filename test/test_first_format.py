"""What users stored with the first release, and its documented program.

Commit 6e83dde wrote `data/first_format`, which must never be written anew: `camera.yaml` by `calibrate
camera`, `laser.yaml` by its `write_laser`, `sequence` and `bag` by `simulate` with those two, and `results`
by `replay sequence`, less the report. `ship` was its bundled ship, and the example is from its method.md.
"""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import replay, run

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.evaluation.comparison import Result
from lbc_pose.evaluation.metrics import is_misleading
from lbc_pose.formats.calibration import read_camera, read_laser
from lbc_pose.measurements import Frame, ImuSample, RangeReading
from lbc_pose.recordings.reader import open_recording
from lbc_pose.ship.model import Ship

STORED = Path(__file__).parent / "data" / "first_format"


def test_its_ship_folder_flies_in_the_ordinary_world():
    clip = Clip.of(Ship.load(STORED / "ship"), "reference", 3, seconds=1.0)
    estimator = Estimator(clip.ship, clip.approach.laser, threads=1)
    flown = [(step.feed(estimator), step.truth) for step in clip]
    assert sum(estimate.valid for estimate, _ in flown) > 0.7 * len(flown)
    assert not any(is_misleading(*frame) for frame in flown)


def test_its_calibrations_mean_what_they_did():
    camera, laser = read_camera(STORED / "camera.yaml"), read_laser(STORED / "laser.yaml")
    assert (camera.width, camera.height, camera.model) == (256, 192, "plumb_bob")
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (1500, 1501, 127, 96.5)
    assert camera.distortion[:4] == (-0.1, 0.02, 0.001, -0.002)
    assert [*laser.origin, *laser.direction] == pytest.approx([0.05, -0.02, 0, 5e-4, -3e-4, 1], abs=1e-6)
    assert (laser.sigma, laser.time_offset) == (0.4, 0.01)


def test_its_bag_holds_the_start_of_its_sequence():
    bag, sequence = (open_recording(STORED / name) for name in ("bag", "sequence"))
    short, long = [*bag.measurements()], [*sequence.measurements()]
    assert {type(measurement) for measurement in short} == {Frame, RangeReading, ImuSample}
    assert bag.laser.direction == pytest.approx(sequence.laser.direction)
    for one, other in zip(short, long, strict=False):
        assert (type(one), one.stamp_ns) == (type(other), other.stamp_ns)
        if isinstance(one, Frame):
            assert np.array_equal(one.image, other.image) and one.camera == read_camera(
                STORED / "camera.yaml"
            )
            assert bag.truth(one.stamp_ns).minus(sequence.truth(one.stamp_ns)) == pytest.approx(0, abs=1e-4)


def test_its_recording_replays_and_is_compared_with_its_results(tmp_path):
    rows = replay(STORED / "sequence", tmp_path / "now", "--ship", STORED / "ship")
    now = json.loads((tmp_path / "now" / "summary.json").read_text())
    assert len(rows) == 12 and now["valid_frames"] > 5 and not now["misleading_frames"]
    then = Result.load(STORED / "results")
    assert then.records["valid"].sum() == then.summary["valid_frames"] > 0
    assert then.is_same_flight(Result.load(tmp_path / "now"))
    assert run("compare", STORED / "results", tmp_path / "now", "--out", tmp_path / "both") == 0


def test_its_library_example_runs(tmp_path, monkeypatch, capsys):
    shutil.copytree(STORED / "sequence", tmp_path / "out" / "approach")
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(STORED / "library_example.txt"))
    estimate = names["estimate"]
    assert len(capsys.readouterr().out.splitlines()) == 12
    assert estimate.valid and not is_misleading(estimate, names["recording"].truth(estimate.stamp_ns))
