"""The two renderers, by the names that options and tables give them."""

from collections.abc import Callable

from lbc_pose.ship.model import Ship
from lbc_pose.simulation.raytraced import RayTracedRenderer
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Renderer

RENDERERS: dict[str, Callable[[Ship, Scenario], Renderer]] = {
    "first": RasterRenderer,
    "second": RayTracedRenderer,
}
