"""The vessels in the training pictures: our ship as it may have been built, and others."""

from collections import deque
from collections.abc import Callable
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
MAX_BUILDS, DRAWS_A_BUILD = 160, 200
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


class Flotilla:
    """Vessels that are built as they are drawn, the oldest making room, so that none is learnt by heart."""

    def __init__(self, build: Callable[[Rng], Vessel], size: int) -> None:
        self._build, self._vessels = build, deque[Vessel](maxlen=size)
        self._renewal = size / MAX_BUILDS / DRAWS_A_BUILD  # a fine mesh is slow to build too

    def __call__(self, rng: Rng) -> Vessel:
        if rng.uniform() < self._renewal + 1 / (1 + len(self._vessels)) ** 2:
            self._vessels.append(self._build(rng))
        return self._vessels[rng.integers(len(self._vessels))]


class Fleet:
    def __init__(self, ship: Ship, world: str) -> None:
        self._world, self._lopsided = world, is_lopsided(ship)
        size = int(np.clip(TRIANGLE_BUDGET // len(ship.mesh.faces), 2, MAX_BUILDS))
        self.ours = Flotilla(lambda rng: self._build(rng, ship), size)
        self._strangers = Flotilla(lambda rng: self._build(rng, stranger(rng, ship)), MAX_BUILDS)

    def other(self, rng: Rng) -> Vessel:
        # The mirror image of a lopsided ship is the hardest of all other ships to tell from it.
        if self._lopsided and rng.uniform() < MIRRORED_SHARE:
            return _mirrored(self.ours(rng))
        return self._strangers(rng)

    def _build(self, rng: Rng, ship: Ship) -> Vessel:
        built = as_built(ship, WORLDS[rng.choice(BUILD_WORLDS[self._world])], rng)
        if self._world != "exact" and rng.uniform() < FITTED_OUT_SHARE:
            built = fit_out(built, rng)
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
