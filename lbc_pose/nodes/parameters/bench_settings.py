"""The bench nodes' parameters."""

from dataclasses import dataclass

from lbc_pose.bench.plan import BenchSettings
from lbc_pose.nodes.parameters.shared_settings import FrameNames, ShipSettings
from lbc_pose.settings import setting


@dataclass(frozen=True)
class BenchNodeSettings(BenchSettings, ShipSettings):
    score: bool = setting(True, "Fit the rig and write truth.tum and bench.json at the end")


@dataclass(frozen=True)
class BenchCameraSettings(ShipSettings, FrameNames):
    seed: int = setting(0, "Seed of the planted mounting offset and of the light", 0, 2**31)
    frame_rate: float = setting(10.0, "The most frames a second", 0.1, 40)
