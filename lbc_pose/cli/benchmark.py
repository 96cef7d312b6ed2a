"""`lbc-pose benchmark`."""

import argparse
import importlib
import os
import platform
import sys
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from lbc_pose.cli.options import add_settings, given_settings
from lbc_pose.errors import InputError
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.resources import bundled_ship
from lbc_pose.settings import setting
from lbc_pose.simulation.world import WORLD_HELP, WORLDS


class Benchmark(NamedTuple):
    module: str
    seeds: int
    summary: str
    ship: str = ""  # a bundled one, in place of the default


PUBLISHED = {
    "accuracy": Benchmark("accuracy", 20, "whole approaches against the targets, by range"),
    "stages": Benchmark("stages", 10, "landmark error, and what each stage adds"),
    "consistency": Benchmark("consistency", 50, "errors against reported sigmas, on both renderers"),
    "filter": Benchmark("filtering", 10, "the filter's gain and lag"),
    "motion": Benchmark("motion", 10, "image jumps, dropped frames and steep bank"),
    "faults": Benchmark("faults.campaign", 10, "the fault campaign"),
    "deck": Benchmark("deck", 5, "the deck's forecast and landing window, and the ship's velocity"),
    "speed": Benchmark("speed", 1, "time a frame, start-up and memory"),
}
BENCHMARKS = PUBLISHED | {
    "ship": Benchmark("accuracy", 3, "the accuracy cases, scaled to your own ship"),
    "learning": Benchmark("learning", 60, "cold starts before and after the networks learn from flights"),
    "survey": Benchmark("survey", 8, "what a survey on one approach does for the next"),
    "landing": Benchmark("landing", 100, "a multirotor's landings, in closed loop", "small_ship"),
}


@dataclass(frozen=True)
class Extent:
    seeds: int = setting(0, "How many seeds (default: as published)", 1, 10_000)
    first_seed: int = setting(2000, "Published figures start at 2000, the default; tune below it", 0, 2**31)
    seconds: float = setting(
        0.0, "Length of each clip or fault, for a quicker run (default: as published)", 0.2, 30
    )
    jobs: int = setting(1, "Processes (default: 1); `speed` always uses one", 1, 256)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="benchmark", required=True)
    summaries = {name: benchmark.summary for name, benchmark in BENCHMARKS.items()}
    for name, summary in (summaries | {"all": f"these together: {', '.join(PUBLISHED)}"}).items():
        command = commands.add_parser(name, help=summary, description=summary)
        add_settings(command, Extent, show_defaults=False)
        command.add_argument("--out", type=Path, default=Path("out/benchmark"), help="default: %(default)s")
        command.add_argument("--world", choices=WORLDS, help=f"{WORLD_HELP} (default: ordinary)")
        command.add_argument("--ship", type=Path, required=name == "ship", help="ship folder")
        command.add_argument(
            "--data",
            type=Path,
            default=os.environ.get("LBC_POSE_DATA") or None,
            help="folder with photos/, meshes/, motion/ and calm_motion/ (default: $LBC_POSE_DATA)",
        )
        if name != "all":
            command.add_argument("--only", nargs="+", metavar="TEXT", help="cases whose names contain a TEXT")
    # Its options are read later, as it imports ROS.
    topics = commands.add_parser("topics", help="the ROS graph", add_help=False, prefix_chars="+")
    topics.add_argument("options", nargs=argparse.REMAINDER)


def run(arguments: argparse.Namespace) -> int:
    """Exits with 1 after a misleading pose, an exception, malformed output, or a slow or poor result."""
    if arguments.benchmark == "topics":
        return _run_topics(arguments.options)
    extent = replace(Extent(), **given_settings(arguments, Extent))
    if arguments.data and not arguments.data.is_dir():
        raise InputError(f"{arguments.data}: no such data folder")
    arguments.out.mkdir(parents=True, exist_ok=True)
    names = list(PUBLISHED) if arguments.benchmark == "all" else [arguments.benchmark]
    outcomes = {name: _run_one(name, extent, arguments) for name in names}
    if len(outcomes) > 1:
        totals = _totals(outcomes)
        totals.save(arguments.out / "all", asdict(extent))
        print(totals.markdown())
    return int(any(outcome.failures for outcome in outcomes.values()))


def _run_one(name: str, extent: Extent, arguments: argparse.Namespace) -> Outcome:
    benchmark, started = BENCHMARKS[name], time.monotonic()
    seeds = range(extent.first_seed, extent.first_seed + (extent.seeds or benchmark.seeds))
    only = tuple(vars(arguments).get("only") or ())
    ship = arguments.ship or (bundled_ship(benchmark.ship) if benchmark.ship else None)
    plan = Plan(seeds, ship, arguments.data, extent.jobs, only, extent.seconds or None)
    plan = replace(plan, published_seeds=not extent.seeds)
    if arguments.world:
        plan = replace(plan, world=arguments.world, other_worlds=False)
    outcome = importlib.import_module(f"lbc_pose.evaluation.benchmark.{benchmark.module}").run(plan)
    shortened = f" Shortened to {plan.seconds:g} s." if plan.seconds else ""
    world = "" if plan.other_worlds else f" The {plan.world} world."
    outcome.notes.append(f"Seeds {seeds[0]} to {seeds[-1]}.{world}{shortened}")
    wall_s = round(time.monotonic() - started, 1)
    settings = asdict(plan) | {"seeds": list(seeds), "machine": platform.machine(), "wall_s": wall_s}
    outcome.save(arguments.out / name, settings | {"ship_fingerprint": plan.ship.fingerprint})
    print(outcome.markdown(), end="\n\n", flush=True)
    print(f"{name}: {wall_s:.0f} s; saved as {arguments.out / name}.json and .md", file=sys.stderr)
    return outcome


def _totals(outcomes: dict[str, Outcome]) -> Outcome:
    rows: list[dict] = [
        {
            "Benchmark": name,
            "Frames": each.frames,
            "Renderings": each.renderings,
            "Misleading": each.misleading,
        }
        for name, each in outcomes.items()
        if each.frames
    ]
    sums = {column: sum(row[column] for row in rows) for column in ("Frames", "Misleading")}
    # Benchmarks share seeds, and so some frames: their renderings do not add up.
    return Outcome([Table("Frames scored", [*rows, {"Benchmark": "all", **sums}])])


def _run_topics(options: list[str]) -> int:
    module = importlib.import_module("lbc_pose.cli.benchmark_topics")
    parser = argparse.ArgumentParser(prog="lbc-pose benchmark topics")
    module.add_arguments(parser)
    return module.run(parser.parse_args(options)) or 0
