"""TF output. The ROS wheels on PyPI have no tf2_msgs, so there the graph runs without TF."""

from geometry_msgs.msg import TransformStamped
from rclpy.qos import QoSProfile

from lbc_pose.formats.filling import fill_transform
from lbc_pose.geometry.pose import Pose
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import OK
from lbc_pose.nodes.runtime.ports import LATCHED, Topic

try:
    from tf2_msgs.msg import TFMessage
except ModuleNotFoundError:
    TFMessage = None


class TransformOutput:
    """A static output holds one transform, and sends it again only when its frames change."""

    def __init__(self, node: BaseNode, static: bool = False) -> None:
        self._static = static
        self._sent_frames = ("", "")
        topic = (
            Topic("/tf_static", TFMessage, LATCHED)
            if static
            else Topic("/tf", TFMessage, QoSProfile(depth=100))
        )
        self._output = node.output(topic) if TFMessage else None
        node.diagnostics.report("tf", OK, "published" if TFMessage else "off: tf2_msgs is not installed")

    def publish(self, stamp_ns: int, parent: str, child: str, parent_from_child: Pose) -> None:
        if self._output is None or not parent or (self._static and self._sent_frames == (parent, child)):
            return
        self._sent_frames = parent, child
        message = TransformStamped()
        fill_transform(message, stamp_ns, parent, child, parent_from_child)
        self._output.publish(TFMessage(transforms=[message]))
