"""Whether the airframe touches the ship or the sea."""

from enum import StrEnum

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import euler_of, exp_rotation
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.rotorcraft.airframe import FEET, RIM, STANDING_HEIGHT
from lbc_pose.simulation.site import UP

DECK_STEP = 0.15  # metres above or below the spot, within which a surface is the landing deck
# Feelers: the legs, then spokes to the rotors' rim, then the rim itself.
_STARTS = np.concatenate([np.zeros((len(FEET) + len(RIM), 3)), RIM])
_SPANS = np.concatenate([FEET, RIM, np.roll(RIM, 1, axis=0) - RIM])


class Contact(StrEnum):
    AIRBORNE = "airborne"
    WHEELS_DOWN = "wheels_down"
    STRUCK_SHIP = "struck_ship"
    IN_SEA = "in_sea"


def contact_of(ship: Ship, ship_from_body: Pose, above_sea: float) -> Contact:
    """`above_sea` is the height of the body's origin."""
    touching = ship.rays.cast(ship_from_body.apply(_STARTS), _SPANS @ ship_from_body.rotation.T)[0] <= 1
    if not touching.any():
        return Contact.AIRBORNE if above_sea > STANDING_HEIGHT else Contact.IN_SEA
    on_deck = (np.abs(_ground_under_feet(ship, ship_from_body)) < DECK_STEP).all()
    return Contact.WHEELS_DOWN if on_deck and not touching[len(FEET) :].any() else Contact.STRUCK_SHIP


def resting_pose(ship: Ship, ship_from_body: Pose) -> Pose:
    """ship_from_body once all the feet stand on the deck."""
    height = _ground_under_feet(ship, ship_from_body).mean() + STANDING_HEIGHT
    upright = exp_rotation(euler_of(ship_from_body.rotation)[2] * UP)
    return Pose(upright, np.append(ship_from_body.translation[:2], height))


def _ground_under_feet(ship: Ship, ship_from_body: Pose) -> np.ndarray:
    above = ship_from_body.apply(FEET) + STANDING_HEIGHT * UP
    return above[:, 2] - ship.rays.cast(above, np.broadcast_to(-UP, above.shape))[0]
