"""A bag's files as one stream of messages: split or not, compressed or not, with or without metadata."""

import re
import sys
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import gettempdir
from types import SimpleNamespace
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from lbc_pose.errors import InputError
from lbc_pose.files import read_yaml, scratch_folder
from lbc_pose.recordings.bags.files import (
    BagFile,
    CutMcapFile,
    McapFile,
    RawMessage,
    Ros1File,
    SqliteFile,
    Topic,
)
from lbc_pose.recordings.bags.setup import read_setup

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RANGE, TRANSFORMS = "sensor_msgs/msg/Range", "tf2_msgs/msg/TFMessage"
FFMPEG_PACKET, FOXGLOVE_VIDEO = (
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
    "foxglove_msgs/msg/CompressedVideo",
)
_OTHER_TYPES = {
    TRANSFORMS: "geometry_msgs/TransformStamped[] transforms",
    FFMPEG_PACKET: "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, "
    "uint8 flags, bool is_bigendian, uint8[] data",
    FOXGLOVE_VIDEO: "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format",
}
LOSSES = Topic("/recorder/dropped", "std_msgs/msg/String")  # all that our recorder has dropped so far
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_FILE_NAME = re.compile(r"(?P<bag>.+?)(_(?P<part>\d+))?\.(?P<format>mcap|db3|bag)(\.zstd)?", re.IGNORECASE)


def is_bag(path: Path) -> bool:
    return bool(_storage_files(path)) or (path / "metadata.yaml").is_file()


@cache
def typestore(ros1: bool = False) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for kind in _OTHER_TYPES.keys() - store.types.keys():
        store.register(get_types_from_msg(_OTHER_TYPES[kind].replace(", ", "\n"), kind))
    return store


class BagStorage:
    """Damage costs the rest of one file only, and is described in `notes`."""

    def __init__(self, path: Path, notes: list[str]) -> None:
        self._notes = notes
        stack = ExitStack()
        self._scratch = stack.enter_context(scratch_folder(Path(gettempdir())))
        weakref.finalize(self, stack.close)
        self._files: dict[str, BagFile] = {}
        for file in self._list_files(path):
            try:
                self._files[file.name] = self._open(file)
            except Exception as error:  # the parsers raise whatever they trip over
                self._note(f"{file.name} cannot be read", error)
        if not self._files:
            raise InputError(f"{path}: {notes[-1] if notes else 'the bag has no .mcap or .db3 file'}")
        for name in (name for name, file in self._files.items() if file.cut_short):
            self._note(f"{name} was cut short, as by a power loss; what is whole is read")
        self.counts = sum((file.counts for file in self._files.values()), Counter[Topic]())
        self._ros1 = any(isinstance(file, Ros1File) for file in self._files.values())

    def messages(self, topics: Collection[Topic]) -> Iterator[RawMessage]:
        for name, file in self._files.items():
            try:
                if any(file.counts[topic] for topic in topics):
                    yield from file.messages(topics)
            except Exception as error:
                self._note(f"{name} is damaged or was cut short; it is read up to that point", error)

    def deserialise(self, topic: Topic, data: bytes) -> Any:
        """Video messages come with the fields of a CompressedImage."""
        message = self._deserialise(topic, data)
        if topic.kind == FFMPEG_PACKET:
            return SimpleNamespace(header=message.header, format=message.encoding, data=message.data)
        if topic.kind == FOXGLOVE_VIDEO:
            header = SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)
            return SimpleNamespace(header=header, format=message.format, data=message.data)
        return message

    def _deserialise(self, topic: Topic, data: bytes) -> Any:
        store = typestore(self._ros1)
        try:
            if self._ros1:
                return store.deserialize_ros1(data, topic.kind)
            data = zstd.decompress(data) if data[:4] == ZSTD_MAGIC else data
            if topic.kind == RANGE and len(data) < _size_with_variance(data):
                data = bytes(data) + bytes(4)  # Humble's Range lacks the last field, where 0 means unknown
            return store.deserialize_cdr(data, topic.kind)
        except (SerdeError, zstd.ZstdError, ValueError, IndexError) as error:
            raise InputError(f"a message on {topic.name} is damaged, or not a {topic.kind}") from error

    def _list_files(self, path: Path) -> list[Path]:
        files = _storage_files(path)
        listed = _listed_names(path / "metadata.yaml")
        present = {file.name.removesuffix(".zstd"): file for file in files}
        if listed:
            for name in (name for name in listed if name not in present):
                self._note(f"{name} is listed in metadata.yaml but missing")
            return [present[name] for name in listed if name in present]
        if len({files[file]["bag"] for file in files}) > 1:
            raise InputError(f"{path} holds several bags; name one of {', '.join(sorted(present))}")
        if (
            path.is_dir()
            and files
            and not any(file.suffix == ".bag" for file in files)
            and not read_setup(path)
        ):
            self._note("metadata.yaml is missing or unreadable, so the recording may have been cut short")
        return sorted(present.values(), key=lambda file: int(files[file]["part"] or 0))

    def _open(self, path: Path) -> BagFile:
        if path.suffix == ".zstd":
            path = self._unpack(path, self._scratch / path.stem)
        if path.suffix.lower() == ".db3":
            return SqliteFile(path, self._scratch)
        if path.suffix.lower() == ".mcap":
            return McapFile(path) if McapFile.is_whole(path) else CutMcapFile(path)
        return Ros1File(path)

    def _unpack(self, packed: Path, target: Path) -> Path:
        with zstd.open(packed) as source, target.open("wb") as sink:
            try:
                while block := source.read1(1 << 20):
                    sink.write(block)
            except (EOFError, zstd.ZstdError) as error:
                self._note(f"{packed.name} is damaged or was cut short", error)
        return target

    def _note(self, text: str, error: Exception | None = None) -> None:
        note = f"{text} ({' '.join(str(error).split())})" if error else text
        if note not in self._notes:
            self._notes.append(note)


def _storage_files(path: Path) -> dict[Path, re.Match]:
    """Compressed files first, so that a plain copy, which a stopped compressor leaves, replaces them."""
    candidates = sorted(path.iterdir(), reverse=True) if path.is_dir() else [path]
    matches = {file: _FILE_NAME.fullmatch(file.name) for file in candidates if file.is_file()}
    return {file: match for file, match in matches.items() if match}


def _listed_names(metadata: Path) -> list[str]:
    try:
        paths = read_yaml(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(path).name.removesuffix(".zstd") for path in paths]
    except (InputError, KeyError, TypeError):
        return []


def _size_with_variance(data: bytes) -> int:
    """Of a Range in CDR: 4 bytes of encoding, the stamp, the frame's name and a byte, padding, 5 floats."""
    name_size = int.from_bytes(data[12:16], "little" if data[1] else "big")
    return (16 + name_size + 1 + 3) // 4 * 4 + 20
