from dataclasses import replace

import cv2
import numpy as np
import pytest

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.tracker import Tracker
from lbc_pose.evaluation.benchmark.clips import Clip
from lbc_pose.evaluation.metrics import pose_error
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.ship.mesh import load_mesh
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.scenario import SCENARIOS

BARREL = Camera(640, 512, 900.0, 905.0, 330.0, 250.0, "plumb_bob", (-0.35, 0.1, 0.002, -0.001))


def steps(ship, case, **changes):
    scenario = replace(SCENARIOS[case], **{"seed": 7, "max_frames": 16} | changes)
    return Clip(ship, scenario, RasterRenderer(ship, scenario))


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
def test_a_cold_start_reaches_the_truth(ship, case, changes, degrees, percent):
    clip = steps(ship, case, **changes)
    estimator = Estimator(ship, clip.approach.laser, threads=1)
    results = [(step.feed(estimator), step.truth) for step in clip]
    errors = np.array([pose_error(estimate.pose, truth)[:2] for estimate, truth in results if estimate.valid])
    assert all(estimate.valid for estimate, _ in results[-5:])
    assert (errors.mean(axis=0) < (degrees, percent)).all()


def test_the_region_cue_follows_the_ship_but_is_never_valid(ship):
    estimator = Estimator(ship, None, threads=1, cues="region")
    for step in steps(ship, "no_laser", start_range=900.0, max_frames=8):
        assert not step.feed(estimator).valid
        assert pose_error(estimator.track.pose, step.truth).rotation_deg < 2


def test_the_tracker_holds_a_real_cube(outside_data):
    folder = outside_data / "sequences" / "visp_cube"
    camera, start = Camera(640, 480, 547.737, 542.074, 338.704, 234.508), np.loadtxt(folder / "cube.0.pos")
    tracker = Tracker(Ship(load_mesh(folder / "cube.obj"), waterline_z=-1.0), None)
    tracker.start(Pose(cv2.Rodrigues(start[3:])[0], start[:3]), 0)
    tracks = [
        tracker.track(Frame(index * 33_000_000, cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), camera))
        for index, path in enumerate(sorted((folder / "images").iterdir()))
    ]
    # A cube has no landmarks, so this is the last objection: its edges were all in place.
    assert np.mean(["landmarks" in track.reason for track in tracks]) > 0.9
