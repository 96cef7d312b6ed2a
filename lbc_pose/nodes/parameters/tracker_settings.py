"""The tracker node's parameters."""

from dataclasses import dataclass

from lbc_pose.estimation.tracker import TrackerSettings
from lbc_pose.nodes.parameters.sources import SourceSettings
from lbc_pose.settings import setting


@dataclass(frozen=True)
class TrackerNodeSettings(TrackerSettings, SourceSettings):
    reliable_images: bool = setting(False, "Ask for reliable images; best effort works with every driver")
    image_queue: int = setting(2, "Images that may wait; under overload the oldest is dropped", 1, 100)
