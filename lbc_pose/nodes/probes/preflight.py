"""Starts a live graph's sensors alone, and listens to them as its trackers would."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray

from lbc_pose.devices.autopilot.link import Link
from lbc_pose.errors import InputError
from lbc_pose.estimation.sensors.rig import FIRST
from lbc_pose.measurements import NS_PER_S, AircraftMotion, Frame, ImuSample, RangeReading
from lbc_pose.nodes.graphs.graph import Graph, node_class
from lbc_pose.nodes.graphs.landing import SENSORS
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.autopilot_bridge import POLL_PERIOD_S
from lbc_pose.nodes.messages.frames import FrameInput
from lbc_pose.nodes.messages.motion import listen_to_motion
from lbc_pose.nodes.messages.sensors import listen_to_imu, listen_to_ranges
from lbc_pose.nodes.parameters.node_settings import GuidanceNodeSettings
from lbc_pose.nodes.parameters.tracker_settings import TrackerNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import DIAGNOSTICS, ERROR
from lbc_pose.nodes.runtime.environment import node_environment
from lbc_pose.nodes.runtime.ports import Input
from lbc_pose.nodes.runtime.runner import Nodes, Placed, started
from lbc_pose.preflight.autopilot import CHECK_LINK, Interview, unheard
from lbc_pose.preflight.findings import Finding, Status, Verdict
from lbc_pose.preflight.heard import Frames, Heard, Stream

LISTEN_S, PATIENCE_S = 3.0, 12.0
QUIET = ["--ros-args", "--log-level", "fatal"]
TRACKER = "region_tracker"


class Probe(BaseNode):
    """Takes a tracker's place, with its parameters and topics."""

    NAME, SETTINGS = "preflight", TrackerNodeSettings
    settings: TrackerNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings, self.frames = self.settings, Frames()
        self.laser = settings.load_laser()
        offset = settings.rig_cameras[settings.source].time_offset if settings.rig else 0.0
        self._offset_ns = round(offset * NS_PER_S)
        self.images = FrameInput(
            self,
            self._on_frame,
            queue=settings.image_queue,
            reliable=settings.reliable_images,
            silent_after_s=topics.SILENCE_S,
        ).images

    def adding_to(self, stream: Stream) -> Callable[[Any], None]:
        return lambda reading: stream.add(reading, self.now_ns())

    def _on_frame(self, frame: Frame) -> None:
        self.frames.add(replace(frame, stamp_ns=frame.stamp_ns + self._offset_ns), self.now_ns())


def gather(graph: Graph) -> tuple[Heard, list[Finding]]:
    """What the sensors gave, and the findings on the autopilot."""
    os.environ.update(node_environment(graph.options.network))
    link = GuidanceNodeSettings(**graph.parameters["landing_guidance"])
    with started(_sensors_and_probes(graph), QUIET) as (executor, nodes), ExitStack() as stack:
        probes = {node.settings.source: node for node in nodes if isinstance(node, Probe)}
        first, heard = probes[FIRST], Heard({source: probe.frames for source, probe in probes.items()})
        inputs = _listen(first, graph, link, heard) | {
            probe.frames: probe.images for probe in probes.values()
        }
        drivers = {f"{source}/camera".lstrip("/"): probe.frames for source, probe in probes.items()}
        driver_faults = _watch_drivers(first, graph, drivers | {"range_finder": heard.ranges})
        interview, findings = None, [Finding("autopilot", Verdict(Status.UNUSED, "no link is opened"))]
        try:
            if link.autopilot:
                port = stack.enter_context(closing(Link(link.mavlink_url, link.mavlink_baud)))
                interview = Interview(link, port, first.now_ns, time.monotonic_ns)
                first.every(POLL_PERIOD_S, partial(_poll, interview, first, heard))
        except InputError as error:
            findings = unheard(str(error), CHECK_LINK)
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline and (
            any(stream.span_s < LISTEN_S for stream in heard.used.values())
            or (interview and not interview.is_complete)
        ):
            executor.spin_once()
        for stream, entry in inputs.items():
            if stream.flows and stream.silence_s(first.now_ns()) > topics.SILENCE_S:
                stream.problem = "it has stopped"
            if entry.count or stream not in _from_autopilot(link, heard):
                stream.problem = driver_faults.get(stream) or entry.fault() or stream.problem
        return heard, list(interview.verdicts(port.problem)) if interview else findings


def _sensors_and_probes(graph: Graph) -> Nodes:
    """With the arguments that `run` gives their processes."""
    wanted = {
        node: values
        for node, values in graph.parameters.items()
        if node.rpartition("/")[2] in (*SENSORS, TRACKER)
    }
    processes = replace(graph, parameters=wanted, options=replace(graph.options, one_process=False)).processes
    return {
        Placed(Probe if each.executable == TRACKER else node_class(each.name), each.arguments): {}
        for each in processes
    }


def _listen(probe: Probe, graph: Graph, link: GuidanceNodeSettings, heard: Heard) -> dict[Stream, Input]:
    """To the sensors that the graph uses besides its cameras."""
    heard.needs_imu = bool(
        "imu" in graph.remappings or link.level_glide_path or (link.autopilot and link.mavlink_imu)
    )
    listen_to_imu(probe, probe.adding_to(heard.imu))
    inputs: dict[Stream, Input] = {heard.imu: probe.inputs[-1]}
    inputs[heard.imu].silent_after_s = topics.SILENCE_S if heard.needs_imu else None
    if laser := probe.laser:
        heard.ranges = Stream()
        inputs[heard.ranges] = listen_to_ranges(probe, laser, probe.adding_to(heard.ranges))
    if "deck_monitor" in graph.parameters:
        heard.motion = Stream()
        inputs[heard.motion] = listen_to_motion(probe, probe.adding_to(heard.motion))
    for entry in inputs.values():
        entry.connect(probe.local_outputs)
    return inputs


def _watch_drivers(
    probe: Probe, graph: Graph, streams: Mapping[str, Stream | None]
) -> dict[Stream | None, str]:
    """What our own drivers last said of their devices. `streams` are by node."""
    faults: dict[Stream | None, str] = {}
    by_status = {f"{graph.full_name(node)}: device": stream for node, stream in streams.items()}

    def receive(array: DiagnosticArray) -> None:
        for status in (status for status in array.status if status.name in by_status):
            faults[by_status[status.name]] = status.message if status.level == ERROR else ""

    probe.listen(DIAGNOSTICS, receive).connect([])
    return faults


def _from_autopilot(link: GuidanceNodeSettings, heard: Heard) -> list[Stream | None]:
    asked = (
        (heard.imu, link.mavlink_imu),
        (heard.motion, link.mavlink_motion),
        (heard.ranges, link.mavlink_range_id >= 0),
    )
    return [stream for stream, wanted in asked if wanted and link.autopilot]


def _poll(interview: Interview, probe: Probe, heard: Heard) -> None:
    for reading in interview.poll():
        if isinstance(reading, ImuSample):
            heard.imu.add(reading, probe.now_ns())
        elif isinstance(reading, AircraftMotion) and heard.motion:
            heard.motion.add(reading, probe.now_ns())
        elif isinstance(reading, RangeReading) and heard.ranges and probe.laser:
            stamp_ns = reading.stamp_ns + round(probe.laser.time_offset * NS_PER_S)
            heard.ranges.add(replace(reading, stamp_ns=stamp_ns), probe.now_ns())
