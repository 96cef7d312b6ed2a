"""Flies a simulated multirotor by the guidance's topics, and publishes all its sensors and the clock.

Simulated time goes on only when the graph has answered, and never runs ahead of real time.
"""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.evaluation.ending import Landing
from lbc_pose.evaluation.referee import Referee
from lbc_pose.measurements import AircraftMotion, Frame, ImuSample
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import header, imu_message, pose_message, range_message, time_message
from lbc_pose.nodes.messages.frames import FrameOutput
from lbc_pose.nodes.messages.motion import motion_message
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.parameters.node_settings import SimulatorSettings
from lbc_pose.nodes.range_finder import PLAYED_LIMITS
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import OK
from lbc_pose.nodes.runtime.playback import SETTLE_S, RollCall
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.simulation.approach import START_NS, stamp_of, time_of
from lbc_pose.simulation.rotorcraft.airframe import FEET, HUBS, RIM
from lbc_pose.simulation.rotorcraft.controls import Controls

POLL_S = 0.005
PATIENCE_S = 5.0  # for an answer; without one, the flight goes on as it would with a dead node
TEXT_HEIGHT = 1.0


class SimulatorNode(BaseNode):
    NAME, SETTINGS = "simulator", SimulatorSettings
    settings: SimulatorSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._sortie = sortie = self.settings.open_sortie()
        self._controls, self._referee = Controls(sortie), Referee(sortie)
        self._frames, self._truth = FrameOutput(self), self.output(topics.TRUTH)
        self._ranges, self._imu = self.output(topics.RANGE), self.output(topics.IMU)
        self._motions, self._ticks = self.output(topics.AIRCRAFT_MOTION), self.output(topics.CLOCK)
        self._landings, self._markers = self.output(topics.LANDING), self.output(topics.MARKERS)
        self.output(topics.PLAYBACK_START)  # that it has a publisher tells guidance that nothing is live
        self._now_ns, self._stepped_at, self._steps = START_NS, -math.inf, 0
        self._estimate_ns = self._frame_ns = self._set_point_ns = 0
        self._exposed: list[Frame] = []  # they go out a step later, as a real camera's do
        self._ended = False
        self._roll_call = RollCall(self, self.settings.wait_for)
        self.listen(topics.ESTIMATE, self._on_estimate)
        self.listen(topics.SET_POINT_RECORD, self._on_set_point)
        self.every(POLL_S, self._poll)
        self._show("")

    def _on_estimate(self, message: PointCloud2) -> None:
        estimate = read_record(Estimate, message).value
        self._referee.add_estimate(estimate)
        self._estimate_ns = estimate.stamp_ns

    def _on_set_point(self, message: PointCloud2) -> None:
        set_point = read_record(SetPoint, message).value
        self._referee.add_set_point(set_point)
        self._set_point_ns = set_point.stamp_ns
        if set_point.phase is not Phase.IDLE:
            self._controls.steer(time_of(self._now_ns), set_point.velocity, set_point.heading)

    def _poll(self) -> None:
        waited_s = time.monotonic() - self._stepped_at
        answered = self._estimate_ns == self._frame_ns and self._set_point_ns == self._now_ns
        if self._ended:
            self.finished = waited_s > SETTLE_S
        elif self._roll_call.is_complete() and waited_s > (
            1 / self._sortie.frame_rate if answered else PATIENCE_S
        ):
            self._step()

    def _step(self) -> None:
        self._stepped_at, frames = time.monotonic(), self._exposed
        self._controls.tick(time_of(self._now_ns))
        self._steps += 1
        self._now_ns, self._exposed = stamp_of(self._sortie.frame_time(self._steps)), []
        settings = self.settings
        for measurement in self._sortie.advance(self._now_ns):
            if isinstance(measurement, Frame):
                self._exposed.append(measurement)
            elif isinstance(measurement, ImuSample):
                self._imu.publish(imu_message(measurement, settings.body_frame))
            elif isinstance(measurement, AircraftMotion):
                self._motions.publish(motion_message(measurement, settings.body_frame))
            else:
                self._ranges.publish(range_message(measurement, settings.laser_frame, *PLAYED_LIMITS))
        self._ticks.publish(Clock(clock=time_message(self._now_ns)))
        for frame in frames[-1:]:
            self._frame_ns = frame.stamp_ns
            self._frames.publish(frame, settings.camera_frame)
            stamped = header(frame.stamp_ns, settings.camera_frame)
            self._truth.publish(pose_message(self._sortie.truth(frame.stamp_ns), stamped))
        self.diagnostics.report("playback", OK, "flying", seconds=round(time_of(self._now_ns), 2))
        if landing := self._referee.watch(self._now_ns):
            self._end(landing)
        elif 0 < settings.frames < self._steps:
            self._end(self._referee.result(self._now_ns))

    def _end(self, landing: Landing) -> None:
        self._ended, self._stepped_at = True, time.monotonic()
        self._landings.publish(record_message(landing, self.settings.ship_frame))
        self._show(str(landing))
        self.get_logger().info(str(landing))

    def _show(self, outcome: str) -> None:
        """The airframe, and the outcome above it."""
        ends = np.vstack([HUBS, FEET])
        lines = np.concatenate([np.stack([0 * ends, ends], 1), np.stack([RIM, np.roll(RIM, 1, 0)], 1)])
        airframe = self._marker("airframe", Marker.LINE_LIST)
        airframe.points = [Point(x=x, y=y, z=z) for x, y, z in lines.reshape(-1, 3).tolist()]
        airframe.scale.x = 0.08
        text = self._marker("outcome", Marker.TEXT_VIEW_FACING)
        text.text, text.scale.z, text.pose.position.z = outcome, TEXT_HEIGHT, 3 * TEXT_HEIGHT
        self._markers.publish(MarkerArray(markers=[airframe, text] if outcome else [airframe]))

    def _marker(self, name: str, kind: int) -> Marker:
        stamped, orange = header(0, self.settings.body_frame), ColorRGBA(r=1.0, g=0.5, b=0.1, a=1.0)
        return Marker(header=stamped, ns=name, type=kind, frame_locked=True, color=orange)


NODE = SimulatorNode


def main() -> int:
    return run_node(NODE)
