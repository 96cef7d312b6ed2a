import subprocess
from pathlib import Path

import pytest

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.evaluation.metrics import is_misleading
from lbc_pose.ship.model import Ship

FIRST_FORMAT = "6e83dde"


def test_a_ship_folder_of_the_first_release_flies_in_the_ordinary_world(tmp_path):
    for name in ("ship.yaml", "ship.ply", "detector.onnx", "landmarks.onnx"):
        command = ["git", "show", f"{FIRST_FORMAT}:models/demo_ship/{name}"]
        shown = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=False)
        if shown.returncode:
            pytest.skip("needs the repository's history")
        (tmp_path / name).write_bytes(shown.stdout)
    clip = Clip.of(Ship.load(tmp_path), "reference", 3, seconds=1.0)
    estimator = Estimator(clip.ship, clip.approach.laser, threads=1)
    flown = [(step.feed(estimator), step.truth) for step in clip]
    assert sum(estimate.valid for estimate, _ in flown) > 0.7 * len(flown)
    assert not any(is_misleading(*frame) for frame in flown)
