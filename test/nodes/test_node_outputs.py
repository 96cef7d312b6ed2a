"""The filter, guidance and visualizer nodes, fed with made-up tracks over DDS."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest
from autopilot_emulators import Copter
from flight_controller import FlightController
from ros_support import rig

# isort: split
from rosgraph_msgs.msg import Clock

from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.estimation.results import Estimate, Track
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.estimation.states import State
from lbc_pose.formats.messages import image_of, pose_from, stamp_ns_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.measurements import Frame, ImuSample
from lbc_pose.nodes.ekf_filter import EkfFilterNode
from lbc_pose.nodes.landing_guidance import LandingGuidanceNode
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import imu_message, time_message
from lbc_pose.nodes.messages.frames import FrameOutput
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.runtime.ports import LATCHED, RELIABLE, Topic
from lbc_pose.nodes.visualizer import VisualizerNode

MOUNTING = {"camera_position": [2.0, 0.0, -0.5], "camera_rpy_deg": [0.0, 4.0, 0.0]}
BODY_FROM_CAMERA = Pose(rotation_from_euler(0.0, np.radians(4), 0.0) @ BODY_FROM_OPTICAL, (2.0, 0.0, -0.5))
HEADING = rotation_from_euler(0.0, 0.0, 0.1)
VELOCITY = np.array([10.0, 0.0, -0.7])
COVARIANCE = np.diag([0.01, 0.02, 0.3, 1e-4, 2e-4, 3e-4]) ** 2
START_NS, STEP_NS = 10**18, 40_000_000


def ship_from_aircraft(stamp_ns):
    return Pose(HEADING, np.array([-200.0, 3.0, 16.0]) + VELOCITY * (stamp_ns - START_NS) / 1e9)


def camera_from_ship(stamp_ns):
    return (ship_from_aircraft(stamp_ns) @ BODY_FROM_CAMERA).inverse()


def pose_in(message):
    return pose_from(message.pose.pose.position, message.pose.pose.orientation)


def components(vector):
    return [vector.x, vector.y, vector.z]


class Flight:
    """Plays the tracker and the clock. Tracks are 80 ms late."""

    def __init__(self, test):
        self.test, self.stamp_ns = test, START_NS
        self.tracks, self.clock = test.output(topics.TRACK), test.output(topics.CLOCK)

    def step(self, lag_ns=2 * STEP_NS):
        self.stamp_ns += STEP_NS
        self.clock.publish(Clock(clock=time_message(self.stamp_ns + lag_ns)))
        track = Track(self.stamp_ns, True, "", camera_from_ship(self.stamp_ns), COVARIANCE)
        self.tracks.publish(record_message(track, "swir_optical"))

    def fly(self, steps):
        for _ in range(steps):
            self.step()
            self.test.spin(0.01)


@pytest.fixture
def flight():
    with closing(FlightController()) as controller:
        guidance = MOUNTING | {"autopilot": "ardupilot", "mavlink_url": controller.url, "send_mavlink": True}
        with rig(
            {EkfFilterNode: MOUNTING, LandingGuidanceNode: guidance}, "-p", "use_sim_time:=true"
        ) as test:
            flight = Flight(test)
            flight.controller = controller
            yield flight


def test_outputs_have_ros_s_frames_stamps_and_covariance_order(flight):
    test = flight.test
    poses, estimates, ship, aircraft, guidance = map(
        test.messages,
        (topics.POSE, topics.ESTIMATE, topics.SHIP_ODOMETRY, topics.AIRCRAFT_ODOMETRY, topics.GUIDANCE),
    )
    flight.fly(60)
    ship.clear()
    aircraft.clear()
    test.until(lambda: ship and aircraft, flight.step)
    test.until(lambda: stamp_ns_of(poses[-1].header) == stamp_ns_of(estimates[-1].header) == flight.stamp_ns)

    assert poses[-1].header.frame_id == "swir_optical"
    assert pose_in(poses[-1]).minus(camera_from_ship(flight.stamp_ns)) == pytest.approx(0, abs=0.05)
    covariance = poses[-1].pose.covariance.reshape(6, 6)
    np.testing.assert_array_equal(covariance, read_record(Estimate, estimates[-1]).value.covariance)
    assert covariance.diagonal().argmax() == 2 and covariance.diagonal()[3:].max() < 1e-6

    now_ns = stamp_ns_of(ship[0].header)
    assert (ship[0].header.frame_id, ship[0].child_frame_id) == ("swir_optical", "ship")
    assert pose_in(ship[0]).minus(camera_from_ship(now_ns)) == pytest.approx(0, abs=0.1)
    assert components(ship[0].twist.twist.linear) == pytest.approx(-VELOCITY, abs=0.3)
    assert max(stamp_ns_of(message.header) for message in ship) > flight.stamp_ns - 2 * STEP_NS

    assert (aircraft[0].header.frame_id, aircraft[0].child_frame_id) == ("ship", "base_link")
    truth = ship_from_aircraft(stamp_ns_of(aircraft[0].header))
    assert pose_in(aircraft[0]).minus(truth) == pytest.approx(0, abs=0.1)
    assert components(aircraft[0].twist.twist.linear) == pytest.approx(HEADING.T @ VELOCITY, abs=0.3)
    values = {pair.key: float(pair.value) for pair in guidance[-1].status[0].values}
    assert (values["centreline_deviation"], values["glide_deviation"]) == pytest.approx((3.0, 2.0), abs=0.15)
    assert np.isnan(values["deck_roll"])

    target = flight.controller.received("LANDING_TARGET")[-1]
    forward, left, up = ship_from_aircraft(target.time_usec * 1000).inverse().translation
    assert (target.x, target.y, target.z) == pytest.approx((forward, -left, -up), abs=0.1)


def prediction(age_s=0):
    stamp_ns, pose = time.time_ns() - age_s * 10**9, camera_from_ship(START_NS)
    moving = {"velocity": VELOCITY, "velocity_covariance": np.eye(3)}
    return record_message(Estimate(stamp_ns, State.TRACKING, "", pose, COVARIANCE, **moving), "optical")


@pytest.mark.parametrize(("age_s", "named"), [(0, "simulation plays"), (3600, "far from the clock")])
def test_only_live_poses_reach_the_autopilot(age_s, named):
    with closing(FlightController()) as controller:
        guidance = {"autopilot": "ardupilot", "mavlink_url": controller.url}
        with rig({LandingGuidanceNode: guidance}) as test:
            predictions = test.output(topics.PREDICTION)

            def predict(age_s=0):
                predictions.publish(prediction(age_s))

            test.until(lambda: controller.received("LANDING_TARGET"), predict)
            if not age_s:
                test.probe.output(topics.PLAYBACK_START)
            test.diagnosis(named, lambda: predict(age_s))
            controller.received("LANDING_TARGET")
            for _ in range(20):
                predict(age_s)
                test.spin(0.01)
            assert not controller.received("LANDING_TARGET")


@contextmanager
def linked(copter, **parameters):
    stop = threading.Event()
    with closing(FlightController()) as controller, ThreadPoolExecutor() as pool:
        guidance = {"autopilot": "ardupilot", "mavlink_url": controller.url, **parameters}
        served = pool.submit(controller.serve, copter, stop)
        try:
            with rig({LandingGuidanceNode: guidance}) as test:
                yield test
        finally:
            stop.set()
        served.result()


def test_a_node_that_is_stopped_in_a_descent_commands_a_hold():
    copter = Copter()
    copter.mode = Copter.LAND
    with linked(copter) as test:
        predictions = test.output(topics.PREDICTION)
        test.diagnosis("guarding a landing", lambda: predictions.publish(prediction()))
    assert copter.mode == Copter.HOLD


def test_the_autopilot_s_sensors_are_published():
    copter = Copter()
    copter.velocity[:2], copter.rates[2] = (4, 3), 0.01  # it faces north
    with linked(copter, mavlink_imu=True, mavlink_motion=True, mavlink_range_id=1) as test:
        imus, motions, ranges = map(test.messages, (topics.IMU, topics.AIRCRAFT_MOTION, topics.RANGE))
        test.until(lambda: imus and motions and ranges)
    assert components(imus[0].linear_acceleration) == pytest.approx([0, 0, 9.80665])
    assert (motions[0].header.frame_id, motions[0].child_frame_id) == ("enu", "base_link")
    assert pose_in(motions[0]).rotation[:, 0] == pytest.approx([0, 1, 0], abs=0.01)
    assert components(motions[0].twist.twist.linear) == pytest.approx([4, -3, 0], abs=0.02)
    assert motions[0].twist.twist.angular.z == pytest.approx(-0.01)
    assert ranges[0].range == pytest.approx(12.34)


def test_set_points_and_the_beacon_are_sent_from_their_topics_while_they_are_live():
    copter, kinds = Copter(), ("SET_POSITION_TARGET_LOCAL_NED", "GLOBAL_POSITION_INT")
    with linked(copter, send_spot="beacon", send_set_points=True) as test:
        predictions, decks, set_points = map(
            test.output, (topics.PREDICTION, topics.DECK_REPORT, topics.SET_POINT_RECORD)
        )

        def publish():
            decks.publish(record_message(DeckReport(time.time_ns(), VELOCITY, VELOCITY, 0.0, 0.0), "enu"))
            set_points.publish(record_message(SetPoint(time.time_ns(), Phase.HOLD, VELOCITY, 0.0), "enu"))
            predictions.publish(prediction())

        test.until(lambda: all(map(copter.received, kinds)), publish)
        test.probe.output(topics.PLAYBACK_START)
        test.diagnosis("simulation plays", publish)
        silent_ms = time.time_ns() // 10**6
        for _ in range(20):
            publish()
            test.spin(0.01)
    assert all((silent_ms - copter.received(kind)[-1].time_boot_ms) % 2**32 < 60_000 for kind in kinds)


def test_a_mounting_that_the_filter_refutes_gives_no_guidance_and_no_target():
    wrong = {"camera_rpy_deg": [0.0, 60.0, 0.0]}
    with closing(FlightController()) as controller:
        link = {"autopilot": "ardupilot", "mavlink_url": controller.url, "send_mavlink": True}
        with rig(
            {EkfFilterNode: wrong, LandingGuidanceNode: wrong | link}, "-p", "use_sim_time:=true"
        ) as test:
            flight = Flight(test)
            valid, guidance, odometry = map(
                test.messages, (topics.VALID, topics.GUIDANCE, topics.AIRCRAFT_ODOMETRY)
            )
            test.until(
                lambda: sum("camera_rpy_deg" in each.status[0].message for each in guidance) > 3, flight.step
            )
            assert any(message.data for message in valid)
            assert not odometry and not controller.received("LANDING_TARGET")


def test_everything_turns_invalid_when_the_tracks_and_the_clock_stop(flight):
    test = flight.test
    valid, wave_off, odometry = map(test.messages, (topics.VALID, topics.WAVE_OFF, topics.AIRCRAFT_ODOMETRY))
    test.until(lambda: valid and valid[-1].data and wave_off and not wave_off[-1].data, flight.step)
    test.until(lambda: not valid[-1].data and wave_off[-1].data)
    test.spin(0.1)
    assert flight.controller.received("LANDING_TARGET")
    odometry.clear()
    test.diagnosis("/ship/track is silent")
    assert not odometry and not flight.controller.received("LANDING_TARGET")
    test.until(lambda: valid[-1].data, flight.step)


@pytest.mark.parametrize(("lag_s", "side"), [(37, "behind"), (-37, "ahead of")])
def test_stamps_from_another_clock_give_no_prediction(flight, lag_s, side):
    valid = flight.test.messages(topics.VALID)
    flight.test.diagnosis(f"37.0 s {side} the clock", lambda: flight.step(lag_s * 10**9))
    assert valid and not any(message.data for message in valid)


def test_the_imu_gives_the_deck_s_attitude_unless_its_frame_is_wrong(flight):
    test = flight.test
    guidance, imu = test.messages(topics.GUIDANCE), test.output(topics.IMU)
    world_from_body, rng = rotation_from_euler(0.03, 0.0, 0.0) @ HEADING, np.random.default_rng(0)

    def step(frame_id="base_link"):
        sample = ImuSample(
            flight.stamp_ns + 3 * STEP_NS,
            rng.normal(0, 1e-4, 3),
            9.80665 * world_from_body[2],
            world_from_body,
        )
        imu.publish(imu_message(sample, frame_id))
        flight.step()

    def rolls():
        values = (
            pair.value for array in guidance for pair in array.status[0].values if pair.key == "deck_roll"
        )
        return [float(value) for value in values if value != "nan"]

    assert test.until(rolls, step)[-1] == pytest.approx(0.03, abs=0.002)
    test.diagnosis("'imu_ned' is not forward, left, up", lambda: step("imu_ned"))


def test_tf_hangs_the_ship_under_the_camera(flight):
    message_type = pytest.importorskip("tf2_msgs.msg", reason="needs ROS 2's tf2_msgs").TFMessage
    moving = flight.test.messages(Topic("/tf", message_type, RELIABLE))
    fixed = flight.test.messages(Topic("/tf_static", message_type, LATCHED))
    flight.test.until(lambda: moving and fixed, flight.step)
    [mounting], [ship] = fixed[0].transforms, moving[0].transforms
    frames = mounting.header.frame_id, mounting.child_frame_id, ship.header.frame_id, ship.child_frame_id
    assert frames == ("base_link", "swir_optical", "swir_optical", "ship")
    first, second = (
        pose_from(link.transform.translation, link.transform.rotation) for link in (mounting, ship)
    )
    truth = ship_from_aircraft(stamp_ns_of(ship.header)).inverse()
    assert (first @ second).minus(truth) == pytest.approx(0, abs=0.1)


def test_guidance_waves_off_when_the_filter_is_silent():
    with rig({LandingGuidanceNode: {}}) as test:
        wave_off, guidance = test.messages(topics.WAVE_OFF), test.messages(topics.GUIDANCE)
        test.until(lambda: wave_off and guidance)
        assert wave_off[0].data and guidance[0].status[0].message == "/ship/prediction is silent"


@pytest.fixture
def viewed_flight():
    with rig(
        {EkfFilterNode: {}, LandingGuidanceNode: {}, VisualizerNode: {}}, "-p", "use_sim_time:=true"
    ) as test:
        yield Flight(test)


def test_the_visualizer_reads_images_only_for_a_viewer(viewed_flight):
    flight = viewed_flight
    test = flight.test
    markers, paths = test.messages(topics.MARKERS), test.messages(topics.PATH)
    camera = FrameOutput(test.probe)
    test.until(lambda: markers and paths and len(paths[-1].poses) > 1, flight.step)
    ship, glide_path = markers[0].markers
    assert len(ship.points) == len(ship.colors) > 300 and ship.header.frame_id == paths[0].header.frame_id
    assert glide_path.points[1].z / -glide_path.points[1].x == pytest.approx(np.tan(np.radians(4)))
    assert test.probe.count_subscribers(topics.IMAGE.name) == 0

    def step():
        flight.step()
        camera.publish(
            Frame(flight.stamp_ns, np.zeros((240, 320), np.uint8), Camera.pinhole(320, 240, 400.0)), ""
        )

    overlays = test.messages(topics.OVERLAY)
    test.until(lambda: overlays, step)
    assert (image_of(overlays[0])[40:, :, 1] > 100).sum() > 200
    test.probe.inputs[-1].disconnect()
    test.until(lambda: test.probe.count_subscribers(topics.IMAGE.name) == 0)
