"""The simulator node, with a probe in the place of the graph."""

import numpy as np
import pytest
from ros_support import rig

from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.estimation.states import State
from lbc_pose.evaluation.ending import Ending, Landing
from lbc_pose.formats.messages import stamp_ns_of
from lbc_pose.nodes import simulator
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.resources import bundled_ship


def test_simulated_time_waits_for_the_graph_and_its_set_points_fly_the_aircraft(monkeypatch):
    monkeypatch.setattr(simulator, "PATIENCE_S", 60.0)
    given = {"ship": str(bundled_ship("small_ship")), "scenario": "rotorcraft", "world": "exact", "frames": 8}
    with rig({simulator.SimulatorNode: given | {"wait_for": ["observer"]}}) as test:
        truths, motions, landings = map(test.messages, (topics.TRUTH, topics.AIRCRAFT_MOTION, topics.LANDING))
        clocks = test.messages(topics.CLOCK)
        estimates, set_points = test.output(topics.ESTIMATE), test.output(topics.SET_POINT_RECORD)
        test.until(lambda: clocks)
        test.spin(0.3)
        assert len(clocks) == 1

        def answer():
            now_ns = clocks[-1].clock.sec * 10**9 + clocks[-1].clock.nanosec
            set_points.publish(
                record_message(SetPoint(now_ns, Phase.HOLD, np.array([0, 0, 3.0]), 0.0), "enu")
            )
            if truths:
                estimates.publish(
                    record_message(Estimate(stamp_ns_of(truths[-1].header), State.LOST, "no"), "")
                )

        test.until(lambda: landings and len(truths) == 8, answer)
        assert read_record(Landing, landings[0]).value.ending is Ending.CUT_SHORT
        climb = motions[-1].twist.twist.linear.z - motions[0].twist.twist.linear.z
        assert climb == pytest.approx(1.5, abs=1.0)
