"""Filters the tracks, and predicts the pose to the present at a steady rate."""

import time
from dataclasses import replace
from typing import Any

from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool

from lbc_pose.errors import InputError
from lbc_pose.estimation.filter.pose_filter import MAX_LATENESS_NS, PoseFilter
from lbc_pose.estimation.results import Estimate, Track
from lbc_pose.estimation.sensors.rig import FIRST
from lbc_pose.estimation.states import Cause, State
from lbc_pose.geometry.warm_up import warm_up_geometry
from lbc_pose.measurements import NS_PER_S
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import (
    protection_message,
    ship_odometry_message,
    uncertain_pose_message,
)
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.messages.rig_ports import CameraPorts
from lbc_pose.nodes.messages.sensors import listen_to_imu
from lbc_pose.nodes.messages.transforms import TransformOutput
from lbc_pose.nodes.parameters.node_settings import FilterNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import OK, WARN
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.recordings.recording import camera_label

CLOCK_TOLERANCE_S = 0.25  # simulated time trails the stamps by up to a tick of /clock


class EkfFilterNode(BaseNode):
    NAME, SETTINGS = "ekf_filter", FilterNodeSettings
    settings: FilterNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        warm_up_geometry()
        settings, further = self.settings, self.settings.further
        mountings = {source: camera.mounting for source, camera in further.items()}
        self._filter = PoseFilter(
            replace(settings, body_from_camera=settings.mounting, further_cameras=mountings)
        )
        self._poses, self._estimates = self.output(topics.POSE), self.output(topics.ESTIMATE)
        self._odometry, self._predictions = self.output(topics.SHIP_ODOMETRY), self.output(topics.PREDICTION)
        self._validity = self.output(topics.VALID)
        self._ship_tf = TransformOutput(self)
        self._protections = self.output(topics.PROTECTION)
        self._track_ns = self._published_ns = 0
        self._last_prediction = self._filter.predict(0)
        listen_to_imu(self, self._filter.add_imu)
        self._cameras = {
            FIRST: CameraPorts(self, FIRST, settings.camera_frame, settings.mounting, self._on_track)
        }
        for source, camera in further.items():
            self._cameras[source] = CameraPorts(
                self, source, camera.camera_frame, camera.mounting, self._on_track
            )
        self.every(1 / self.settings.prediction_rate, self._predict)

    @property
    def _frame_id(self) -> str:
        """Every output is in the first camera's frame, whichever camera leads."""
        return self._cameras[FIRST].frame_id

    def _on_track(self, source: str, message: PointCloud2) -> None:
        record, camera = read_record(Track, message), self._cameras[source]
        record.value.stamp_ns -= self.settings.camera_delay_ns  # the trackers keep the images' own stamps
        self._admit(source, record.value)
        started = time.perf_counter()
        estimate = self._filter.update(record.value)
        ms = record.ms + 1e3 * (time.perf_counter() - started)
        camera.frame_id, self._track_ns = record.frame_id, record.value.stamp_ns
        # One camera's track can overtake another's, but the estimates' stamps must rise.
        if len(self._cameras) == 1 or not 0 <= self._published_ns - estimate.stamp_ns < MAX_LATENESS_NS:
            self._publish(estimate, ms)
        elif not estimate.valid and self._last_prediction.valid:
            self._predict()
        for hint in self._filter.hints():
            hinted, stamp_ns = self._cameras[hint.source], hint.stamp_ns + self.settings.camera_delay_ns
            hinted.hints.publish(record_message(replace(hint, stamp_ns=stamp_ns), hinted.frame_id))
        if self.settings.publish_mounting:
            self._publish_mountings(source, estimate.stamp_ns)

    def _admit(self, source: str, track: Track) -> None:
        """A camera on a wrong clock would throw the filter back and forth, so a sound one shuts it out."""
        if track.source != source:
            raise InputError(f"its tracks are those of the camera {camera_label(track.source)!r}")
        if len(self._cameras) == 1:
            return
        fault = self._clock_fault(track.stamp_ns, self.now_ns())
        self._cameras[source].on_clock = not fault
        if fault and any(each.on_clock and self._is_heard(each) for each in self._cameras.values()):
            raise InputError(fault)

    def _publish(self, estimate: Estimate, ms: float) -> None:
        self._published_ns = estimate.stamp_ns
        if estimate.valid:
            assert estimate.pose is not None
            self._poses.publish(uncertain_pose_message(estimate, self._frame_id))
            if self._protections.wanted:
                self._protections.publish(protection_message(estimate, self._frame_id))
            self._ship_tf.publish(estimate.stamp_ns, self._frame_id, self.settings.ship_frame, estimate.pose)
        elif self._last_prediction.valid:
            self._predict()  # bad news does not wait for the timer
        self._estimates.publish(record_message(estimate, self._frame_id, ms))

    def _publish_mountings(self, source: str, stamp_ns: int) -> None:
        """The first camera's too, as the ship hangs under it."""
        for name in {FIRST, source}:
            camera = self._cameras[name]
            if name != FIRST and sum(each.frame_id == camera.frame_id for each in self._cameras.values()) > 1:
                raise InputError(
                    f"its mounting is not on TF, as another camera's frame is {camera.frame_id!r} too"
                )
            camera.mounting_tf.publish(stamp_ns, self.settings.body_frame, camera.frame_id, camera.mounting)

    def _is_heard(self, camera: CameraPorts) -> bool:
        """By the steady clock, as /clock may have stopped too."""
        return bool(camera.tracks.count) and camera.tracks.silence_s <= self.settings.timeout_s

    def _predict(self) -> None:
        estimate = self._present()
        self._validity.publish(Bool(data=estimate.valid))
        self._predictions.publish(record_message(estimate, self._frame_id))
        if estimate.valid and self._odometry.wanted:
            self._odometry.publish(ship_odometry_message(estimate, self._frame_id, self.settings.ship_frame))
        self._last_prediction = estimate

    def check(self) -> None:
        estimate = self._last_prediction
        level, values = (
            OK if estimate.valid else WARN,
            {"state": estimate.state.value, "cause": estimate.cause.value},
        )
        if estimate.protection:
            values |= {
                f"protection_{name}": f"{size:.4g}" for name, size in estimate.protection._asdict().items()
            }
        self.diagnostics.report("pose", level, estimate.reason or "valid", **values)
        if len(self._cameras) > 1:
            lost = [
                camera_label(source) for source, each in self._cameras.items() if not self._is_heard(each)
            ]
            message = f"no tracks from the camera {', '.join(map(repr, lost))}" if lost else "all are heard"
            lead = camera_label(estimate.source) if estimate.valid else ""
            self.diagnostics.report("cameras", WARN if lost else OK, message, lead=lead)
        for part, fault in (("laser_use", estimate.laser_fault), ("imu_use", estimate.imu_fault)):
            self.diagnostics.report(part, WARN if fault else OK, fault or "ok")
        self.diagnostics.report_fault("mounting", estimate.mounting_fault)
        self.diagnostics.report_readings("imu_readings", self._filter.imu_tally)
        if terms := estimate.calibration_by_name():
            texts = {name: "{:.4g} ± {:.2g}".format(*term) for name, term in terms.items()}
            self.diagnostics.report("calibration", OK, "the truth less your files", **texts)

    def _present(self) -> Estimate:
        now_ns, cameras = self.now_ns(), self._cameras.values()
        if not any(map(self._is_heard, cameras)):
            names = " and ".join(camera.tracks.name for camera in cameras)
            if not any(camera.tracks.count for camera in cameras):
                return Estimate(
                    now_ns, State.SEARCHING, f"nothing has arrived on {names}", cause=Cause.SILENT
                )
            reason = f"{names} {'is' if len(cameras) == 1 else 'are'} silent"
            return Estimate(now_ns, State.LOST, reason, cause=Cause.SILENT)
        if fault := self._clock_fault(self._track_ns, now_ns):
            return Estimate(now_ns, State.LOST, fault, cause=Cause.STAMP)
        return self._filter.predict(max(now_ns, self._track_ns))

    def _clock_fault(self, stamp_ns: int, now_ns: int) -> str:
        age_s = (now_ns - stamp_ns) / NS_PER_S
        if -CLOCK_TOLERANCE_S < age_s < self.settings.timeout_s + 1.0:
            return ""
        side = "behind" if age_s > 0 else "ahead of"
        return f"image stamps are {abs(age_s):.1f} s {side} the clock: check it, and use_sim_time"


NODE = EkfFilterNode


def main() -> int:
    return run_node(NODE)
