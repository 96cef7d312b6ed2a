"""Filters the tracks, and predicts the pose to the present at a steady rate."""

import time
from dataclasses import replace
from typing import Any

from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool

from lbc_pose.estimation.filter import PoseFilter
from lbc_pose.estimation.results import Estimate, Track
from lbc_pose.estimation.states import Cause, State
from lbc_pose.measurements import NS_PER_S
from lbc_pose.nodes import topics
from lbc_pose.nodes.base import BaseNode
from lbc_pose.nodes.conversions import protection_message, ship_odometry_message, uncertain_pose_message
from lbc_pose.nodes.diagnostics import OK, WARN
from lbc_pose.nodes.node_settings import FilterNodeSettings
from lbc_pose.nodes.records import read_record, record_message
from lbc_pose.nodes.runner import run_node
from lbc_pose.nodes.sensors import listen_to_imu
from lbc_pose.nodes.transforms import TransformOutput

CLOCK_TOLERANCE_S = 0.25  # simulated time trails the stamps by up to a tick of /clock


class EkfFilterNode(BaseNode):
    NAME, SETTINGS = "ekf_filter", FilterNodeSettings
    settings: FilterNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._mounting = self.settings.mounting
        self._filter = PoseFilter(replace(self.settings, body_from_camera=self._mounting))
        self._poses, self._estimates = self.output(topics.POSE), self.output(topics.ESTIMATE)
        self._odometry, self._predictions = self.output(topics.SHIP_ODOMETRY), self.output(topics.PREDICTION)
        self._validity = self.output(topics.VALID)
        self._ship_tf, self._mounting_tf = TransformOutput(self), TransformOutput(self, static=True)
        self._protections = self.output(topics.PROTECTION)
        self._frame_id, self._track_ns = self.settings.camera_frame, 0
        self._last_prediction = self._filter.predict(0)
        listen_to_imu(self, self._filter.add_imu)
        self._tracks = self.listen(topics.TRACK, self._on_track, topics.SILENCE_S)
        self.every(1 / self.settings.prediction_rate, self._predict)

    def _on_track(self, message: PointCloud2) -> None:
        record, settings = read_record(Track, message), self.settings
        started = time.perf_counter()
        estimate = self._filter.update(record.value)
        ms = record.ms + 1e3 * (time.perf_counter() - started)
        self._frame_id, self._track_ns = record.frame_id, record.value.stamp_ns
        if estimate.valid:
            assert estimate.pose is not None
            self._poses.publish(uncertain_pose_message(estimate, self._frame_id))
            if self._protections.wanted:
                self._protections.publish(protection_message(estimate, self._frame_id))
            self._ship_tf.publish(estimate.stamp_ns, self._frame_id, settings.ship_frame, estimate.pose)
        elif self._last_prediction.valid:
            self._predict()  # bad news does not wait for the timer
        self._estimates.publish(record_message(estimate, self._frame_id, ms))
        if settings.publish_mounting:
            self._mounting_tf.publish(estimate.stamp_ns, settings.body_frame, self._frame_id, self._mounting)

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
        for part, fault in (("laser_use", estimate.laser_fault), ("imu_use", estimate.imu_fault)):
            self.diagnostics.report(part, WARN if fault else OK, fault or "ok")
        self.diagnostics.report_fault("mounting", estimate.mounting_fault)
        self.diagnostics.report_readings("imu_readings", self._filter.imu_tally)
        if terms := estimate.calibration_by_name():
            texts = {name: "{:.4g} ± {:.2g}".format(*term) for name, term in terms.items()}
            self.diagnostics.report("calibration", OK, "the truth less your files", **texts)

    def _present(self) -> Estimate:
        now_ns, timeout_s = self.now_ns(), self.settings.timeout_s
        age_s = (now_ns - self._track_ns) / NS_PER_S
        if not self._tracks.count:
            return Estimate(
                now_ns, State.SEARCHING, f"nothing has arrived on {self._tracks.name}", cause=Cause.SILENT
            )
        if self._tracks.silence_s > timeout_s:  # by the steady clock, as /clock may have stopped too
            return Estimate(now_ns, State.LOST, f"{self._tracks.name} is silent", cause=Cause.SILENT)
        if not -CLOCK_TOLERANCE_S < age_s < timeout_s + 1.0:
            side = "behind" if age_s > 0 else "ahead of"
            reason = f"image stamps are {abs(age_s):.1f} s {side} the clock: check it, and use_sim_time"
            return Estimate(now_ns, State.LOST, reason, cause=Cause.STAMP)
        return self._filter.predict(max(now_ns, self._track_ns))


NODE = EkfFilterNode


def main() -> int:
    return run_node(NODE)
