import dataclasses

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2 or the standalone extra")

from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2

from lbc_pose.errors import InputError
from lbc_pose.estimation.guidance.glide_path import Guidance
from lbc_pose.estimation.results import Candidates, Estimate, LastingError, Protection, Track
from lbc_pose.estimation.states import Cause, State
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.perception.detector import Landmarks

STAMP_NS = 1_700_000_000_123_456_789  # more digits than a float holds
RNG = np.random.default_rng(0)
POSE = Pose.from_quaternion(RNG.normal(size=4), RNG.normal(size=3))
MATRIX = RNG.normal(size=(6, 6))
TRACK = Track(
    STAMP_NS,
    True,
    "",
    POSE,
    MATRIX,
    LastingError(MATRIX, MATRIX[None, :4], np.ones((2, 7)), 0.1),
    calibration=MATRIX[:, :2],
)


@pytest.mark.parametrize(
    "value",
    [
        TRACK,
        Track(0, False, "0.3° out", cause=Cause.FROZEN, laser_fault="silent"),
        Estimate(0, State.TRACKING, "", protection=Protection(1.0, 2.0, 3.0, 4.0)),
        Landmarks(
            STAMP_NS, Camera(64, 48, 1.0, 2.0, 3.0, 4.0, "equidistant", (0.1, 0.2, 0.3, 0.4)), MATRIX[:, :4]
        ),
        Landmarks(STAMP_NS, Camera.pinhole(64, 48, 100.0), np.empty((0, 4))),
        Candidates(STAMP_NS, (POSE, POSE.inverse()), MATRIX[:, :4]),
        Candidates(STAMP_NS, (), np.empty((0, 4))),
        Estimate(
            STAMP_NS, State.COASTING, "why", POSE, MATRIX, MATRIX[0], MATRIX.T, MATRIX[1, :3], MATRIX[:3, :3]
        ),
        Guidance(STAMP_NS, False, True, "lost", {"deck_roll": np.nan, "closing_speed": 60.0}),
    ],
)
def test_a_result_crosses_ros_unchanged(value):
    sent = serialize_message(record_message(value, "optical", 1.5))
    record = read_record(type(value), deserialize_message(sent, PointCloud2))
    np.testing.assert_equal(dataclasses.asdict(record.value), dataclasses.asdict(value))
    assert (record.frame_id, record.ms) == ("optical", 1.5)


def test_a_record_of_the_first_release_still_opens():
    first = dataclasses.make_dataclass("Estimate", [("stamp_ns", int), ("state", State), ("reason", str)])
    estimate = read_record(Estimate, record_message(first(STAMP_NS, State.LOST, "why"), "")).value
    assert (estimate.reason, estimate.cause, estimate.protection, estimate.imu_fault) == (
        "why",
        Cause.NONE,
        None,
        "",
    )


def test_other_point_clouds_are_refused():
    newer, short = record_message(TRACK, ""), record_message(TRACK, "")
    newer.data[7] += 1
    del short.data[100:]
    for message in (PointCloud2(), newer, short, record_message(Estimate(0, State.LOST, ""), "")):
        with pytest.raises(InputError, match="not a Track record"):
            read_record(Track, message)
