"""A video file that stands in for a camera."""

import time
from pathlib import Path

import cv2

from lbc_pose.devices.camera_source import CameraSettings, CameraSource, StampedImage
from lbc_pose.devices.connection import POLL_S
from lbc_pose.errors import InputError
from lbc_pose.recordings.video import open_video


class VideoFile(CameraSource):
    """Plays in real time, stamped with the time at which each frame is due."""

    errors = (OSError, cv2.error)

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings.device, settings)
        self._capture = cv2.VideoCapture()
        self._connect()

    def read(self) -> StampedImage | None:
        if self.finished:
            time.sleep(POLL_S)
            return None
        return super().read()

    def _connect(self) -> None:
        self._capture = open_video(Path(self.name).expanduser())
        self._period_s = 1 / (self.settings.frame_rate or max(self._capture.get(cv2.CAP_PROP_FPS), 1.0))
        self._due = time.monotonic()

    def _release(self) -> None:
        self._capture.release()

    def _receive(self) -> StampedImage | None:
        time.sleep(min(max(self._due - time.monotonic(), 0), POLL_S))
        if time.monotonic() < self._due:
            return None
        grabbed, patience_s = self._capture.grab(), max(self._period_s, 0.25)
        while grabbed and time.monotonic() - self._due > patience_s:  # drop what is long overdue
            grabbed, self._due = self._capture.grab(), self._due + self._period_s
        retrieved, image = self._capture.retrieve() if grabbed else (False, None)
        if retrieved and image is not None:
            stamp_ns = time.time_ns() - round((time.monotonic() - self._due) * 1e9)
            self._due += self._period_s
            return stamp_ns, image
        if self.settings.loop:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, 0)
            return None
        self.finished = True
        raise InputError("the video has ended")
