import os
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numba
import pytest

from lbc_pose import code_cache
from lbc_pose.code_cache import sources_digest

SOURCE = "from lbc_pose.compiled import kernel\nFACTOR = {}\n@kernel\ndef scale(x):\n    return FACTOR * x\n"


@pytest.fixture
def folders(tmp_path, monkeypatch):
    paths = [tmp_path / "first", tmp_path / "second"]
    monkeypatch.setattr(code_cache, "folders", lambda: paths)
    yield paths
    code_cache._workshop.cache_clear()


@pytest.fixture
def start(tmp_path, folders):
    """Loads a kernel as a new process would. Gives its result, and whether it had to be compiled."""

    def run(factor=2, x=10):
        (tmp_path / "module.py").write_text(SOURCE.format(factor))
        sources_digest.cache_clear()
        code_cache._workshop.cache_clear()
        scale = runpy.run_path(str(tmp_path / "module.py"), run_name="module")["scale"]
        return scale(x), not scale.stats.cache_hits

    return run


def test_code_is_compiled_once_for_each_version_of_its_source(start, folders):
    assert [start(2), start(2), start(3), start(3)] == [(20, True), (20, False), (30, True), (30, False)]
    assert len([*folders[0].glob("*.zip")]) == 1


def test_a_read_only_folder_is_read_and_new_code_goes_to_the_next(start, folders, monkeypatch):
    start(2)
    claim = code_cache._claim  # permissions would not stop root

    def claim_elsewhere(folder):
        if folder == folders[0]:
            raise OSError("Read-only file system")
        return claim(folder)

    monkeypatch.setattr(code_cache, "_claim", claim_elsewhere)
    assert [start(2), start(2, 0.5), start(2, 0.5)] == [(20, False), (1, True), (1, False)]
    assert [start(3), start(3)] == [(30, True), (30, False)]


def test_a_full_disk_is_read_and_new_code_goes_to_the_next(start, folders, monkeypatch):
    start(2)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e9 * (path != folders[0])))
    assert [start(2), start(3), start(3)] == [(20, False), (30, True), (30, False)]
    assert len([*folders[1].glob("*.zip")]) == 1


def test_what_an_earlier_process_left_unpacked_is_not_trusted(start, monkeypatch, folders):
    monkeypatch.setattr(code_cache, "_claim", lambda folder: folder / "same")
    start(2)
    for path in folders[0].rglob("*.nbc"):
        path.write_bytes(b"")
    assert [start(2), start(3), start(3)] == [(20, False), (30, True), (30, False)]


def test_a_host_programs_own_cache_stays_where_it_was(start, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "InTreeCacheLocator")
    start()
    (tmp_path / "host.py").write_text("import numba\n@numba.njit(cache=True)\ndef one():\n    return 1\n")
    assert runpy.run_path(str(tmp_path / "host.py"))["one"]() == 1
    assert [path.name[:8] for path in tmp_path.glob("__pycache__/*.nbi")] == ["host.one"]


def test_processes_share_no_working_folder_and_leave_none_unused(tmp_path):
    command = [sys.executable, "-c", "import sys, pathlib, lbc_pose.code_cache as c"]
    command[-1] += "; print(c._claim(pathlib.Path(sys.argv[1])))"
    ours = code_cache._claim(tmp_path)
    first, second = (subprocess.check_output([*command, tmp_path], text=True).strip() for _ in range(2))
    assert first == second != str(ours)


def test_code_runs_when_no_folder_takes_it(start, folders, capsys):
    for folder in folders:
        folder.touch()
    assert start() == (20, True)
    assert code_cache.cached_njit(lambda: 1)() == 1
    assert capsys.readouterr().err.count("set NUMBA_CACHE_DIR") == 1


def blank_the_middle(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(512))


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
        lambda file: blank_the_middle(file),
    ],
    ids=[
        "open folder",
        "group's folder",
        "open file",
        "another's file",
        "another's folder",
        "cut short",
        "blanked",
    ],
)
def test_code_that_is_damaged_or_that_others_could_write_is_compiled_anew(start, folders, spoil):
    start()
    spoil(*folders[0].glob("*.zip"))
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
