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
        callers = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
        ours = (
            f"{name}:{line}" for name, line in callers if name != __file__ and PACKAGE in Path(name).parents
        )
        if (place := next(ours, "another library")) not in self._told:
            self._told.add(place)
            print(f"lbc-pose: {WARNING}, for {place}", file=sys.stderr)


@contextmanager
def late_code_told() -> Iterator[None]:
    with event.install_listener("numba:compiler_lock", _Teller()):
        yield
