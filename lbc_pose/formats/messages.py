"""ROS messages as measurements. Works alike on rclpy's and rosbags' message classes."""

from functools import lru_cache
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import camera_from_matrix
from lbc_pose.formats.h264 import is_h264
from lbc_pose.formats.images import decode_image, unpack_image
from lbc_pose.formats.trajectory import attitude_of, check_quaternion
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, ImuSample, RangeReading


def stamp_ns_of(header: Any) -> int:
    return header.stamp.sec * NS_PER_S + header.stamp.nanosec


def image_of(message: Any) -> np.ndarray:
    """From Image or CompressedImage. The result may be a strided, read-only view of the message."""
    if hasattr(message, "encoding"):
        size = message.width, message.height, message.step
        return unpack_image(message.data, message.encoding, *size, bool(message.is_bigendian))
    if is_h264(message.format):
        raise InputError("H.264 is read from bags only: give the nodes a raw, JPEG or PNG topic")
    if "compressedDepth" in message.format:
        raise InputError("the topic holds depth images, not camera images")
    image = decode_image(message.data)
    original = message.format.split(";")[0].strip()
    # image_transport keeps a mosaic as a grey picture, unless it has turned it into true grey for JPEG.
    if original.startswith("bayer_") and image.ndim == 2 and "jpeg compressed mono" not in message.format:
        mosaic = f"{original[: len('bayer_rggb')]}{8 * image.itemsize}"
        return unpack_image(image, mosaic, image.shape[1], image.shape[0], image.strides[0])
    return image


def camera_of(info: Any, rectified: bool = False) -> Camera:
    """The camera of the images that go with a CameraInfo, after its ROI and binning.

    Equal messages give the same object, so calling this on every frame is cheap.
    """
    k, d, p = (info.k, info.d, info.p) if hasattr(info, "k") else (info.K, info.D, info.P)  # ROS 1 bags
    roi = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
    model = info.distortion_model
    if rectified:
        if any(d) and roi[2:] not in ((0, 0), (info.width, info.height)):
            raise InputError("a rectified image with a region of interest is not supported: use the raw one")
        k, d, model = np.reshape(p, (3, 4))[:, :3].ravel(), (), "plumb_bob"
    binning = info.binning_x or 1, info.binning_y or 1
    return _camera(info.width, info.height, tuple(k), model, tuple(d), roi, binning)


def is_rectified(topic: str) -> bool:
    """By image_proc's convention, as in image_rect and image_rect_color."""
    return "image_rect" in topic


def range_of(message: Any) -> RangeReading:
    """Applies the message's own limits. Drivers that leave both at zero state none."""
    value = float(message.range)
    if message.max_range > message.min_range:
        value = np.inf if value > message.max_range else -np.inf if value < message.min_range else value
    return RangeReading(stamp_ns_of(message.header), value)


def imu_of(message: Any) -> ImuSample:
    """A covariance that starts with -1 marks its field as absent."""
    oriented = message.orientation_covariance[0] != -1
    return ImuSample(
        stamp_ns_of(message.header),
        _imu_vector(message, "angular_velocity"),
        _imu_vector(message, "linear_acceleration"),
        attitude_of(_components(message.orientation, "xyzw")) if oriented else None,
    )


def _imu_vector(message: Any, field: str) -> np.ndarray:
    if getattr(message, f"{field}_covariance")[0] == -1:
        return np.full(3, np.nan)
    vector = _components(getattr(message, field))
    if not np.isfinite(vector).all():
        raise InputError(f"the {field} is not finite")
    return vector


def is_body_frame(frame_id: str) -> bool:
    """Whether, by REP 103's suffixes, the axes can be forward, left and up."""
    return "optical" not in frame_id and not frame_id.endswith(("_ned", "_frd"))


def pose_from(position: Any, orientation: Any) -> Pose:
    """From the two halves of a geometry_msgs Pose or Transform."""
    translation, quaternion = _components(position), _components(orientation, "xyzw")
    if not np.isfinite(translation).all():
        raise InputError("the position is not finite")
    check_quaternion(quaternion)
    return Pose.from_quaternion(quaternion, translation)


def _components(vector: Any, axes: str = "xyz") -> np.ndarray:
    return np.array([getattr(vector, axis) for axis in axes], float)


@lru_cache(maxsize=16)
def _camera(width: int, height: int, k: tuple, model: str, d: tuple, roi: tuple, binning: tuple) -> Camera:
    camera = camera_from_matrix(width, height, np.reshape(k, (3, 3)), model, d)
    x, y, roi_width, roi_height = roi if roi[2] and roi[3] else (0, 0, width, height)
    if x + roi_width > width or y + roi_height > height:
        raise InputError(f"the region of interest reaches outside the {width}x{height} calibration")
    if (roi_width, roi_height, *binning) == (width, height, 1, 1):
        return camera
    return camera.view(x, y, roi_width // binning[0], roi_height // binning[1], *binning)
