"""The nodes' parameters. They are apart from the nodes so that a configuration can be read without ROS.

Every node imports this, so those that are slow to import, the tracker's and the bench's, are elsewhere.
"""

from dataclasses import dataclass
from pathlib import Path

from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.devices.cameras import CameraSettings
from lbc_pose.devices.range_protocols import PROTOCOLS
from lbc_pose.estimation.deck.monitor import DeckSettings
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.guidance.glide_path import GuidanceSettings
from lbc_pose.estimation.rotorcraft.settings import RotorcraftSettings
from lbc_pose.nodes.parameters.rig_settings import RigCamera, RigSettings
from lbc_pose.nodes.parameters.shared_settings import CameraDelay, FrameNames, Mounting, ShipSettings
from lbc_pose.nodes.parameters.sources import SourceSettings
from lbc_pose.recordings.recorder_settings import RecorderSettings
from lbc_pose.settings import setting


@dataclass(frozen=True)
class CameraDevice(CameraSettings):
    loop: bool = setting(False, "Start a video file, a recording or a simulation again at its end")
    binning: int = setting(1, "Binning that the camera applies, compared with its calibration", 1, 16)
    roi: tuple[int, int, int, int] = setting(
        (0, 0, 0, 0), "The part of the calibrated image that the camera sends: x, y, width, height", 0, 16384
    )


@dataclass(frozen=True)
class FurtherCameraSettings(CameraDevice, RigCamera):
    calibration: Path | None = setting(None, "This camera's calibration file")


@dataclass(frozen=True)
class CameraNodeSettings(CameraDevice, SourceSettings, FrameNames):
    wait_for: tuple[str, ...] = setting((), "Nodes that must be running before playback starts")


@dataclass(frozen=True)
class RangeFinderSettings(SourceSettings, FrameNames):
    protocol: str = setting("noptel", "The range finder's make", choices=PROTOCOLS)
    port: str = setting("", "Serial port, such as /dev/ttyUSB0")
    baud: int = setting(115200, "Speed of the serial port", 300, 4_000_000)
    rate: int = setting(0, "Readings a second; 0 for the protocol's default", 0, 1000)


@dataclass(frozen=True)
class DetectorSettings(ShipSettings, Mounting, RigSettings):
    threads: int = setting(1, "CPU threads for the networks", 1, 64)


@dataclass(frozen=True)
class FilterNodeSettings(FilterSettings, Mounting, CameraDelay, FrameNames, RigSettings):
    prediction_rate: float = setting(25.0, "Predictions to the present, a second", 5, 500)
    publish_mounting: bool = setting(True, "Put the camera's mounting on TF; turn off if a URDF does")


@dataclass(frozen=True)
class GuidanceNodeSettings(GuidanceSettings, AutopilotSettings, Mounting, FrameNames):
    predicted: bool = setting(True, "Guide from the pose predicted to the present, not from each image's")
    filter_timeout_s: float = setting(
        0.3, "Seconds without word from the filter before the pose is lost", 0.05, 5
    )
    send_mavlink: bool = setting(False, "Send played or simulated data too, to a simulated autopilot")


@dataclass(frozen=True)
class VisualizerSettings(ShipSettings, GuidanceSettings, CameraDelay, FrameNames):
    overlay_rate: float = setting(5.0, "Most overlay images a second", 0.1, 100)


@dataclass(frozen=True)
class DeckNodeSettings(DeckSettings, Mounting):
    enabled: bool = setting(
        False, "Start this node in the graph; rotorcraft guidance or a beacon starts it too"
    )


@dataclass(frozen=True)
class RotorcraftNodeSettings(RotorcraftSettings, ShipSettings, Mounting):
    enabled: bool = setting(False, "Start this node in the graph")


@dataclass(frozen=True)
class RecorderNodeSettings(RecorderSettings):
    graph: str = setting("", "The other nodes' parameters, as JSON; the graphs give it")


@dataclass(frozen=True)
class SimulatorSettings(SourceSettings, FrameNames):
    wait_for: tuple[str, ...] = setting((), "Nodes that must be running before the flight starts")
