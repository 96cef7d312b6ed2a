"""What all recordings have in common, including decoding on every core."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.trajectory import Trajectory
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, ImuSample, Laser, LinkMessage, Measurement, RangeReading

CAMERA_FRAME, LASER_FRAME, BODY_FRAME, SHIP_FRAME = "camera_optical_frame", "laser", "base_link", "ship"
FIRST_LABEL = "first"  # what users see in place of the first camera's empty source
LOG_SUFFIXES = (".ulg", ".bin", ".tlog", ".log")  # of autopilots' logs, the richest first
DECODERS = min(os.cpu_count() or 1, 8)
BATCH_FRAMES = 4 * DECODERS
BATCH_PIXELS = 50_000_000


def camera_label(source: str) -> str:
    return source or FIRST_LABEL


def camera_frame_of(source: str) -> str:
    return f"{source}_optical_frame" if source else CAMERA_FRAME


def check_camera_name(name: str) -> None:
    """It names a namespace, a frame and a folder."""
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or name in (FIRST_LABEL, "camera"):
        raise InputError(
            f"{name!r} cannot name a further camera: use a word such as 'down' or 'aft_2', "
            f"other than {FIRST_LABEL!r} and 'camera'"
        )


@dataclass(frozen=True)
class FurtherInput:
    """What the user says of a further camera. A topic without a leading / may be in any namespace."""

    image_topic: str = ""
    info_topic: str = ""
    time_offset: float | None = None


@dataclass(frozen=True)
class RecordingOptions:
    """Files that replace what the recording holds, and topics for bags that offer a choice."""

    camera: Path | None = None
    laser: Path | None = None
    truth: Path | None = None
    image_topic: str | None = None
    info_topic: str | None = None
    range_topic: str | None = None
    imu_topic: str | None = None
    truth_topic: str | None = None
    use_laser: bool = True
    use_imu: bool = True
    body_frame: str = BODY_FRAME
    use_further_cameras: bool = False  # those that the recording holds, whether named below or not
    further_cameras: Mapping[str, FurtherInput] = field(default_factory=dict)
    frame_rate: float | None = None  # of a video or stills, in place of their own times
    start_time_ns: int | None = None  # of their first frame, since the epoch
    log: Path | None = None  # an autopilot's
    time_offset: float | None = None  # seconds from its start to the frames'; found by the gyro if not given
    log_system: int | None = None
    range_id: int | None = None


@dataclass(frozen=True, slots=True)
class BadFrame:
    stamp_ns: int
    reason: str
    source: str = ""


@dataclass(frozen=True, slots=True)
class StoredFrame:
    """A frame before decoding. `place` names it in errors."""

    stamp_ns: int
    camera: Camera
    place: str
    load: Callable[[], np.ndarray]
    source: str = ""

    def decode(self) -> Frame | BadFrame:
        try:
            return Frame(self.stamp_ns, self.load(), self.camera, self.source)
        except (InputError, OSError) as error:
            return BadFrame(self.stamp_ns, f"{self.place}: {error}", self.source)


Stored = StoredFrame | BadFrame | RangeReading | ImuSample


class Recording(ABC):
    """Frames come in file order, each after the ranges and IMU samples stamped at or before it."""

    def __init__(self) -> None:
        self.laser: Laser | None = None
        self.frame_count = 0
        self.frame_id = CAMERA_FRAME
        self.notes: list[str] = []  # what the user should know, such as that the bag was cut short
        self.mounting: Pose | None = None  # body_from_camera, where the recording tells it
        self.mounting_file = "/tf_static"  # where it does, or would
        self.further: Mapping[str, Recording] = {}  # the further cameras whose frames are among ours
        self.time_offset = 0.0  # of a further camera: seconds that its stamps get when they are merged
        self.faults: list[str] = []  # of messages that hold impossible values; known once all is read
        self.imu_shares_clock = True  # unless it is a log's, which tells nothing of the camera's delay
        self._truth = Trajectory()

    def truth(self, stamp_ns: int) -> Pose | None:
        """camera_from_ship. A bag's truth topic is known as far as its frames have been read."""
        return self._truth.at(stamp_ns)

    def link_traffic(self) -> Iterator[LinkMessage]:
        """What passed between the nodes and the autopilot, in order."""
        return iter(())

    def utc(self, stamp_ns: int) -> float:
        """Seconds since the epoch, by the best clock that the recording has."""
        return stamp_ns / NS_PER_S

    def stored_frames(self) -> Iterator[StoredFrame]:
        return (entry for entry in self._stored() if isinstance(entry, StoredFrame))

    def span_ns(self) -> tuple[int, int]:
        """The stamps at which the frames start and end. It may take a reading of the whole recording."""
        if not (stamps := [frame.stamp_ns for frame in self.stored_frames()]):
            raise InputError("the recording holds no frame that can be read")
        return stamps[0], max(stamps)

    def measurements(self, wanted: Callable[[int], bool] | None = None) -> Iterator[Measurement]:
        """Raises `InputError` at the first frame that cannot be read.

        For live playback, `wanted` is asked about each frame's stamp just before that frame would be decoded.
        """
        for entry in self._decoded_if(wanted) if wanted else self.entries():
            if isinstance(entry, BadFrame):
                raise InputError(entry.reason)
            yield entry

    def entries(self) -> Iterator[Measurement | BadFrame]:
        """Goes on past frames that cannot be read."""
        with ThreadPoolExecutor(DECODERS) as pool:
            for batch in self._batches():
                # The whole batch first: decoding beside the estimator would disturb the estimator's timings.
                frames = [entry for entry in batch if isinstance(entry, StoredFrame)]
                decoded = list(pool.map(StoredFrame.decode, frames))[::-1]
                for entry in batch:
                    yield decoded.pop() if isinstance(entry, StoredFrame) else entry

    @abstractmethod
    def _stored(self) -> Iterator[Stored]: ...

    def open_further(self, options: RecordingOptions) -> dict[str, "Recording"]:
        """Each further camera as a recording of its own."""
        return {}

    def _range_shift_ns(self) -> int:
        return round(self.laser.time_offset * NS_PER_S) if self.laser else 0

    def _decoded_if(self, wanted: Callable[[int], bool]) -> Iterator[Measurement | BadFrame]:
        for entry in self._stored():
            if isinstance(entry, RangeReading | ImuSample) or wanted(entry.stamp_ns):
                yield entry.decode() if isinstance(entry, StoredFrame) else entry

    def _batches(self) -> Iterator[list[Stored]]:
        batch: list[Stored] = []
        frames = pixels = 0
        for entry in self._stored():
            batch.append(entry)
            if isinstance(entry, StoredFrame):
                frames, pixels = frames + 1, pixels + entry.camera.width * entry.camera.height
            if frames == BATCH_FRAMES or pixels >= BATCH_PIXELS or len(batch) >= 10_000:
                yield batch
                batch, frames, pixels = [], 0, 0
        yield batch
