from dataclasses import replace

import numpy as np
import pytest
import two_cameras

from lbc_pose.calibration.flight import LENS_TERMS, Term, corrected_camera, corrected_laser
from lbc_pose.calibration.gyro import DELAY, TURN, Attitude, fit_to_gyro
from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.estimation.results import LASER_TERMS
from lbc_pose.files import read_yaml, write_yaml
from lbc_pose.formats.calibration import read_camera, read_laser
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL
from lbc_pose.geometry.rotation import exp_rotation, log_rotation
from lbc_pose.measurements import NS_PER_S, ImuSample, Laser
from lbc_pose.nodes.graphs.landing import LiveOptions, live_graph
from lbc_pose.recordings.sequence import SequenceWriter
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.flight import Waves
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import EXACT


def manoeuvre(seed, turn, delay, swings=(4.0, 4.0, 4.0)):
    """12 s of poses of a rocking deck, and a biased gyro, from an aircraft that swings about its axes."""
    rng = np.random.default_rng(seed)
    body = Waves(rng, np.radians(swings).tolist(), (0.8, 4.0), [0.6] * 3)
    deck = Waves(rng, np.radians([3.0, 1.5, 0.5]).tolist(), (5.0, 12.0), [0.8, 0.2])
    mounting, sigmas = exp_rotation(turn) @ BODY_FROM_OPTICAL, np.radians([0.1] * 3)
    attitudes = [
        Attitude(
            round((time + delay) * NS_PER_S),
            exp_rotation(rng.normal(0, sigmas))
            @ (exp_rotation(body(time)) @ mounting).T
            @ exp_rotation(deck(time)),
            sigmas,
        )
        for time in np.arange(1.0, 13.0, 0.07)
    ]
    times = np.arange(0.0, 14.0, 0.01)
    rates = [log_rotation(exp_rotation(-body(t - 1e-3)) @ exp_rotation(body(t + 1e-3))) / 2e-3 for t in times]
    return attitudes, np.rint(times * NS_PER_S).astype(int), rng.normal(np.add(rates, 0.005), 0.002)


@pytest.mark.parametrize(
    ("seed", "degrees", "delay"), [(0, (1, -2, 1.5), 0.07), (1, (-6, 9, 0), -0.3), (4, (2, 2, -2), 0.0)]
)
def test_the_gyro_gives_the_mounting_and_the_delay(seed, degrees, delay):
    fit = fit_to_gyro(*manoeuvre(seed, np.radians(degrees), delay), BODY_FROM_OPTICAL)
    assert (np.abs(fit.unknowns - [*np.radians(degrees), delay]) < 3.5 * fit.sigmas).all()
    assert np.degrees(fit.sigmas[TURN]).max() < 0.4 and fit.sigmas[DELAY] < 0.002


def test_turning_about_one_axis_does_not_show_the_mounting_about_it():
    fit = fit_to_gyro(*manoeuvre(2, np.zeros(3), 0.0, swings=(0, 5, 0)), BODY_FROM_OPTICAL)
    roll, pitch, yaw = np.degrees(fit.sigmas[TURN])
    assert max(roll, yaw) < 0.5 and pitch > 3


@pytest.mark.parametrize(
    ("gains", "shift_s", "cause"),
    [
        ((57.3,) * 3, 0, "units"),
        ((1, -1, 1), 0, "axes"),
        ((1, 1, 1), 0.9, "clock"),
        ((1, 1, 1), 1e3, "unbroken"),
    ],
)
def test_a_gyro_that_is_wrong_calibrates_nothing(gains, shift_s, cause):
    attitudes, stamps_ns, rates = manoeuvre(3, np.zeros(3), 0.0)
    with pytest.raises(InputError, match=cause):
        fit_to_gyro(attitudes, stamps_ns + round(shift_s * NS_PER_S), rates * gains, BODY_FROM_OPTICAL)


def test_the_lens_moves_its_pixels_as_the_terms_say():
    camera = replace(Camera.pinhole(640, 480, 500.0), distortion=(-0.1, 0.02, 0.0, 0.0, 0.0))
    terms = {name: Term(value, 0.0, 1.0) for name, value in zip(LENS_TERMS, (0.01, 2, -3, 1.5), strict=True)}
    arms = camera.corners - (camera.cx, camera.cy)
    moved = corrected_camera(camera, terms).project(camera.unproject(camera.corners)) - camera.corners
    np.testing.assert_allclose(moved, (0.01 + 1.5 / 400) * arms + (2, -3), atol=0.2)
    assert corrected_camera(camera, dict.fromkeys(LENS_TERMS, Term(0.5, 0.9, 1.0))) == camera


def test_a_laser_that_reads_long_is_set_back_and_what_was_not_shown_stays():
    values = Term(0.002, 0, 1), Term(0.5, 0.9, 1), Term(-0.03, 0, 1), Term(0.4, 0, 1)
    laser = corrected_laser(Laser(time_offset=0.01), dict(zip(LASER_TERMS, values, strict=True)))
    np.testing.assert_allclose(
        [*laser.direction, laser.origin[2], laser.time_offset], [0.002, 0, 1, -0.4, -0.02], atol=1e-5
    )


def test_the_command_writes_the_files_of_the_next_flight(ship, tmp_path, capsys):
    camera, crooked = Camera.pinhole(480, 384, 900.0), exp_rotation(np.radians([0.0, 6.0, 0.0]))
    flown = {"start_range": 500.0, "speed": 50.0, "end_range": 200.0, "frame_rate": 15.0, "jitter": 0.3}
    scenario = Scenario(4, camera, **flown, laser_rate=30.0, imu_rate=100.0, grey=True, world=EXACT)
    with SequenceWriter(tmp_path / "flight", camera, Laser(time_offset=0.06)) as writer:
        for item in Approach(ship, scenario).measurements():
            if isinstance(item, ImuSample):
                item = ImuSample(
                    item.stamp_ns - 80_000_000, crooked @ item.angular_velocity, item.specific_force
                )
            writer.add(item)
    sections = {"/**": {"glide_slope_deg": 4.5, "calibration": "old.yaml"}, "range_finder": {"port": "p"}}
    write_yaml(config := tmp_path / "landing.yaml", sections | {"recorder": {"record": "flights"}})
    out = tmp_path / "next"
    command = ["calibrate", "flight", str(tmp_path / "flight"), "--config", str(config), "--out", str(out)]
    assert main(command) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert "unchanged" in lines["centre_x"] and "corrected" in lines["delay"]
    assert read_camera(out / "camera.yaml").cx == camera.cx
    assert read_laser(out / "laser.yaml").time_offset == pytest.approx(0, abs=0.035)
    assert read_yaml(out / "config.yaml")["recorder"]["ros__parameters"] == {"record": "../flights"}
    nodes = live_graph(LiveOptions(config=out / "config.yaml")).parameters
    assert nodes["ekf_filter"]["camera_delay_s"] == pytest.approx(0.08, abs=0.005)
    assert nodes["ekf_filter"]["camera_rpy_deg"] == pytest.approx((0, 6, 0), abs=1.2)
    assert nodes["camera"]["calibration"] == out / "camera.yaml" and nodes["range_finder"]["port"] == "p"
    assert nodes["landing_guidance"]["glide_slope_deg"] == 4.5
    assert main(command) == 1 and "exists" in capsys.readouterr().err


def test_further_cameras_get_files_and_a_flight_without_an_imu_says_so(tmp_path, capsys):
    approach, _ = two_cameras.flight()
    folder, out = tmp_path / "flight", tmp_path / "next"
    two_cameras.write_flight(
        SequenceWriter(folder, approach.camera, approach.laser, mountings=two_cameras.MOUNTINGS)
    )
    write_yaml(config := tmp_path / "landing.yaml", {"further_cameras": {"spare": {"time_offset": -0.1}}})
    assert main(["calibrate", "flight", str(folder), "--config", str(config), "--out", str(out)]) == 0
    assert capsys.readouterr().out.count("mounting and delay: not shown") == 2
    spare = read_yaml(out / "config.yaml")["further_cameras"]["spare"]
    assert (spare["time_offset"], abs(spare["camera_rpy_deg"][0])) == (-0.1, 180)
    assert read_camera(out / spare["calibration"]).fx == pytest.approx(4000, rel=0.003)
