"""The autopilot link inside a node: its timer, its diagnostics, and the rule that only live data is sent."""

import math
import time

from lbc_pose.devices.autopilot.core import Autopilot
from lbc_pose.devices.autopilot.link import Link
from lbc_pose.estimation.guidance import Guidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.measurements import NS_PER_S
from lbc_pose.nodes import topics
from lbc_pose.nodes.base import BaseNode
from lbc_pose.nodes.diagnostics import ERROR, OK, WARN

POLL_PERIOD_S = 0.01
SIGN_OFF_S = 1.5
PLAYBACK_ECHO_S = 3.0  # for which a playback's last poses may still be in the graph
MAX_TARGET_AGE_S = 1.0


class AutopilotBridge:
    def __init__(self, node: BaseNode) -> None:
        self._node, settings = node, node.settings
        self._link = Link(settings.mavlink_url, settings.mavlink_baud)
        self._autopilot = Autopilot(settings, self._link, node.now_ns, time.monotonic_ns)
        self._played_at, self._withheld = -math.inf, ""
        node.every(POLL_PERIOD_S, self._autopilot.poll)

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
            sent=autopilot.targets.sent,
            dropped=autopilot.dropped.total(),
            **{f"dropped: {why}": count for why, count in autopilot.dropped.items()},
        )
        findings, phase = "; ".join(autopilot.findings), autopilot.hold.phase
        diagnostics.report("autopilot_parameters", WARN if findings else OK, findings or "ok")
        diagnostics.report("hold", ERROR if phase.urgent else WARN if phase.notable else OK, phase.value)

    def close(self) -> None:
        """The targets end for good: stops a descent on them, and waits briefly for the answer."""
        self._autopilot.stand_by("shutting down")
        self._autopilot.poll()
        deadline = time.monotonic() + SIGN_OFF_S
        while self._autopilot.hold.pending and time.monotonic() < deadline:
            time.sleep(POLL_PERIOD_S)
            self._autopilot.poll()
        self._link.close()

    def _not_live(self, stamp_ns: int) -> str:
        """Why data may be of something other than this aircraft's present."""
        node = self._node
        if node.settings.send_mavlink:
            return ""
        if node.count_publishers(topics.PLAYBACK_START.name) or node.get_parameter("use_sim_time").value:
            self._played_at = time.monotonic()
        if time.monotonic() - self._played_at < PLAYBACK_ECHO_S:
            return "nothing is sent while a recording, video or simulation plays, without send_mavlink"
        if abs(node.now_ns() - stamp_ns) > MAX_TARGET_AGE_S * NS_PER_S:
            return "nothing is sent while the poses' stamps are far from the clock"
        return ""
