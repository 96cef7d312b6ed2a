"""One reading of the configuration and of a bag's mounting, for the graphs and for `replay`."""

import numpy as np
import pytest
from bag_samples import image_message, info_message, transforms_message, write_bag
from commands import written

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.formats.filling import fill_imu
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.measurements import ImuSample
from lbc_pose.nodes.graphs.landing import ReplayOptions, landing_parameters, replay_graph
from lbc_pose.nodes.parameters.shared_settings import Mounting, recorded_mounting
from lbc_pose.recordings.bags.writer import blank
from lbc_pose.recordings.reader import open_recording

OPTICAL = Pose(BODY_FROM_OPTICAL, np.zeros(3))
FLEET = """
/uav2/landing_guidance: {glide_slope_deg: 6}
/fleet/*/landing_guidance: {glide_slope_deg: 7}
/uav1/**: {glide_slope_deg: 5}
/**: {glide_slope_deg: 3}
"""


def turned(*rpy_deg, at=(0, 0, 0)):
    return Pose(rotation_from_euler(*np.radians(rpy_deg)), np.array(at, float))


def bag_with(tmp_path, transforms, frame_id="optical", more=()):
    image = image_message(np.zeros((48, 64), np.uint8), "mono8")
    image.header.frame_id = frame_id
    camera = [("/image", 0, image), ("/camera_info", 0, info_message(Camera.pinhole(64, 48, 80.0)))]
    return write_bag(tmp_path / "bag", [("/tf_static", 0, transforms), *more, *camera])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**: {glide_slope: 7}", "did you mean 'glide_slope_deg'"),
        ("/**: {camera_rpy: [0, 9, 0]}", "did you mean 'camera_rpy_deg'"),
        ("/**: {ship_dir: ours}", "unknown parameter 'ship_dir'"),
        ("/**: {ros_parameters: {ship: ours}}", "did you mean 'ros__parameters'"),
        ("/**: {ros__parameters: {}, ship: ours}", "'ship' is beside ros__parameters"),
        ("landmark_detector: {ship: ours}", "several nodes use 'ship'"),
        ("region_tracker: {glide_slope_deg: 7}", "region_tracker: unknown parameter"),
        ("ekf_filter: {body_frame: frd}", "several nodes use 'body_frame'"),
        ("region_tracker: {calibration: camera.yaml}", "'calibration' does not reach camera"),
        ("visualizer: {glide_slope_deg: 7}", "'glide_slope_deg' does not reach landing_guidance"),
        ("camera: {gain: high}", "gain must be a number"),
        ("gimbal: {prot: x}", "did you mean 'port'"),
        ("/uav2/camera: {gian: 1}", "did you mean 'gain'"),
        ("/uav2/camera: {gain: 1}", "no section is for the namespace /"),
        ("/uav*/camera: {gain: 1}", "must be a word"),
    ],
)
def test_run_and_replay_refuse_a_mistake_in_the_same_words(tmp_path, capsys, text, cause):
    config = written(tmp_path, text)
    assert main(["run", f"config:={config}"]) == 1
    assert main(["replay", str(tmp_path), "--out", str(tmp_path / "out"), "--config", str(config)]) == 1
    of_run, of_replay = capsys.readouterr().err.splitlines()
    assert cause in of_run and of_run == of_replay


@pytest.mark.parametrize(
    ("namespace", "slope"), [("", 3), ("uav1", 5), ("/UAV2/", 6), ("uav22", 3), ("fleet/a", 7), ("fleet", 3)]
)
def test_only_the_namespace_s_own_sections_apply(tmp_path, capsys, namespace, slope):
    parameters = landing_parameters(written(tmp_path, FLEET), {}, namespace)
    assert parameters["landing_guidance"] == {"glide_slope_deg": slope}
    assert "for other namespaces" in capsys.readouterr().err


@pytest.mark.parametrize("rpy_deg", [(0, 10, 0), (180, 4, -30), (20, 90, 0)])
def test_the_mounting_comes_through_the_links_of_tf_static(tmp_path, rpy_deg):
    links = [
        ("map", "/base_link", turned(5, 6, 7, at=(9, 9, 9))),
        ("base_link", "camera_link", turned(*rpy_deg, at=(1, 2, 3))),
        ("/camera_link", "optical", OPTICAL),
    ]
    graph = replay_graph(ReplayOptions(recording=bag_with(tmp_path, transforms_message(*links))))
    for node in ("ekf_filter", "landing_guidance"):
        values = {name: graph.parameters[node][name] for name in ("camera_position", "camera_rpy_deg")}
        np.testing.assert_allclose(Mounting(**values).mounting.minus(links[1][2] @ OPTICAL), 0, atol=1e-9)


def test_a_given_mounting_wins_and_a_camera_s_link_is_not_taken_for_its_optical_frame(tmp_path):
    link = transforms_message(("base_link", "usb_cam", turned(0, 10, 0, at=(1, 0, 0))))
    recording = open_recording(bag_with(tmp_path, link, "usb_cam"))
    assert recorded_mounting(recording, {})["camera_rpy_deg"] == pytest.approx((0, 10, 0))
    assert recording.notes == ["in /tf_static, the camera is taken to look along usb_cam's x"]
    given = {"camera_rpy_deg": (0, 4, 0)}
    assert recorded_mounting(recording, given) == {"camera_position": (1, 0, 0), **given}
    assert "/tf_static has camera_rpy_deg [0.0, 10.0, 0.0]" in recording.notes[1]


def test_a_bad_quaternion_in_tf_static_is_named_where_it_matters(tmp_path):
    transforms = transforms_message(("base_link", "wheel", OPTICAL), ("base_link", "optical", OPTICAL))
    transforms.transforms[0].transform.rotation.w = 3.0
    assert open_recording(bag_with(tmp_path / "a", transforms)).mounting
    transforms.transforms[1].transform.rotation.w = 3.0
    with pytest.raises(InputError, match="/tf_static, link to optical: the quaternion is not of unit length"):
        open_recording(bag_with(tmp_path / "b", transforms))


def test_an_imu_is_turned_into_the_aircraft_s_frame(tmp_path):
    on_side, imu = turned(90, 0, 0), blank("sensor_msgs/msg/Imu")
    imu.header.frame_id = "imu_link"
    fill_imu(imu, ImuSample(0, np.array([0, 0, 1.0]), np.array([0, 9.8, 0]), on_side.rotation))
    bag = bag_with(tmp_path, transforms_message(("base_link", "imu_link", on_side)), more=[("/imu", 0, imu)])
    sample = next(open_recording(bag).measurements())
    np.testing.assert_allclose(
        [sample.angular_velocity, sample.specific_force], [[0, -1, 0], [0, 0, 9.8]], atol=1e-9
    )
    np.testing.assert_allclose(sample.world_from_body, np.eye(3), atol=1e-9)
