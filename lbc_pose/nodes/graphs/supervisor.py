"""Starts a graph's processes, and keeps them running, where `ros2 launch` is not installed."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from lbc_pose.nodes.graphs.graph import RECORDER, Graph, Process

POLL_S = 0.02
SPARE_AFTER_S = 5.0  # from the last node's start, which its imports must not slow
STOP_TIMEOUT_S = 8.0
PROVEN_S = 60.0
MAX_FALSE_STARTS = 5


class Lives:
    """Of one process. Once it has run for `PROVEN_S`, the aircraft may be flying: it is never given up."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._born_at = time.monotonic()
        self._deaths, self._proven = 0, False

    def lose_one(self) -> bool:
        """Whether that was the last, which is then said."""
        now = time.monotonic()
        self._proven |= now - self._born_at >= PROVEN_S
        self._born_at, self._deaths = now, self._deaths + 1
        if self._proven or self._deaths < MAX_FALSE_STARTS:
            return False
        print(f"lbc-pose: {self._name} died soon after each of {self._deaths} starts", file=sys.stderr)
        return True


class Losses:
    """The processes that have been given up. A graph with several cameras goes on while one is left."""

    def __init__(self, processes: list[Process]) -> None:
        self._cameras = {process.camera for process in processes if process.camera}

    def ends_graph(self, process: Process, status: int) -> bool:
        if process.name == RECORDER:
            print(f"lbc-pose: {RECORDER} has ended; going on without recording", file=sys.stderr)
            return False
        if not process.camera or (status == 0 and process.ends_graph):
            return True
        if process.camera in self._cameras and len(self._cameras) > 1:
            print(
                f"lbc-pose: {process.name} has ended; going on without the camera {process.camera!r}",
                file=sys.stderr,
            )
        self._cameras.discard(process.camera)
        return not self._cameras


class Supervisor:
    """A context manager. Call `poll` every `POLL_S`."""

    def __init__(self, graph: Graph, log: Any = None) -> None:
        """`log` is an open file for the nodes' output; by default they share ours."""
        self.children: dict[str, subprocess.Popen] = {}
        self.spare: subprocess.Popen | None = None
        self.wants_spare = graph.options.respawn and graph.options.spare
        self._started_at = time.monotonic()
        self._graph, self._log = graph, log
        self._processes = graph.processes
        self._lives = {process.name: Lives(process.name) for process in self._processes}
        self._losses = Losses(self._processes)

    def __enter__(self) -> Supervisor:
        for process in self._processes:
            self._start(process)
        return self

    def __exit__(self, *error: Any) -> None:
        if self.spare and self.spare.stdin:
            self.spare.stdin.close()  # it ends by itself, and frees its shared memory
        for child in self.children.values():
            child.terminate()
        deadline = time.monotonic() + STOP_TIMEOUT_S
        for child in filter(None, (*self.children.values(), self.spare)):
            try:
                child.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()

    def poll(self) -> int | None:
        """The graph's exit status once it has ended."""
        for process in [*self._processes]:
            name = process.name
            status = self.children[name].poll()
            if status is None:
                continue
            if process.is_final(status) or not self._graph.options.respawn:
                outcome = int(status != 0)
            elif self._lives[name].lose_one():
                outcome = 1
            else:
                print(f"lbc-pose: {name} ended with status {status}; starting it again", file=sys.stderr)
                self._start(process)
                continue
            if self._losses.ends_graph(process, status):
                return outcome
            self._processes.remove(process)
        self._keep_spare()
        return None

    def _start(self, process: Process) -> None:
        spare, self.spare, self._started_at = self.spare, None, time.monotonic()
        if spare and _tell(spare, [process.executable, *process.arguments], last=True):
            self.children[process.name] = spare
        else:
            self.children[process.name] = self._run(process.executable, process.arguments)

    def _keep_spare(self) -> None:
        if self.wants_spare and not self.spare and time.monotonic() - self._started_at > SPARE_AFTER_S:
            self.spare = self._run("runtime.spare", (), subprocess.PIPE)
            _tell(self.spare, [*self._graph.parameters])

    def _run(self, module: str, arguments: tuple[str, ...], stdin: int | None = None) -> subprocess.Popen:
        # Import this copy of the package, and nothing from the folder that we happen to be started in.
        path = f"import sys; sys.path = [*filter(None, sys.path), {str(Path(__file__).parents[3])!r}]"
        code = f"{path}; from lbc_pose.nodes.{module} import main; sys.exit(main())"
        return subprocess.Popen(
            [sys.executable, "-c", code, *arguments],
            bufsize=0,
            env=os.environ | self._graph.environment,
            stdin=stdin,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C reaches us alone, and we stop them in order
        )


def _tell(spare: subprocess.Popen, words: list[str], last: bool = False) -> bool:
    """Whether it is alive to hear them."""
    assert spare.stdin
    with suppress(BrokenPipeError):
        spare.stdin.write(f"{json.dumps(words)}\n".encode())
    if last:
        spare.stdin.close()
    return spare.poll() is None


def stop_on_hangup() -> None:
    """Make a closed terminal and `kill` act like Ctrl-C, so that no node is left behind."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as `nohup` leaves it
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def run_graph(graph: Graph) -> int:
    stop_on_hangup()
    with Supervisor(graph) as supervisor:
        try:
            while (status := supervisor.poll()) is None:
                time.sleep(POLL_S)
        except KeyboardInterrupt:
            return 0
    return status
