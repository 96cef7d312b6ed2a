"""What sequence folders and bags have in common, including decoding on every core."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, ImuSample, Laser, Measurement, RangeReading
from lbc_pose.recordings.trajectory import Trajectory

CAMERA_FRAME, LASER_FRAME, BODY_FRAME, SHIP_FRAME = "camera_optical_frame", "laser", "base_link", "ship"
DECODERS = min(os.cpu_count() or 1, 8)
BATCH_FRAMES = 4 * DECODERS
BATCH_PIXELS = 50_000_000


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


@dataclass(frozen=True, slots=True)
class BadFrame:
    stamp_ns: int
    reason: str


@dataclass(frozen=True, slots=True)
class StoredFrame:
    """A frame before decoding. `source` names it in errors."""

    stamp_ns: int
    camera: Camera
    source: str
    load: Callable[[], np.ndarray]

    def decode(self) -> Frame | BadFrame:
        try:
            return Frame(self.stamp_ns, self.load(), self.camera)
        except (InputError, OSError) as error:
            return BadFrame(self.stamp_ns, f"{self.source}: {error}")


Stored = StoredFrame | BadFrame | RangeReading | ImuSample


class Recording(ABC):
    """Frames come in file order, each after the ranges and IMU samples stamped at or before it."""

    def __init__(self) -> None:
        self.laser: Laser | None = None
        self.frame_count = 0
        self.frame_id = CAMERA_FRAME
        self.notes: list[str] = []  # what the user should know, such as that the bag was cut short
        self.mounting: Pose | None = None  # body_from_camera, where the recording tells it
        self.faults: list[str] = []  # of messages that hold impossible values; known once all is read
        self._truth = Trajectory()

    def truth(self, stamp_ns: int) -> Pose | None:
        """camera_from_ship. A bag's truth topic is known as far as its frames have been read."""
        return self._truth.at(stamp_ns)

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
