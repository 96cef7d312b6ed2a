"""Reads a log of any kind, which its first bytes tell."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.utils import CallbackIOWrapper

from lbc_pose.errors import InputError
from lbc_pose.recordings.logs.dataflash import read_dataflash
from lbc_pose.recordings.logs.flight_log import FlightLog
from lbc_pose.recordings.logs.tlog import RECORD, read_tlog
from lbc_pose.recordings.logs.ulog import read_ulog

MAX_LOG_BYTES = 1 << 30
ULOG, DATAFLASH, DATAFLASH_TEXT = b"ULog\x01\x12\x35", b"\xa3\x95\x80", b"FMT,"


class _Complaints(io.TextIOBase):
    """Both libraries print what they find wrong, and go on."""

    heard = False

    def write(self, text: str) -> int:
        self.heard = True
        return len(text)


def read_log(path: Path, system: int | None = None) -> FlightLog:
    """`system` chooses among the vehicles of a tlog."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if (size := path.stat().st_size) > MAX_LOG_BYTES:
        raise InputError(f"{path}: larger than the {MAX_LOG_BYTES >> 30} GB limit for logs")
    complaints: Any = _Complaints()
    bar = tqdm(desc=path.name, total=size, unit="B", unit_scale=True, disable=None, leave=False)
    with path.open("rb") as file, bar, redirect_stdout(complaints), redirect_stderr(complaints):
        try:
            log = _read(path, file, system, bar)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except Exception as error:  # pymavlink raises this very class
            raise InputError(f"{path}: the log is damaged, or from too old a firmware ({error!r})") from error
    log.is_damaged |= complaints.heard
    return log


def _read(path: Path, file: io.BufferedReader, system: int | None, bar: tqdm) -> FlightLog:
    def progress(share: float) -> None:
        bar.update(share * bar.total - bar.n)

    head = file.peek()[:1024]
    if head.startswith(ULOG):
        return read_ulog(CallbackIOWrapper(bar.update, file))
    if head.startswith(DATAFLASH) or DATAFLASH_TEXT in head:
        return read_dataflash(path, not head.startswith(DATAFLASH), progress)
    if RECORD.search(head):
        return read_tlog(path, system, progress)
    raise InputError("not a MAVLink tlog, an ArduPilot DataFlash log or a PX4 ULog")
