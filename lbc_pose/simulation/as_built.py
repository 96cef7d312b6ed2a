"""The ship that floats, which is never quite the one that was drawn."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.fittings import STORES, add_deckhouse, add_fittings, hide_outline
from lbc_pose.simulation.markings import add_markings
from lbc_pose.simulation.parts import Parts, joined
from lbc_pose.simulation.shape_errors import large_fixtures, misshapen
from lbc_pose.simulation.site import UP, Site
from lbc_pose.simulation.world import World

SLEW_RATE = np.radians(6.0)  # a second, at the fastest
SLEW_REACH = np.radians(60.0)  # to either side


@dataclass(frozen=True, eq=False)
class Crane:
    pivot: np.ndarray
    jib: Mesh  # the last vertices and faces of its ship's mesh


@dataclass(eq=False)
class BuiltShip(Ship):
    crane: Crane | None = None


def as_built(ship: Ship, world: World, rng: np.random.Generator) -> Ship:
    """In the same frame, with the landmarks moved along. The exact world gives `ship` itself."""
    fault = None
    if world.wrong_part:
        has_fixtures = len(large_fixtures(Parts.of(ship.mesh), ship))
        fault = str(rng.choice(["off", "missing", "added"])) if has_fixtures else "added"
    if world.shape_sigma_for(ship.length) or world.mesh_too_long or world.detail_absent or fault:
        ship = misshapen(ship, world, rng, None if fault == "added" else fault)
    if not (world.weathered or world.fittings or world.outline_hidden or world.crane or fault):
        return ship
    site = Site(ship, rng)
    if world.weathered:
        add_markings(site)
    if world.fittings:
        add_fittings(site)
    if fault == "added":
        add_deckhouse(site)
    if world.outline_hidden:
        hide_outline(site, world.outline_hidden)
    crane = _add_crane(site) if world.crane else None
    mesh = joined(ship.mesh, site.yard.mesh())
    return BuiltShip(mesh, ship.waterline_z, ship.landmarks, ship.landmark_names, None, ship.sector, crane)


@lru_cache(maxsize=16)
def built_for_seed(ship: Ship, world: World, seed: int) -> Ship:
    """The same object each time, so that renderers can keep what they have worked out about it."""
    return as_built(ship, world, np.random.default_rng([seed, 11]))


def mesh_at(ship: Ship, time: float) -> Mesh:
    """With the crane's jib, if there is one, where it has slewed to. The faces keep their numbers."""
    if not isinstance(ship, BuiltShip) or ship.crane is None:
        return ship.mesh
    crane, rest = ship.crane, ship.mesh
    turn = exp_rotation(SLEW_REACH * np.sin(time * SLEW_RATE / SLEW_REACH) * UP).T
    mesh = Mesh(rest.vertices.copy(), rest.faces, rest.colours)
    mesh.vertices[-len(crane.jib.vertices) :] = (crane.jib.vertices - crane.pivot) @ turn + crane.pivot
    mesh.normals = np.concatenate([rest.normals[: -len(crane.jib.faces)], crane.jib.normals @ turn])
    return mesh


def _add_crane(site: Site) -> Crane | None:
    reach = 2.5 + 0.06 * site.ship.length
    for foot in site.standing_room(1, 0.1 * reach):
        colour, pivot = site.colour(STORES), foot + 0.45 * reach * UP
        site.box(foot, (0.1 * reach, 0.1 * reach, 0.5 * reach), 0.0, colour)
        heading = np.copysign(np.pi / 2, foot[1]) + site.rng.uniform(-0.5, 0.5)  # outboard
        tip = pivot + reach * np.array([0.85 * np.cos(heading), 0.85 * np.sin(heading), 0.5])
        before = site.yard.mesh()
        site.rod(pivot, tip, 0.07 * reach, colour)
        site.rod(tip, tip - 0.4 * reach * UP, 0.05, (40, 40, 40))
        after, vertices, faces = site.yard.mesh(), len(before.vertices), len(before.faces)
        jib = Mesh(after.vertices[vertices:], after.faces[faces:] - vertices, after.colours[faces:])
        return Crane(pivot, jib)
    return None
