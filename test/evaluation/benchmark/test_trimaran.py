import os
from pathlib import Path

import numpy as np
import pytest

from lbc_pose.evaluation.benchmark import trimaran
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.ship.model import Ship

SOURCE = Path(os.environ.get("LBC_POSE_DATA", "")) / trimaran.SOURCE


def test_there_is_none_without_the_data_or_without_a_way_to_train(tmp_path, monkeypatch):
    assert trimaran.trimaran(Plan(range(1))) is None
    assert trimaran.trimaran(Plan(range(1), data=tmp_path)) is None
    (tmp_path / trimaran.SOURCE).parent.mkdir(parents=True)
    (tmp_path / trimaran.SOURCE).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trimaran, "can_train", lambda: False)
    assert trimaran.trimaran(Plan(range(1), data=tmp_path)) is None


@pytest.mark.skipif(not SOURCE.is_file(), reason="LBC_POSE_DATA does not hold the textured trimaran")
def test_the_plain_copy_has_a_clear_deck_at_the_centre_of_the_painted_circle(tmp_path):
    trimaran.write_trimaran(SOURCE, tmp_path)
    plain, afloat = Ship.load(tmp_path), Ship.load(tmp_path / trimaran.AFLOAT)
    above = np.array([(0, 0, 9), (0.3, 4, 9), (0.3, -4, 9)], float)
    down = np.tile((0.0, 0.0, -1.0), (3, 1))
    assert plain.rays.cast(above, down)[0][0] == pytest.approx(9, abs=0.01)
    assert len(np.unique(plain.mesh.colours)) == 1 and len(plain.mesh.faces) < 3000
    reach, faces = afloat.rays.cast(above, down)
    assert reach[0] < 7  # the parked load
    assert (afloat.mesh.colours[faces[1:]] == 255).all()
