"""Records one flight's messages to one file, on threads of its own. Nothing here waits for the disk."""

import os
import threading
import time
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lbc_pose.errors import InputError
from lbc_pose.recordings.bags.images import COMPRESSED_IMAGE, IMAGE, compress_image
from lbc_pose.recordings.bags.setup import FlightSetup
from lbc_pose.recordings.bags.storage import LOSSES, typestore
from lbc_pose.recordings.bags.stream import McapStream
from lbc_pose.recordings.recorder_settings import RecorderSettings

# With the time to compress an image and to sync, these two are what a power cut can take.
SYNC_PERIOD_S, MAX_IMAGE_WAIT_S = 0.4, 1.0
MAX_WAITING_BYTES = 256 << 20
ENCODERS = min(os.cpu_count() or 1, 4)
# On Linux, each thread's own. Those that receive stay as they are, since they share locks with the senders.
WRITER_NICE, ENCODER_NICE = 5, 10
IMAGES = IMAGE, COMPRESSED_IMAGE
NOT_RECEIVED, SLOW_CPU, SLOW_DISK = "not received", "the processor is too slow", "the disk is too slow"


class Message(NamedTuple):
    topic: str
    kind: str
    logged_ns: int
    data: Any  # CDR


@dataclass(frozen=True)
class Status:
    path: Path | None = None
    size: int = 0
    images: int = 0


class Recorder:
    """A fault ends the recording, and stays in `fault`."""

    def __init__(self, settings: RecorderSettings, setup: FlightSetup | None) -> None:
        self.status, self.fault = Status(), ""
        self._settings, self._setup = settings, setup
        self._lock = threading.Lock()
        self._dropped: Counter[tuple[str, str]] = Counter()  # by topic and cause
        self._waiting_bytes = self._images_written = 0
        # Apart, so that images which wait for the processor hold nothing else back.
        self._ready: deque[Message] = deque()
        self._compressing: deque[Future[Message | None]] = deque()
        self._encoders = ThreadPoolExecutor(ENCODERS, initializer=os.nice, initargs=(ENCODER_NICE,))
        self._due_at = 0.0  # when the disk is next written to
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._record)
        self._thread.start()

    @property
    def losses(self) -> str:
        with self._lock:
            return "; ".join(f"{n} on {topic} ({cause})" for (topic, cause), n in self._dropped.items())

    def add(self, message: Message) -> None:
        if self.fault:
            return
        if self._waiting_bytes > MAX_WAITING_BYTES * (1 if message.kind in IMAGES else 2):  # images go first
            self.count_dropped(message.topic, SLOW_DISK if time.monotonic() > self._due_at else SLOW_CPU)
            return
        self._count_bytes(len(message.data))
        if message.kind == IMAGE and self._settings.record_images != "raw":
            self._compressing.append(self._encoders.submit(self._compressed, message, time.monotonic()))
        else:
            self._ready.append(message)

    def count_dropped(self, topic: str, cause: str, count: int = 1) -> None:
        with self._lock:
            self._dropped[topic, cause] += count

    def close(self) -> None:
        """Writes what is waiting, and the index."""
        self._encoders.shutdown()
        self._stopping.set()
        self._thread.join()

    def _count_bytes(self, change: int) -> None:
        with self._lock:
            self._waiting_bytes += change

    def _compressed(self, image: Message, added_at: float) -> Message | None:
        self._count_bytes(-len(image.data))
        if time.monotonic() - added_at > MAX_IMAGE_WAIT_S:
            self.count_dropped(image.topic, SLOW_CPU)
            return None
        try:
            data = compress_image(image.data, self._settings.record_images)
        except InputError:
            self.count_dropped(image.topic, "not a readable image")
            return None
        self._count_bytes(len(data))
        return Message(f"{image.topic}/compressed", COMPRESSED_IMAGE, image.logged_ns, data)

    def _record(self) -> None:
        folder = self._settings.record
        assert folder
        os.nice(WRITER_NICE)
        try:
            with McapStream(folder, self._setup, self._settings.record_reserve_mb) as stream:
                self._fill(stream)
        except Exception as error:  # on this thread it would go unseen
            self.fault = getattr(error, "strerror", None) or repr(error)
        self._ready.clear()
        self._compressing.clear()

    def _fill(self, stream: McapStream) -> None:
        told, last = "", False
        while not (last or self.fault):
            last = self._stopping.wait(self._due_at - time.monotonic())
            self._due_at = time.monotonic() + SYNC_PERIOD_S
            self._write_waiting(stream)
            if (losses := self.losses) != told:
                told, text = losses, typestore().types[LOSSES.kind](losses)
                stream.write(*LOSSES, time.time_ns(), typestore().serialize_cdr(text, LOSSES.kind))
            stream.sync()
            self.status = Status(stream.path, stream.size, self._images_written)
            self.fault = stream.lack_of_space()

    def _write_waiting(self, stream: McapStream) -> None:
        messages = [self._ready.popleft() for _ in range(len(self._ready))]
        while self._compressing and self._compressing[0].done():
            if image := self._compressing.popleft().result():
                messages.append(image)
        for message in sorted(messages, key=lambda message: message.logged_ns):
            stream.write(*message)
            self._count_bytes(-len(message.data))
            self._images_written += message.kind in IMAGES
