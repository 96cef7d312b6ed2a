"""`lbc-pose demo`."""

import argparse
from pathlib import Path

from lbc_pose.evaluation.report.writer import REPORT
from lbc_pose.evaluation.summary import summary_text
from lbc_pose.nodes.graphs.graph import needing_ros
from lbc_pose.nodes.graphs.landing import SimulationOptions
from lbc_pose.nodes.graphs.supervisor import stop_on_hangup
from lbc_pose.settings import limits_of, make_settings

OPTIONS = ("scenario", "world", "seed", "frames", "ship")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("out/demo"), help="folder for the results")
    for name in OPTIONS:
        limits = limits_of(SimulationOptions)[name]
        parser.add_argument(f"--{name}", choices=limits.choices or None, help=limits.description)
    parser.add_argument("--one-process", action="store_true", help="run all nodes in one process")


def run(arguments: argparse.Namespace) -> None:
    given = {name: value for name in (*OPTIONS, "one_process") if (value := getattr(arguments, name))}
    options = make_settings(SimulationOptions, {**given, "namespace": "demo", "respawn": False})
    with needing_ros():
        from lbc_pose.nodes.probes.demonstration import demonstrate
    stop_on_hangup()
    print("Starting the nodes. The first run compiles their code, which takes a minute or so.", flush=True)
    summary = demonstrate(options, arguments.out)
    rates = summary["topics"]
    print(summary_text(summary))
    print(f"{'Images, poses':<30}{rates['image_hz']:.1f} Hz, {rates['estimate_hz']:.1f} Hz")
    print(f"{'Report':<30}{arguments.out / REPORT}")
