"""MAVLink packets in a standard message: a PointCloud2 with a point for each."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.measurements import NS_PER_S, LinkMessage

LINK_TOPIC = "autopilot/mavlink"
MAX_PACKET_BYTES = 280
POINT = np.dtype(
    [
        ("sec", "<u4"),
        ("nanosec", "<u4"),
        ("length", "<u2"),
        ("outgoing", "u1"),
        ("packet", "u1", MAX_PACKET_BYTES),
    ],
    align=True,
)


def points_of(packets: Iterable[LinkMessage]) -> np.ndarray:
    rows = [
        (
            *divmod(each.stamp_ns, NS_PER_S),
            len(each.data),
            each.outgoing,
            np.frombuffer(each.data.ljust(MAX_PACKET_BYTES, b"\0"), np.uint8),
        )
        for each in packets
    ]
    points = np.zeros(len(rows), POINT)  # so that the padding is zeros too
    points[:] = rows
    return points


def packets_in(cloud: Any) -> Iterator[LinkMessage]:
    if cloud.point_step != POINT.itemsize or len(cloud.data) % POINT.itemsize:
        raise InputError("the message does not hold MAVLink packets")
    for point in np.frombuffer(cloud.data, POINT):
        stamp_ns = int(point["sec"]) * NS_PER_S + int(point["nanosec"])
        yield LinkMessage(stamp_ns, bool(point["outgoing"]), point["packet"][: point["length"]].tobytes())
