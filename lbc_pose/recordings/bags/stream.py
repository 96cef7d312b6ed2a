"""An MCAP file that is written during a flight, and is whole up to its last `sync` whatever happens."""

import errno
import os
import re
import shutil
import time
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from mcap.writer import Writer

from lbc_pose.recordings.bags.setup import RECORD_NAME, FlightSetup
from lbc_pose.recordings.bags.storage import typestore

CHUNK_BYTES = 4 << 20
_NEVER = "{sec: 0, nsec: 0}"
LATCHED_QOS = (  # as rosbag2 writes it, so that a player latches /tf_static too
    f"- {{history: 1, depth: 1, reliability: 1, durability: 1, deadline: {_NEVER}, lifespan: {_NEVER}, "
    f"liveliness: 1, liveliness_lease_duration: {_NEVER}, avoid_ros_namespace_conventions: false}}"
)


class McapStream:
    """A context manager for a new file in `folder`. Any method may raise `OSError`."""

    def __init__(self, folder: Path, setup: FlightSetup | None, reserve_mb: int) -> None:
        self._folder, self._setup, self._reserve_mb = folder, setup, reserve_mb
        self._schemas: dict[str, int] = {}
        self._channels: dict[tuple[str, str], int] = {}
        folder.mkdir(parents=True, exist_ok=True)
        if lack := self.lack_of_space():
            raise OSError(errno.ENOSPC, lack)
        self._file = _new_file(folder)
        self.path = Path(self._file.name)
        self._writer = Writer(self._file, CHUNK_BYTES)

    def __enter__(self) -> "McapStream":
        self._writer.start("ros2")
        if self._setup:
            self._writer.add_metadata(RECORD_NAME, self._setup.metadata())
        return self

    def __exit__(self, kind: Any, *error: Any) -> None:
        """After a failed write the index would be wrong, so the file is left as if it were cut."""
        with self._file:
            if kind is None:
                self._writer.finish()
                self.sync()

    @property
    def size(self) -> int:
        return self._file.tell()

    def write(self, topic: str, kind: str, logged_ns: int, data: Any) -> None:
        """`data` is CDR."""
        if kind not in self._schemas:
            definition = typestore().generate_msgdef(kind, ros_version=2)[0]
            self._schemas[kind] = self._writer.register_schema(kind, "ros2msg", definition.encode())
        if (topic, kind) not in self._channels:
            qos = {"offered_qos_profiles": LATCHED_QOS if topic == "/tf_static" else ""}
            self._channels[topic, kind] = self._writer.register_channel(
                topic, "cdr", self._schemas[kind], qos
            )
        self._writer.add_message(self._channels[topic, kind], logged_ns, data, logged_ns)

    def sync(self) -> None:
        self._writer.flush()
        os.fdatasync(self._file)

    def lack_of_space(self) -> str:
        """The rest of the computer needs some."""
        free_mb = shutil.disk_usage(self._folder).free / 1e6
        return f"under {self._reserve_mb} MB of the disk are free" if free_mb < self._reserve_mb else ""


def _new_file(folder: Path) -> BinaryIO:
    """Numbered, as an aircraft's clock may be wrong."""
    numbers = (re.match(r"flight(\d+)-", path.name) for path in folder.iterdir())
    for number in count(1 + max((int(match[1]) for match in numbers if match), default=0)):
        try:
            file = (folder / time.strftime(f"flight{number:03}-%Y%m%dT%H%M%SZ.mcap", time.gmtime())).open(
                "xb"
            )
            break
        except FileExistsError:
            continue
    entry = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(entry)  # or a power cut could take the file's name
    finally:
        os.close(entry)
    return file
