"""MAVLink's axes, units and special values, for the live link and for logs."""

import math
from typing import Any

import numpy as np

from lbc_pose.measurements import GRAVITY

FRD_FROM_FLU = np.diag([1.0, -1.0, -1.0])
ENU_FROM_NED = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
INVALID_SIGNAL = 1


def rates_and_force(message: Any) -> tuple[np.ndarray, np.ndarray]:
    """In rad/s and m/s²; forward, right, down."""
    rates = np.array([message.xgyro, message.ygyro, message.zgyro], float)
    force = np.array([message.xacc, message.yacc, message.zacc], float)
    if message.get_type() == "HIGHRES_IMU":
        return rates, force
    return rates / 1000, force * (GRAVITY / 1000)  # SCALED_IMU, and ArduPilot's RAW_IMU


def distance_of(message: Any) -> float:
    """A DISTANCE_SENSOR's, as `RangeReading` holds it."""
    if message.current_distance >= message.max_distance:  # both are clipped to 16 bits
        return math.inf
    if message.signal_quality == INVALID_SIGNAL:
        return math.nan
    if message.current_distance <= message.min_distance:
        return -math.inf
    return message.current_distance / 100
