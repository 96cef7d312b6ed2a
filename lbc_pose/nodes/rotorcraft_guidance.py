"""Gives a rotorcraft its velocity set-points, from a timer, so that they go on when the poses stop."""

from dataclasses import replace
from typing import Any

from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float32, String

from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.rotorcraft.guidance import RotorcraftGuidance
from lbc_pose.estimation.rotorcraft.set_point import Phase
from lbc_pose.formats.filling import fill_vector
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import header
from lbc_pose.nodes.messages.motion import WORLD_FRAME, listen_to_motion
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.parameters.node_settings import RotorcraftNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import OK, WARN
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.ship.model import Ship

PERIOD_S = 0.04


class RotorcraftGuidanceNode(BaseNode):
    NAME, SETTINGS = "rotorcraft_guidance", RotorcraftNodeSettings
    settings: RotorcraftNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings = replace(self.settings, body_from_camera=self.settings.mounting)
        self._guidance = RotorcraftGuidance(Ship.load(settings.ship), settings)
        self._records, self._phases = self.output(topics.SET_POINT_RECORD), self.output(topics.PHASE)
        self._velocities, self._headings = self.output(topics.SET_POINT), self.output(topics.HEADING)
        listen_to_motion(self, self._guidance.add_motion)
        self.listen(topics.ESTIMATE, self._on_estimate, topics.SILENCE_S)
        self.listen(topics.DECK_REPORT, self._on_report, topics.SILENCE_S)
        self.every(PERIOD_S, self._guide)

    def _on_estimate(self, message: PointCloud2) -> None:
        self._guidance.add_estimate(read_record(Estimate, message).value)

    def _on_report(self, message: PointCloud2) -> None:
        self._guidance.add_deck(read_record(DeckReport, message).value)

    def _guide(self) -> None:
        set_point = self._guidance.compute(self.now_ns())
        phase = set_point.phase
        self._records.publish(record_message(set_point, WORLD_FRAME))
        self._phases.publish(String(data=phase.value))
        if phase is not Phase.IDLE:
            message = TwistStamped(header=header(set_point.stamp_ns, WORLD_FRAME))
            fill_vector(message.twist.linear, set_point.velocity)
            self._velocities.publish(message)
            self._headings.publish(Float32(data=set_point.heading))
        level = WARN if phase in (Phase.IDLE, Phase.WAVE_OFF) else OK
        self.diagnostics.report("guidance", level, set_point.reason or phase.value, phase=phase.value)


NODE = RotorcraftGuidanceNode


def main() -> int:
    return run_node(NODE)
