"""A video file as a recording, with the container's own timestamps."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.footage import Footage
from lbc_pose.recordings.recording import BadFrame, RecordingOptions, Stored, StoredFrame

# Or FFmpeg prints several lines for each damaged frame. OpenCV reads this when it first opens a video.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

INDEXED_LAST = (".mp4", ".m4v", ".mov")
SUFFIXES = (*INDEXED_LAST, ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".flv", ".h264", ".h265")
MAX_FAILURES = 1000  # in a row: OpenCV tells the end from a damaged packet in no other way
MISSING_S = 1.0  # of the declared length, which may be that of the sound
BROKEN = "a packet since the last key frame is damaged"


def open_video(path: Path, *parameters: int) -> cv2.VideoCapture:
    if not path.is_file():
        raise InputError(f"{path}: no such video file")
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, parameters)  # so it is never a URL
    cv2.utils.logging.setLogLevel(level)
    if not capture.isOpened():
        hint = ": if it was cut short, it lacks its index" * (path.suffix.lower() in INDEXED_LAST)
        raise InputError(f"{path}: cannot be read as a video{hint}")
    return capture


class VideoRecording(Footage):
    def __init__(self, path: Path, options: RecordingOptions) -> None:
        super().__init__(path, options)
        self._turned = self._fits_turned(open_video(path))
        packets = open_video(path, cv2.CAP_PROP_FORMAT, -1)  # not decoded
        stamps = [stamp_ns for stamp_ns, _ in self._grabs(packets)]
        if not stamps:
            raise InputError(f"{path}: the video holds no frame")
        if 2 * len(set(stamps)) < len(stamps):
            raise InputError(f"{path}: the video has no timestamps: give --frame-rate")
        self.frame_count, self._span = len(stamps), (self._start_ns, max(stamps))
        held = (max(stamps) - self._start_ns) / NS_PER_S
        declared = (packets.get(cv2.CAP_PROP_FRAME_COUNT) - 1) / max(packets.get(cv2.CAP_PROP_FPS), 1e-3)
        if held < declared - MISSING_S and not self._period_ns:
            self.notes.append(f"the video is cut short: its frames end at {held:.1f} s of {declared:.1f} s")

    def span_ns(self) -> tuple[int, int]:
        return self._span

    def _stored(self) -> Iterator[Stored]:
        capture, last_ns, is_broken, late = open_video(self._path), None, False, 0
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, int(self._turned))
        for stamp_ns, follows_damage in self._grabs(capture):
            is_broken = (is_broken or follows_damage) and capture.get(cv2.CAP_PROP_FRAME_TYPE) != ord("I")
            if last_ns is not None and stamp_ns == self._start_ns:  # as the last B-frames of an AVI are
                late += 1
                continue
            last_ns, place = stamp_ns, f"{self._path} at {(stamp_ns - self._start_ns) / NS_PER_S:.3f} s"
            retrieved, image = (False, None) if is_broken else capture.retrieve()
            if retrieved:
                yield StoredFrame(stamp_ns, self.camera, place, partial(np.asarray, image))
            else:  # it would be built on the wrong pictures, and show the ship where it is not
                yield BadFrame(stamp_ns, f"{place}: {BROKEN}")
        if late and (note := f"frames without a timestamp, left out: {late}") not in self.notes:
            self.notes.append(note)

    def _grabs(self, capture: cv2.VideoCapture) -> Iterator[tuple[int, bool]]:
        """Each frame's stamp, and whether a packet before it was refused."""
        failures = count = 0
        while failures < MAX_FAILURES:
            if not capture.grab():
                failures += 1
                continue
            count += failures
            time_ns = count * self._period_ns if self._period_ns else 1e6 * capture.get(cv2.CAP_PROP_POS_MSEC)
            yield self._start_ns + round(time_ns), bool(failures)
            failures, count = 0, count + 1

    def _fits_turned(self, capture: cv2.VideoCapture) -> bool:
        """Frames are turned as a player does it, unless only their stored size is the calibration's."""
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        stored = round(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), round(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        angle, calibrated = (
            round(capture.get(cv2.CAP_PROP_ORIENTATION_META)),
            (self.camera.width, self.camera.height),
        )
        shown = stored[::-1] if angle % 180 == 90 else stored
        if calibrated not in (shown, stored):
            sizes = ("x".join(map(str, size)) for size in (shown, calibrated))
            raise InputError("{}: the video is {} but the calibration is for {}".format(self._path, *sizes))
        if angle:
            how = "as a player shows them" if shown == calibrated else "as stored, which fits the calibration"
            self.notes.append(f"the video is marked as turned by {angle}°: its frames are used {how}")
        return shown == calibrated
