import os
import runpy

import pytest

from lbc_pose import code_cache
from lbc_pose.code_cache import sources_digest

SOURCE = "from lbc_pose.compiled import kernel\nFACTOR = {}\n@kernel\ndef scale(x):\n    return FACTOR * x\n"


@pytest.fixture
def folders(tmp_path, monkeypatch):
    paths = [tmp_path / "first", tmp_path / "second"]
    monkeypatch.setattr(code_cache, "folders", lambda: paths)
    return paths


@pytest.fixture
def start(tmp_path, folders):
    """Loads a kernel as a new process would. Gives its result for 10, and whether it had to be compiled."""

    def run(factor=2):
        (tmp_path / "module.py").write_text(SOURCE.format(factor))
        sources_digest.cache_clear()
        scale = runpy.run_path(str(tmp_path / "module.py"), run_name="module")["scale"]
        return scale(10), not scale.stats.cache_hits

    return run


def test_code_is_compiled_once_for_each_version_of_its_source(start, folders):
    assert [start(2), start(2), start(3), start(3)] == [(20, True), (20, False), (30, True), (30, False)]
    assert len([*folders[0].iterdir()]) == 1


def test_a_read_only_folder_is_read_and_new_code_goes_to_the_next(start, folders, monkeypatch):
    start(2)
    write = code_cache._write  # permissions would not stop root

    def write_elsewhere(path, content):
        if path.parent == folders[0]:
            raise OSError("Read-only file system")
        write(path, content)

    monkeypatch.setattr(code_cache, "_write", write_elsewhere)
    assert [start(2), start(3), start(3)] == [(20, False), (30, True), (30, False)]


def test_code_runs_when_no_folder_takes_it(start, folders, capsys):
    for folder in folders:
        folder.touch()
    code_cache._warn_once.cache_clear()
    assert [start(), start()] == [(20, True), (20, True)]
    assert capsys.readouterr().err.count("set NUMBA_CACHE_DIR") == 1


def hand_over(path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(path, 54321, -1)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.parent.chmod(0o1777),
        lambda file: file.parent.chmod(0o775),
        lambda file: file.chmod(0o646),
        lambda file: hand_over(file),
        lambda file: hand_over(file.parent),
        lambda file: file.write_bytes(file.read_bytes()[:-100]),
    ],
    ids=["open folder", "group's folder", "open file", "another's file", "another's folder", "cut short"],
)
def test_code_that_is_damaged_or_that_others_could_write_is_compiled_anew(start, folders, spoil):
    start()
    spoil(*folders[0].iterdir())
    assert [start(), start()] == [(20, True), (20, False)]


@pytest.mark.parametrize(
    "line",
    [
        "from lbc_pose import bottom",
        "from lbc_pose import other, bottom as low",
        "from lbc_pose import (\n    other,\n    bottom,\n)",
        "from lbc_pose.bottom import A",
    ],
)
def test_compiled_code_is_stale_once_a_module_that_it_draws_on_has_changed(tmp_path, line):
    (package := tmp_path / "lbc_pose").mkdir()
    (package / "top.py").write_text("from lbc_pose.middle import (\n    work,\n)\n")
    (package / "middle.py").write_text(line)
    (package / "other.py").touch()

    def digest_with(bottom, unrelated):
        (package / "bottom.py").write_text(bottom)
        (package / "unrelated.py").write_text(unrelated)
        sources_digest.cache_clear()
        return sources_digest(package / "top.py", tmp_path)

    assert digest_with("A = 1", "B = 1") == digest_with("A = 1", "B = 2") != digest_with("A = 2", "B = 2")
