"""Commands run in this process, and a file for them to read."""

import csv

from lbc_pose.cli.main import main


def run(*words):
    return main(list(map(str, words)))


def replay(recording, out, *more, status=0):
    assert run("replay", recording, "--out", out, "--threads", 1, *more) == status
    with (out / "poses.csv").open() as file:
        return list(csv.DictReader(file))


def written(tmp_path, text):
    (tmp_path / "landing.yaml").write_text(text)
    return tmp_path / "landing.yaml"
