"""Writes MCAP bags of standard messages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags.interfaces import (
    Connection,
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.enums import CompressionFormat, CompressionMode

from lbc_pose.errors import InputError
from lbc_pose.files import atomic_path
from lbc_pose.formats import filling
from lbc_pose.formats.calibration import write_laser
from lbc_pose.formats.images import encoding_of
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame, Laser, Measurement, RangeReading
from lbc_pose.recordings.bags.storage import RANGE, TRANSFORMS, typestore
from lbc_pose.recordings.output import Output
from lbc_pose.recordings.recording import BODY_FRAME, CAMERA_FRAME, LASER_FRAME, camera_frame_of
from lbc_pose.recordings.sequence import LASER

BAG_VERSION: Final = 8  # version 9 changed how QoS is written, and Humble cannot read that
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


def blank(kind: str) -> Any:
    """A message of zeros, as rclpy's constructors give."""
    fields = {}
    for name, (shape, detail) in typestore().fielddefs[kind][1]:
        fields[name] = _blank_field(shape, detail)
    return typestore().types[kind](**fields)


def _blank_field(shape: Nodetype, detail: Any) -> Any:
    if shape == Nodetype.NAME:
        return blank(detail)
    if shape == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    (item_shape, item), length = detail
    return np.zeros(length, item[0]) if item_shape == Nodetype.BASE else []


class BagWriter(Output):
    """A context manager. The bag's folder appears, whole, only when it ends without an error."""

    def __init__(self, folder: Path, compress: bool = False) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists already: choose a new folder for the bag")
        super().__init__()
        scratch = self._stack.enter_context(atomic_path(folder.resolve()))
        self._writer = Writer(scratch, version=BAG_VERSION, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(
            CompressionMode.STORAGE if compress else CompressionMode.NONE, CompressionFormat.ZSTD
        )
        self._writer.open()
        self._stack.callback(self._writer.abort)  # nothing is left to abort after `_finish`
        self._connections: dict[str, Connection] = {}
        self._logged_ns = 0

    def _finish(self) -> None:
        self._writer.close()

    def write(self, topic: str, message: Any, stamp_ns: int) -> None:
        """Recording time never goes back, so that players keep the order of writing."""
        kind = message.__msgtype__
        if topic not in self._connections:
            qos = [_LATCHED] if topic == "/tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=typestore(), offered_qos_profiles=qos
            )
        self._logged_ns = max(self._logged_ns, stamp_ns)
        self._writer.write(
            self._connections[topic], self._logged_ns, typestore().serialize_cdr(message, kind)
        )

    def write_transform(self, topic: str, stamp_ns: int, parent: str, child: str, pose: Pose) -> None:
        self.write_transforms(topic, stamp_ns, [(parent, child, pose)])

    def write_transforms(self, topic: str, stamp_ns: int, links: list[tuple[str, str, Pose]]) -> None:
        """In one message, as a latched topic keeps only its last."""
        transforms = [blank("geometry_msgs/msg/TransformStamped") for _ in links]
        for transform, link in zip(transforms, links, strict=True):
            filling.fill_transform(transform, stamp_ns, *link)
        self.write(topic, typestore().types[TRANSFORMS](transforms), stamp_ns)


def stamped(kind: str, stamp_ns: int, frame_id: str) -> Any:
    message = blank(kind)
    filling.fill_header(message.header, stamp_ns, frame_id)
    return message


class MeasurementBagWriter(BagWriter):
    """Takes what `SequenceWriter` takes."""

    def __init__(
        self,
        folder: Path,
        laser: Laser | None,
        compress: bool = False,
        mountings: Mapping[str, Pose] | None = None,
    ) -> None:
        super().__init__(folder, compress)
        self._laser = laser
        self._links = [
            (BODY_FRAME, camera_frame_of(source), pose) for source, pose in (mountings or {}).items()
        ]
        if laser is not None:
            self._links.append((CAMERA_FRAME, LASER_FRAME, filling.camera_from_beam(laser)))
            write_laser(self._writer.path / LASER, laser)  # /tf_static cannot hold all of it

    def add(self, measurement: Measurement) -> None:
        stamp_ns = measurement.stamp_ns
        if self._links and "/tf_static" not in self._connections:
            self.write_transforms("/tf_static", stamp_ns, self._links)
        if isinstance(measurement, Frame):
            self._add_frame(measurement)
        elif isinstance(measurement, RangeReading):
            message = stamped(RANGE, stamp_ns, LASER_FRAME)
            message.radiation_type = message.INFRARED
            message.max_range, message.range = 1e5, measurement.range
            message.variance = self._laser.sigma**2 if self._laser else 0.0
            self.write("/range", message, stamp_ns)
        else:
            message = stamped("sensor_msgs/msg/Imu", stamp_ns, BODY_FRAME)
            filling.fill_imu(message, measurement)
            self.write("/imu", message, stamp_ns)

    def add_truth(self, stamp_ns: int, pose: Pose) -> None:
        message = stamped("geometry_msgs/msg/PoseStamped", stamp_ns, CAMERA_FRAME)
        filling.fill_pose(message.pose, pose)
        self.write("/playback/truth", message, stamp_ns)

    def _add_frame(self, frame: Frame) -> None:
        frame_id, namespace = camera_frame_of(frame.source), frame.source and f"/{frame.source}"
        info = stamped("sensor_msgs/msg/CameraInfo", frame.stamp_ns, frame_id)
        filling.fill_camera_info(info, frame.camera)
        self.write(f"{namespace}/camera/camera_info", info, frame.stamp_ns)
        pixels = np.ascontiguousarray(frame.image, frame.image.dtype.newbyteorder("<"))
        image = stamped("sensor_msgs/msg/Image", frame.stamp_ns, frame_id)
        image.height, image.width, image.step = *pixels.shape[:2], pixels.strides[0]
        image.encoding, image.data = encoding_of(pixels), pixels.reshape(-1).view(np.uint8)
        self.write(f"{namespace}/camera/image_raw", image, frame.stamp_ns)
