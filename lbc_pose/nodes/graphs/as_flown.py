"""A replay's settings and ship, against those that its file was recorded with."""

from collections.abc import Mapping
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.guidance.glide_path import GuidanceSettings
from lbc_pose.estimation.tracker import TrackerSettings
from lbc_pose.nodes.parameters.sections import LANDING_NODES
from lbc_pose.nodes.parameters.shared_settings import CameraDelay
from lbc_pose.recordings.bags.setup import FlightSetup
from lbc_pose.settings import limits_of
from lbc_pose.ship.model import Ship

REPLAYED = (
    ("region_tracker", TrackerSettings),
    ("ekf_filter", FilterSettings),
    ("ekf_filter", CameraDelay),
    ("landing_guidance", GuidanceSettings),
)


def add_recorded_settings(
    setup: FlightSetup, parameters: Mapping[str, dict[str, Any]], notes: list[str]
) -> None:
    """Those that `parameters` lack."""
    taken: dict[str, Any] = {}
    for node, kind in REPLAYED:
        recorded = setup.numbers_for(node, kind)
        taken |= {name: value for name, value in recorded.items() if name not in parameters[node]}
    for node, values in parameters.items():
        known = limits_of(LANDING_NODES[node])
        values |= {name: value for name, value in taken.items() if name in known and name not in values}
    if taken:
        notes.append(f"settings as recorded: {', '.join(f'{name} {value}' for name, value in taken.items())}")


def check_ship(setup: FlightSetup, ship: Ship, was_given: bool, notes: list[str]) -> None:
    """Another ship than the recorded one must be asked for."""
    if ship.fingerprint == setup.ship_fingerprint:
        return
    flown = f"the flight was recorded with the ship {setup.ship_name!r}"
    if not was_given:
        raise InputError(f"{flown}, not the bundled one: give its folder with --ship DIR, or ship:=DIR")
    notes.append(f"{flown}; the mesh or the landmarks of {ship.folder} are different")
