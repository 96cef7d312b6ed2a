"""Opens the camera that the settings name."""

from lbc_pose.devices.camera_source import CameraSettings, CameraSource
from lbc_pose.devices.v4l2_camera import V4l2Camera
from lbc_pose.devices.video_file import VideoFile
from lbc_pose.errors import InputError

__all__ = ["CameraSettings", "CameraSource", "open_camera"]


def open_camera(settings: CameraSettings) -> CameraSource:
    """Refuses settings that can never work. A camera that is merely absent is waited for."""
    if settings.driver != "genicam":
        return VideoFile(settings) if settings.driver == "video" else V4l2Camera(settings)
    try:
        from lbc_pose.devices.genicam_camera import GenICamCamera
    except ModuleNotFoundError as error:
        raise InputError(f"GenICam cameras need {error.name}: pip install '.[genicam]'") from error
    return GenICamCamera(settings)
