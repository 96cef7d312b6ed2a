"""The aircraft's own attitude and velocity, on its topic."""

from collections.abc import Callable

import numpy as np
from nav_msgs.msg import Odometry

from lbc_pose.errors import InputError
from lbc_pose.formats.filling import fill_vector
from lbc_pose.formats.messages import is_body_frame, stamp_ns_of
from lbc_pose.geometry.rotation import quaternion_of, rotation_of
from lbc_pose.measurements import AircraftMotion
from lbc_pose.nodes.messages.conversions import header
from lbc_pose.nodes.messages.topics import AIRCRAFT_MOTION, SILENCE_S, as_sensor
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.ports import Input

WORLD_FRAME = "enu"  # of all that we give in the axes of that topic
MAX_SPEED = 1000.0  # m/s
UNKNOWN_VARIANCE = 1e12


def listen_to_motion(node: BaseNode, add: Callable[[AircraftMotion], None]) -> Input:
    """The Odometry's frame is east, north, up, and its twist is in the body's. Its position is not used."""

    def receive(message: Odometry) -> None:
        for frame_id in (message.header.frame_id, message.child_frame_id):
            if not is_body_frame(frame_id):
                raise InputError(f"not used: its frame {frame_id!r} does not have z up")
        turn, linear = message.pose.pose.orientation, message.twist.twist.linear
        quaternion = np.array([turn.x, turn.y, turn.z, turn.w])
        velocity = np.array([linear.x, linear.y, linear.z])
        if not abs(np.linalg.norm(quaternion) - 1) < 0.1:
            raise InputError("not used: its quaternion is not of unit length")
        if not np.abs(velocity).max() < MAX_SPEED:
            raise InputError(f"not used: its velocity is not a number under {MAX_SPEED:g} m/s")
        world_from_body = rotation_of(quaternion)
        add(AircraftMotion(stamp_ns_of(message.header), world_from_body, world_from_body @ velocity))

    return node.listen(as_sensor(AIRCRAFT_MOTION), receive, SILENCE_S)


def motion_message(motion: AircraftMotion, body_frame: str) -> Odometry:
    message = Odometry(header=header(motion.stamp_ns, WORLD_FRAME), child_frame_id=body_frame)
    fill_vector(message.pose.pose.orientation, quaternion_of(motion.world_from_body))
    fill_vector(message.twist.twist.linear, motion.velocity @ motion.world_from_body)
    message.pose.covariance[:15:7] = UNKNOWN_VARIANCE
    if motion.angular_velocity is None:
        message.twist.covariance[21::7] = UNKNOWN_VARIANCE
    else:
        fill_vector(message.twist.twist.angular, motion.angular_velocity)
    return message
