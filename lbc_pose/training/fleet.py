"""The vessels in the training pictures: our ship as it may have been built, and others."""

from dataclasses import dataclass, replace

import numpy as np

from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.as_built import as_built
from lbc_pose.simulation.world import WORLDS
from lbc_pose.training.coats import Coats
from lbc_pose.training.outfit import fit_out
from lbc_pose.training.strangers import stranger

Rng = np.random.Generator
FLEET_STREAM = 0xF1EE7  # no simulated approach meets one of these builds
MAX_BUILDS, STRANGERS = 160, 200
TRIANGLE_BUDGET = 4_000_000  # for all builds of our ship
MIRRORED_SHARE = 0.4  # of the other vessels
# The worlds that builds are drawn from. A few from the next harder one give the networks a margin.
BUILD_WORLDS = {
    "exact": ["exact"],
    "ordinary": ["exact", *["ordinary"] * 7, "rough", "rough"],
    "rough": ["ordinary", "rough", "rough"],
}
FITTED_OUT_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Vessel:
    ship: Ship
    coats: Coats


class Fleet:
    def __init__(self, ship: Ship, world: str) -> None:
        self._world, self._rng = world, np.random.default_rng(FLEET_STREAM)
        count = 1 if world == "exact" else np.clip(TRIANGLE_BUDGET // len(ship.mesh.faces), 2, MAX_BUILDS)
        self._ours = [self._build(ship) for _ in range(count)]
        self._strangers = [self._build(stranger(self._rng, ship)) for _ in range(STRANGERS)]
        # The mirror image of a lopsided ship is the hardest of all other ships to tell from it.
        self._mirrored = list(map(_mirrored, self._ours)) if is_lopsided(ship) else []

    def ours(self, rng: Rng) -> Vessel:
        return self._ours[rng.integers(len(self._ours))]

    def other(self, rng: Rng) -> Vessel:
        vessels = self._mirrored if self._mirrored and rng.uniform() < MIRRORED_SHARE else self._strangers
        return vessels[rng.integers(len(vessels))]

    def _build(self, ship: Ship) -> Vessel:
        built = as_built(ship, WORLDS[self._rng.choice(BUILD_WORLDS[self._world])], self._rng)
        if self._world != "exact" and self._rng.uniform() < FITTED_OUT_SHARE:
            built = fit_out(built, self._rng)
        return Vessel(built, Coats(built.mesh))


def is_lopsided(ship: Ship) -> bool:
    """Whether, from astern, much of the ship has nothing opposite it across the landing spot."""
    high = ship.mesh.vertices.max(axis=0)
    rays = np.random.default_rng(0).uniform((0, 0, ship.waterline_z), (0, high[1], high[2]), (2000, 3))
    rays[:, 0] = 9 * ship.length
    astern = np.array([-9 * ship.length, 0.0, 0.0])
    port, starboard = (ship.rays.cast(astern, rays * (1, side, 1))[1] >= 0 for side in (1, -1))
    return bool((port != starboard).sum() > 0.25 * (port | starboard).sum())


def _mirrored(vessel: Vessel) -> Vessel:
    mesh = vessel.ship.mesh
    flipped = Mesh(mesh.vertices * (1, -1, 1), mesh.faces, mesh.colours)
    return Vessel(replace(vessel.ship, mesh=flipped), vessel.coats)
