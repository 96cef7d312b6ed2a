"""Fills in blank ROS messages. Works alike on rclpy's and rosbags' message classes."""

from typing import Any

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import quaternion_of
from lbc_pose.measurements import NS_PER_S, ImuSample, Laser


def fill_header(header: Any, stamp_ns: int, frame_id: str) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(int(stamp_ns), NS_PER_S)
    header.frame_id = frame_id


def fill_vector(vector: Any, values: np.ndarray) -> None:
    """A Point, Vector3 or Quaternion."""
    for axis, value in zip("xyzw", values.tolist(), strict=False):
        setattr(vector, axis, value)


def fill_pose(message: Any, pose: Pose) -> None:
    fill_vector(message.position, pose.translation)
    fill_vector(message.orientation, pose.quaternion)


def fill_transform(message: Any, stamp_ns: int, parent: str, child: str, parent_from_child: Pose) -> None:
    fill_header(message.header, stamp_ns, parent)
    message.child_frame_id = child
    fill_vector(message.transform.translation, parent_from_child.translation)
    fill_vector(message.transform.rotation, parent_from_child.quaternion)


def fill_camera_info(message: Any, camera: Camera) -> None:
    message.width, message.height, message.distortion_model = camera.width, camera.height, camera.model
    message.d = np.array(camera.distortion or (0.0,) * 5)
    message.k, message.r = camera.matrix.ravel(), np.eye(3).ravel()
    message.p = (camera.matrix @ np.eye(3, 4)).ravel()


def fill_imu(message: Any, sample: ImuSample) -> None:
    fill_vector(message.angular_velocity, sample.angular_velocity)
    fill_vector(message.linear_acceleration, sample.specific_force)
    if sample.world_from_body is None:
        message.orientation_covariance[0] = -1.0
    else:
        fill_vector(message.orientation, quaternion_of(sample.world_from_body))


def camera_from_beam(laser: Laser) -> Pose:
    """The frame of a Range message, whose beam runs along +x; z is as near to up as can be."""
    left = np.cross([0.0, -1.0, 0.0], laser.direction)
    left /= np.linalg.norm(left)
    return Pose(np.column_stack((laser.direction, left, np.cross(laser.direction, left))), laser.origin)
