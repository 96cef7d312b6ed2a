"""Time a frame, start-up time and peak memory, for several image sizes and two meshes."""

import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.acquisition.solver import PoseSolver
from lbc_pose.estimation.tracker import Tracker
from lbc_pose.evaluation.benchmark.harness.clips import Clip, Step
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan, use_one_thread
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Laser
from lbc_pose.perception.detector import LandmarkDetector
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.mesh import Mesh, save_mesh
from lbc_pose.ship.model import Ship

SECONDS, HOVER_RANGE = 6.0, 6.0
SIZES = {
    f"{width}×{height}": (width, height)
    for width, height in ((640, 512), (1280, 1024), (1920, 1200), (4096, 3000))
}
FINE_TRIANGLES = 200_000
ACQUIRED_FRAMES, ACQUIRED_REPEATS = 10, 5


def _hover(plan: Plan, seed: int) -> Clip:
    clip = Clip.of(Ship.load(bundled_ship("small_ship")), "small_ship", seed, world=plan.world)
    still = replace(clip.scenario, start_range=HOVER_RANGE, speed=0.0, duration=plan.seconds or SECONDS)
    return replace(clip, scenario=still)


def _empty_sea(plan: Plan, seed: int) -> Clip:
    clip = Clip.of(plan.ship, "reference", seed, seconds=plan.seconds or SECONDS, world=plan.world)
    return replace(clip, edit=lambda scene: replace(scene, ships=()))


SCENES = {"Hover by the small ship": _hover, "Empty sea": _empty_sea}


class _Probe:
    """The parent's side of `probe.py`. The two take turns, so they never compete for a core."""

    def __init__(self, stack: ExitStack, plan: Plan, mesh: Path | None, laser: Laser | None) -> None:
        started, pipe = time.perf_counter(), subprocess.PIPE
        command = [sys.executable, "-m", f"{__package__}.harness.probe"]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._process: Any = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment)
        )
        self.ask((plan.ship_folder, mesh, laser))
        self.ready_s = time.perf_counter() - started

    def ask(self, request: Any) -> Any:
        pickle.dump(request, self._process.stdin, protocol=5)
        self._process.stdin.flush()
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            raise InputError("the estimator's process stopped; its own message is above") from None


def run(plan: Plan) -> Outcome:
    """One job at a time, whatever the plan allows: a second would disturb the timings."""
    use_one_thread()
    overall, stages, acquisition = [], [], []
    chosen = plan.chosen([*SIZES, *SCENES])
    with tempfile.TemporaryDirectory() as folder:
        fine, fine_path = subdivided(plan.ship.mesh, FINE_TRIANGLES), Path(folder, "fine.ply")
        save_mesh(fine, fine_path)
        meshes = {len(plan.ship.mesh.faces): None, len(fine.faces): fine_path}
        with ExitStack() as stack:  # fills the caches, so that the starts below are warm
            _Probe(stack, plan, None, Laser()).ask(None)
        for size in (name for name in chosen if name in SIZES):
            flights = [_fly(plan, SIZES[size], list(meshes.values()), seed) for seed in plan.seeds]
            for number, triangles in enumerate(meshes):
                ready_s, answers, peaks = zip(*(probes[number] for probes, _ in flights), strict=True)
                label = {"Image": size, "Triangles": triangles}
                frames = [answer for flight in answers for answer in flight]
                tracked = [ms["whole frame"] for valid, ms in frames if valid]
                overall.append(
                    label
                    | {"Valid %": 100 * len(tracked) / len(frames), **_spread("Tracked frame", tracked)}
                    | {"Every frame, mean ms": float(np.mean([ms["whole frame"] for _, ms in frames]))}
                    | {
                        "First valid pose s": max(map(_first_pose_s, ready_s, answers)),
                        "Peak MB": max(peaks) / 1e6,
                    }
                )
                stages.append(label | _stage_columns([ms for _, ms in frames]))
            rough, refined = np.concatenate([times for _, times in flights]).reshape(-1, 2).T
            acquisition.append(
                {"Image": size, **_spread("Solver's pose", rough), **_spread("Refined pose", refined)}
            )
    tables = [
        Table("The estimator's process, one thread", overall),
        Table("Stages, median / p99 ms of the frames in which each runs", stages),
        Table("Detection to first pose, two threads", acquisition),
        Table("Other scenes, every frame", [_scene(plan, name) for name in chosen if name in SCENES]),
    ]
    return Outcome([table for table in tables if table.rows])


def _scene(plan: Plan, name: str) -> dict[str, Any]:
    times = []
    for seed in plan.seeds:
        clip = SCENES[name](plan, seed)
        with ExitStack() as stack:
            probe = _Probe(stack, replace(plan, ship_folder=clip.ship.folder), None, clip.approach.laser)
            times += [probe.ask((step.ranges, step.frame))[1]["whole frame"] for step in clip]
            probe.ask(None)
    return {"Scene": name, "Mean ms": float(np.mean(times)), **_spread("Frame", times)}


def subdivided(mesh: Mesh, least_triangles: int) -> Mesh:
    """The same surface, with each triangle cut into n × n."""
    n = math.ceil(math.sqrt(least_triangles / len(mesh.faces)))
    grid = [(i, j) for i in range(n + 1) for j in range(n + 1 - i)]
    at = {point: index for index, point in enumerate(grid)}
    pattern = [(at[i, j], at[i + 1, j], at[i, j + 1]) for i, j in grid if i + j < n]
    pattern += [(at[i + 1, j], at[i + 1, j + 1], at[i, j + 1]) for i, j in grid if i + j < n - 1]
    weights = np.array([(n - i - j, i, j) for i, j in grid]) / n
    faces = len(grid) * np.arange(len(mesh.faces))[:, None, None] + pattern
    vertices = (weights @ mesh.vertices[mesh.faces]).reshape(-1, 3)
    return Mesh(vertices, faces.reshape(-1, 3).astype(np.int32), mesh.colours.repeat(n * n, axis=0))


def _fly(
    plan: Plan, size: tuple[int, int], meshes: list[Path | None], seed: int
) -> tuple[list[tuple], np.ndarray]:
    """The field of view is the reference one at every size, so the ship grows with the image."""
    clip = Clip.of(plan.ship, "reference", seed, seconds=plan.seconds or SECONDS, world=plan.world)
    usual = clip.scenario.camera
    camera = Camera.pinhole(*size, usual.fx * size[0] / usual.width)
    clip = replace(clip, scenario=replace(clip.scenario, camera=camera), place=2 / 3)
    last_steps: deque[Step] = deque(maxlen=ACQUIRED_FRAMES)
    with ExitStack() as stack:
        probes = [_Probe(stack, plan, mesh, clip.approach.laser) for mesh in meshes]
        answers = []
        for step in clip:
            answers.append([probe.ask((step.ranges, step.frame)) for probe in probes])
            last_steps.append(step)
        columns = zip(probes, zip(*answers, strict=True), strict=True)
        results = [(probe.ready_s, column, probe.ask(None)) for probe, column in columns]
    return results, _acquire(plan.ship, clip.approach.laser, list(last_steps))


def _acquire(ship: Ship, laser: Laser | None, steps: list[Step]) -> np.ndarray:
    """Milliseconds from a frame to the solver's pose, and to a new tracker's, where there is one."""
    detector, times = LandmarkDetector(ship, threads=2), []
    for step in steps * ACQUIRED_REPEATS:
        solver, tracker = PoseSolver(ship, laser), Tracker(ship, laser)
        for reading in step.ranges:
            solver.add_range(reading)
        started = time.perf_counter()
        candidates = solver.solve(detector.search(step.frame))
        solved = time.perf_counter()
        for pose in candidates.poses[:1]:
            tracker.start(pose)
        if tracker.track(step.frame).pose is not None:
            times.append((solved - started, time.perf_counter() - started))
    return 1e3 * np.reshape(times, (-1, 2))


def _first_pose_s(ready_s: float, answers: list[tuple[bool, dict[str, float]]]) -> float:
    """From the launch of the process, with frames arriving as fast as it takes them."""
    for valid, ms in answers:
        ready_s += ms["whole frame"] / 1e3
        if valid:
            return ready_s
    return math.inf


def _spread(name: str, ms: Any) -> dict[str, float]:
    median, p99 = np.percentile(ms, (50, 99)) if len(ms) else (np.nan, np.nan)
    return {f"{name}, median ms": float(median), f"{name}, p99 ms": float(p99)}


def _stage_columns(frames: list[dict[str, float]]) -> dict[str, str]:
    names = dict.fromkeys(name for ms in frames for name in ms if name != "whole frame")
    spreads = {name: _spread(name, [ms[name] for ms in frames if name in ms]) for name in names}
    return {name: " / ".join(f"{ms:.2f}" for ms in spread.values()) for name, spread in spreads.items()}
