"""MAVLink telemetry logs: each packet follows the microsecond at which the ground station had it."""

import math
import mmap
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common

from lbc_pose.errors import InputError
from lbc_pose.formats.mavlink import distance_of, rates_and_force
from lbc_pose.recordings.logs.flight_log import FlightLog, Rows, from_euler

RECORD = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe]..", re.DOTALL)  # a stamp, and a packet's first bytes
STAMP_BYTES = 8
REBOOT_S = 5.0  # a step in the messages' delay that no queue on the link explains
IMUS = ("HIGHRES_IMU", "RAW_IMU", "SCALED_IMU")
NO_FORCE = (math.nan,) * 3
READERS: dict[str, Callable[[Any], tuple[float, ...]]] = {
    **dict.fromkeys(IMUS, lambda m: tuple(np.concatenate(rates_and_force(m)))),
    "ATTITUDE": lambda m: (m.roll, m.pitch, m.yaw, m.rollspeed, m.pitchspeed, m.yawspeed, *NO_FORCE),
    "ATTITUDE_QUATERNION": lambda m: (
        m.q2,
        m.q3,
        m.q4,
        m.q1,
        m.rollspeed,
        m.pitchspeed,
        m.yawspeed,
        *NO_FORCE,
    ),
    "DISTANCE_SENSOR": lambda m: (distance_of(m), m.orientation),
    "SYSTEM_TIME": lambda m: (m.time_unix_usec / 1e6, math.nan, math.nan, math.nan, 0.0),
}


def read_tlog(path: Path, system: int | None, progress: Callable[[float], object]) -> FlightLog:
    """Readings keep the autopilot's own spacing, on the ground station's clock."""
    rows, packets = Rows(), _Packets(path)
    for arrival, message in packets:
        if (kind := message.get_type()) in READERS and _is_autopilots(message):
            boot_ms = message.time_usec / 1000 if hasattr(message, "time_usec") else message.time_boot_ms
            key = message.get_srcSystem(), kind, message.id if "id" in message.fieldnames else 0
            rows.add(key, (arrival, boot_ms % 2**32 / 1000, *READERS[kind](message)))
            progress(packets.share_read)
    tables = rows.tables()
    system = _chosen(sorted({key[0] for key in tables if key[1] != "SYSTEM_TIME"}), system)
    streams = _restamped({key[1:]: table for key, table in tables.items() if key[0] == system})
    eulers = streams.get(("ATTITUDE", 0), np.empty((0, 10)))
    quaternions = streams.get(("ATTITUDE_QUATERNION", 0), np.empty((0, 11)))
    imu = max((table for (kind, _), table in streams.items() if kind in IMUS), key=len, default=np.empty(0))
    turning = max(eulers, quaternions, key=len)
    if len(turning) > 1.5 * len(imu):  # ground stations ask for the attitude much more often than for the IMU
        imu = np.column_stack((turning[:, 0], turning[:, -6:]))
    return FlightLog(
        imu,
        max(from_euler(eulers), quaternions[:, :5], key=len),
        {number: table for (kind, number), table in streams.items() if kind == "DISTANCE_SENSOR"},
        streams.get(("SYSTEM_TIME", 0), np.empty(0)),
        packets.is_damaged,
        lambda: (
            (arrival, not (_is_autopilots(each) and each.get_srcSystem() == system), bytes(each.get_msgbuf()))
            for arrival, each in _Packets(path)
        ),
    )


class _Packets:
    """Arrival times and messages. pymavlink's own reader changes its dialect for the whole process."""

    def __init__(self, path: Path) -> None:
        self._path, self.share_read, self.is_damaged = path, 0.0, False

    def __iter__(self) -> Iterator[tuple[float, Any]]:
        parser, offset = common.MAVLink(None), 0
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            while record := RECORD.search(data, offset):
                start, is_next = record.start() + STAMP_BYTES, record.start() == offset
                end = start + _length(*record[0][STAMP_BYTES:])
                if is_next and end > len(data):  # the recorder was stopped within a packet
                    return
                self.is_damaged |= not is_next
                try:
                    message = parser.decode(bytearray(data[start:end]))
                except common.MAVError:
                    offset, self.is_damaged = record.start() + 1, True
                    continue
                if isinstance(message, common.MAVLink_unknown):  # of another dialect: it cannot be checked
                    offset = end if is_next else record.start() + 1
                    continue
                offset, self.share_read = end, end / len(data)
                yield int.from_bytes(record[0][:STAMP_BYTES]) / 1e6, message


def _length(marker: int, payload: int, flags: int) -> int:
    if marker == common.PROTOCOL_MARKER_V1:
        return common.HEADER_LEN_V1 + payload + 2
    signature = common.MAVLINK_SIGNATURE_BLOCK_LEN if flags & common.MAVLINK_IFLAG_SIGNED else 0
    return common.HEADER_LEN_V2 + payload + 2 + signature


def _is_autopilots(message: Any) -> bool:
    return bool(message.get_srcComponent() == common.MAV_COMP_ID_AUTOPILOT1)


def _chosen(systems: list[int], system: int | None) -> int:
    if not systems:
        raise InputError("no autopilot's IMU, attitude or range finder is in it")
    if system in systems or (system is None and len(systems) == 1):
        return system or systems[0]
    raise InputError(f"it holds the systems {', '.join(map(str, systems))}: choose with --log-system")


def _restamped(streams: dict[Any, np.ndarray]) -> dict[Any, np.ndarray]:
    """One time in place of arrival and time since boot. Between two boots, the quickest messages set it."""
    arrivals, boots = np.concatenate([table[:, :2] for table in streams.values()]).T
    order = np.argsort(arrivals, kind="stable")
    delays = (arrivals - boots)[order]
    firsts = np.flatnonzero(np.abs(np.diff(delays, prepend=np.inf)) > REBOOT_S)
    least, began = np.minimum.reduceat(delays, firsts), arrivals[order[firsts]]
    return {
        key: np.column_stack(
            (table[:, 1] + least[np.searchsorted(began, table[:, 0], "right") - 1], table[:, 2:])
        )
        for key, table in streams.items()
    }
