"""Publishes images and their calibration, from a camera, a recording or the simulator."""

from typing import Any

from lbc_pose.devices.camera_source import StampedImage
from lbc_pose.devices.cameras import CameraSource, open_camera
from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_camera
from lbc_pose.formats.messages import camera_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.nodes.messages.conversions import camera_info_message, header, pose_message
from lbc_pose.nodes.messages.frames import FrameOutput
from lbc_pose.nodes.messages.topics import CAMERA_INFO, IMAGE, PLAYBACK_START, TRUTH, of_camera
from lbc_pose.nodes.parameters.node_settings import CameraNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.playback import FramePlayback
from lbc_pose.nodes.runtime.runner import run_node


class CameraNode(BaseNode):
    NAME, SETTINGS = "camera", CameraNodeSettings
    settings: CameraNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings = self.settings
        self._outputs = {"": (FrameOutput(self), settings.camera_frame)}  # by `Frame.source`
        self._count, self._refusal = 0, ""
        self._device: CameraSource | None = None
        if settings.plays:
            for source, camera in settings.further.items():
                output = FrameOutput(self, of_camera(IMAGE, source), of_camera(CAMERA_INFO, source))
                self._outputs[source] = output, camera.camera_frame
            self._truth = self.output(TRUTH)
            FramePlayback(self, settings, self._publish, settings.wait_for, settings.loop)
            return
        if settings.calibration is None:
            raise InputError("set 'calibration' to the camera's calibration file")
        self._camera = _delivered_view(read_camera(settings.calibration), settings)
        if settings.driver == "video":
            self.output(PLAYBACK_START)  # that it has a publisher tells guidance that the images are not live
        self._device = open_camera(settings)
        self.diagnostics.hardware_id = self._device.name
        self.feed(iter(self._device.read, ()), self._on_image, backlog=1, at_once=True)

    def check(self) -> None:
        if self._device:
            fault = self._device.problem or self._refusal
            self.diagnostics.report_fault(
                "device", fault, frames=self._count, connections=self._device.connections
            )
            self.finished = self._device.finished

    def close(self) -> None:
        super().close()
        if self._device:
            self._device.close()

    def _on_image(self, stamped: StampedImage) -> None:
        try:
            self._publish(Frame(*stamped, self._camera), None)
            self._refusal = ""
        except InputError as error:
            self._refusal = f"{error}; set 'binning' and 'roi' if the camera uses them"

    def _publish(self, frame: Frame, truth: Pose | None) -> None:
        self._count += 1
        output, frame_id = self._outputs[frame.source]
        output.publish(frame, frame_id)
        if truth is not None and self._truth.wanted:
            self._truth.publish(pose_message(truth, header(frame.stamp_ns, self.settings.camera_frame)))


def _delivered_view(calibrated: Camera, settings: CameraNodeSettings) -> Camera:
    info = camera_info_message(calibrated)
    info.binning_x = info.binning_y = settings.binning
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = settings.roi
    return camera_of(info)


NODE = CameraNode


def main() -> int:
    return run_node(NODE)
