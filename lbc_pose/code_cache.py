"""Keeps compiled code between starts, also where the installation or the home folder is read-only.

Numba's own cache reads only folders that it can write, trusts any of them, and watches only a function's
own file. Here a file is named by all that went into it, so that code from other sources is never found.
"""

import hashlib
import os
import pickle
import re
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

PACKAGE = Path(__file__).resolve().parent
TEMPORARY = ("/var/tmp", "/tmp", "/dev/shm")  # the longest-lived first
IMPORT = re.compile(r"^from (lbc_pose\S*) import (\([^)]*|.*)", re.MULTILINE)
SEAL_BYTES = hashlib.sha256().digest_size


class CodeCache(NullCache):
    """One function's. Code is read from any trusted folder, and written to the first that takes it."""

    def __init__(self, function: Callable) -> None:
        self._function = function
        self._prefix = f"{function.__module__}.{function.__qualname__}-"
        self._sources = sources_digest(Path(function.__code__.co_filename))[:16]

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in folders():
            with suppress(OSError):
                return CompileResult._rebuild(context, *pickle.loads(_read(folder / name)))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        name, content = self._file_name(signature, result.codegen), dumps(result._reduce())
        for folder in folders():
            with suppress(OSError):
                _write(folder / name, content)
                for path in folder.glob(f"{self._prefix}*"):
                    if not path.name.startswith(self._prefix + self._sources):
                        path.unlink(missing_ok=True)
                return
        _warn_once()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        function = self._function
        captured = [dumps(cell.cell_contents) for cell in function.__closure__ or ()]
        tools = sys.implementation.cache_tag, numba.__version__, np.__version__, codegen.magic_tuple()
        variant = repr((function.__code__.co_firstlineno, captured, str(signature), tools))
        return f"{self._prefix}{self._sources}-{_digest(variant)}.code"


def folders() -> list[Path]:
    name = f"lbc_pose-{os.geteuid()}-{_digest(str(PACKAGE))}"
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    spare = [Path(base, name) for base in (user_cache, *TEMPORARY) if os.path.isabs(base)]  # "~" if homeless
    return [*([Path(chosen, name)] if chosen else []), PACKAGE / "__pycache__" / "code", *spare]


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


def _read(path: Path) -> bytes:
    _check_trusted(path.parent.lstat())
    with path.open("rb") as file:
        _check_trusted(os.fstat(file.fileno()))  # the folder could have been swapped since
        seal, content = file.read(SEAL_BYTES), file.read()
    if seal != _seal(path, content):
        raise OSError(f"{path} is damaged")
    return content


def _write(path: Path, content: bytes) -> None:
    """In place: the seal gives away a file that is cut short or still being written."""
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    _check_trusted(path.parent.lstat())
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644), "wb") as file:
        file.write(_seal(path, content) + content)


def _check_trusted(status: os.stat_result) -> None:
    """Loading runs the code, so only those may have written it who could run code as us anyway."""
    if status.st_uid not in (0, os.geteuid(), PACKAGE.stat().st_uid) or status.st_mode & (
        stat.S_IWGRP | stat.S_IWOTH
    ):
        raise PermissionError("other users can write it")


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


@cache
def _warn_once() -> None:
    print(
        "lbc-pose: compiled code cannot be kept, so each start is slow: set NUMBA_CACHE_DIR", file=sys.stderr
    )
