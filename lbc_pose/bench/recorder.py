"""Runs a plan: says where the gimbal should go, and records the frames for which its angles are known."""

from collections import deque
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from lbc_pose.bench.log import ANGLES, SETUP, Row, Setup, repair_rows
from lbc_pose.bench.plan import BenchSettings, make_plan
from lbc_pose.devices.gimbal import Joints, angles_for
from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_camera, read_laser
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import NS_PER_S, Frame, RangeReading
from lbc_pose.recordings.sequence import CAMERA, SequenceWriter

ARRIVED = np.radians(0.51)  # covers half a microstep of the coarsest gearing allowed
MAX_LAG = np.radians(3.0)  # behind moving targets; beyond it playback pauses
MAX_JOINT_GAP_NS = 200_000_000
JOINT_HISTORY = 200
WAITING_FRAMES = 8


class BenchRecorder:
    """Feed it joints, frames and ranges, and send `target` to the gimbal. It resumes a folder it began."""

    def __init__(self, settings: BenchSettings, camera: Camera, axes: tuple[str, ...]) -> None:
        if settings.out is None:
            raise InputError("`out` must name the sequence folder to write")
        self.plan, self._settings, self._folder, self._axes = (
            make_plan(settings),
            settings,
            settings.out,
            axes,
        )
        self._laser = None
        if settings.laser:
            laser = read_laser(settings.laser)
            self._laser = replace(
                laser, origin=laser.origin * settings.scale, sigma=laser.sigma * settings.scale
            )
        setup = Setup(list(axes), self.plan.continuous, settings.scale, self.plan.fingerprint)
        resume = (self._folder / SETUP).exists()
        if resume and (
            Setup.read(self._folder) != setup or not _same(read_camera(self._folder / CAMERA), camera)
        ):
            raise InputError(
                f"{self._folder} was begun with another plan, gimbal or camera: choose a new folder"
            )
        self._stack = ExitStack()
        self._writer = self._stack.enter_context(SequenceWriter(self._folder, camera, self._laser, resume))
        setup.write(self._folder)
        rows = repair_rows(self._folder)
        self._log = self._stack.enter_context((self._folder / ANGLES).open("a", 1, "utf-8"))
        self.last_stamp_ns = rows[-1].stamp_ns if rows else 0
        self.progress = rows[-1].progress + (not self.plan.continuous) if rows else 0.0
        self._joints: deque[Joints] = deque(maxlen=JOINT_HISTORY)
        self._waiting: deque[Frame] = deque(maxlen=WAITING_FRAMES)
        self._ready_ns: int | None = None  # when the model will have settled, once it has arrived
        self._played_from = self.progress

    def close(self) -> None:
        self._stack.close()

    @property
    def finished(self) -> bool:
        return self.progress >= self.plan.length

    @property
    def target(self) -> np.ndarray:
        return angles_for(self._axes, self.plan.attitude(self.progress))

    @property
    def arrived(self) -> bool:
        return self._ready_ns is not None

    def wants(self, stamp_ns: int) -> bool:
        return self._is_due(stamp_ns) and stamp_ns > self.last_stamp_ns

    def add_frame(self, frame: Frame) -> None:
        if self.wants(frame.stamp_ns):
            self._waiting.append(frame)
            self._write_waiting()

    def add_range(self, reading: RangeReading) -> None:
        if self._laser is not None and self._is_due(reading.stamp_ns):
            self._writer.add(RangeReading(reading.stamp_ns, reading.range * self._settings.scale))

    def add_joints(self, joints: Joints) -> None:
        before = self._joints[-1] if self._joints else joints
        unbroken = (
            0 < joints.stamp_ns - before.stamp_ns <= MAX_JOINT_GAP_NS and joints.zeroing == before.zeroing
        )
        if not unbroken:
            self._joints.clear()
        self._joints.append(joints)
        miss = np.abs(joints.angles - self.target).max()
        if not (unbroken and joints.zeroing):
            self._ready_ns = None
        elif self.plan.continuous and self._ready_ns is not None and joints.stamp_ns >= self._ready_ns:
            self.progress = self._played_from + (joints.stamp_ns - self._ready_ns) / NS_PER_S
            if miss > MAX_LAG:
                self._ready_ns = None
        elif miss > ARRIVED or (joints.angles != before.angles).any():
            self._ready_ns = None
        elif self._ready_ns is None:
            self._ready_ns = joints.stamp_ns + round(self._settings.settle_s * NS_PER_S)
            self._played_from = self.progress
        self._write_waiting()

    def _is_due(self, stamp_ns: int) -> bool:
        return self._ready_ns is not None and stamp_ns >= self._ready_ns and not self.finished

    def _write_waiting(self) -> None:
        """A frame waits until there are joint angles on both sides of its stamp."""
        while self._waiting and self._waiting[0].stamp_ns <= self._joints[-1].stamp_ns:
            frame = self._waiting.popleft()
            if not self.wants(frame.stamp_ns) or frame.stamp_ns < self._joints[0].stamp_ns:
                continue
            times = [joints.stamp_ns - frame.stamp_ns for joints in self._joints]
            history = np.array([joints.angles for joints in self._joints])
            angles = np.array([np.interp(0, times, column) for column in history.T])
            group = int(self.progress // self.plan.group_size)
            self._log.write(
                Row(frame.stamp_ns, self.progress, group, self._joints[-1].zeroing, angles).line()
            )
            self._writer.add(frame)
            self.last_stamp_ns = frame.stamp_ns
            if not self.plan.continuous:
                self.progress += 1
                if self.progress % self.plan.group_size == 0:
                    self._ready_ns = None


def _same(stored: Camera, camera: Camera) -> bool:
    """A file may spell no distortion as zeros."""
    return (stored.width, stored.height) == (camera.width, camera.height) and np.allclose(
        stored.lens, camera.lens
    )
