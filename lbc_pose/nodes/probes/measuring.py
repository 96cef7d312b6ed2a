"""Measurements of a running graph, through its topics: latency, restarts and memory."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from lbc_pose.collector import collector_paused
from lbc_pose.errors import InputError
from lbc_pose.evaluation.metrics import exceeds_limits
from lbc_pose.formats.messages import pose_from, stamp_ns_of
from lbc_pose.measurements import NS_PER_S
from lbc_pose.nodes.graphs.landing import ReplayOptions, replay_graph
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.probes.observer import ObservedGraph, observed
from lbc_pose.nodes.runtime.diagnostics import DIAGNOSTICS, ERROR
from lbc_pose.nodes.runtime.playback import Start

PATIENCE_S = 30.0
SPARE_READY_S = 3.0
STEADY_S = 1.0  # of valid guidance, before a node is killed and before it counts as recovered


@dataclass(frozen=True)
class Flow:
    pose_ms: np.ndarray  # from when an image was due to when its valid pose arrived
    estimate_ms: np.ndarray  # the same for every frame that came through, valid or not


@dataclass(frozen=True)
class Restart:
    """Seconds from the kill."""

    node: str
    last_valid_s: float | None  # the last valid guidance before the gap; None if there was no gap
    valid_again_s: float | None
    running_again_s: float
    reason: str  # the one that guidance gave most
    poses: int
    misleading: int


def measure_flow(recording: Path, speed: float, one_process: bool, log: Any) -> Flow:
    """Plays the recording once. Faster than real time it runs on simulated time, so the motion stays real."""
    options = ReplayOptions(
        recording=recording, speed=speed, use_sim_time=speed != 1, one_process=one_process, respawn=False
    )
    # A collection over the messages kept here would stall this subscriber, and count as the graph's latency.
    with collector_paused(), observed(replay_graph(options), log) as run:
        starts, poses = run.observer.collect(topics.PLAYBACK_START), run.observer.collect(topics.POSE)
        estimates = run.observer.collect(topics.ESTIMATE)
        if run.spin() or not starts:
            raise InputError(f"the graph stopped early: see {log.name}")

    def latencies(received: list[tuple[int, Any]]) -> np.ndarray:
        start, stamps = Start.of(starts[0][1]), (stamp_ns_of(message.header) for _, message in received)
        due = [start.due_ns(stamp, speed) if options.use_sim_time else stamp for stamp in stamps]
        return np.array([at - due_ns for (at, _), due_ns in zip(received, due, strict=True)]) / 1e6

    return Flow(latencies(poses), latencies(estimates))


def measure_restarts(run: ObservedGraph, nodes: Iterable[str]) -> list[Restart]:
    """Kills each of `nodes` in turn, without warning, once a playback graph tracks and has its spare."""
    collect = run.observer.collect
    guidance, poses, truths = collect(topics.GUIDANCE), collect(topics.POSE), collect(topics.TRUTH)
    diagnostics = collect(DIAGNOSTICS)

    def wait_until_steady(since_ns: int) -> None:
        def steady() -> bool:
            spell = _last_valid_spell(guidance)
            return bool(spell) and spell[-1] - max(spell[0], since_ns) > STEADY_S * NS_PER_S

        _wait(run, steady, "valid guidance")

    def wait_for_spare() -> None:
        if run.supervisor.wants_spare:
            _wait(run, lambda: run.supervisor.spare, "the spare")
            _wait(run, partial(_is_past, time.monotonic() + SPARE_READY_S), "its imports")
            wait_until_steady(0)

    def restart(node: str) -> Restart:
        wait_for_spare()
        killed_ns, killed = time.time_ns(), run.supervisor.children[node]
        killed.kill()
        _wait(run, lambda: run.supervisor.children[node] is not killed, f"{node} to be started")
        diagnostics.clear()
        _wait(run, lambda: any(f"/{node}:" in array.status[0].name for _, array in diagnostics), node)
        running_ns = time.time_ns()
        wait_until_steady(running_ns)
        since = [(at, array.status[0]) for at, array in guidance if at > killed_ns]
        valid_ns = [killed_ns, *(at for at, status in since if status.level != ERROR)]
        longest = int(np.argmax(np.diff(valid_ns)))
        before, after = ((at - killed_ns) / NS_PER_S for at in valid_ns[longest : longest + 2])
        reasons = [status.message for at, status in since if status.level == ERROR and at > valid_ns[longest]]
        gap: tuple[float | None, float | None] = before, after
        if not reasons and node != "landing_guidance":
            gap = None, None
        truth_at = {stamp_ns_of(truth.header): truth.pose for _, truth in truths}
        wrong = [
            exceeds_limits(_pose(pose.pose.pose), _pose(truth_at[stamp_ns_of(pose.header)]))
            for at, pose in poses
            if at > killed_ns and stamp_ns_of(pose.header) in truth_at
        ]
        return Restart(
            node, *gap, (running_ns - killed_ns) / NS_PER_S, mode(reasons or [""]), len(wrong), sum(wrong)
        )

    run.spin(until=lambda: truths)
    wait_until_steady(0)
    return [restart(node) for node in nodes]


def measure_memory(run: ObservedGraph, minutes: float, samples: int) -> tuple[dict[str, list[float]], int]:
    """Each process's resident megabytes at even steps after the start, and the number of poses published."""
    run.observer.watch(topics.POSE, lambda message: None)
    poses = run.observer.inputs[-1]
    run.spin(until=lambda: poses.count)
    started = time.monotonic()
    megabytes: dict[str, list[float]] = {name: [] for name in run.supervisor.children}
    for elapsed_s in np.linspace(0, 60 * minutes, samples + 1)[1:]:
        if run.spin(until=partial(_is_past, started + elapsed_s)) is not None:
            raise InputError("a node died during the memory test")
        for name, child in run.supervisor.children.items():
            pages = int(Path(f"/proc/{child.pid}/statm").read_text().split()[1])
            megabytes[name].append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
    return megabytes, poses.count


def _last_valid_spell(guidance: list[tuple[int, Any]]) -> list[int]:
    spell: list[int] = []
    for at, array in reversed(guidance):
        if array.status[0].level == ERROR:
            break
        spell.append(at)
    return spell[::-1]


def _wait(run: ObservedGraph, condition: Any, what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    if run.spin(until=lambda: condition() or _is_past(deadline)) is not None or not condition():
        raise InputError(f"waited in vain for {what}")


def _is_past(moment: float) -> bool:
    return time.monotonic() >= moment


def _pose(message: Any) -> Any:
    return pose_from(message.position, message.orientation)
