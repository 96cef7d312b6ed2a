"""Takes the gimbal through its plan, records a sequence folder, and then scores it."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sensor_msgs.msg import JointState, Range

from lbc_pose.bench.recorder import BenchRecorder
from lbc_pose.devices.gimbal import Joints
from lbc_pose.formats.messages import range_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame
from lbc_pose.nodes.messages.frames import FrameInput
from lbc_pose.nodes.messages.gimbal_interface import COMMAND, JOINTS, joints_message, joints_of
from lbc_pose.nodes.messages.topics import RANGE, SILENCE_S, as_sensor
from lbc_pose.nodes.parameters.bench_settings import BenchNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import OK
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.ship.model import Ship


class BenchNode(BaseNode):
    NAME, SETTINGS = "bench", BenchNodeSettings
    settings: BenchNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._ship = Ship.load(self.settings.ship)
        self._recorder: BenchRecorder | None = None
        self._camera: Camera | None = None
        self._joints: Joints | None = None
        self._recorded = threading.Event()
        self._tenths = -1
        self._command = self.output(COMMAND)
        FrameInput(self, self._on_frame, queue=4, silent_after_s=SILENCE_S)
        self.listen(JOINTS, self._on_joints, SILENCE_S)
        if self.settings.laser:
            self.listen(as_sensor(RANGE), self._on_range, SILENCE_S)
        self.feed(self._outcome(), self._finish, backlog=1)

    def check(self) -> None:
        # Opened here because a wrong folder must end the process, which an error in an input does not.
        if self._recorder is None and self._camera and self._joints:
            self._recorder = BenchRecorder(self.settings, self._camera, self._joints.axes)
        if self._recorder:
            done = min(self._recorder.progress / self._recorder.plan.length, 1.0)
            self.diagnostics.report("plan", OK, f"{done:.0%} recorded", arrived=self._recorder.arrived)
            if int(10 * done) > self._tenths:
                self._tenths = int(10 * done)
                self.get_logger().info(f"{done:.0%} recorded")
            if self._recorder.finished:
                self._recorded.set()

    def close(self) -> None:
        super().close()
        if self._recorder:
            self._recorder.close()

    def _on_frame(self, frame: Frame) -> None:
        self._camera = frame.camera
        if self._recorder:
            self._recorder.add_frame(frame)

    def _on_range(self, message: Range) -> None:
        if self._recorder:
            self._recorder.add_range(range_of(message))

    def _on_joints(self, message: JointState) -> None:
        self._joints = joints = joints_of(message)
        if self._recorder and not self._recorder.finished:
            self._recorder.add_joints(joints)
            self._command.publish(joints_message(replace(joints, angles=self._recorder.target)))

    def _outcome(self) -> Iterator[str | None]:
        """Runs on a thread, so that the node stays responsive while it scores."""
        while not self._recorded.wait(0.2):
            yield None
        if self.settings.score and self.settings.out:
            from lbc_pose.bench.score import result_text, score_bench  # loads the whole estimator

            yield result_text(score_bench(self.settings.out, self._ship))
        else:
            yield f"recorded {self.settings.out}"

    def _finish(self, text: str) -> None:
        print(text, flush=True)
        self.finished = True


NODE = BenchNode


def main() -> int:
    return run_node(NODE)
