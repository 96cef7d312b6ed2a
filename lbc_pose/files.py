"""File plumbing shared by every reader and writer."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml

from lbc_pose.errors import InputError

MAX_YAML_BYTES = 4 << 20
SCRATCH_PREFIX, SCRATCH_SUFFIX, SCRATCH_LOCK = ".lbc_pose-", ".partial", ".lock"

# Within `written_together`: the scratch file of each finished path, and what removes their folders.
_finished: ContextVar[tuple[dict[Path, Path], ExitStack] | None] = ContextVar("finished", default=None)


class _Loader(yaml.SafeLoader):
    """Refuses two values for one name, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        given: dict[str, Any] = {}
        for key, value in node.value:
            name, content = str(key.value), self.construct_object(value, deep=True)
            if name in given and name != "<<" and given[name] != content:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} gives {name!r} a second value")
            given[name] = content
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 reads 010 as 8 and 1:30 as 90. As text, each is read as what its user needs."""
        return node.value if re.search(r"^[-+]?0[\d_]|:", node.value) else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder, locked while in use. If its process is killed, the next one in `parent` removes it."""
    _remove_abandoned(parent.absolute())
    with (
        TemporaryDirectory(SCRATCH_SUFFIX, SCRATCH_PREFIX, parent) as name,
        Path(name, "new").open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(lock.name).rename(Path(name, SCRATCH_LOCK))  # so nobody finds it before it is held
        yield Path(name)


@cache  # once a folder, which may hold an image for every frame
def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{SCRATCH_PREFIX}*{SCRATCH_SUFFIX}"):
        with suppress(OSError), (folder / SCRATCH_LOCK).open("r+") as lock:  # in use, or another user's
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which replaces `path` only if the block succeeds."""
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch = stack.enter_context(scratch_folder(path.parent)) / path.name
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from error
        yield scratch
        with written_together() as (finished, clean_up):
            finished[path] = scratch
            clean_up.push(stack.pop_all())


@contextmanager
def written_together() -> Iterator[tuple[dict[Path, Path], ExitStack]]:
    """No `atomic_path` that ends in this block takes effect until all of the block has succeeded."""
    if outer := _finished.get():
        yield outer
        return
    finished: dict[Path, Path] = {}
    with ExitStack() as clean_up:
        clean_up.callback(_finished.reset, _finished.set((finished, clean_up)))
        yield finished, clean_up
        for path in filter(Path.is_file, finished):  # or a power loss could take the old and the new
            with finished[path].open("rb") as file:
                os.fsync(file)
        # New names first: only they can need space, or find a folder in their way.
        for path in sorted(finished, key=Path.is_file):
            finished[path].replace(path)


def drop_unfinished_line(path: Path) -> None:
    """A power loss may leave half a row at the end of a file that is being added to."""
    with path.open("r+b") as file:
        file.truncate(file.read().rfind(b"\n") + 1)


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML mapping, with its top-level keys in lower case."""
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path}: larger than the {MAX_YAML_BYTES >> 20} MB limit for YAML files")
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected 'name: value' lines")
    return lower_keys(content, path)


def lower_keys(content: dict, where: object) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in content.items():
        if (name := str(key).lower()) in lowered and lowered[name] != value:
            raise InputError(f"{where}: {name!r} has two values, in different letter case")
        lowered[name] = value
    return lowered


def write_yaml(path: Path, content: dict[str, Any]) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(yaml.safe_dump(content, sort_keys=False, default_flow_style=None), "utf-8")


def finite_numbers(value: Any, count: int, what: str) -> np.ndarray:
    """`count` finite numbers out of a parsed value; `what` names the file and key in the error."""
    try:
        numbers = np.array(value, dtype=float).reshape(count)
        if np.isfinite(numbers).all():
            return numbers
    except (TypeError, ValueError):
        pass
    expected = "a number" if count == 1 else f"a list of {count} numbers"
    raise InputError(f"{what} is missing" if value is None else f"{what} must be {expected}, not {value!r}")
