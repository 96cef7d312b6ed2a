"""What a real ship carries and its mesh lacks, at real sizes in metres."""

import cv2
import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.simulation.site import UP, Site, wall_axes

STEEL = ((150, 155, 160), (205, 205, 200), (95, 100, 105))
STORES = (*STEEL, (170, 50, 40), (200, 170, 50), (50, 80, 130), (70, 90, 65), (215, 110, 40))
JERSEYS = ((225, 200, 40), (200, 45, 40), (45, 140, 70), (50, 80, 170), (225, 225, 225), (235, 120, 30))
TROUSERS, SKIN, DOORWAY, CORD = (40, 45, 60), (190, 150, 125), (18, 18, 20), (60, 62, 60)
CARGO_SIZES = ((6.06, 2.44, 2.59), (4.5, 1.9, 1.6), (2.4, 1.6, 1.4), (1.2, 1.0, 1.1), (0.6, 0.6, 0.9))
STANCHION_STEP = 1.5
OUTLINE_RAYS = 160  # across the view


def add_fittings(site: Site) -> None:
    """A larger ship carries more of everything."""
    count = 3 + site.ship.length / 20
    for add in (_railings_and_nets, _aerials, _lockers_and_doors, _people, _cargo):
        add(site, round(count * site.rng.uniform(0.7, 1.3)))


def add_deckhouse(site: Site) -> None:
    for width in max(2.0, 0.03 * site.ship.length) * np.array([1.0, 0.7, 0.4]):
        for foot in site.standing_room(1, width):
            site.box(foot, (width, width, max(2.2, 0.7 * width)), 0.0, site.colour(STEEL))
            return


def hide_outline(site: Site, share: float) -> None:
    """Lashes covered stores along the outline that the approach sees, until that share of it is hidden."""
    points, seen = outline_of(site)
    size, hidden = 0.6 + 0.008 * site.ship.length, np.zeros(len(points), bool)
    for i in site.rng.permutation(np.flatnonzero(~site.in_landing_area(points) | (points[:, 2] > 2))):
        if hidden.mean() < share and not hidden[i]:
            width, height = size * site.rng.uniform(0.7, 1.4, 2)
            site.box(points[i] - height / 2 * UP, (width, width, height), 0.0, site.colour(STORES))
            hidden |= (np.abs(seen - seen[i]) < (width / 2, height / 2)).all(axis=1)


def outline_of(site: Site) -> tuple[np.ndarray, np.ndarray]:
    """Points on the outline above the waterline, and where they lie, in metres, across the view."""
    ship = site.ship
    axes = Pose.looking_at(ship.sector.directions(1, 1)[0], np.zeros(3)).rotation
    corners = ship.mesh.vertices @ axes.T
    cell = np.ptp(corners[:, :2], axis=0).max() / OUTLINE_RAYS
    columns, rows = (np.arange(side.min() - cell, side.max() + 2 * cell, cell) for side in corners.T[:2])
    grid = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
    starts = grid @ axes[:2] + (corners[:, 2].min() - 1) * axes[2]
    depths, faces = ship.rays.cast(starts, np.broadcast_to(axes[2], starts.shape))
    inside = (faces >= 0).astype(np.uint8).reshape(len(rows), -1)
    border = np.flatnonzero(inside - cv2.erode(inside, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))))
    points = starts[border] + depths[border, None] * axes[2]
    dry = points[:, 2] > ship.waterline_z
    return points[dry], grid[border[dry]]


def _railings_and_nets(site: Site, count: int) -> None:
    """Along the rims of decks. Beside the flight deck they are folded out flat, as safety nets."""
    starts, stops = site.ship.edges.ends[site.ship.edges.sharp].transpose(1, 0, 2)
    lengths = np.linalg.norm(stops - starts, axis=1)
    weights = lengths * (np.abs(stops - starts)[:, 2] < 0.2 * lengths)
    if not weights.any():
        return
    built: list[np.ndarray] = []
    for edge in site.rng.choice(len(weights), 400, p=weights / weights.sum()):
        along = (stops[edge] - starts[edge]) / lengths[edge]
        outward = wall_axes(along)[0] * site.rng.choice([-1, 1])
        steps = np.arange(-4, 5)[:, None] * STANCHION_STEP * along
        rim = starts[edge] + site.rng.uniform() * lengths[edge] * along + steps
        feet = site.decks_under(rim - 0.1 * outward, rim[4, 2] + 2)[0]
        beyond = site.ship.rays.cast(rim + 0.4 * outward + UP, np.broadcast_to(-UP, rim.shape))[0]
        free = (np.abs(feet[:, 2] - rim[:, 2]) < 0.15) & (beyond > 1.8)
        if built:
            free &= np.linalg.norm(feet[:, None] - np.concatenate(built), axis=2).min(axis=1) > 1.0
        first = np.argmax(free)
        feet = feet[first : first + np.argmin(np.append(free[first:], False))]
        if len(feet) < 2:
            continue
        flight_deck = abs(feet[0, 2]) < 1 and site.in_landing_area(feet, site.clear_half_width / 2).any()
        reach = 1.4 * outward + 0.1 * UP if flight_deck else 1.1 * UP
        colour = site.colour(STEEL)
        for foot in feet:
            site.rod(foot, foot + reach, 0.05, colour)
        for level in (0.2, 0.4, 0.6, 0.8) if flight_deck else (0.35, 0.68):
            site.rod(
                feet[0] + level * reach, feet[-1] + level * reach, 0.025, CORD if flight_deck else colour
            )
        site.rod(feet[0] + reach, feet[-1] + reach, 0.05, colour)
        built.append(feet)
        if len(built) >= 2 * count:
            return


def _aerials(site: Site, count: int) -> None:
    tallest = min(10.0, 2 + 0.06 * site.ship.length)
    for foot in (*site.standing_room(count // 2 + 1, 0.2, above=1.5), *site.standing_room(count // 4, 0.2)):
        tip = np.append(site.rng.normal(0, 0.05, 2), 1) * site.rng.uniform(0.4, 1) * tallest
        site.rod(foot, foot + tip, 0.03 + 0.008 * tip[2], site.colour(STEEL))


def _lockers_and_doors(site: Site, count: int) -> None:
    """Against walls that have a deck before them."""
    eyes = site.deck_points() + 1.05 * UP
    headings = site.rng.normal(0, 1.0, len(eyes))
    looks = np.column_stack([np.cos(headings), np.sin(headings), np.zeros(len(eyes))])
    for i, (middle, normal) in enumerate(site.walls_met(eyes, looks, count, 0.9, 1.8)):
        right, up = wall_axes(normal)
        heading = np.arctan2(normal[1], normal[0])
        if i % 3:
            size = tuple(site.rng.uniform([0.4, 0.6, 0.8], [0.7, 1.6, 1.8]))
            site.box(middle + size[0] / 2 * normal - 1.05 * UP, size, heading, site.colour(STORES))
            continue
        site.box(middle - 0.85 * up, (0.08, 0.75, 1.75), heading, DOORWAY)
        swing = site.rng.uniform(0.2, 1.4)
        leaf = middle + 0.38 * (right + np.cos(swing) * normal + np.sin(swing) * right)
        site.box(leaf - 0.85 * up, (0.75, 0.06, 1.75), heading + swing, site.colour(STEEL))


def _people(site: Site, count: int) -> None:
    for foot in site.standing_room(count, 0.5):
        heading, tall = site.rng.uniform([0, 0.92], [np.pi, 1.08])
        site.box(foot, (0.22, 0.36, 0.85 * tall), heading, TROUSERS)
        site.box(foot + 0.85 * tall * UP, (0.26, 0.5, 0.65 * tall), heading, site.colour(JERSEYS))
        site.box(foot + 1.5 * tall * UP, (0.2, 0.18, 0.25 * tall), heading, SKIN)


def _cargo(site: Site, count: int) -> None:
    sizes = [size for size in CARGO_SIZES if size[0] < 0.06 * site.ship.length] or [CARGO_SIZES[-1]]
    for size in sizes:
        for foot in site.standing_room(-(-count // len(sizes)), size[0]):
            site.box(foot, size, site.rng.normal(0, 0.3), site.colour(STORES))
