"""What the recorder takes of a graph: its topics, and what a replay must know of the aircraft."""

from dataclasses import replace
from typing import Any

from rclpy.qos import QoSProfile

from lbc_pose.estimation.sensors.rig import FIRST
from lbc_pose.formats.mounting import FurtherMounting
from lbc_pose.nodes.messages import gimbal_interface, topics
from lbc_pose.nodes.messages.frames import image_type
from lbc_pose.nodes.messages.transforms import TFMessage
from lbc_pose.nodes.parameters.configuration import Parameters
from lbc_pose.nodes.parameters.sources import SourceSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import DIAGNOSTICS
from lbc_pose.nodes.runtime.ports import LATCHED, RELIABLE, Topic
from lbc_pose.recordings.bags.setup import FlightSetup, RecordedCamera
from lbc_pose.resources import bundled_ship
from lbc_pose.settings import limits_of, make_settings
from lbc_pose.ship.model import Ship

SENSORS = (topics.RANGE, topics.IMU, topics.AIRCRAFT_MOTION, topics.MAVLINK, topics.ARMED)
RESULTS = (
    *(topics.POSE, topics.PROTECTION, topics.VALID, topics.ESTIMATE, topics.AIRCRAFT_ODOMETRY),
    *(topics.GUIDANCE, topics.WAVE_OFF, topics.VERTICAL_WAVE_OFF, topics.DECK_MOTION, topics.DECK_WINDOW),
    *(topics.SET_POINT, topics.HEADING, topics.PHASE, topics.TRUTH, topics.LANDING, DIAGNOSTICS),
)
BENCH = (topics.RANGE, gimbal_interface.COMMAND, gimbal_interface.JOINTS, gimbal_interface.ATTITUDE)
_EVERY_STATIC = QoSProfile(depth=100, durability=LATCHED.durability)
TF = (Topic("/tf", TFMessage, RELIABLE), Topic("/tf_static", TFMessage, _EVERY_STATIC)) if TFMessage else ()


class RecordedGraph:
    def __init__(self, recorder: BaseNode, parameters: Parameters) -> None:
        """`parameters` are those of the other nodes, and empty for a recorder that was started alone."""
        self._recorder, self._parameters = recorder, parameters
        self.hears_arming = not parameters or bool(parameters.get("landing_guidance", {}).get("autopilot"))
        if "bench" in parameters:  # its ranges are of the model, not of the ship, so its replay gets no laser
            tracking = {"ship": parameters["bench"].get("ship"), "may_stop_dead": True}
            self._parameters = parameters | {"region_tracker": tracking}
        self._source = _settings(SourceSettings, self._parameters.get("region_tracker", {}))
        cameras = {source: vars(camera) for source, camera in self._source.rig_cameras.items()}
        self._cameras = cameras or {FIRST: parameters.get("ekf_filter", {})}

    @property
    def topics(self) -> list[Topic]:
        cameras = [topic for source in self._cameras for topic in self._camera_topics(source)]
        return [*cameras, *((*BENCH, DIAGNOSTICS) if "bench" in self._parameters else SENSORS + RESULTS), *TF]

    def setup(self, compressed: bool) -> FlightSetup | None:
        """`compressed` says that raw images are stored under their topic's name with /compressed."""
        if not self._parameters:
            return None
        laser, cameras = self._source.load_laser(), {}
        offset: dict[str, Any] = {"time_offset": 0.0} if self._source.plays else {}  # playback has added it
        for source, values in self._cameras.items():
            image, info = (
                self._recorder.resolve_topic_name(each.name) for each in self._camera_topics(source)
            )
            image = f"{image.removesuffix('/compressed')}/compressed" if compressed else image
            mounting = vars(_settings(FurtherMounting, values | offset))
            cameras[source] = RecordedCamera(**mounting, image_topic=image, info_topic=info)
        folder = self._source.ship or bundled_ship()
        laser = laser and replace(laser, **offset)
        return FlightSetup(folder.name, Ship.load(folder).fingerprint, laser, cameras, self._parameters)

    def _camera_topics(self, source: str) -> tuple[Topic, Topic]:
        image = topics.of_camera(topics.IMAGE, source)
        kind = image_type(self._recorder.resolve_topic_name(image.name))
        return replace(image, message_type=kind), topics.of_camera(topics.CAMERA_INFO, source)


def _settings[Settings](kind: type[Settings], values: dict[str, Any]) -> Settings:
    return make_settings(kind, {name: value for name, value in values.items() if name in limits_of(kind)})
