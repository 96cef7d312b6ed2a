"""The graph's description and its configuration file, without starting anything."""

import re

import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2 or the standalone extra")

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.nodes.graphs.graph import node_class
from lbc_pose.nodes.graphs.landing import (
    GRAPHS,
    SENSORS,
    STAGES,
    LiveOptions,
    SimulationOptions,
    live_graph,
    simulation_graph,
)
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.parameters.sections import NODE_SETTINGS
from lbc_pose.nodes.runtime.ports import Topic
from lbc_pose.resources import share_directory
from lbc_pose.settings import limits_of, make_settings

EXAMPLE = share_directory() / "config" / "landing.yaml"
TOPICS = {topic.name for topic in vars(topics).values() if isinstance(topic, Topic)}


def graph_of(name, **arguments):
    options_class, make_graph = GRAPHS[name]
    return make_graph(make_settings(options_class, arguments))


def configured(tmp_path, text, name="ship_landing"):
    (tmp_path / "landing.yaml").write_text(text)
    return graph_of(name, config=tmp_path / "landing.yaml")


def test_the_example_configuration_starts_each_node_as_its_own_executable():
    graph = graph_of("ship_landing", config=EXAMPLE)
    assert [process.executable for process in graph.processes] == [*SENSORS, *STAGES]
    assert graph.parameters["region_tracker"]["laser"] == EXAMPLE.with_name("laser.yaml")
    assert not graph.parameters["landing_guidance"]["autopilot"]
    assert len(graph_of("ship_landing", config=EXAMPLE, one_process=True).processes) == 1


def test_a_node_s_own_section_wins_in_any_spelling(tmp_path):
    text = "/**:\n  ship_frame: deck\n/**/EKF_Filter:\n  Ship_Frame: spot\ncamera:\n"
    parameters = configured(tmp_path, text).parameters
    assert parameters["ekf_filter"] == {"ship_frame": "spot"}
    assert parameters["landing_guidance"] == {"ship_frame": "deck"}
    assert "range_finder" not in parameters


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("camrea:\n  device: 0", "did you mean 'camera'"),
        ("camera:\n  ros__parameters:\n    expsure_ms: 1", "camera: unknown parameter 'expsure_ms'"),
        ("camera:\n  ros_parameters:\n    gain: 1", "'ros_parameters'"),
        ("/**:\n  glide_slope: 3", "did you mean 'glide_slope_deg'"),
        ("ekf_filter:\n  timeout_s: 300", "ekf_filter: timeout_s must be"),
        ("camera: v4l2", "indented"),
        ("camera:\n  gain: 1\n  Gain: 2", "'gain' has two values"),
        ("camera:\n  gain: 1:30", "gain must be a number"),
        ("camera:\n  gain: 2026-31-12", "gain must be a number"),
        ("camera:\n  gain: 1\n/**/camera:\n  gain: 2", "two sections"),
        ("range_finder:\n  port: /dev/ttyUSB0", "needs its calibration"),
        ("ekf_filter:\n  camera_position: [1, 0, 0]", "several nodes use 'camera_position'"),
        ("/**:\n  laser: laser.yaml", "no range finder"),
        ("/**:\n  autopilot: px4\n  mavlink_range_id: 0", "needs its calibration"),
        ("/**:\n  autopilot: px4\n  mavlink_range_id: 0\n  port: /dev/ttyUSB0", "two range finders"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        configured(tmp_path, text)


@pytest.mark.parametrize("node", NODE_SETTINGS)
def test_a_node_takes_the_parameters_that_its_section_is_checked_against(node):
    assert node_class(node).SETTINGS is NODE_SETTINGS[node]


def test_the_autopilot_s_range_finder_replaces_our_node(tmp_path):
    text = "/**:\n  laser: laser.yaml\nlanding_guidance:\n  autopilot: px4\n  mavlink_range_id: 0"
    assert "range_finder" not in configured(tmp_path, text).parameters


def test_the_autopilot_s_imu_is_never_mixed_with_another(tmp_path):
    config = tmp_path / "link.yaml"
    config.write_text("landing_guidance: {autopilot: px4, mavlink_imu: true}")
    with pytest.raises(InputError, match="two IMUs"):
        live_graph(LiveOptions(config=config, imu_topic="/other/imu"))
    link = simulation_graph(SimulationOptions(config=config, send_mavlink=True)).parameters[
        "landing_guidance"
    ]
    assert (link["autopilot"], link["mavlink_imu"]) == ("px4", False)


def test_other_drivers_replace_our_sensor_nodes():
    graph = graph_of(
        "ship_landing",
        config=EXAMPLE,
        namespace="uav1",
        image_topic="/swir/image/compressed",
        range_topic="lrf",
    )
    assert [*graph.parameters] == [*STAGES]
    names = [graph.full_name(name) for name in ("camera/camera_info", "range", "ship/pose", "/tf")]
    assert names == ["/swir/camera_info", "/uav1/lrf", "/uav1/ship/pose", "/tf"]


def test_leading_zeros_change_neither_a_number_nor_a_serial(tmp_path):
    camera = configured(tmp_path, "camera:\n  frame_rate: 010\n  device: 0040012").parameters["camera"]
    assert camera == {"frame_rate": 10.0, "device": "0040012"}


def test_a_video_ends_the_live_graph_and_steers_only_on_request(tmp_path):
    graph = configured(tmp_path, "camera:\n  driver: video\nlanding_guidance:\n  autopilot: px4")
    assert graph.ends_with == "camera" and not graph.parameters["landing_guidance"]["autopilot"]
    assert graph_of("simulation", send_mavlink=True).parameters["landing_guidance"]["send_mavlink"]


def test_playback_does_not_steer_the_aircraft(tmp_path):
    graph = configured(tmp_path, "landing_guidance:\n  autopilot: px4", "simulation")
    assert graph.parameters["landing_guidance"]["autopilot"] == ""


@pytest.mark.parametrize(
    ("distribution", "variable", "local", "opened"),
    [
        ("jazzy", "ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST", "SUBNET"),
        ("humble", "ROS_LOCALHOST_ONLY", "1", "0"),
    ],
)
def test_discovery_is_local_until_it_is_opened(monkeypatch, distribution, variable, local, opened):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    monkeypatch.setenv(variable, opened)
    assert graph_of("simulation").environment[variable] == local
    assert graph_of("simulation", network=True).environment[variable] == opened


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "config:=FILE"),
        (["simulaton"], "did you mean 'simulation'"),
        (["simulation", "sead:=1"], "did you mean 'seed'"),
        (["simulation", "seed=1"], "NAME:=VALUE"),
        (["simulation", "namespace:=1 a"], "namespace"),
        (["replay"], "recording:=PATH"),
        (["replay", "recording:=missing"], "no such file"),
        (["config:=missing.yaml"], "No such file"),
    ],
)
def test_run_refuses_bad_arguments_in_one_line(capsys, words, cause):
    assert main(["run", *words]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_deck_monitor_and_rotorcraft_guidance_start_only_when_asked(tmp_path):
    def added(graph):
        return [node for node in graph.parameters if node not in (*SENSORS, *STAGES)]

    example = graph_of("ship_landing", config=EXAMPLE.with_name("rotorcraft.yaml"))
    assert added(example) == ["deck_monitor", "rotorcraft_guidance"]
    assert not example.parameters["landing_guidance"]["autopilot"]
    assert added(configured(tmp_path, "deck_monitor: {enabled: true}")) == ["deck_monitor"]
    assert not added(configured(tmp_path, "rotorcraft_guidance: {hold_height: 3}"))
    with pytest.raises(InputError, match="centreline_deg"):
        configured(tmp_path, "rotorcraft_guidance: {enabled: true}\nlanding_guidance: {centreline_deg: 9}")


def test_rviz_names_real_topics():
    layout = yaml.safe_load(EXAMPLE.with_name("landing.rviz").read_text())
    shown = {display["Topic"]["Value"] for display in layout["Visualization Manager"]["Displays"]}
    assert len(shown) == 6 and shown <= TOPICS


def test_the_manual_names_every_topic():
    pages = "".join((share_directory() / "docs" / page).read_text() for page in ("nodes.md", "rotorcraft.md"))
    assert not TOPICS - set(re.findall(r"`([\w/]+)`", pages))


@pytest.mark.parametrize("graph", GRAPHS)
def test_every_argument_of_a_graph_is_listed(graph, capsys):
    assert main(["run", graph, "-s"]) == 0
    assert re.findall(r"^(\w+):=", capsys.readouterr().out, re.MULTILINE) == [*limits_of(GRAPHS[graph][0])]
