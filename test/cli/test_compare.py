import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from made_up_flights import estimates, reported

from lbc_pose.cli.main import main
from lbc_pose.estimation.states import Cause
from lbc_pose.evaluation.comparison import Result
from lbc_pose.evaluation.report.comparison_page import Comparison

FIRST_KEYS = ("format_version", "frames", "valid_frames", "valid_share", "duration_s", "ms", "source")
STEP = np.array([0, 0.03, 0.04, 0, 0, np.radians(0.2)])


@pytest.fixture(scope="module")
def folders(tmp_path_factory, ship):
    a, b = (tmp_path_factory.mktemp(name) for name in "ab")
    reported(a, ship, estimates(losses=[(0, 0.2, Cause.IDENTITY, "new")]), source="flight")
    flown = estimates(losses=[(3, 4, Cause.PROTECTION, "wrong by {} m")])
    stepped = (replace(each, pose=each.pose and each.pose.stepped(STEP)) for each in flown)
    reported(b, ship, stepped, source="flight", settings={"alert_metres": 1.0})
    return a, b


@pytest.fixture
def copy(folders, tmp_path):
    return shutil.copytree(folders[1], tmp_path / "copy")


def rewrite(folder, change_summary, columns=None):
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps(change_summary(summary)))
    rows = list(csv.reader((folder / "poses.csv").read_text().splitlines()))
    with (folder / "poses.csv").open("w") as file:
        csv.writer(file).writerows(row[:columns] for row in rows)


def entries(*folders):
    return Comparison([Result.load(folder) for folder in folders]).entries


def test_two_settings_on_one_flight(folders, tmp_path, capsys):
    assert main(["compare", *map(str, folders), "--out", str(tmp_path)]) == 0
    figures = json.loads((tmp_path / "comparison.json").read_text(), parse_constant=pytest.fail)
    a, b = figures["results"].values()
    apart = b["against_first"]
    assert figures["one_flight"] and (apart["frames_gained"], apart["frames_lost"]) == (2, 10)
    assert (apart["translation_m"]["max"], apart["rotation_deg"]["median"]) == pytest.approx(
        (0.05, 0.2), 1e-3
    )
    assert a["figures"]["protection_percent"] > 1.5 * b["figures"]["protection_percent"]
    assert "FAIL: The pose was lost for 1.0 s" in capsys.readouterr().out
    assert "alert_metres" in (tmp_path / "comparison.html").read_text("utf-8")


def test_another_flight_with_the_same_stamps_is_not_compared_frame_by_frame(folders, copy):
    rewrite(copy, lambda summary: summary | {"flight_id": "another"})
    assert entries(folders[0], copy)["B"]["against_first"] is None


def test_results_from_before_causes_and_protection_levels_are_compared(folders, copy):
    rewrite(copy, lambda summary: {key: summary[key] for key in FIRST_KEYS}, columns=47)
    new, old = entries(folders[1], copy).values()
    assert old["verdict"]["level"] == "fail" and old["against_first"]["translation_m"]["max"] == 0
    for name in ("longest_loss_s", "touchdown_miss_m", "touchdown_sink_m_s"):
        assert old["figures"][name] == pytest.approx(new["figures"][name], abs=1e-4)
    assert old["figures"]["protection_percent"] is old["figures"]["edge_residual_px"] is None


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("summary.json", None, "not a folder of results"),
        ("poses.csv", None, "no such file"),
        ("summary.json", lambda text: text[:99], "not valid JSON"),
        ("summary.json", lambda text: "[]", "not the summary"),
        ("summary.json", lambda text: text.replace('version": 1', 'version": 9'), "format_version 9"),
        ("summary.json", lambda text: text.replace('"headline"', '"x"'), "altered"),
        ("poses.csv", lambda text: text[: text.rindex("\n", 0, -1)], "119 rows"),
        ("poses.csv", lambda text: text.replace(",0,lost", ",1,lost"), "or a pose"),
    ],
)
def test_bad_results_get_one_line(folders, copy, tmp_path, capsys, name, spoil, words):
    path = copy / name
    path.write_text(spoil(path.read_text())) if spoil else path.unlink()
    assert main(["compare", str(folders[0]), str(copy), "--out", str(tmp_path / "out")]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert words in line and not (tmp_path / "out").exists()
