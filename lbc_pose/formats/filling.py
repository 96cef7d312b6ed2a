"""Fills in blank ROS messages. Works alike on rclpy's and rosbags' message classes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.results import Estimate
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import quaternion_of
from lbc_pose.measurements import NS_PER_S, ImuSample, Laser

if TYPE_CHECKING:
    from lbc_pose.estimation.guidance.glide_path import Guidance


def split_stamp(stamp_ns: int) -> tuple[int, int]:
    """Seconds and nanoseconds, as ROS 2 messages hold them."""
    seconds, nanoseconds = divmod(int(stamp_ns), NS_PER_S)
    if not -(2**31) <= seconds < 2**31:
        raise InputError(f"the stamp {seconds} s does not fit a ROS message, whose time ends in January 2038")
    return seconds, nanoseconds


def fill_header(header: Any, stamp_ns: int, frame_id: str) -> None:
    header.stamp.sec, header.stamp.nanosec = split_stamp(stamp_ns)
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
    attitude = sample.world_from_body
    for field, values in (
        ("angular_velocity", sample.angular_velocity),
        ("linear_acceleration", sample.specific_force),
        ("orientation", np.full(4, np.nan) if attitude is None else quaternion_of(attitude)),
    ):
        if np.isfinite(values).all():
            fill_vector(getattr(message, field), values)
        else:
            getattr(message, f"{field}_covariance")[0] = -1.0


def camera_from_beam(laser: Laser) -> Pose:
    """The frame of a Range message, whose beam runs along +x; z is as near to up as can be."""
    left = np.cross([0.0, -1.0, 0.0], laser.direction)
    left /= np.linalg.norm(left)
    return Pose(np.column_stack((laser.direction, left, np.cross(laser.direction, left))), laser.origin)


def fill_uncertain_pose(message: Any, pose: Pose, covariance: np.ndarray) -> None:
    """Our covariances already have ROS's order, and the fixed axes of the header's frame."""
    fill_pose(message.pose, pose)
    message.covariance[:] = covariance.ravel()


def fill_twist(message: Any, pose: Pose, twist: np.ndarray, covariance: np.ndarray) -> None:
    """`twist` is given in the axes that `pose` maps into. Odometry holds it in the child frame's."""
    to_child = np.zeros((6, 6))
    to_child[:3, :3] = to_child[3:, 3:] = pose.rotation.T
    twist = to_child @ twist
    fill_vector(message.twist.linear, twist[:3])
    fill_vector(message.twist.angular, twist[3:])
    message.covariance[:] = (to_child @ covariance @ to_child.T).ravel()


def fill_aircraft_odometry(message: Any, guidance: Guidance, estimate: Estimate) -> None:
    """All but the header and the child frame, from valid guidance and the estimate it was computed from."""
    assert guidance.ship_from_aircraft is not None and guidance.covariance is not None
    assert estimate.pose is not None and estimate.twist is not None and estimate.twist_covariance is not None
    # The aircraft turns relative to the ship as the ship turns in the camera's view, the other way.
    to_ship = estimate.pose.rotation.T
    twist, covariance = np.zeros(6), np.zeros((6, 6))
    twist[:3], covariance[:3, :3] = guidance.velocity, guidance.velocity_covariance
    twist[3:] = -to_ship @ estimate.twist[3:]
    covariance[3:, 3:] = to_ship @ estimate.twist_covariance[3:, 3:] @ to_ship.T
    fill_uncertain_pose(message.pose, guidance.ship_from_aircraft, guidance.covariance)
    fill_twist(message.twist, guidance.ship_from_aircraft, twist, covariance)
