"""An estimator in a process of its own, so that its start-up time and memory are its alone.

It reads pickled requests from its parent, the speed benchmark, and answers on standard output.
"""

import pickle
import re
import sys
import time
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.ship.mesh import load_mesh
from lbc_pose.ship.model import Ship


def serve() -> None:
    folder, finer_mesh, laser = pickle.load(sys.stdin.buffer)
    ship = Ship.load(folder)
    if finer_mesh:
        fingerprint, ship = ship.fingerprint, replace(ship, mesh=load_mesh(finer_mesh))
        _ = ship.fingerprint  # a real start would take this time too
        ship.fingerprint = fingerprint  # the shape is the same, so the weights still fit
    estimator = Estimator(ship, laser, threads=1)
    _answer(None)
    held: deque = deque(maxlen=2)  # or the estimator would free the last image, on its own time
    while request := pickle.load(sys.stdin.buffer):
        ranges, frame = request
        held.append(frame)
        started = time.perf_counter()
        for reading in ranges:
            estimator.add_range(reading)
        valid = estimator.process(frame).valid
        _answer((valid, {"whole frame": 1e3 * (time.perf_counter() - started), **estimator.stage_ms}))
    # Not getrusage, whose peak starts at the parent's.
    _answer(int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024)


def _answer(content: Any) -> None:
    pickle.dump(content, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
