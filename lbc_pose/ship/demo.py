"""Draws the bundled ship, a 260 m flat-deck carrier of no real class: `python -m lbc_pose.ship.demo DIR`."""

import sys
from pathlib import Path

import numpy as np

from lbc_pose.ship.folder import write_ship
from lbc_pose.ship.shipyard import DARK, WHITE, YELLOW, Marking, Shipyard

HULL, ISLAND, DECK = (132, 139, 146), (160, 166, 172), (70, 73, 78)
WATERLINE_Z, DECK_THICKNESS = -17.0, 2.6

# x, starboard y, port y
DECK_OUTLINE = np.array(
    [(-55, -18, 18), (-32, -19, 19), (-14, -30, 31), (128, -30, 31), (158, -17, 17), (205, -14, 14)]
)
# x at the top, half-breadth under the deck, half-breadth at the waterline, x at the waterline
HULL_STATIONS = [
    (-51, 16, 13, -49), (-30, 17.5, 16, -30), (0, 20, 18, 0), (60, 20, 18.5, 60), (110, 20, 17, 110),
    (145, 17, 12, 142), (175, 14, 6, 168), (195, 10, 2, 184), (203, 4, 0.2, 190),
]  # fmt: skip
MARKINGS: list[Marking] = [
    (-53, 150, -13, -11.5, WHITE),
    (-53, 150, 11.5, 13, WHITE),
    (-53, -45, -13, 13, WHITE),
    *((x, x + 14, -0.75, 0.75, WHITE) for x in (-38, 18, 46, 74, 102, 130)),
    (-12, 12, -6, 6, YELLOW),
    (-9, 9, -4.8, 4.8, DECK),
    (-2, 2, -0.75, 0.75, WHITE),
    (34, 42, -11.5, -6, WHITE),
    (34, 42, 6, 11.5, WHITE),
    (165, 198, -6, -4.8, YELLOW),
    (165, 198, 4.8, 6, YELLOW),
]
LANDMARKS = {
    "stern_port": (-55, 18, 0),
    "stern_starboard": (-55, -18, 0),
    "transom_bay_port": (-51.2, 10, -10),
    "transom_bay_starboard": (-51.2, -10, -10),
    "deck_aft_port": (-14, 31, 0),
    "deck_aft_starboard": (-14, -30, 0),
    "deck_forward_port": (128, 31, 0),
    "bow_port": (205, 14, 0),
    "bow_starboard": (205, -14, 0),
    "sponson_port": (-8, 29, -7),
    "sponson_starboard": (-8, -28, -7),
    "island_foot_inboard": (58, -16.5, 0),
    "island_foot_outboard": (58, -27.5, 0),
    "island_shoulder_inboard": (58, -16.5, 11),
    "island_shoulder_outboard": (58, -27.5, 11),
    "bridge_inboard": (66, -14.5, 19),
    "bridge_outboard": (66, -29.5, 19),
    "mast_top": (81, -22, 38),
    "deckhouse_inboard": (84, 23, 6),
    "deckhouse_outboard": (84, 30, 6),
    "spot_forward_port": (12, 6, 0),
    "spot_forward_starboard": (12, -6, 0),
    "bar_port": (34, 13, 0),
    "bar_starboard": (34, -13, 0),
}


def _hull(yard: Shipyard) -> None:
    rings = []
    for x, top, waist, low_x in HULL_STATIONS:
        port = [
            (low_x, 0.6 * waist, -26),
            (low_x, waist, WATERLINE_Z - 2),
            (x, top, -11),
            (x, top, -DECK_THICKNESS),
        ]
        rings.append(port + [(px, -py, pz) for px, py, pz in port[::-1]])
    yard.loft(rings, HULL)
    yard.block((-51.2, -50), (-10, 10), (-10, -5.5), DARK)  # the open bay in the transom
    for y in ((17, 29), (-28, -17)):
        yard.block((-8, 120), y, (-7, -DECK_THICKNESS), HULL)
    for x in (10, 70):  # boat bays
        yard.block((x, x + 22), (-20.1, 20.1), (-11, -7), DARK)


def _superstructure(yard: Shipyard) -> None:
    yard.block((58, 100), (-27.5, -16.5), (0, 11), ISLAND)
    yard.block((68, 97), (-26, -18), (11, 14), ISLAND)
    for z, colour in (((14, 15.6), ISLAND), ((15.6, 17.4), DARK), ((17.4, 19), ISLAND)):
        yard.block((66, 99), (-29.5, -14.5), z, colour)
    yard.block((69, 77), (-25, -19), (19, 25), HULL, taper=0.6)  # funnel
    yard.block((79, 83), (-24, -20), (19, 38), ISLAND, taper=1.2)  # mast
    yard.block((80.5, 81.5), (-28, -16), (30, 31), ISLAND)  # yard
    yard.block((92, 94), (-19, -17), (19, 22), ISLAND)
    yard.dome(93, -18, 23.6, 2.2)
    yard.block((84, 98), (23, 30), (0, 6), ISLAND)  # deckhouse
    yard.dome(93, 26.5, 7.4, 1.8)


def write_demo_ship(folder: Path) -> None:
    yard = Shipyard()
    yard.deck(DECK_OUTLINE, MARKINGS, DECK_THICKNESS, DECK, HULL)
    _hull(yard)
    _superstructure(yard)
    write_ship(folder, "ship.ply", yard.mesh(), WATERLINE_Z, LANDMARKS)


if __name__ == "__main__":
    write_demo_ship(Path(sys.argv[1]))
