"""One storage file of a bag, read in file order and as far as it is whole."""

import shutil
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import apsw
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader
from tqdm import tqdm

from lbc_pose.recordings.bags.sqlite_salvage import Pages

MCAP_MAGIC = b"\x89MCAP0\r\n"
MCAP_RECORD = struct.Struct("<BQ")  # opcode, length


class Topic(NamedTuple):
    name: str
    kind: str  # such as sensor_msgs/msg/Image


RawMessage = tuple[Topic, int, bytes]  # with the time at which it was recorded


@dataclass(slots=True)
class BagItem:
    topic: Topic
    logged_ns: int
    stamp_ns: int
    message: Any  # or the ImuSample or video picture in it; an InputError if it could not be read
    size: int


class BagFile(Protocol):
    counts: Counter[Topic]
    cut_short: bool

    def messages(self, topics: Collection[Topic]) -> Iterator[RawMessage]: ...


class McapFile:
    cut_short = False

    def __init__(self, path: Path) -> None:
        self._path = path
        with closing(self._open()) as reader:
            self.counts = Counter[Topic]()
            for connection in reader.connections:
                self.counts[Topic(connection.topic, connection.msgtype)] += connection.msgcount

    @staticmethod
    def is_whole(path: Path) -> bool:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(MCAP_MAGIC), 1))
            return file.read() == MCAP_MAGIC

    def messages(self, topics: Collection[Topic]) -> Iterator[RawMessage]:
        with closing(self._open()) as reader:
            chosen = [each for each in reader.connections if (each.topic, each.msgtype) in topics]
            for connection, logged_ns, data in reader.messages_scan(chosen):
                yield Topic(connection.topic, connection.msgtype), logged_ns, data

    def _open(self) -> McapReader:
        reader = McapReader(self._path)
        reader.open()
        return reader


class CutMcapFile:
    """rosbags insists on the index at the end of a file, which a recorder writes last."""

    cut_short = True

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            if file.read(len(MCAP_MAGIC)) != MCAP_MAGIC:
                raise ValueError("it is empty or not an MCAP file")
            self._end = _end_of_whole_records(file)
        self.counts = Counter[Topic]()
        with suppress(Exception):  # a power cut may leave anything at the end; `messages` will raise it
            counted = tqdm(
                self._all_messages(), desc=path.name, unit=" messages", disable=None, leave=False, delay=2
            )
            for topic, _, _ in counted:
                self.counts[topic] += 1

    def messages(self, topics: Collection[Topic]) -> Iterator[RawMessage]:
        return (message for message in self._all_messages() if message[0] in topics)

    def _all_messages(self) -> Iterator[RawMessage]:
        kinds: dict[int, str] = {}
        topics: dict[int, Topic] = {}
        with self._path.open("rb") as file:
            records = StreamReader(file, emit_chunks=True).records
            while max(file.tell(), len(MCAP_MAGIC)) < self._end:
                outer = next(records)
                for record in (
                    breakup_chunk(outer, validate_crc=True) if isinstance(outer, Chunk) else [outer]
                ):
                    if isinstance(record, Message):
                        yield topics[record.channel_id], record.log_time, record.data
                    elif isinstance(record, Channel):
                        topics[record.id] = Topic(record.topic, kinds.get(record.schema_id, ""))
                    elif isinstance(record, Schema):
                        kinds[record.id] = record.name


def _end_of_whole_records(file: BinaryIO) -> int:
    start, size = file.tell(), file.seek(0, 2)
    previous = start
    while start + MCAP_RECORD.size <= size:
        file.seek(start)
        opcode, length = MCAP_RECORD.unpack(file.read(MCAP_RECORD.size))
        if not opcode:  # a file system fills what never reached the disk with zeros, from inside a record
            return previous
        if start + MCAP_RECORD.size + length > size:
            break
        previous, start = start, start + MCAP_RECORD.size + length
    return start


class SqliteFile:
    """Not through rosbags, which refuses a truncated database and overlooks a write-ahead log."""

    def __init__(self, path: Path, scratch: Path) -> None:
        log = path.with_name(f"{path.name}-wal")
        self.cut_short = log.is_file() and log.stat().st_size > 0
        self._uri = f"{path.resolve().as_uri()}?immutable=1"
        if self.cut_short:  # reading the log changes the files, so read copies
            shutil.copyfile(log, scratch / f"copy-{log.name}")
            self._uri = shutil.copyfile(path, scratch / f"copy-{path.name}").as_uri()
        self._path = path
        self._leaves: list[int] | None = None
        with closing(self._connect()) as database:
            rows = database.execute("SELECT id, name, type FROM topics")
            self._topics = {key: Topic(name, kind) for key, name, kind in rows}
            try:
                keys = Counter(key for (key,) in database.execute("SELECT topic_id FROM messages"))
                database.execute("SELECT data FROM messages ORDER BY id DESC LIMIT 1").fetchall()
            except apsw.CorruptError:
                self.cut_short, keys = True, self._find_leaves()
        self.counts = Counter[Topic]()
        for key, topic in self._topics.items():
            self.counts[topic] += keys[key]

    def messages(self, topics: Collection[Topic]) -> Iterator[RawMessage]:
        keys = [key for key, topic in self._topics.items() if topic in topics]
        return self._query(keys) if self._leaves is None else self._salvage(keys, self._leaves)

    def _find_leaves(self) -> Counter[int]:
        with self._path.open("rb", buffering=0) as file:
            pages = Pages(file)
            self._leaves = pages.leaves()
            return Counter(row.topic_id for leaf in self._leaves for row in pages.rows(leaf))

    def _salvage(self, keys: list[int], leaves: list[int]) -> Iterator[RawMessage]:
        with self._path.open("rb") as file:
            pages = Pages(file)
            for row in (row for leaf in leaves for row in pages.rows(leaf) if row.topic_id in keys):
                if data := pages.message(row):
                    yield self._topics[row.topic_id], row.logged_ns, data

    def _query(self, keys: list[int]) -> Iterator[RawMessage]:
        query = (
            f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({','.join('?' * len(keys))})"
        )
        with closing(self._connect()) as database:
            for key, logged_ns, data in database.execute(f"{query} ORDER BY id", keys):
                yield self._topics[key], logged_ns, data

    def _connect(self) -> apsw.Connection:
        """Python's own sqlite3 reads a row ahead, and so loses the last whole row before any damage."""
        database = apsw.Connection(self._uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
        database.execute("PRAGMA writable_schema = ON")  # makes SQLite accept a file shorter than it claims
        return database


class Ros1File:
    cut_short = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self.counts = Counter[Topic]()
        with rosbag1.Reader(path) as reader:
            for connection in reader.connections:
                self.counts[Topic(connection.topic, connection.msgtype)] += connection.msgcount

    def messages(self, topics: Collection[Topic]) -> Iterator[RawMessage]:
        with rosbag1.Reader(self._path) as reader:
            chosen = [each for each in reader.connections if (each.topic, each.msgtype) in topics]
            for connection, logged_ns, data in reader.messages(chosen):
                yield Topic(connection.topic, connection.msgtype), logged_ns, data
