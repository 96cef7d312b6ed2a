"""A replay's results as a bag, on the topics that the live graph uses."""

from pathlib import Path

from lbc_pose.estimation.guidance.glide_path import Guidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.formats.filling import fill_aircraft_odometry, fill_uncertain_pose
from lbc_pose.geometry.pose import Pose
from lbc_pose.recordings.bags.writer import BagWriter, blank, stamped
from lbc_pose.recordings.recording import BODY_FRAME, SHIP_FRAME


class ResultBagWriter(BagWriter):
    def __init__(self, folder: Path, camera_frame: str, body_from_camera: Pose) -> None:
        super().__init__(folder)
        self._camera_frame, self._body_from_camera = camera_frame, body_from_camera

    def add(self, estimate: Estimate, guidance: Guidance) -> None:
        stamp_ns = estimate.stamp_ns
        if "/tf_static" not in self._connections:
            self.write_transform(
                "/tf_static", stamp_ns, BODY_FRAME, self._camera_frame, self._body_from_camera
            )
        flags = ("/ship/valid", estimate.valid), ("/landing/wave_off", guidance.wave_off)
        for topic, value in (*flags, ("/landing/vertical_wave_off", guidance.vertical_wave_off)):
            flag = blank("std_msgs/msg/Bool")
            flag.data = bool(value)
            self.write(topic, flag, stamp_ns)
        if estimate.valid and estimate.pose is not None and estimate.covariance is not None:
            pose = stamped("geometry_msgs/msg/PoseWithCovarianceStamped", stamp_ns, self._camera_frame)
            fill_uncertain_pose(pose.pose, estimate.pose, estimate.covariance)
            self.write("/ship/pose", pose, stamp_ns)
            if estimate.protection:
                levels = estimate.protection._asdict()
                self._write_values("/ship/protection", stamp_ns, self._camera_frame, "OK", "", levels)
            self.write_transform("/tf", stamp_ns, self._camera_frame, SHIP_FRAME, estimate.pose)
        if guidance.valid:
            odometry = stamped("nav_msgs/msg/Odometry", stamp_ns, SHIP_FRAME)
            odometry.child_frame_id = BODY_FRAME
            fill_aircraft_odometry(odometry, guidance, estimate)
            self.write("/aircraft/odometry", odometry, stamp_ns)
        level = "ERROR" if not guidance.valid else "WARN" if guidance.wave_off else "OK"
        self._write_values("/landing/guidance", stamp_ns, SHIP_FRAME, level, guidance.reason, guidance.values)

    def _write_values(
        self, topic: str, stamp_ns: int, frame: str, level: str, text: str, values: dict[str, float]
    ) -> None:
        status = blank("diagnostic_msgs/msg/DiagnosticStatus")
        status.name, status.message, status.level = topic.rpartition("/")[2], text, getattr(status, level)
        for name, value in values.items():
            status.values.append(pair := blank("diagnostic_msgs/msg/KeyValue"))
            pair.key, pair.value = name, f"{value:.6g}"
        message = stamped("diagnostic_msgs/msg/DiagnosticArray", stamp_ns, frame)
        message.status.append(status)
        self.write(topic, message, stamp_ns)
