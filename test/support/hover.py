"""A made-up hover beside a moving ship. Import `ros_support` first."""

import numpy as np
from nav_msgs.msg import Odometry

from lbc_pose.formats.filling import fill_vector
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import quaternion_of, rotation_from_euler
from lbc_pose.nodes.messages.conversions import header

MOUNTING = {"camera_position": [0.3, 0.0, -0.2], "camera_rpy_deg": [0.0, 40.0, 0.0]}
WORLD_FROM_BODY = Pose(rotation_from_euler(0.05, 0.2, 0.6), (-4.0, -8.0, 9.0))
WORLD_FROM_SHIP = Pose(rotation_from_euler(0.03, -0.02, np.pi / 2), np.zeros(3))
VELOCITY = np.array([0.0, 6.0, 0.0])


def odometry(stamp_ns, frame_id="odom", velocity=VELOCITY):
    message = Odometry(header=header(stamp_ns, frame_id), child_frame_id="base_link")
    fill_vector(message.pose.pose.orientation, quaternion_of(WORLD_FROM_BODY.rotation))
    fill_vector(message.twist.twist.linear, velocity @ WORLD_FROM_BODY.rotation)
    return message
