"""Turns the bench's scale model, and publishes its joint angles and attitude."""

from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import QuaternionStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from lbc_pose.devices.gimbal import HALTS, NO_ZERO, SIMULATED, Gimbal, GimbalSettings, attitude_of
from lbc_pose.devices.gimbal_emulator import EmulatedBoard
from lbc_pose.errors import InputError
from lbc_pose.formats.filling import fill_vector
from lbc_pose.nodes.messages.gimbal_interface import ATTITUDE, COMMAND, JOINTS, joints_message, joints_of
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.runner import run_node

POLL_PERIOD_S = 0.025


class GimbalNode(BaseNode):
    """It polls on the executor, so that a node that hangs also halts the motors."""

    NAME, SETTINGS = "gimbal", GimbalSettings
    settings: GimbalSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        board = EmulatedBoard(real_time=True) if self.settings.port == SIMULATED else None
        self._gimbal = gimbal = Gimbal(self.settings, board, self.now_ns)
        self._zeroed = False
        if board and gimbal.read():
            gimbal.zero()
        self.diagnostics.hardware_id = self.settings.port
        self._joints, self._attitude = self.output(JOINTS), self.output(ATTITUDE)
        self.listen(COMMAND, self._on_command)
        for action in (gimbal.zero, gimbal.release, gimbal.stop, gimbal.resume):
            self.create_service(Trigger, f"gimbal/{action.__name__}", partial(_serve, action))
        self.every(POLL_PERIOD_S, self._poll)

    def check(self) -> None:
        gimbal = self._gimbal
        fault = gimbal.problem or HALTS.get(gimbal.state) or ("" if self._zeroed else NO_ZERO)
        self.diagnostics.report_fault("device", fault, state=gimbal.state.name.lower())

    def close(self) -> None:
        super().close()
        self._gimbal.close()

    def _poll(self) -> None:
        joints = self._gimbal.read()
        self._zeroed = bool(joints and joints.zeroing)
        if joints and joints.zeroing:
            message = joints_message(joints)
            attitude = QuaternionStamped(header=message.header)
            fill_vector(attitude.quaternion, attitude_of(joints.axes, joints.angles).as_quat())
            self._attitude.publish(attitude)
            self._joints.publish(message)

    def _on_command(self, message: JointState) -> None:
        target = joints_of(message)
        self._gimbal.move_to(target.angles[[target.axes.index(axis) for axis in self.settings.axes]])


def _serve(action: Callable[[], None], _: Any, response: Any) -> Any:
    try:
        action()
        response.success = True
    except InputError as error:
        response.message = str(error)
    return response


NODE = GimbalNode


def main() -> int:
    return run_node(NODE)
