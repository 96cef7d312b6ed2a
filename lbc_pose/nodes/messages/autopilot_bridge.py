"""The autopilot link inside a node: its topics, its diagnostics, and the rule that only live data is sent."""

import math
import time

from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool

from lbc_pose.devices.autopilot.core import Autopilot
from lbc_pose.devices.autopilot.link import Link
from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.estimation.guidance.glide_path import Guidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.rotorcraft.set_point import SetPoint
from lbc_pose.measurements import NS_PER_S, AircraftMotion, ImuSample, LinkMessage
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import imu_message, link_message, range_message
from lbc_pose.nodes.messages.motion import motion_message
from lbc_pose.nodes.messages.records import read_record
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import ERROR, OK, WARN

POLL_PERIOD_S = 0.01
SIGN_OFF_S = 1.5
PLAYBACK_ECHO_S = 3.0  # for which a playback's last poses may still be in the graph
MAX_TARGET_AGE_S = 1.0
RANGE_LIMITS = (0.0, 655.35)  # of DISTANCE_SENSOR; the sensor's own are already applied


class AutopilotBridge:
    def __init__(self, node: BaseNode) -> None:
        self._node, settings = node, node.settings
        self._link = Link(settings.mavlink_url, settings.mavlink_baud)
        self._autopilot = Autopilot(settings, self._link, node.now_ns, time.monotonic_ns, self._keep_packet)
        self._traffic, self._armed = node.output(topics.MAVLINK), node.output(topics.ARMED)
        self._packets: list[LinkMessage] = []
        self._played_at, self._withheld = -math.inf, ""
        if settings.mavlink_imu:
            self._imu = node.output(topics.IMU)
        if settings.mavlink_motion:
            self._motion = node.output(topics.AIRCRAFT_MOTION)
        if settings.mavlink_range_id >= 0:
            self._ranges = node.output(topics.RANGE)
        if settings.send_set_points:
            node.listen(topics.SET_POINT_RECORD, self._on_set_point, topics.SILENCE_S)
        if settings.send_spot == "beacon":
            node.listen(topics.DECK_REPORT, self._on_deck)
        node.every(POLL_PERIOD_S, self._poll)

    def guide(self, estimate: Estimate, guidance: Guidance) -> None:
        not_live = self._not_live(guidance.stamp_ns)
        self._withheld = not_live if guidance.valid else ""
        if not_live:
            self._autopilot.stand_by("the data is not live")
        else:
            self._autopilot.guide(estimate, guidance)

    def check(self) -> None:
        autopilot, diagnostics = self._autopilot, self._node.diagnostics
        fault = self._link.problem or autopilot.problem
        diagnostics.report_fault(
            "autopilot",
            self._withheld or (fault and f"{self._node.settings.mavlink_url}: {fault}"),
            sent=autopilot.targets.sent + autopilot.beacon.sent,
            set_points=autopilot.set_points.sent,
            dropped=autopilot.dropped.total(),
            **{f"dropped: {why}": count for why, count in autopilot.dropped.items()},
        )
        findings, phase = "; ".join(autopilot.findings), autopilot.hold.phase
        diagnostics.report("autopilot_parameters", WARN if findings else OK, findings or "ok")
        diagnostics.report("hold", ERROR if phase.urgent else WARN if phase.notable else OK, phase.value)
        if autopilot.armed is not None:
            self._armed.publish(Bool(data=autopilot.armed))
        self._publish_packets()

    def close(self) -> None:
        """The targets end for good: stops a descent on them, and waits briefly for the answer."""
        self._autopilot.stand_by("shutting down")
        self._autopilot.poll()
        deadline = time.monotonic() + SIGN_OFF_S
        while self._autopilot.hold.pending and time.monotonic() < deadline:
            time.sleep(POLL_PERIOD_S)
            self._autopilot.poll()
        self._link.close()
        self._publish_packets()

    def _keep_packet(self, outgoing: bool, packet: bytes) -> None:
        self._packets.append(LinkMessage(self._node.now_ns(), outgoing, packet))

    def _publish_packets(self) -> None:
        """A few times a second, as a message for each packet would take time from the targets."""
        packets, self._packets = self._packets, []
        if packets and self._traffic.wanted:
            self._traffic.publish(link_message(packets))

    def _poll(self) -> None:
        settings = self._node.settings
        for reading in self._autopilot.poll():
            if isinstance(reading, ImuSample):
                self._imu.publish(imu_message(reading, settings.body_frame))
            elif isinstance(reading, AircraftMotion):
                self._motion.publish(motion_message(reading, settings.body_frame))
            else:
                self._ranges.publish(range_message(reading, settings.laser_frame, *RANGE_LIMITS))

    def _on_set_point(self, message: PointCloud2) -> None:
        set_point = read_record(SetPoint, message).value
        if not self._plays():
            self._autopilot.steer(set_point)

    def _on_deck(self, message: PointCloud2) -> None:
        self._autopilot.add_deck(read_record(DeckReport, message).value)

    def _not_live(self, stamp_ns: int) -> str:
        """Why data may be of something other than this aircraft's present."""
        if self._plays():
            return "nothing is sent while a recording, video or simulation plays, without send_mavlink"
        far = abs(self._node.now_ns() - stamp_ns) > MAX_TARGET_AGE_S * NS_PER_S
        if far and not self._node.settings.send_mavlink:
            return "nothing is sent while the poses' stamps are far from the clock"
        return ""

    def _plays(self) -> bool:
        """Whether data is played that the user has not asked to send."""
        node = self._node
        if node.count_publishers(topics.PLAYBACK_START.name) or node.get_parameter("use_sim_time").value:
            self._played_at = time.monotonic()
        return time.monotonic() - self._played_at < PLAYBACK_ECHO_S and not node.settings.send_mavlink
