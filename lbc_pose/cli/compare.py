"""`lbc-pose compare`."""

import argparse
import json
from pathlib import Path

from lbc_pose.errors import InputError
from lbc_pose.evaluation.comparison import Result
from lbc_pose.evaluation.report.charts import COLOURS
from lbc_pose.evaluation.report.comparison_page import Comparison
from lbc_pose.evaluation.report.writer import SUMMARY
from lbc_pose.evaluation.summary import printable
from lbc_pose.files import atomic_path, written_together

PAGE, FIGURES = "comparison.html", "comparison.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", type=Path, nargs="+", help=f"2 to {len(COLOURS)} folders that replay or demo wrote"
    )
    parser.add_argument("--out", type=Path, required=True, help=f"folder for {PAGE} and {FIGURES}")


def run(arguments: argparse.Namespace) -> None:
    if not 2 <= len(arguments.results) <= len(COLOURS):
        raise InputError(f"compare takes 2 to {len(COLOURS)} result folders, not {len(arguments.results)}")
    try:
        comparison = Comparison([Result.load(folder) for folder in arguments.results])
        files = {PAGE: comparison.page(), FIGURES: json.dumps(comparison.figures(), indent=2) + "\n"}
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"a {SUMMARY} has been altered ({error!r}): replay its flight again") from error
    with written_together():
        for name, text in files.items():
            with atomic_path(arguments.out / name) as scratch:
                scratch.write_text(text, "utf-8", "replace")
    print(printable(f"{comparison.text()}\n{'Report':<32}{arguments.out / PAGE}"))
