"""What a renderer is given. The world has z up and the calm sea at z = 0, and travels with the ship."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.sightlines import STILL, Sweep

KOSCHMIEDER = 3.912  # extinction times visibility, at which 2 % of contrast is left

Solid = tuple[np.ndarray, float]  # the (n, 3) corners of something convex, and how much light it stops


@dataclass(frozen=True, eq=False)
class Scene:
    time: float
    camera_from_world: Pose
    ships: tuple[tuple[Ship, Pose], ...]  # each with world_from_ship
    sweep: Sweep = STILL  # of a rolling shutter
    sailed: float | None = None  # metres through the water; without it, each renderer has its own speed
    aircraft: tuple[Solid, ...] = ()  # in the world, for their shadow on the ship

    def farthest_first(self) -> list[tuple[Ship, Pose]]:
        return sorted(self.ships, key=lambda placed: -(self.camera_from_world @ placed[1]).distance)


class Renderer(Protocol):
    def render(self, scene: Scene, camera: Camera) -> np.ndarray:
        """The blurred, noise-free image: (height, width, 3) float32 BGR, with 1 as full scale."""
