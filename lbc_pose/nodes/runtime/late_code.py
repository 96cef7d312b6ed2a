"""Tells of code that is compiled or loaded while frames wait. A node's constructor must have run it."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from numba.core import event

from lbc_pose.code_cache import PACKAGE

WARNING = "code was compiled or loaded in flight"


class _Teller(event.Listener):
    def __init__(self) -> None:
        self._told: set[str] = set()

    def on_start(self, started: event.Event) -> None:
        pass

    def on_end(self, ended: event.Event) -> None:
        callers = (Path(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(None))
        ours = [path.relative_to(PACKAGE) for path in callers if path.is_relative_to(PACKAGE)]
        names = ", ".join(dict.fromkeys(str(path) for path in ours if not path.match("runtime/*")))
        if names not in self._told and "simulation/" not in names:  # a simulated world may wait
            self._told.add(names)
            print(f"lbc-pose: {WARNING}, for {names or 'another library'}", file=sys.stderr)


@contextmanager
def late_code_told() -> Iterator[None]:
    with event.install_listener("numba:compiler_lock", _Teller()):
        yield
