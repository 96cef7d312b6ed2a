"""A bag as a recording: finds the topics and puts their messages in the order of their stamps."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Laser
from lbc_pose.recordings.bag_files import Topic
from lbc_pose.recordings.bag_storage import TRANSFORMS, BagStorage
from lbc_pose.recordings.bag_topics import choose_topics
from lbc_pose.recordings.calibration import read_camera, read_laser
from lbc_pose.recordings.messages import (
    camera_of,
    image_of,
    imu_of,
    is_body_frame,
    is_rectified,
    pose_from,
    range_of,
    stamp_ns_of,
)
from lbc_pose.recordings.recording import BadFrame, Recording, RecordingOptions, Stored, StoredFrame
from lbc_pose.recordings.sequence import LASER, find_file
from lbc_pose.recordings.trajectory import pose_values, read_tum

# A frame waits this long, in the recorder's time, for messages that were stamped before it but came later.
LOOK_AHEAD_NS = NS_PER_S // 4
MAX_WAITING_FRAMES, MAX_WAITING_BYTES = 64, 1 << 28
# A message recorded this long before a frame is due, whatever its stamp: it must be on another clock.
OVERDUE_NS = 2 * NS_PER_S
MAX_WAITING_MESSAGES = 10_000


@dataclass(slots=True)
class _Waiting:
    topic: Topic
    logged_ns: int
    stamp_ns: int
    message: Any  # an InputError if it could not be read
    size: int


class BagRecording(Recording):
    def __init__(self, path: Path, options: RecordingOptions) -> None:
        super().__init__()
        self._path = path
        self._storage = BagStorage(path, self.notes)
        try:
            self.topics = choose_topics(self._storage.counts, options)
            self.frame_count = self._storage.counts[self.topics.image]
            self.frame_id = self._first(self.topics.image).header.frame_id
            self._first_info = self._first(self.topics.info) if self.topics.info else None
            if self.topics.range:
                laser_path = options.laser or (find_file(path, LASER) if path.is_dir() else None)
                self.laser = read_laser(laser_path) if laser_path else self._recorded_laser(self.topics.range)
            if self.topics.imu and not is_body_frame(self._first(self.topics.imu).header.frame_id):
                self.notes.append(f"{self.topics.imu.name} is not used: its frame is not forward, left, up")
                self.topics = self.topics._replace(imu=None)
        except InputError as error:
            raise InputError(f"{path}: {'; '.join([str(error), *self.notes[:1]])}") from error
        self._rectified = is_rectified(self.topics.image.name)
        self._fixed_camera = options.camera and read_camera(options.camera, rectified=self._rectified)
        if options.truth:
            self._truth = read_tum(options.truth)

    def _stored(self) -> Iterator[Stored]:
        info, number = self._first_info, 0
        for item in self._in_stamp_order():
            if item.topic == self.topics.image:
                number += 1
                yield self._frame(item, info, f"{self._path}: image {number} on {item.topic.name}")
            elif item.topic == self.topics.info:
                info = item.message
            elif item.topic == self.topics.range:
                yield replace(range_of(item.message), stamp_ns=item.stamp_ns)
            else:
                yield imu_of(item.message)

    def _frame(self, item: _Waiting, info: Any, source: str) -> StoredFrame | BadFrame:
        if isinstance(item.message, InputError):
            return BadFrame(item.stamp_ns, f"{source}: {item.message}")
        try:
            camera: Camera = self._fixed_camera or camera_of(info, self._rectified)
        except InputError as error:
            return BadFrame(item.stamp_ns, f"{source}: {error}; give a calibration with --camera")
        return StoredFrame(item.stamp_ns, camera, source, partial(image_of, item.message))

    def _in_stamp_order(self) -> Iterator[_Waiting]:
        frames: deque[_Waiting] = deque()
        others: list[_Waiting] = []

        def release_frame() -> list[_Waiting]:
            frame = frames.popleft()
            due: list[_Waiting] = []
            waiting: list[_Waiting] = []
            for item in others:
                is_due = item.stamp_ns <= frame.stamp_ns or abs(frame.logged_ns - item.logged_ns) > OVERDUE_NS
                (due if is_due else waiting).append(item)
            others[:] = waiting
            return [*sorted(due, key=lambda item: item.stamp_ns), frame]

        for item in self._read():
            while frames and (
                abs(item.logged_ns - frames[0].logged_ns) > LOOK_AHEAD_NS
                or len(frames) > min(MAX_WAITING_FRAMES, MAX_WAITING_BYTES / (frames[0].size + 1))
            ):
                yield from release_frame()
            (frames if item.topic == self.topics.image else others).append(item)
            if len(others) > MAX_WAITING_MESSAGES:
                yield others.pop(0)
        while frames:
            yield from release_frame()
        yield from others

    def _read(self) -> Iterator[_Waiting]:
        """Everything but the truth, which goes straight to `_truth`."""
        damaged = 0
        for topic, logged_ns, data in self._storage.messages([topic for topic in self.topics if topic]):
            try:
                message = self._storage.deserialise(topic, data)
                stamp_ns = stamp_ns_of(message.header)
                if topic == self.topics.truth:
                    self._truth.add(
                        stamp_ns, pose_values(pose_from(message.pose.position, message.pose.orientation))
                    )
                else:
                    shift_ns = self._range_shift_ns() if topic == self.topics.range else 0
                    yield _Waiting(topic, logged_ns, stamp_ns + shift_ns, message, len(data))
            except InputError as error:
                if topic == self.topics.image:
                    yield _Waiting(topic, logged_ns, logged_ns, error, 0)
                else:
                    damaged += 1
        if damaged:
            self.notes.append(f"damaged messages left out: {damaged}")

    def _messages(self, topic: Topic) -> Iterator[Any]:
        """Those that can be read. Stops at the last one, not at the end of the bag."""
        for _, _, data in islice(self._storage.messages([topic]), self._storage.counts[topic]):
            try:
                yield self._storage.deserialise(topic, data)
            except InputError:
                continue

    def _first(self, topic: Topic) -> Any:
        for message in self._messages(topic):
            return message
        raise InputError(f"no message on {topic.name} can be read")

    def _recorded_laser(self, topic: Topic) -> Laser:
        """The beam runs along +x of the Range's frame, which /tf_static may tie to the camera's."""
        reading = self._first(topic)
        variance = getattr(reading, "variance", 0.0)
        laser = Laser(sigma=float(np.sqrt(variance))) if 0 < variance < np.inf else Laser()
        parents: dict[str, tuple[str, Pose]] = {}
        for static in self._storage.counts:
            if static.kind == TRANSFORMS and static.name.endswith("tf_static"):
                for link in (link for message in self._messages(static) for link in message.transforms):
                    parent_from_child = pose_from(link.transform.translation, link.transform.rotation)
                    parents[link.child_frame_id] = link.header.frame_id, parent_from_child
        camera_root, root_from_camera = _to_root(self.frame_id, parents)
        laser_root, root_from_laser = _to_root(reading.header.frame_id, parents)
        camera_from_laser = root_from_camera.inverse() @ root_from_laser
        if camera_root == laser_root and camera_from_laser.rotation[2, 0] > 0.5:
            return replace(
                laser, origin=camera_from_laser.translation, direction=camera_from_laser.rotation[:, 0].copy()
            )
        self.notes.append(
            f"neither {LASER} nor /tf_static gives the beam: it is taken to lie on the optical axis"
        )
        return laser


def _to_root(frame: str, parents: dict[str, tuple[str, Pose]]) -> tuple[str, Pose]:
    root_from_frame = Pose.identity()
    for _ in parents:  # bounded, as a recorded tree may hold a loop
        if frame in parents:
            frame, parent_from_child = parents[frame]
            root_from_frame = parent_from_child @ root_from_frame
    return frame, root_from_frame
