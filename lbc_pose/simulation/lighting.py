"""The kind of light that a seed flies in. Each renderer paints it in its own way."""

from enum import Enum

import numpy as np

from lbc_pose.simulation.scenario import Scenario


class Lighting(Enum):
    BACKLIT = "a dark hull under a bright broken sky"
    WET = "glare from a wet deck"
    NIGHT = "a floodlit deck at night"
    THERMAL = "thermal, where paint does not show"
    DAY = "plain daylight"

    @staticmethod
    def of(scenario: Scenario) -> "Lighting":
        world = scenario.world
        shares = np.cumsum([world.backlit_share, world.wet_share, world.night_share, world.thermal_share])
        return list(Lighting)[np.searchsorted(shares, np.random.default_rng([scenario.seed, 12]).random())]

    @property
    def sun_ahead(self) -> bool:
        return self in (Lighting.BACKLIT, Lighting.WET)


def floodlit_radius(length: float) -> float:
    return max(5.0, 0.12 * length)
