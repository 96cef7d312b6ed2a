"""Our types as ROS messages. The other direction is in `recordings.messages`."""

import array
from types import SimpleNamespace
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, Image, Imu, PointCloud2, PointField, Range
from std_msgs.msg import Header

from lbc_pose.estimation.results import Estimate
from lbc_pose.formats.filling import (
    fill_camera_info,
    fill_imu,
    fill_pose,
    fill_twist,
    fill_uncertain_pose,
    split_stamp,
)
from lbc_pose.formats.images import encoding_of
from lbc_pose.formats.link import POINT, points_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import ImuSample, LinkMessage, RangeReading
from lbc_pose.nodes.runtime.diagnostics import OK, status_message

BEAM_WIDTH = 1e-3  # radians; only RViz uses it


def time_message(stamp_ns: int) -> Time:
    seconds, nanoseconds = split_stamp(stamp_ns)
    return Time(sec=seconds, nanosec=nanoseconds)


def header(stamp_ns: int, frame_id: str) -> Header:
    return Header(stamp=time_message(stamp_ns), frame_id=frame_id)


def byte_array(content: Any) -> array.array:
    """rclpy copies any other sequence one element at a time."""
    data = array.array("B")
    data.frombytes(content)
    return data


def image_message(image: np.ndarray, stamped: Header) -> Image:
    height, width = image.shape[:2]
    message = Image(header=stamped, height=height, width=width, step=image.nbytes // height)
    message.encoding = encoding_of(image)
    message.data.frombytes(np.ascontiguousarray(image).data.cast("B"))  # to assign it would copy it again
    return message


def camera_info_message(camera: Camera) -> CameraInfo:
    fields = SimpleNamespace()
    fill_camera_info(fields, camera)
    fields.d = fields.d.astype(float).tolist()  # Humble's messages refuse an array of no fixed length
    return CameraInfo(**vars(fields))


def range_message(
    reading: RangeReading, frame_id: str, min_range: float, max_range: float, variance: float = 0.0
) -> Range:
    message = Range(
        header=header(reading.stamp_ns, frame_id),
        radiation_type=Range.INFRARED,
        field_of_view=BEAM_WIDTH,
        min_range=min_range,
        max_range=max_range,
        range=float(reading.range),
    )
    if hasattr(message, "variance"):  # not in Humble
        message.variance = variance
    return message


def imu_message(sample: ImuSample, frame_id: str) -> Imu:
    message = Imu(header=header(sample.stamp_ns, frame_id))
    fill_imu(message, sample)
    return message


def link_message(packets: list[LinkMessage]) -> PointCloud2:
    data = byte_array(points_of(packets).tobytes())
    message = PointCloud2(header=header(packets[0].stamp_ns, ""), height=1, width=len(packets))
    message.point_step, message.row_step, message.data = POINT.itemsize, len(data), data
    for name, (kind, offset, *_) in (POINT.fields or {}).items():
        datatype, count = getattr(PointField, kind.base.name.upper()), kind.itemsize // kind.base.itemsize
        message.fields.append(PointField(name=name, offset=offset, datatype=datatype, count=count))
    return message


def pose_message(pose: Pose, stamped: Header) -> PoseStamped:
    message = PoseStamped(header=stamped)
    fill_pose(message.pose, pose)
    return message


def uncertain_pose_message(estimate: Estimate, frame_id: str) -> PoseWithCovarianceStamped:
    assert estimate.pose is not None and estimate.covariance is not None
    message = PoseWithCovarianceStamped(header=header(estimate.stamp_ns, frame_id))
    fill_uncertain_pose(message.pose, estimate.pose, estimate.covariance)
    return message


def protection_message(estimate: Estimate, frame_id: str) -> DiagnosticArray:
    assert estimate.protection is not None
    status = status_message("protection", OK, "", estimate.protection._asdict())
    return DiagnosticArray(header=header(estimate.stamp_ns, frame_id), status=[status])


def ship_odometry_message(estimate: Estimate, frame_id: str, ship_frame: str) -> Odometry:
    assert estimate.pose is not None and estimate.covariance is not None
    assert estimate.twist is not None and estimate.twist_covariance is not None
    message = Odometry(header=header(estimate.stamp_ns, frame_id), child_frame_id=ship_frame)
    fill_uncertain_pose(message.pose, estimate.pose, estimate.covariance)
    fill_twist(message.twist, estimate.pose, estimate.twist, estimate.twist_covariance)
    return message
