"""The filter's side of each camera: its tracks in, and its hints and its mounting out."""

from collections.abc import Callable
from functools import partial

from sensor_msgs.msg import PointCloud2

from lbc_pose.geometry.pose import Pose
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.transforms import TransformOutput
from lbc_pose.nodes.runtime.base import BaseNode


class CameraPorts:
    def __init__(
        self,
        node: BaseNode,
        source: str,
        frame_id: str,
        mounting: Pose,
        on_track: Callable[[str, PointCloud2], None],
    ) -> None:
        self.frame_id, self.mounting = frame_id, mounting
        self.on_clock = False  # whether its last stamp was near the node's time
        self.tracks = node.listen(
            topics.of_camera(topics.TRACK, source), partial(on_track, source), topics.SILENCE_S
        )
        self.hints = node.output(topics.of_camera(topics.HINT, source))
        self.mounting_tf = TransformOutput(node, static=True)
