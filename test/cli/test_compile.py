import subprocess
import sys
from dataclasses import replace

import numba

from lbc_pose.cli import compile as compile_command
from lbc_pose.cli.main import main
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame
from lbc_pose.nodes.runtime.late_code import WARNING, late_code_told
from lbc_pose.recordings.sequence import SequenceWriter
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.scenario import Scenario

# In a fresh process, so that whatever the command misses has to be compiled or loaded later.
SCRIPT = """
import sys
from lbc_pose.cli.main import main
from lbc_pose.nodes.runtime.late_code import late_code_told
assert main(["compile"]) == 0
with late_code_told():
    for folder in sys.argv[1:]:
        assert main(["replay", folder, "--out", f"{folder}/out", "--threads", "1"]) == 0
"""
FAR = Scenario(seed=3, camera=Camera.pinhole(640, 512, 3000.0), start_range=900.0, max_frames=16, imu_rate=50)
FLIGHTS = [
    FAR,
    replace(FAR, bits=12, camera=replace(FAR.camera, distortion=(-0.2, 0.05, 0.0, 0.0, 0.0))),
    replace(FAR, grey=True, laser=None),
    replace(FAR, grey=True, bits=14),
]


def test_after_the_command_no_kind_of_image_needs_more_code(ship, tmp_path):
    folders = [tmp_path / str(number) for number in range(len(FLIGHTS))]
    for folder, scenario in zip(folders, FLIGHTS, strict=True):
        approach = Approach(ship, scenario)
        with SequenceWriter(folder, approach.camera, approach.laser) as writer:
            for measurement in approach.measurements():
                writer.add(measurement)
                if isinstance(measurement, Frame):
                    writer.add_truth(measurement.stamp_ns, approach.truth(measurement.stamp_ns))
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *folders], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and WARNING not in done.stderr, done.stderr
    assert all((folder / "out" / "poses.tum").read_text().count("\n") > 3 for folder in folders)


def test_code_that_comes_late_is_told_of_once(capsys):
    with late_code_told():
        assert numba.njit(lambda: 1)() == 1
    assert capsys.readouterr().err.count(WARNING) == 1


def test_the_command_fails_where_no_code_can_be_kept(monkeypatch):
    monkeypatch.setattr(compile_command, "writable_folder", lambda: None)
    assert main(["compile"]) == 1
