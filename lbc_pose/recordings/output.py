"""The life cycle that every writer shares."""

from contextlib import ExitStack
from typing import Any, Self

from lbc_pose.files import written_together


class Output:
    """A context manager. `_finish` runs only if the block succeeds; `_stack` unwinds either way."""

    def __init__(self) -> None:
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        if error[0] is not None:
            self._stack.__exit__(*error)
            return
        with written_together(), self._stack:
            self._finish()

    def _finish(self) -> None:
        pass
