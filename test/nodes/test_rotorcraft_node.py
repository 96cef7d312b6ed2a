"""The rotorcraft guidance node, fed with a made-up hover over DDS."""

import numpy as np
import pytest
from ros_support import rig

# isort: split
from hover import MOUNTING, VELOCITY, WORLD_FROM_BODY, WORLD_FROM_SHIP, odometry

from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.estimation.results import Estimate, Protection
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.estimation.states import State
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.parameters.shared_settings import Mounting
from lbc_pose.nodes.rotorcraft_guidance import RotorcraftGuidanceNode
from lbc_pose.resources import share_directory


def test_set_points_start_with_the_ship_and_go_on_without_poses():
    ship = str(share_directory() / "models" / "small_ship")
    pose = (WORLD_FROM_BODY @ Mounting(**MOUNTING).mounting).inverse() @ WORLD_FROM_SHIP
    with rig({RotorcraftGuidanceNode: {"ship": ship, **MOUNTING}}) as test:
        motions, estimates, reports = map(
            test.output, (topics.AIRCRAFT_MOTION, topics.ESTIMATE, topics.DECK_REPORT)
        )
        records, velocities, headings, phases = map(
            test.messages, (topics.SET_POINT_RECORD, topics.SET_POINT, topics.HEADING, topics.PHASE)
        )

        def hover():
            motions.publish(odometry(stamp_ns := test.nodes[0].now_ns()))
            reports.publish(record_message(DeckReport(stamp_ns, VELOCITY, VELOCITY, np.pi / 2, 5.0), "enu"))
            estimate = Estimate(
                stamp_ns, State.TRACKING, "", pose, protection=Protection(0.3, 0.01, 0.3, 0.3)
            )
            estimates.publish(record_message(estimate, "camera_optical"))

        test.until(lambda: len(phases) > 2)
        assert phases[-1].data == "idle" and not velocities and not headings
        test.until(lambda: velocities and headings and phases[-1].data == "approach", hover)

        test.until(lambda: phases[-1].data == "wave_off")
        test.spin(0.1)
        set_point, linear = read_record(SetPoint, records[-1]).value, velocities[-1].twist.linear
        assert set_point.phase is Phase.WAVE_OFF and "attitude and velocity" in set_point.reason
        assert [linear.x, linear.y, linear.z] == pytest.approx(set_point.velocity, abs=0.2)
        assert np.linalg.norm(set_point.velocity[:2] - VELOCITY[:2]) < 2.1 and linear.z > 0
        assert velocities[-1].header.frame_id == "enu"
