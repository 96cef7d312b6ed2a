"""How an autopilot's idea of its own attitude and velocity differs from the truth."""

import numpy as np

from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.simulation.flight import Waves
from lbc_pose.simulation.scenario import Scenario


class NavigationErrors:
    """Half of each variance in attitude is constant, and half wanders. All of that in velocity wanders."""

    def __init__(self, scenario: Scenario) -> None:
        rng, world = np.random.default_rng([scenario.seed, 31]), scenario.world
        sigmas = np.radians([world.tilt_sigma, world.tilt_sigma, world.heading_sigma]) / np.sqrt(2)
        unit_variance = [0.5] * 8
        self._bias = rng.normal(0, sigmas)
        self._wander = Waves(rng, sigmas.tolist(), (10.0, 120.0), unit_variance)
        self.velocity = Waves(rng, [world.velocity_sigma] * 3, (1.0, 60.0), unit_variance)

    def turn(self, time: float) -> np.ndarray:
        """About east, north and up."""
        return self._bias + self._wander(time)

    def believed(self, earth_from_body: np.ndarray, time: float) -> np.ndarray:
        return exp_rotation(self.turn(time)) @ earth_from_body
