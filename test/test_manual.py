"""The manual's links and commands, against the repository as it is."""

import importlib
import re
import shlex
from pathlib import Path

import pytest

from lbc_pose.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_pages_that_the_code_names_exist():
    patterns = "lbc_pose/**/*.py", "config/*", "firmware/gimbal/*", "package.xml"
    texts = "".join(path.read_text("utf-8") for pattern in patterns for path in ROOT.glob(pattern))
    named = {ROOT / name for name in re.findall(r"docs/\w+\.md", texts)}
    assert named and named <= {*PAGES}


def test_commands_take_the_options_that_are_shown(monkeypatch):
    pytest.importorskip("rclpy", reason="needs ROS 2 or the standalone extra")
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    lines = re.findall(r"^lbc-pose (.*)", manual, re.MULTILINE)
    lines += re.findall(r"`lbc-pose ([\w ]+ --(?!help)[^`]*)`", manual)
    assert lines
    for line in lines:
        words = shlex.split(line, comments=True)
        monkeypatch.setattr(importlib.import_module(f"lbc_pose.cli.{words[0]}"), "run", lambda _: 0)
        assert main(words) == 0, line
