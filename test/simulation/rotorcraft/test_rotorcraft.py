from dataclasses import replace

import cv2
import numpy as np
import pytest

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.formats.mounting import mounting_values
from lbc_pose.geometry.rotation import log_rotation
from lbc_pose.measurements import GRAVITY, AircraftMotion, Frame, ImuSample, RangeReading
from lbc_pose.recordings.reader import open_recording
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import stamp_of, time_of
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.rotorcraft.airframe import STANDING_HEIGHT
from lbc_pose.simulation.rotorcraft.autopilot import MAX_CLIMB
from lbc_pose.simulation.rotorcraft.contact import Contact
from lbc_pose.simulation.rotorcraft.multirotor import Multirotor
from lbc_pose.simulation.rotorcraft.scenario import ROTORCRAFT_SCENARIOS
from lbc_pose.simulation.rotorcraft.seaway import SEA_STATES, Seaway, logged_motion
from lbc_pose.simulation.rotorcraft.sortie import Sortie
from lbc_pose.simulation.rotorcraft.voyage import KNOT, Voyage
from lbc_pose.simulation.world import EXACT, ROUGH

TWO_CAMERAS = replace(ROTORCRAFT_SCENARIOS["rotorcraft_two_cameras"], seed=1, start_range=20.0, world=EXACT)
CALM = replace(TWO_CAMERAS, sea_state=0, ship_knots=0.0)


@pytest.fixture(scope="module")
def ship():
    return Ship.load(bundled_ship("small_ship"))


@pytest.fixture(scope="module")
def renderer(ship):
    return RasterRenderer(ship, TWO_CAMERAS)


@pytest.fixture(scope="module")
def sortie(ship, renderer):
    return Sortie(ship, TWO_CAMERAS, renderer)


def hovering(ship, place):
    voyage = Voyage(ship, CALM)
    position = voyage.earth_from_ship(0.0).apply(np.array(place, float))
    return Multirotor(ship, CALM, voyage, position, np.zeros(3), 0.0)


def frame_at(camera, time):
    return camera.frame(round(time * camera.frame_rate))


def grey(frame):
    return cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY).astype(np.float32)


def test_the_pilot_hovers_crosses_lands_and_takes_off(sortie):
    place = {
        leg: sortie.ship_from_body(stamp_of(time)).translation for leg, time in sortie.pilot.legs.items()
    }
    assert place["hover astern"][0] < sortie.ship.mesh.vertices[:, 0].min()
    assert abs(place["hover alongside"][1]) > np.abs(sortie.ship.mesh.vertices[:, 1]).max()
    assert place["touch down"] == pytest.approx([0, 0, STANDING_HEIGHT], abs=0.5)
    assert place["climb"][2] > 3
    (touch,) = sortie.aircraft.touches
    assert touch.contact is Contact.WHEELS_DOWN and -1 < touch.velocity[2] < 0
    assert sortie.contact(stamp_of(touch.time + 1)) is Contact.WHEELS_DOWN


def test_the_imu_integrates_to_the_flight_through_touchdown(ship, renderer):
    above = replace(TWO_CAMERAS, start_range=1.0, slope=80.0, duration=2.5, further_cameras=())
    sortie = Sortie(ship, above, renderer, scripted=False)
    sortie.command(sortie.voyage.velocity(0.0) - (0, 0, 1), 0.0)
    sortie.aircraft.fly_until(2.6)
    assert sortie.contact(stamp_of(2.0)) is Contact.WHEELS_DOWN
    samples = list(sortie.imu_samples())
    first, last = (sortie.aircraft.state(time_of(samples[i].stamp_ns)) for i in (0, -1))
    accelerations = [sample.world_from_body @ sample.specific_force - (0, 0, GRAVITY) for sample in samples]
    gained = np.trapezoid(accelerations, dx=1 / 200, axis=0)
    assert gained == pytest.approx(last.velocity - first.velocity, abs=0.03)
    attitude = first.earth_from_body.rotation
    for sample in samples[1:]:
        attitude = attitude @ cv2.Rodrigues(sample.angular_velocity / 200)[0]
    assert np.linalg.norm(log_rotation(attitude @ last.earth_from_body.rotation.T)) < 0.005


def test_the_laser_ranges_the_deck_below_and_has_a_limited_reach(ship, renderer, sortie):
    errors, laser = [], sortie.laser
    for reading in sortie.ranges():
        if reading.is_return and time_of(reading.stamp_ns) > sortie.pilot.legs["hold"]:
            spot = laser.origin + reading.range * laser.direction
            errors.append(sortie.truth(reading.stamp_ns).inverse().apply(spot)[2])
    assert len(errors) > 100 and np.median(np.abs(errors)) < laser.sigma
    high = Sortie(ship, replace(TWO_CAMERAS, start_range=200.0, duration=1.0, further_cameras=()), renderer)
    assert {reading.range for reading in high.ranges()} == {np.inf}


def test_the_deck_shows_detail_that_moves_as_the_truth_says(sortie):
    down, time = sortie.cameras["down"], sortie.aircraft.touches[0].time
    before, after = frame_at(down, time - 0.4), frame_at(down, time - 0.2)
    clear = (cv2.dilate(down.legs.cover, np.ones((31, 31))) < 0.01).astype(np.uint8)
    corners = cv2.goodFeaturesToTrack(grey(before), 200, 0.001, 15, mask=clear)[:, 0]
    ship_from_camera = sortie.truth(before.stamp_ns, "down").inverse()
    rays, eye = down.camera.unproject(corners) @ ship_from_camera.rotation.T, ship_from_camera.translation
    points = eye + rays * sortie.built.rays.cast(eye, rays)[0][:, None]
    expected = down.camera.project(sortie.truth(after.stamp_ns, "down").apply(points)).astype(np.float32)
    start = {"nextPts": expected + 1, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW, "maxLevel": 0}
    found = cv2.calcOpticalFlowPyrLK(before.image, after.image, corners, winSize=(11, 11), **start)[0]
    assert np.sum(np.linalg.norm(found - expected, axis=1) < 0.5) > 60


def test_the_legs_and_the_shadow_show(renderer, sortie):
    down, time = sortie.cameras["down"], sortie.aircraft.touches[0].time + 1
    frame, legs = frame_at(down, time), down.legs.cover
    seen, bare = grey(frame), renderer.render(down.scene(time_of(frame.stamp_ns)), down.camera)
    share = cv2.blur(seen, (9, 9)) / cv2.blur(255 * cv2.cvtColor(bare, cv2.COLOR_BGR2GRAY), (9, 9))
    assert seen[legs > 0.99].mean() < 0.5 * seen.mean()
    assert 0.01 < np.mean(share[cv2.dilate(legs, np.ones((15, 15))) < 0.01] < 0.8) < 0.7


def test_a_draft_moves_no_edge(ship, renderer, sortie):
    scene, camera = sortie.scene(sortie.pilot.legs["hold"]), sortie.camera
    draft = RasterRenderer(ship, replace(TWO_CAMERAS, draft=True))
    fine, coarse = (each.render(scene, camera)[..., 1].copy() for each in (renderer, draft))
    warp = cv2.findTransformECC(fine, coarse, np.eye(2, 3, dtype=np.float32), cv2.MOTION_TRANSLATION)[1]
    assert np.abs(warp[:, 2]).max() < 0.05 and 0 < np.abs(fine - coarse).mean() < 0.02


def test_stepping_gives_each_measurement_once_and_each_camera_its_own_errors(ship, renderer):
    flown = Sortie(ship, replace(TWO_CAMERAS, world=ROUGH), renderer, built=ship, scripted=False)
    measured = [each for step in range(1, 7) for each in flown.advance(stamp_of(0.05 * step))]
    assert {type(each) for each in measured} == {Frame, RangeReading, ImuSample, AircraftMotion}
    frames = [each for each in measured if isinstance(each, Frame)]
    assert [frame.source for frame in frames] == ["", "down"] * 6 + [""]
    assert np.diff([frame.stamp_ns for frame in frames]).min() > 0
    first, down = (camera.errors for camera in flown.cameras.values())
    assert not np.allclose(first.mounting, down.mounting) and first.camera.cx != down.camera.cx
    motion = next(each for each in reversed(measured) if isinstance(each, AircraftMotion))
    assert 0.005 < np.linalg.norm(motion.velocity - flown.aircraft.state(0.3).velocity) < 0.4


def test_a_set_point_is_followed_with_lag_and_within_limits(ship):
    aircraft = hovering(ship, (-30, 0, 20))
    aircraft.command(np.array([3.0, 0.0, 10.0]), 0.0)
    aircraft.fly_until(4.0)
    assert aircraft.state(0.2).velocity[0] < 1
    assert aircraft.state(0.6).earth_from_body.rotation[0, 2] > 0.1
    assert aircraft.state(4.0).velocity == pytest.approx([3, 0, MAX_CLIMB], abs=0.3)
    with pytest.raises(InputError, match="finite"):
        aircraft.command(np.full(3, np.nan), 0.0)


@pytest.mark.parametrize(
    ("place", "contact"),
    [((0, 0, 1), Contact.WHEELS_DOWN), ((-20, 0, 0), Contact.IN_SEA), (None, Contact.STRUCK_SHIP)],
)
def test_sinking_ends_on_what_lies_below(ship, place, contact):
    masthead = ship.mesh.vertices[ship.mesh.vertices[:, 2].argmax()]
    aircraft = hovering(ship, place or masthead + np.array([0.36, 0.3, 1]))
    aircraft.command(np.array([0.0, 0.0, -1.5]), 0.0)
    aircraft.fly_until(3.0)
    assert [touch.contact for touch in aircraft.touches] == [contact]


def test_the_ship_sails_and_turns_as_told(ship):
    voyage = Voyage(ship, replace(CALM, ship_knots=10.0, turn_rate=1.0))
    start, end = voyage.velocity_of(np.zeros(3), 0.0), voyage.velocity_of(np.zeros(3), 90.0)
    assert np.cross(start, end) == pytest.approx([0, 0, (10 * KNOT) ** 2], abs=1e-3)


def test_a_raft_heaves_with_the_sea_states_height():
    seaway = Seaway(np.random.default_rng(0), SEA_STATES[4], 0.1, 0.1, 0.0, 0.0)
    heave = [seaway(time)[2] for time in np.arange(0, 3000, 1.3)]
    assert 4 * np.std(heave) == pytest.approx(SEA_STATES[4].significant_height, rel=0.08)


def test_a_log_moves_the_deck_until_it_ends():
    times = np.arange(20.0)
    motion = logged_motion(times, np.outer(np.sin(times * np.pi / 5), [0.1, 0.05, 1.0]) + 3, seed=0)
    assert motion(2.5) == pytest.approx([0.1, 0.05, 1.0], rel=0.01)
    with pytest.raises(InputError, match="log ends"):
        motion(19.5)


def test_simulate_writes_a_sequence_that_opens(tmp_path, capsys):
    command = ["simulate", "--scenario", "rotorcraft", "--world", "exact", "--out", str(tmp_path / "flight")]
    assert main([*command, "--speed", "3"]) != 0
    assert "--speed does not apply" in capsys.readouterr().err
    assert main([*command, "--max-frames", "4"]) == 0
    recording = open_recording(tmp_path / "flight")
    assert mounting_values(recording.mounting)["camera_rpy_deg"] == pytest.approx((0, 50, 0))
    measured = list(recording.measurements())
    assert {type(each) for each in measured} == {Frame, RangeReading, ImuSample}
    assert recording.frame_count == 4 and recording.laser.max_range == 40
    assert recording.truth(stamp_of(0.0)).distance == pytest.approx(100, abs=2)
