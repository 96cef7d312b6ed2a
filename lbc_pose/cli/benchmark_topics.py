"""`lbc-pose benchmark topics`: the ROS graph measured from outside, on recorded frames."""

import argparse
import tempfile
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.cli import simulate
from lbc_pose.cli.options import add_settings, given_settings
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.nodes.graphs.graph import needing_ros
from lbc_pose.nodes.graphs.landing import SENSORS, STAGES, ReplayOptions, replay_graph
from lbc_pose.nodes.graphs.supervisor import stop_on_hangup
from lbc_pose.settings import setting
from lbc_pose.simulation.world import WORLD_HELP, WORLDS

with needing_ros():
    from lbc_pose.nodes.probes.bare_hop import bare_hop_ms
    from lbc_pose.nodes.probes.measuring import measure_flow, measure_memory, measure_restarts
    from lbc_pose.nodes.probes.observer import observed, use_private_domain

SHAPE, FAST_RATE = (1024, 1280), 60
SPEEDS = (1, 2, 3, 4, 6, 10)
OVERLOADED = 0.9  # the rates stop rising once less than this share of the frames comes through
MEMORY_SAMPLES = 6


@dataclass(frozen=True)
class Extent:
    seed: int = setting(2000, "Draws the approach", 0, 2**31)
    frames: int = setting(600, "Length of the recording", 60, 10_000)
    minutes: float = setting(30.0, "Length of the memory test", 0.01, 1440)
    world: str = setting("ordinary", WORLD_HELP, choices=WORLDS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("part", nargs="?", choices=PARTS, default="latency", help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("out/benchmark"), help="default: %(default)s")
    parser.add_argument(
        "--cache", type=Path, help="keep the rendered frames in this folder, for the next run"
    )
    add_settings(parser, Extent)


def run(arguments: argparse.Namespace) -> int:
    extent = Extent(**given_settings(arguments, Extent))
    measure, rate = PARTS[arguments.part]
    stem = arguments.out / f"topics_{arguments.part}"
    arguments.out.mkdir(parents=True, exist_ok=True)
    stop_on_hangup()
    with tempfile.TemporaryDirectory() as scratch, stem.with_suffix(".log").open("w") as log:
        outcome = measure(_recording(arguments.cache or Path(scratch), rate, extent), extent, log)
    outcome.save(stem, asdict(extent))
    print(outcome.markdown())
    return int(bool(outcome.failures))


def _recording(cache: Path, rate: int, extent: Extent) -> Path:
    """The reference approach in 8-bit grey, flown slowly enough to last."""
    folder = cache / f"{extent.world}_seed_{extent.seed}_{extent.frames}_frames_{rate}_hz"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        speed = min(60.0, 1490 * rate / extent.frames)
        parser, partial = argparse.ArgumentParser(), Path(tempfile.mkdtemp(dir=cache))
        simulate.add_arguments(parser)
        words = (
            f"--grey --seed {extent.seed} --max-frames {extent.frames} --frame-rate {rate} --speed {speed}"
        )
        with redirect_stdout(None):
            simulate.run(parser.parse_args([*words.split(), "--world", extent.world, "--out", str(partial)]))
        partial.rename(folder)
    return folder


def _latency(recording: Path, extent: Extent, log: Any) -> Outcome:
    def row(path: str, rate: int, through: int, ms: np.ndarray, **more: int) -> dict[str, Any]:
        median, p99 = np.percentile(ms, (50, 99)).tolist() if len(ms) else (np.nan, np.nan)
        return {
            "Path": path,
            "Hz": rate,
            "Median, ms": median,
            "p99, ms": p99,
            "Dropped": extent.frames - through,
            **more,
        }

    use_private_domain()
    rows = []
    for tuned in (False, True):
        ms = bare_hop_ms(SHAPE, FAST_RATE, extent.frames, tuned)
        rows.append(row("Bare image hop" + tuned * ", our allocator settings", FAST_RATE, len(ms), ms))
    for one_process in (False, True):
        for speed in SPEEDS:
            flow = measure_flow(recording, speed, one_process, log)
            path, through = "One process" if one_process else "Separate processes", len(flow.estimate_ms)
            rows.append(row(path, FAST_RATE * speed, through, flow.pose_ms, Valid=len(flow.pose_ms)))
            if through < OVERLOADED * extent.frames:
                break
    return Outcome([Table(f"Image to filtered pose, {extent.frames} frames", rows)])


def _restarts(recording: Path, extent: Extent, log: Any) -> Outcome:
    with observed(
        replay_graph(ReplayOptions(recording=recording, use_sim_time=False, loop=True)), log
    ) as graph:
        restarts = measure_restarts(graph, (*SENSORS, *STAGES))
    names = ("Killed", "Last valid, s", "Valid again, s", "Running again, s", "Reason", "Poses", "Misleading")
    rows = [dict(zip(names, asdict(restart).values(), strict=True)) for restart in restarts]
    failures = [f"misleading poses after {restart.node} died" for restart in restarts if restart.misleading]
    return Outcome([Table("One node killed in mid-approach", rows)], failures=failures)


def _memory(recording: Path, extent: Extent, log: Any) -> Outcome:
    options = ReplayOptions(recording=recording, use_sim_time=False, loop=True, respawn=False)
    with observed(replay_graph(options), log) as graph:
        megabytes, poses = measure_memory(graph, extent.minutes, MEMORY_SAMPLES)
    times = [f"{extent.minutes * (index + 1) / MEMORY_SAMPLES:.3g} min" for index in range(MEMORY_SAMPLES)]
    rows = [{"Node": node, **dict(zip(times, sizes, strict=True))} for node, sizes in megabytes.items()]
    return Outcome([Table("Resident memory, MB", rows)], notes=[f"{poses:,} valid poses."])


# What measures each part, and its frame rate.
PARTS = {"latency": (_latency, FAST_RATE), "restarts": (_restarts, 20), "memory": (_memory, 10)}
