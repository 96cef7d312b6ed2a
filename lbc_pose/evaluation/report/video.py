"""A video of the overlay."""

import os
from pathlib import Path

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.results import Estimate
from lbc_pose.evaluation.report.overlay import close_up, draw_overlay
from lbc_pose.files import atomic_path
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.recordings.output import Output
from lbc_pose.ship.model import Ship

CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
MAX_WIDTH = 1280
FRAMES_TO_FIND_RATE = 8
DEFAULT_RATE = 25.0
BLANK_SIZE = 48, 64


class OverlayVideo(Output):
    """A context manager. One video frame per frame, at the rate of the first few."""

    def __init__(self, path: Path, ship: Ship) -> None:
        if path.suffix.lower() not in CODECS:
            raise InputError(f"{path}: the video's name must end in {' or '.join(CODECS)}")
        self._path, self._ship = path, ship
        super().__init__()
        self._scratch = self._stack.enter_context(atomic_path(path))
        # On a full disk both libraries would print a line for every frame.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        self._stack.callback(
            cv2.utils.logging.setLogLevel, cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        )
        self._writer = cv2.VideoWriter()
        self._stack.callback(self._writer.release)
        self._size, self._count = (0, 0), 0
        self._waiting: list[tuple[int, np.ndarray]] = []

    def add(self, frame: Frame, estimate: Estimate) -> None:
        if frame.camera.width > MAX_WIDTH:
            frame = close_up(frame, self._ship, None, MAX_WIDTH)
        self._waiting.append((frame.stamp_ns, draw_overlay(frame, self._ship, estimate)))
        if self._writer.isOpened() or len(self._waiting) == FRAMES_TO_FIND_RATE:
            self._flush()

    def _finish(self) -> None:
        if not (self._count or self._waiting):  # none of this camera's frames could be read
            self._waiting.append((0, np.zeros((*BLANK_SIZE, 3), np.uint8)))
        self._flush()
        self._writer.release()
        if _frames_in(self._scratch) != self._count:  # OpenCV's writer raises no error
            raise InputError(f"{self._path} could not be written whole: is the disk full?")

    def _flush(self) -> None:
        if self._waiting and not self._writer.isOpened():
            self._open()
        for _, image in self._waiting:
            self._writer.write(image if image.shape[1::-1] == self._size else cv2.resize(image, self._size))
        self._count += len(self._waiting)
        self._waiting.clear()

    def _open(self) -> None:
        steps = np.diff([stamp_ns for stamp_ns, _ in self._waiting])
        steps = steps[steps > 0]
        rate = round(float(np.clip(NS_PER_S / np.median(steps), 1, 240)), 2) if len(steps) else DEFAULT_RATE
        height, width = self._waiting[0][1].shape[:2]
        self._size = width + width % 2, height + height % 2  # the codecs need even sides
        codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
        if not self._writer.open(str(self._scratch.absolute()), cv2.CAP_FFMPEG, codec, rate, self._size):
            raise InputError(f"{self._path}: OpenCV cannot write this video")


def _frames_in(path: Path) -> int:
    """By the index, which is written last and only if every write before it has succeeded."""
    return int(cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT))
