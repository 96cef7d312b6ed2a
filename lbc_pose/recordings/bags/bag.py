"""A bag as a recording: finds the topics and puts their messages in the order of their stamps."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_camera, read_laser
from lbc_pose.formats.h264 import image_of_picture
from lbc_pose.formats.link import LINK_TOPIC, packets_in
from lbc_pose.formats.messages import (
    camera_of,
    image_of,
    imu_of,
    is_body_frame,
    is_rectified,
    pose_from,
    range_of,
    stamp_ns_of,
)
from lbc_pose.formats.trajectory import pose_values, read_tum
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Laser, LinkMessage
from lbc_pose.recordings.bags.files import BagItem, Topic
from lbc_pose.recordings.bags.order import in_stamp_order
from lbc_pose.recordings.bags.setup import FlightSetup, read_setup
from lbc_pose.recordings.bags.storage import LOSSES, TRANSFORMS, BagStorage
from lbc_pose.recordings.bags.topics import choose_topics, further_topics
from lbc_pose.recordings.bags.transforms import StaticTransforms
from lbc_pose.recordings.bags.video import is_video, with_pictures
from lbc_pose.recordings.recording import (
    BadFrame,
    Recording,
    RecordingOptions,
    Stored,
    StoredFrame,
    check_camera_name,
)
from lbc_pose.recordings.sequence import LASER, find_file


class BagRecording(Recording):
    def __init__(self, path: Path, options: RecordingOptions, storage: BagStorage | None = None) -> None:
        super().__init__()
        self._path = path
        self._storage = storage or BagStorage(path, self.notes)
        self._setup = read_setup(path)
        try:
            self.topics = choose_topics(self._storage.counts, self._with_recorded_cameras(options))
            self.frame_count = self._storage.counts[self.topics.image]
            first_image = self._first(self.topics.image)
            self.frame_id = first_image.header.frame_id
            self._is_video = is_video(self.topics.image, first_image)
            self._first_info = self._first(self.topics.info) if self.topics.info else None
            static = [
                each
                for each in self._storage.counts
                if each.kind == TRANSFORMS and each.name.endswith("tf_static")
            ]
            self._transforms = StaticTransforms(
                chain(*map(self._messages, static)), options.body_frame, self.notes
            )
            if self._setup:
                self._take_setup(self._setup, options)
            else:
                self.mounting = self._transforms.camera_mounting(self.frame_id)
            if self.topics.range and not self.laser:
                laser_path = options.laser or (find_file(path, LASER) if path.is_dir() else None)
                self.laser = read_laser(laser_path) if laser_path else self._recorded_laser(self.topics.range)
            imu = self.topics.imu
            if imu and not is_body_frame(self._first(imu).header.frame_id):
                self.notes.append(f"{imu.name} is not used: its frame is not forward, left, up")
                self.topics = self.topics._replace(imu=None)
            elif imu:
                self._in_body_frame = self._transforms.imu_mounting(self._first(imu).header.frame_id)
        except InputError as error:
            raise InputError(f"{path}: {'; '.join([str(error), *self.notes[:1]])}") from error
        self._rectified = is_rectified(self.topics.image.name)
        self._fixed_camera = options.camera and read_camera(options.camera, rectified=self._rectified)
        if options.truth:
            self._truth = read_tum(options.truth)

    def open_further(self, options: RecordingOptions) -> dict[str, Recording]:
        further, frames, taken = dict[str, Recording](), {self.frame_id}, {self.topics.image}
        for source, (image, info) in further_topics(
            self._storage.counts, self._with_recorded_cameras(options)
        ).items():
            check_camera_name(source)
            own = RecordingOptions(
                image_topic=image,
                info_topic=info,
                truth_topic=options.truth_topic,
                truth=options.truth,
                use_laser=False,
                use_imu=False,
                body_frame=options.body_frame,
            )
            further[source] = recording = BagRecording(self._path, own, self._storage)
            if recording.topics.image in taken:
                raise InputError(f"{self._path}: {image} is given for two cameras")
            if recording.frame_id in frames and not self._setup:  # so the transform is another camera's
                recording.mounting = None
            frames.add(recording.frame_id)
            taken.add(recording.topics.image)
        return further

    def link_traffic(self) -> Iterator[LinkMessage]:
        for topic in self._storage.counts:
            if topic.name.endswith(f"/{LINK_TOPIC}") and topic.kind == "sensor_msgs/msg/PointCloud2":
                for cloud in self._messages(topic):
                    with suppress(InputError):
                        yield from packets_in(cloud)

    def _with_recorded_cameras(self, options: RecordingOptions) -> RecordingOptions:
        if not self._setup or options.image_topic:
            return options
        return replace(options, further_cameras={**options.further_cameras, **self._setup.further_inputs})

    def _take_setup(self, setup: FlightSetup, options: RecordingOptions) -> None:
        source = setup.source_on(self.topics.image.name)
        self.mounting_file = "the recorded configuration"
        if source is not None:
            self.mounting, self.time_offset = (
                setup.cameras[source].mounting,
                setup.cameras[source].time_offset,
            )
        if self.topics.range and not options.laser:
            self.laser = None if source else setup.laser  # which is in the first camera's frame
            if not self.laser:
                self.notes.append(f"{self.topics.range.name} is not used: give its calibration with --laser")
                self.topics = self.topics._replace(range=None)

    def _stored(self) -> Iterator[Stored]:
        info, number = self._first_info, 0
        items = self._read()
        if self._is_video:
            items = with_pictures(items, self.topics.image, self.notes)
        for item in in_stamp_order(items, self.topics.image):
            if item.topic == self.topics.image:
                number += 1
                yield self._frame(item, info, f"{self._path}: image {number} on {item.topic.name}")
            elif item.topic == self.topics.info:
                info = item.message
            elif item.topic == self.topics.range:
                yield replace(range_of(item.message), stamp_ns=item.stamp_ns)
            else:
                yield item.message

    def _frame(self, item: BagItem, info: Any, source: str) -> StoredFrame | BadFrame:
        if isinstance(item.message, InputError):
            return BadFrame(item.stamp_ns, f"{source}: {item.message}")
        try:
            camera: Camera = self._fixed_camera or camera_of(info, self._rectified)
        except InputError as error:
            return BadFrame(item.stamp_ns, f"{source}: {error}; give a calibration with --camera")
        load = partial(image_of_picture if self._is_video else image_of, item.message)
        return StoredFrame(item.stamp_ns, camera, source, load)

    def _read(self) -> Iterator[BagItem]:
        """Everything but the truth, which goes straight to `_truth`."""
        damaged, refused, first_causes = 0, Counter[str](), dict[str, InputError]()
        losses = ""
        for topic, logged_ns, data in self._storage.messages([*filter(None, self.topics), LOSSES]):
            message = None
            try:
                message = self._storage.deserialise(topic, data)
                if topic == LOSSES:
                    losses = message.data
                    continue
                stamp_ns = stamp_ns_of(message.header)
                if topic == self.topics.truth:
                    self._truth.add(
                        stamp_ns, pose_values(pose_from(message.pose.position, message.pose.orientation))
                    )
                elif topic == self.topics.imu:
                    yield BagItem(topic, logged_ns, stamp_ns, self._in_body_frame(imu_of(message)), len(data))
                else:
                    shift_ns = self._range_shift_ns() if topic == self.topics.range else 0
                    yield BagItem(topic, logged_ns, stamp_ns + shift_ns, message, len(data))
            except InputError as error:
                if topic == self.topics.image:
                    yield BagItem(topic, logged_ns, logged_ns, error, 0)
                elif message is None:
                    damaged += 1
                else:
                    refused[topic.name] += 1
                    first_causes.setdefault(topic.name, error)
        if losses:
            self.notes.append(f"the recorder dropped messages: {losses!r}")
        if damaged:
            self.notes.append(f"damaged messages left out: {damaged}")
        self.faults = [
            f"{name}: {first_causes[name]} (messages left out: {n})" for name, n in refused.items()
        ]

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
        camera_from_laser = self._transforms.between(self.frame_id, reading.header.frame_id)
        if camera_from_laser and camera_from_laser.rotation[2, 0] > 0.5:
            return replace(
                laser, origin=camera_from_laser.translation, direction=camera_from_laser.rotation[:, 0].copy()
            )
        self.notes.append(
            f"neither {LASER} nor /tf_static gives the beam: it is taken to lie on the optical axis"
        )
        return laser
