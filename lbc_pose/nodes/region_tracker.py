"""Follows the ship from frame to frame. It is the only full-rate subscriber to the camera."""

import time
from dataclasses import replace
from typing import Any

from sensor_msgs.msg import PointCloud2

from lbc_pose.estimation.results import Candidates, Hint, Track
from lbc_pose.estimation.states import Cause
from lbc_pose.estimation.tracker import Tracker
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.frames import FrameInput, FrameOutput
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.messages.sensors import listen_to_ranges
from lbc_pose.nodes.parameters.shared_settings import check_landmark_count
from lbc_pose.nodes.parameters.tracker_settings import TrackerNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import OK, WARN
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.ship.model import Ship


class RegionTrackerNode(BaseNode):
    NAME, SETTINGS = "region_tracker", TrackerNodeSettings
    settings: TrackerNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings = self.settings
        self._ship, laser = Ship.load(settings.ship), settings.laser_of_source(settings.load_laser())
        # Added here, so that it serves any driver and bags keep the raw stamps. Playback has added it.
        offset = (
            settings.rig_cameras[settings.source].time_offset if settings.rig and not settings.plays else 0
        )
        self._offset_ns = round(offset * NS_PER_S)
        self._tracker = Tracker(self._ship, laser, settings=self.settings)
        self._tracks = self.output(topics.TRACK)
        self._detector = FrameOutput(self, topics.DETECTOR_IMAGE, topics.DETECTOR_CAMERA_INFO)
        if laser:
            listen_to_ranges(self, laser, self._tracker.add_range)
        self.listen(topics.CANDIDATES, self._on_candidates, topics.check_silence_s(settings.rig))
        if settings.rig:
            self.listen(
                topics.HINT, lambda message: self._tracker.take_hint(read_record(Hint, message).value)
            )
        # Last, as the executor serves waiting messages in this order.
        self._frames = FrameInput(
            self,
            self._on_frame,
            self._on_refusal,
            queue=self.settings.image_queue,
            reliable=self.settings.reliable_images,
            silent_after_s=topics.SILENCE_S,
        )

    def check(self) -> None:
        self.diagnostics.report_readings("laser_readings", self._tracker.laser_tally)

    def _on_candidates(self, message: PointCloud2) -> None:
        candidates = read_record(Candidates, message).value
        check_landmark_count(candidates.landmarks, self._ship)
        self._tracker.offer(candidates)

    def _on_refusal(self, stamp_ns: int, reason: str) -> None:
        stamp_ns, source = stamp_ns + self._offset_ns, self.settings.source
        self._publish(Track(stamp_ns, False, reason, cause=Cause.INPUT, source=source), 0.0)

    def _on_frame(self, frame: Frame) -> None:
        if self.settings.source:
            frame = replace(frame, stamp_ns=frame.stamp_ns + self._offset_ns, source=self.settings.source)
        started = time.perf_counter()
        track = self._tracker.track(frame)
        ms = 1e3 * (time.perf_counter() - started)
        self._publish(track, ms)
        if self._tracker.request:
            self._detector.publish(frame, self._frames.frame_id)

    def _publish(self, track: Track, ms: float) -> None:
        self._tracks.publish(record_message(track, self._frames.frame_id, ms))
        self.diagnostics.report("track", OK if track.trusted else WARN, track.reason or "trusted", ms=ms)


NODE = RegionTrackerNode


def main() -> int:
    return run_node(NODE)
