"""Keeps compiled code between starts, also where the installation or the home folder is read-only.

Numba's `cache=True` watches only a function's own file, reads only folders that it can write, trusts any of
them, and loads damaged code. So it gets a folder that is this process's alone. That folder is filled from a
zip file, which has checksums and is named by all the sources that went into it.
"""

import fcntl
import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numba
import numpy as np
from numba.core import event

PACKAGE = Path(__file__).resolve().parent
TEMPORARY = ("/var/tmp", "/tmp", "/dev/shm")  # the longest-lived first
ROOM_BYTES = 30e6  # numba raises if it cannot save what it has compiled
IMPORT = re.compile(r"^from (lbc_pose\S*) import (\([^)]*|.*)", re.MULTILINE)


def cached_njit(function: Callable, **options: Any) -> Any:
    if (workshop := _workshop()) is None:
        return numba.njit(**options)(function)
    name = f"{function.__module__}.{function.__qualname__}"
    config: Any = numba.config
    hosts = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = str(workshop / name), "UserProvidedCacheLocator"
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    finally:
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = hosts
    sources = sources_digest(Path(function.__code__.co_filename))
    version = _digest(f"{sources} {sys.implementation.cache_tag} {numba.__version__} {np.__version__}")
    archive = _Archive(name, version, Path(dispatcher.stats.cache_path), workshop)
    archive.unpack()
    _packer().archives[dispatcher] = archive
    return dispatcher


def folders() -> list[Path]:
    """Code is read from any of them, and written to the first that takes it."""
    name = f"lbc_pose-{os.geteuid()}-{_digest(str(PACKAGE))}"
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    spare = [Path(base, name) for base in (user_cache, *TEMPORARY) if os.path.isabs(base)]  # "~" if homeless
    return [*([Path(chosen, name)] if chosen else []), PACKAGE / "__pycache__" / "code", *spare]


def writable_folder() -> Path | None:
    return workshop.parent if (workshop := _workshop()) else None


@cache
def sources_digest(path: Path, root: Path = PACKAGE.parent) -> str:
    """Of a module and all of ours that it imports, however indirectly."""
    files = [path]
    for file in files:
        files += [other for other in _imported(file, root) if other not in files]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@cache
def _imported(path: Path, root: Path) -> list[Path]:
    files = []
    for module, names in IMPORT.findall(path.read_text("utf-8")):
        place = root.joinpath(*module.split("."))
        files += [place.with_suffix(".py"), place / "__init__.py"]
        files += [place / f"{name}.py" for name in re.findall(r"\w+", names)]
    return list(filter(Path.is_file, dict.fromkeys(files)))


@dataclass(frozen=True)
class _Archive:
    """One function's code."""

    name: str
    version: str
    unpacked: Path
    workshop: Path

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}.zip"

    def unpack(self) -> None:
        copies = []
        for folder in folders():
            with suppress(Exception):  # zipfile has many kinds of error for a damaged file
                copies.append(_read(folder / self.file_name))
        fullest: dict[str, bytes] = max(copies, key=len, default={})
        for path in self.unpacked.iterdir():  # an earlier process's; to keep the same ones spares the disk
            if path.read_bytes() == fullest.get(path.name):
                del fullest[path.name]
            else:
                path.unlink()
        for name, content in fullest.items():
            (self.unpacked / name).write_bytes(content)

    def pack(self) -> None:
        with (
            tempfile.NamedTemporaryFile(dir=self.workshop, delete=False) as file,
            ZipFile(file, "w") as packed,
        ):
            os.fchmod(file.fileno(), 0o644)
            for path in self.unpacked.iterdir():
                packed.writestr(path.name, path.read_bytes())
        os.replace(file.name, self.workshop.parent / self.file_name)
        for path in self.workshop.parent.glob(f"{self.name}-*"):
            if path.name != self.file_name:
                path.unlink()


class _Packer(event.Listener):
    """Numba saves a function after compiling it, and before it lets go of the compiler's lock."""

    def __init__(self) -> None:
        self.archives: dict[Any, _Archive] = {}
        self._changed: list[_Archive] = []
        self._depth = 0

    def on_start(self, started: event.Event) -> None:
        self._depth += 1

    def on_end(self, ended: event.Event) -> None:
        if ended.kind == "numba:compile" and (archive := self.archives.get(ended.data["dispatcher"])):
            self._changed.append(archive)
        self._depth = max(self._depth - 1, 0)
        while self._changed and not self._depth:
            with suppress(OSError):
                self._changed.pop().pack()


@cache
def _packer() -> _Packer:
    packer = _Packer()
    for kind in ("numba:compile", "numba:compiler_lock"):
        event.register(kind, packer)
    return packer


@cache
def _workshop() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(0o755, parents=True, exist_ok=True)
            _check_trusted(folder.lstat())
            if shutil.disk_usage(folder).free > ROOM_BYTES:
                return _claim(folder)
    print(
        "lbc-pose: compiled code cannot be kept, so each start is slow: set NUMBA_CACHE_DIR", file=sys.stderr
    )
    return None


def _claim(folder: Path) -> Path:
    """A folder in it, locked until this process ends, however it ends. Then the next process takes it."""
    numbers = count()
    while True:
        workshop = folder / f"process-{os.geteuid()}-{next(numbers)}"
        workshop.mkdir(0o700, exist_ok=True)
        tempfile.TemporaryFile(dir=workshop).close()  # it may have become read-only
        descriptor = os.open(workshop, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return workshop
        except BlockingIOError:
            os.close(descriptor)


def _read(path: Path) -> dict[str, bytes]:
    _check_trusted(path.parent.lstat())
    with path.open("rb") as file:
        _check_trusted(os.fstat(file.fileno()))  # the folder could have been swapped since
        with ZipFile(file) as packed:
            return {name: packed.read(name) for name in packed.namelist()}


def _check_trusted(status: os.stat_result) -> None:
    """Loading runs the code, so only those may have written it who could run code as us anyway."""
    if status.st_uid not in (0, os.geteuid(), PACKAGE.stat().st_uid) or status.st_mode & (
        stat.S_IWGRP | stat.S_IWOTH
    ):
        raise PermissionError("other users can write it")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
