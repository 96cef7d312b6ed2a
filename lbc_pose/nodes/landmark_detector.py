"""Finds the ship's landmarks in the frames that the tracker passes on."""

from typing import Any

from lbc_pose.geometry.warm_up import warm_up_geometry
from lbc_pose.measurements import Frame
from lbc_pose.nodes.messages.frames import FrameInput
from lbc_pose.nodes.messages.records import record_message
from lbc_pose.nodes.messages.topics import DETECTOR_CAMERA_INFO, DETECTOR_IMAGE, LANDMARKS, check_silence_s
from lbc_pose.nodes.parameters.node_settings import DetectorSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import OK
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.perception.detector import LandmarkDetector
from lbc_pose.ship.model import Ship


class LandmarkDetectorNode(BaseNode):
    NAME, SETTINGS = "landmark_detector", DetectorSettings
    settings: DetectorSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        warm_up_geometry()
        settings = self.settings
        self._detector = LandmarkDetector(Ship.load(settings.ship), settings.threads, settings.mounting)
        self.get_logger().info(f"the networks run on {self._detector.provider}")
        self.diagnostics.report("networks", OK, self._detector.provider)
        self._landmarks = self.output(LANDMARKS)
        self._frames = FrameInput(
            self,
            self._on_frame,
            image=DETECTOR_IMAGE,
            info=DETECTOR_CAMERA_INFO,
            silent_after_s=check_silence_s(settings.rig),
        )

    def _on_frame(self, frame: Frame) -> None:
        self._landmarks.publish(record_message(self._detector.detect(frame), self._frames.frame_id))


NODE = LandmarkDetectorNode


def main() -> int:
    return run_node(NODE)
