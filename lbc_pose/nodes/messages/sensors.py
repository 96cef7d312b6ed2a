"""The laser's and the IMU's topics as measurements."""

from collections.abc import Callable

from sensor_msgs.msg import Imu, Range

from lbc_pose.errors import InputError
from lbc_pose.formats.messages import imu_of, is_body_frame, range_of
from lbc_pose.measurements import NS_PER_S, ImuSample, Laser, RangeReading
from lbc_pose.nodes.messages.topics import IMU, RANGE, SILENCE_S, as_sensor
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.ports import Input


def listen_to_ranges(node: BaseNode, laser: Laser, add: Callable[[RangeReading], None]) -> Input:
    """The laser's clock offset is added here, so that it serves any driver and bags keep the raw stamps."""
    offset_ns = 0 if node.settings.plays else round(laser.time_offset * NS_PER_S)  # playback has added it

    def receive(message: Range) -> None:
        reading = range_of(message)
        add(RangeReading(reading.stamp_ns + offset_ns, reading.range))

    return node.listen(as_sensor(RANGE), receive, SILENCE_S)


def listen_to_imu(node: BaseNode, add: Callable[[ImuSample], None]) -> None:
    """Silence is a fault only once an IMU has been heard."""

    def receive(message: Imu) -> None:
        entry.silent_after_s = SILENCE_S
        frame_id, sample = message.header.frame_id, imu_of(message)
        if not is_body_frame(frame_id):
            raise InputError(f"not used: its frame {frame_id!r} is not forward, left, up")
        add(sample)

    entry = node.listen(as_sensor(IMU), receive)
