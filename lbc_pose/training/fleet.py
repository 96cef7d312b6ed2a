"""The vessels in the training pictures: our ship as it may have been built, and others."""

from dataclasses import dataclass, replace

import numpy as np

from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.shipyard import Shipyard
from lbc_pose.simulation.as_built import as_built
from lbc_pose.simulation.world import WORLDS
from lbc_pose.training.coats import Coats
from lbc_pose.training.outfit import fit_out

Rng = np.random.Generator
FLEET_STREAM = 0xF1EE7  # no simulated approach meets one of these builds
MAX_BUILDS, STRANGERS = 160, 120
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
        self._strangers = [self._build(_stranger(self._rng, ship)) for _ in range(STRANGERS)]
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


def _stranger(rng: Rng, ship: Ship) -> Ship:
    """Some other vessel of about the ship's size. Half of them have a clear deck where ours has its spot."""
    length, beam = ship.length * rng.uniform(0.4, 1.1), ship.stern[1] * rng.uniform(0.6, 1.6)
    stern, landing_deck = ship.stern[0][0], rng.uniform() < 0.5
    deck = 0.0 if landing_deck else ship.waterline_z * rng.uniform(-0.2, 0.7)
    first, length = (beam, max(length, 3 * beam - stern)) if landing_deck else (stern, length)
    yard = Shipyard()
    yard.block((stern, stern + length), (-beam, beam), (2 * ship.waterline_z, deck), (120, 120, 120))
    for _ in range(rng.integers(2, 14)):
        x, y = first + rng.uniform(0, 0.8) * (stern + length - first), rng.normal(0, 0.3) * beam
        half, tall = beam * rng.uniform(0.03, 1), beam * rng.uniform(0.1, 1.2)
        shade = int(rng.integers(30, 240))
        top = deck + tall * (1.8 if half < 0.3 * beam else 1.0)
        yard.block((x, x + rng.uniform(0.01, 0.2) * length), (y - half, y + half), (deck, top), (shade,) * 3)
    return Ship(yard.mesh(), ship.waterline_z, sector=ship.sector)
