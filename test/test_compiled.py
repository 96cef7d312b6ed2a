import os
import subprocess
import sys

import numpy as np
import pytest
from numba import errors, njit

from lbc_pose.cli.main import main
from lbc_pose.compiled import helper


def test_a_helper_that_would_allocate_is_refused():
    doubled = helper(lambda values: (2 * values)[0])
    with pytest.raises((errors.NumbaError, RuntimeError), match="NRT"):
        njit(lambda values: doubled(values))(np.ones(3))


def test_a_replay_in_plain_python_gives_the_compiled_poses(tmp_path):
    assert (
        main(["simulate", "--out", str(tmp_path / "flight"), "--max-frames", "5", "--start-range", "900"])
        == 0
    )
    replay = ["replay", str(tmp_path / "flight"), "--out"]
    assert main([*replay, str(tmp_path / "compiled")]) == 0
    command = [sys.executable, "-m", "lbc_pose", *replay, str(tmp_path / "plain")]
    subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
    compiled, plain = (np.loadtxt(tmp_path / name / "poses.tum")[..., 1:] for name in ("compiled", "plain"))
    assert compiled.size and plain == pytest.approx(compiled, abs=0.05)
