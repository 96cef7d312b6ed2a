"""The sections of a configuration file."""

from lbc_pose.devices.gimbal import GimbalSettings
from lbc_pose.nodes.parameters.bench_settings import BenchCameraSettings, BenchNodeSettings
from lbc_pose.nodes.parameters.node_settings import (
    CameraNodeSettings,
    DeckNodeSettings,
    DetectorSettings,
    FilterNodeSettings,
    GuidanceNodeSettings,
    RangeFinderSettings,
    RecorderNodeSettings,
    RotorcraftNodeSettings,
    SimulatorSettings,
    VisualizerSettings,
)
from lbc_pose.nodes.parameters.sources import SourceSettings
from lbc_pose.nodes.parameters.tracker_settings import TrackerNodeSettings

FURTHER_CAMERAS = "further_cameras"  # the one section that is not a node's

# A line here gives a node its section in the file, and its place in the landing graph.
LANDING_NODES: dict[str, type] = {
    "camera": CameraNodeSettings,
    "range_finder": RangeFinderSettings,
    "landmark_detector": DetectorSettings,
    "pose_solver": SourceSettings,
    "region_tracker": TrackerNodeSettings,
    "ekf_filter": FilterNodeSettings,
    "landing_guidance": GuidanceNodeSettings,
    "deck_monitor": DeckNodeSettings,
    "rotorcraft_guidance": RotorcraftNodeSettings,
    "visualizer": VisualizerSettings,
    "recorder": RecorderNodeSettings,
}
NODE_SETTINGS: dict[str, type] = {
    **LANDING_NODES,
    "simulator": SimulatorSettings,
    "gimbal": GimbalSettings,
    "bench": BenchNodeSettings,
    "bench_camera": BenchCameraSettings,
}
