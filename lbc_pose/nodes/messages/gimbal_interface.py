"""The bench gimbal's topics and services, and their messages."""

import time

import numpy as np
import rclpy
from geometry_msgs.msg import QuaternionStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from lbc_pose.devices.gimbal import SHIP_AXES, Joints
from lbc_pose.errors import InputError
from lbc_pose.formats.messages import stamp_ns_of
from lbc_pose.nodes.messages.conversions import header
from lbc_pose.nodes.runtime.environment import prepare_process
from lbc_pose.nodes.runtime.ports import RELIABLE, Topic

COMMAND = Topic("gimbal/command", JointState, QoSProfile(depth=1))
JOINTS = Topic("gimbal/joint_states", JointState, RELIABLE)
ATTITUDE = Topic("gimbal/attitude", QuaternionStamped, RELIABLE)
ZERO_FRAME = "gimbal_zero_"  # and a number: each zeroing starts a new frame to count the angles in
SERVICE_WAIT_S = 10.0


def joints_message(joints: Joints) -> JointState:
    stamped = header(joints.stamp_ns, f"{ZERO_FRAME}{joints.zeroing}")
    return JointState(header=stamped, name=list(joints.axes), position=joints.angles.tolist())


def joints_of(message: JointState) -> Joints:
    if sorted(message.name) != sorted(SHIP_AXES) or len(message.position) != len(SHIP_AXES):
        raise InputError("expected one position each for roll, pitch and yaw")
    number = message.header.frame_id.removeprefix(ZERO_FRAME)
    zeroing = int(number) if number.isdecimal() else 0
    return Joints(stamp_ns_of(message.header), tuple(message.name), np.array(message.position), zeroing)


def call_gimbal(service: str, namespace: str = "") -> None:
    """For computers without the `ros2` command."""
    prepare_process()
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    try:
        node = rclpy.create_node(f"gimbal_{service}", namespace=namespace.rstrip("/"), context=context)
        client = node.create_client(Trigger, f"gimbal/{service}")
        deadline = time.monotonic() + SERVICE_WAIT_S
        if client.wait_for_service(SERVICE_WAIT_S):
            answer = client.call_async(Trigger.Request())
            executor = SingleThreadedExecutor(context=context)
            rclpy.spin_until_future_complete(node, answer, executor, max(deadline - time.monotonic(), 2.0))
            if answer.done():
                if not answer.result().success:
                    raise InputError(answer.result().message)
                return
        raise InputError("no gimbal node answers: start `lbc-pose bench record` first")
    finally:
        context.try_shutdown()
