"""Frames over ROS: an image topic and its CameraInfo, from our camera node or any other driver."""

from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from lbc_pose.errors import InputError
from lbc_pose.formats.messages import camera_of, image_of, is_rectified, stamp_ns_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame
from lbc_pose.nodes.messages.conversions import camera_info_message, header, image_message
from lbc_pose.nodes.messages.topics import CAMERA_INFO, IMAGE, as_sensor
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.ports import LATCHED, Topic


def image_type(topic_name: str) -> Any:
    return CompressedImage if topic_name.endswith("/compressed") else Image


def is_latched(node: BaseNode, topic_name: str) -> bool:
    publishers = node.get_publishers_info_by_topic(topic_name)
    return any(entry.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for entry in publishers)


class FrameOutput:
    def __init__(self, node: BaseNode, image: Topic = IMAGE, info: Topic = CAMERA_INFO) -> None:
        self._images, self._infos = node.output(image), node.output(info)
        self._camera: Camera | None = None
        self._info = CameraInfo()

    def publish(self, frame: Frame, frame_id: str) -> None:
        stamped = header(frame.stamp_ns, frame_id)
        if frame.camera != self._camera:
            self._camera, self._info = frame.camera, camera_info_message(frame.camera)
        self._info.header = stamped
        self._infos.publish(self._info)  # first, so that no image waits for it
        self._images.publish(image_message(frame.image, stamped))


class FrameInput:
    """Calls `on_frame` with each image and its calibration, or `on_refusal` with its stamp and what is wrong.

    An image waits for the CameraInfo of its own stamp only while the driver sends one with each image.
    """

    def __init__(
        self,
        node: BaseNode,
        on_frame: Callable[[Frame], None],
        on_refusal: Callable[[int, str], None] = lambda stamp_ns, reason: None,
        image: Topic = IMAGE,
        info: Topic = CAMERA_INFO,
        queue: int = 1,
        reliable: bool = False,
        silent_after_s: float | None = None,
    ) -> None:
        self.frame_id = ""
        self._node, self._on_frame, self._on_refusal = node, on_frame, on_refusal
        self._infos: deque[tuple[int, CameraInfo]] = deque(maxlen=32)
        self._waiting: Any = None
        self._last_stamp_ns: int | None = None
        self._latched_info: Any = None
        name = node.resolve_topic_name(image.name)
        self._rectified = is_rectified(name)
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        self.info = node.listen(as_sensor(info), self._on_info)
        self.images = node.listen(
            Topic(image.name, image_type(name), QoSProfile(depth=queue, reliability=reliability)),
            self._on_image,
            silent_after_s,
        )

    def _on_info(self, info: CameraInfo) -> None:
        stamp_ns = stamp_ns_of(info.header)
        if self._infos and stamp_ns < self._infos[-1][0]:  # time jumped back
            self._infos.clear()
        self._infos.append((stamp_ns, info))
        if self._waiting is not None and stamp_ns >= stamp_ns_of(self._waiting.header):
            image, self._waiting = self._waiting, None
            self.images.guarded(self._deliver, image)

    def _on_image(self, image: Any) -> None:
        previous_ns, self._last_stamp_ns = self._last_stamp_ns, stamp_ns_of(image.header)
        self._waiting = None
        if len(self._infos) > 1 and self._infos[-1][0] == previous_ns != self._last_stamp_ns:
            self._waiting = image
        else:
            self._deliver(image)

    def _deliver(self, image: Any) -> None:
        stamp_ns, self.frame_id = stamp_ns_of(image.header), image.header.frame_id
        try:
            frame = Frame(stamp_ns, image_of(image), camera_of(self._info_at(stamp_ns), self._rectified))
        except InputError as error:
            self._on_refusal(stamp_ns, str(error))
            raise
        self._on_frame(frame)

    def _info_at(self, stamp_ns: int) -> CameraInfo:
        if not self._infos:
            self._ask_for_latched_info()
            raise InputError(f"no calibration has arrived on {self.info.name}")
        return next((info for at_ns, info in reversed(self._infos) if at_ns <= stamp_ns), self._infos[-1][1])

    def _ask_for_latched_info(self) -> None:
        """A message sent once needs a latched subscription, which would not match the other drivers."""
        if self._latched_info is None and is_latched(self._node, self.info.name):
            self._latched_info = self._node.create_subscription(
                CameraInfo, self.info.topic.name, self.info.receive, LATCHED
            )
