"""Draws the bundled small ship, a 30 m workboat of no real class: `python -m lbc_pose.ship.small DIR`."""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

from lbc_pose.ship.folder import write_ship
from lbc_pose.ship.landmarks import choose_landmarks
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.shipyard import DARK, WHITE, YELLOW, Marking, Shipyard

HULL, HOUSE, DECK = (44, 62, 96), (214, 216, 212), (72, 98, 84)
STEEL, ORANGE = (140, 146, 150), (222, 108, 40)
WATERLINE_Z, DECK_THICKNESS, BULWARK_THICKNESS = -1.9, 0.3, 0.12
SECTOR = Sector((5.0, 25.0), (-20.0, 20.0), all_round=True)

AFT_DECK_OUTLINE = np.array([(-5.5, -3.9, 3.9), (-2.0, -4.2, 4.2), (14.0, -4.2, 4.2)])
# x at the deck, half-breadth there, half-breadth at the waterline, x at the waterline, height of the side
AFT_STATIONS = [(-5.4, 3.8, 3.4, -5.0, -0.3), (-2, 4.1, 3.8, -2, -0.3), (14, 4.1, 3.7, 14, -0.3)]
FORE_STATIONS = [
    (14, 4.2, 3.7, 14, 1.6),
    (18, 3.6, 2.7, 17.6, 1.8),
    (22, 2.0, 1.0, 20.8, 2.1),
    (24.5, 0.2, 0.05, 22.4, 2.4),
]
MARKINGS: list[Marking] = [
    (-5.0, 5.0, -3.5, 3.5, WHITE),
    (-4.7, 4.7, -3.25, 3.25, DECK),
    (-2.0, 2.0, -2.0, 2.0, YELLOW),
    (-1.65, 1.65, -1.7, 1.7, DECK),
    (-0.9, 0.9, -0.65, -0.4, WHITE),
    (-0.9, 0.9, 0.4, 0.65, WHITE),
    (-0.15, 0.15, -0.4, 0.4, WHITE),
    (2.0, 4.7, -0.12, 0.12, YELLOW),
]


def _hull(yard: Shipyard) -> None:
    for stations in (AFT_STATIONS, FORE_STATIONS):
        rings = []
        for x, top, waist, low_x, height in stations:
            port = [(low_x, 0.5 * waist, -3.6), (low_x, waist, WATERLINE_Z - 0.4), (x, top, height)]
            rings.append(port + [(px, -py, pz) for px, py, pz in port[::-1]])
        yard.loft(rings, HULL)
    for start, side in ((5.5, 1), (3.5, -1)):  # bulwarks, clear of the approach
        y = sorted((side * 4.2, side * (4.2 - BULWARK_THICKNESS)))
        yard.block((start, 14), y, (0, 1.0), HULL)
    yard.block((-5.6, -5.2), (1.2, 3.0), (-1.2, -0.5), DARK)  # fender


def _houses(yard: Shipyard) -> None:
    yard.block((8, 17), (-3.5, 0.9), (0, 2.4), HOUSE)
    yard.block((7.96, 8), (-1.1, -0.3), (0.15, 1.9), DARK)  # door
    yard.block((7.96, 8), (-2.9, -2.0), (1.3, 1.9), DARK)  # window
    for z, colour in zip(pairwise((2.4, 3.7, 4.5, 4.8)), (HOUSE, DARK, HOUSE), strict=True):
        yard.block((11, 16), (-3.4, 0.3), z, colour)
    yard.block((10.7, 16.3), (-3.7, 0.6), (4.8, 5.0), HOUSE)  # roof
    yard.block((8.6, 10), (-3.3, -2.3), (2.4, 4.2), ORANGE, taper=0.12)  # funnel
    yard.block((12.25, 12.75), (-1.75, -1.25), (5.0, 9.0), STEEL, taper=0.15)  # mast
    yard.block((12.45, 12.55), (-2.8, -0.2), (7.4, 7.52), STEEL)  # yard
    yard.block((14.4, 14.6), (-2.9, -2.7), (5.0, 5.5), STEEL)
    yard.dome(14.5, -2.8, 5.85, 0.45)


def _fittings(yard: Shipyard) -> None:
    yard.block((5.8, 7.2), (-3.3, -1.9), (0, 0.9), ORANGE)  # locker
    yard.block((6.2, 7.8), (1.5, 2.9), (0, 1.2), STEEL)  # winch housing
    yard.block((8.6, 9.6), (-0.5, 0.5), (2.4, 2.9), WHITE)  # life raft
    yard.block((11.5, 12.3), (2.2, 3.2), (0, 0.6), YELLOW)
    for x, y in ((4.6, 3.85), (2.6, -3.85), (20, 0)):  # bollards
        foot = 1.9 if x > 14 else 0.0
        yard.block((x, x + 0.25), (y - 0.12, y + 0.12), (foot, foot + 0.4), DARK)
    for x, y, foot, top in (
        (11, 0.4, 5.0, 7.6),
        (15.8, -3.4, 5.0, 8.2),
        (23.6, 0, 2.2, 4.4),
        (13.6, 3.6, 0, 3.4),
    ):
        yard.block((x, x + 0.06), (y - 0.03, y + 0.03), (foot, top), STEEL)  # aerials and staffs


def small_ship_mesh() -> Mesh:
    yard = Shipyard()
    yard.deck(AFT_DECK_OUTLINE, MARKINGS, DECK_THICKNESS, DECK, HULL)
    for part in (_hull, _houses, _fittings):
        part(yard)
    return yard.mesh()


def write_small_ship(folder: Path) -> None:
    ship = Ship(small_ship_mesh(), WATERLINE_Z)
    write_ship(folder, "ship.ply", ship.mesh, WATERLINE_Z, choose_landmarks(ship, SECTOR), SECTOR)


if __name__ == "__main__":
    write_small_ship(Path(sys.argv[1]))
