"""The deck monitor's node, fed with a made-up hover over DDS."""

import numpy as np
import pytest
from ros_support import rig

# isort: split
from hover import MOUNTING, VELOCITY, WORLD_FROM_BODY, WORLD_FROM_SHIP, odometry

from lbc_pose.estimation.deck.report import HORIZONS_S, DeckReport
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import State
from lbc_pose.nodes.deck_monitor import DeckMonitorNode
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.parameters.shared_settings import Mounting

START_NS, STEP_NS = 10**18, 250_000_000


@pytest.fixture(scope="module")
def test():
    with rig({DeckMonitorNode: MOUNTING}) as started:
        started.motions = started.output(topics.AIRCRAFT_MOTION)
        yield started


def test_a_hover_is_reported_and_a_silent_camera_is_bridged(test):
    estimates = test.output(topics.ESTIMATE)
    records, values, forecasts, windows = map(
        test.messages, (topics.DECK_REPORT, topics.DECK_MOTION, topics.DECK_FORECAST, topics.DECK_WINDOW)
    )
    pose = (WORLD_FROM_BODY @ Mounting(**MOUNTING).mounting).inverse() @ WORLD_FROM_SHIP
    stamps = iter(range(START_NS, 2 * START_NS, STEP_NS))

    def hover(seen=True):
        test.motions.publish(odometry(stamp_ns := next(stamps)))
        test.spin(0.005)
        if seen:
            estimate = Estimate(stamp_ns, State.TRACKING, "", pose, 1e-6 * np.eye(6))
            estimates.publish(record_message(estimate, "camera_optical"))

    test.until(lambda: records and values and forecasts and windows and windows[-1].data == 5, hover)
    report = read_record(DeckReport, records[-1]).value
    np.testing.assert_allclose(report.ship_velocity, VELOCITY, atol=0.1)
    now = {pair.key: float(pair.value) for pair in values[-1].status[0].values}
    assert [now["speed"], now["course"], now["heading"]] == pytest.approx([6, np.pi / 2, np.pi / 2], abs=0.05)
    table = np.frombuffer(forecasts[-1].data, [(field.name, float) for field in forecasts[-1].fields])
    np.testing.assert_array_equal(table["ahead_s"], HORIZONS_S)
    assert [now["roll"], table["pitch"][0]] == pytest.approx([0.03, -0.02], abs=2e-3)

    test.until(lambda: read_record(DeckReport, records[-1]).value.age_s > 2, lambda: hover(seen=False))
    bridged = read_record(DeckReport, records[-1]).value
    np.testing.assert_allclose(bridged.ship_velocity, VELOCITY, atol=0.1)
    assert bridged.window_s == 0 and bridged.forecast is None
    test.until(lambda: windows[-1].data == 0)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"frame_id": "odom_ned"}, "does not have z up"), ({"velocity": np.full(3, np.nan)}, "not a number")],
)
def test_bad_motion_is_named(test, fault, cause):
    status = test.diagnosis(cause, lambda: test.motions.publish(odometry(START_NS, **fault)))
    assert "aircraft/motion" in status.message
