"""The simulated bench's camera: renders the model at the gimbal's joint angles."""

from typing import Any

from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState

from lbc_pose.bench.simulation import SimulatedRig
from lbc_pose.measurements import NS_PER_S
from lbc_pose.nodes.messages.frames import FrameOutput
from lbc_pose.nodes.messages.gimbal_interface import JOINTS, joints_of
from lbc_pose.nodes.parameters.bench_settings import BenchCameraSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.ports import Topic
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.ship.model import Ship


class BenchCameraNode(BaseNode):
    NAME, SETTINGS = "bench_camera", BenchCameraSettings
    settings: BenchCameraSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._rig = SimulatedRig(Ship.load(self.settings.ship), self.settings.seed)
        self._frames = FrameOutput(self)
        self._due_ns = 0
        self.listen(Topic(JOINTS.name, JointState, QoSProfile(depth=1)), self._on_joints)

    def _on_joints(self, message: JointState) -> None:
        joints = joints_of(message)
        if joints.stamp_ns >= self._due_ns:
            self._due_ns = joints.stamp_ns + round(NS_PER_S / self.settings.frame_rate)
            frame = self._rig.frame(joints.stamp_ns, joints.axes, joints.angles)
            self._frames.publish(frame, self.settings.camera_frame)


NODE = BenchCameraNode


def main() -> int:
    return run_node(NODE)
