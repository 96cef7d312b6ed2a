"""The aircraft's place in level axes at the spot, with x under the bow. They do not rock with the deck."""

import math

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import euler_of, rotation_from_euler, skew


def levelled(ship_from_aircraft: Pose, world_from_body: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """level_from_ship, and the Jacobian of the place that it turns.

    The columns are the pose's step, then a tilt of the aircraft's attitude about the level x and y.
    """
    roll, pitch, _ = euler_of(world_from_body @ ship_from_aircraft.rotation.T)
    level_from_ship = rotation_from_euler(roll, pitch, 0.0)
    # The axes follow the bow, so a turn of the ship moves the place only by what is not a change of heading.
    without_heading = np.array([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [-math.tan(pitch), 0.0, 0.0]])
    by_turn = -skew(level_from_ship @ ship_from_aircraft.translation) @ without_heading
    return level_from_ship, np.hstack([level_from_ship, -by_turn @ level_from_ship, by_turn[:, :2]])
