import subprocess
import sys

import pytest
from full_disk import files_limited_to

from lbc_pose.files import atomic_path, written_together

WRITER = """
import sys, pathlib, lbc_pose.files
with lbc_pose.files.atomic_path(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("new")
    print(flush=True)
    input()
"""


def write(path, text):
    with atomic_path(path) as scratch:
        scratch.write_text(text)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def test_files_written_together_change_together_or_not_at_all(tmp_path):
    write(tmp_path / "a", "old")
    with pytest.raises(OSError), files_limited_to(10), written_together():
        write(tmp_path / "a", "new")
        write(tmp_path / "b", "more than there is room for")
    assert contents(tmp_path) == {"a": "old"}
    (tmp_path / "b").mkdir()
    with pytest.raises(IsADirectoryError), written_together():
        write(tmp_path / "a", "new")
        write(tmp_path / "b", "new")
    assert contents(tmp_path) == {"a": "old", "b": False}
    with written_together():
        write(tmp_path / "a", "new")
        write(tmp_path / "c", "new")
    assert contents(tmp_path) == {"a": "new", "b": False, "c": "new"}


def test_what_a_killed_run_left_is_removed_and_a_running_one_is_left_alone(tmp_path):
    def start(name):
        command = [sys.executable, "-c", WRITER, tmp_path / name]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    with start("killed") as killed, start("running") as running:
        assert killed.stdout.readline() and running.stdout.readline()
        killed.kill()
        killed.wait()
        write(tmp_path / "later", "new")
        running.communicate(b"\n")
    assert contents(tmp_path) == {"running": "new", "later": "new"}
