"""PX4's ULog files."""

from typing import BinaryIO

import numpy as np
from pyulog import ULog

from lbc_pose.recordings.logs.flight_log import FIX_3D, RTK_FIXED, FlightLog

IMU, ATTITUDE, RANGE, GPS = "sensor_combined", "vehicle_attitude", "distance_sensor", "vehicle_gps_position"
Topic = dict[str, np.ndarray]


def read_ulog(file: BinaryIO) -> FlightLog:
    """The time is since boot."""
    log = ULog(file, [IMU, ATTITUDE, RANGE, GPS])
    first = {topic.name: topic.data for topic in log.data_list if topic.multi_id == 0}
    inertial = [f"{name}[{axis}]" for name in ("gyro_rad", "accelerometer_m_s2") for axis in range(3)]
    return FlightLog(
        _table(first.get(IMU), inertial),
        _table(first.get(ATTITUDE), ["q[1]", "q[2]", "q[3]", "q[0]"]),
        {topic.multi_id: _ranges(topic.data) for topic in log.data_list if topic.name == RANGE},
        _fixes(first[GPS]) if GPS in first else np.empty(0),
        log.file_corruption,
    )


def _times(topic: Topic) -> np.ndarray:
    """Of the measurement, where the topic tells it; otherwise of its publication."""
    sampled = topic.get("timestamp_sample", 0)
    return np.where(sampled, sampled, topic["timestamp"]) / 1e6


def _table(topic: Topic | None, names: list[str]) -> np.ndarray:
    return np.column_stack((_times(topic), *(topic[name] for name in names))) if topic else np.empty(0)


def _ranges(topic: Topic) -> np.ndarray:
    distance = topic["current_distance"]
    is_invalid = topic.get("signal_quality", -1) == 0
    cases = distance >= topic["max_distance"], is_invalid, distance <= topic["min_distance"]
    distance = np.select(cases, (np.inf, np.nan, -np.inf), distance)
    return np.column_stack((_times(topic), distance, topic["orientation"]))


def _fixes(topic: Topic) -> np.ndarray:
    if "lat" in topic:  # until release 1.14
        places = _table(topic, ["time_utc_usec", "lat", "lon", "alt"]) / (1, 1e6, 1e7, 1e7, 1e3)
    else:
        names = ["time_utc_usec", "latitude_deg", "longitude_deg", "altitude_msl_m"]
        places = _table(topic, names) / (1, 1e6, 1, 1, 1)
    return np.column_stack((places, topic["fix_type"] == RTK_FIXED))[topic["fix_type"] >= FIX_3D]
