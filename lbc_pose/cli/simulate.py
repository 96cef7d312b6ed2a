"""`lbc-pose simulate`."""

import argparse
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from lbc_pose.cli.options import add_settings, given_settings
from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_camera, read_laser
from lbc_pose.measurements import Frame
from lbc_pose.nodes.graphs.supervisor import stop_on_hangup
from lbc_pose.recordings.bags.writer import MeasurementBagWriter
from lbc_pose.recordings.motion_log import read_motion_log
from lbc_pose.recordings.sequence import SequenceWriter
from lbc_pose.resources import bundled_ship
from lbc_pose.settings import limits_of, setting
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.as_built import built_for_seed
from lbc_pose.simulation.renderers import RENDERERS
from lbc_pose.simulation.rotorcraft.scenario import ROTORCRAFT_SCENARIOS, RotorcraftScenario
from lbc_pose.simulation.rotorcraft.seaway import SEA_STATES, logged_motion
from lbc_pose.simulation.rotorcraft.sortie import Sortie
from lbc_pose.simulation.scenario import SCENARIOS, Scenario
from lbc_pose.simulation.world import WORLD_HELP, WORLDS


@dataclass(frozen=True)
class Changes:
    """The fields of `Scenario` that have options. Only those given are used, never these defaults."""

    seed: int = setting(0, "Draws the flight, the weather, the errors and the noise", 0, 2**32)
    max_frames: int = setting(0, "Stop after this many frames", 1, 1e7)
    duration: float = setting(0.0, "Stop after this many seconds", 0.001, 1e6)
    start_range: float = setting(0.0, "Metres", 0.01, 50_000)
    end_range: float = setting(0.0, "Metres", 0.01, 50_000)
    speed: float = setting(0.0, "Metres a second; 0 hovers at the start range", 0, 500)
    frame_rate: float = setting(0.0, "Frames a second", 1, 1000)
    slope: float = setting(0.0, "Of the approach, in degrees", 0.5, 80)
    off_centreline: float = setting(0.0, "Degrees", -180, 180)
    visibility: float = setting(0.0, "Metres", 10, 1e6)
    grey: bool = setting(False, "One channel instead of three")
    draft: bool = setting(False, "The first renderer draws ships at half size: faster, and softer")
    bits: int = setting(0, "Bits a sample; above 8, in the low bits of 16", 8, 16)
    imu_rate: float = setting(0.0, "IMU samples a second; 0 for none", 0, 2000)


@dataclass(frozen=True)
class Build:
    ship_seed: int = setting(
        0, "Draws the ship as built, so that flights can share it (default: --seed)", 0, 2**32
    )


@dataclass(frozen=True)
class RotorcraftChanges:
    """Likewise, of `RotorcraftScenario`."""

    sea_state: int = setting(0, "Sets the waves and the usual wind (default: 4)", 0, len(SEA_STATES) - 1)
    ship_knots: float = setting(0.0, "The ship's speed", 0, 25)
    turn_rate: float = setting(0.0, "The ship's, in degrees a second to port", -3, 3)
    wind_speed: float = setting(0.0, "Metres a second", 0, 20)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--format", choices=("sequence", "mcap"), default="sequence")
    parser.add_argument(
        "--compress", action="store_true", help="half the size, but slower to write and replay"
    )
    parser.add_argument("--scenario", choices=(*SCENARIOS, *ROTORCRAFT_SCENARIOS), default="reference")
    parser.add_argument("--world", choices=WORLDS, default="ordinary", help=WORLD_HELP)
    parser.add_argument("--renderer", choices=RENDERERS, default="first", help="the second needs embreex")
    parser.add_argument("--ship", type=Path, help="ship folder (default: a bundled ship)")
    parser.add_argument("--camera", type=Path, help="simulate the camera of this calibration file")
    parser.add_argument("--laser", type=Path, help="simulate the laser of this laser.yaml")
    add_settings(parser, Build, show_defaults=False)
    add_settings(parser.add_argument_group("changes to the scenario"), Changes, show_defaults=False)
    rotorcraft = parser.add_argument_group("for a rotorcraft only")
    add_settings(rotorcraft, RotorcraftChanges, show_defaults=False)
    rotorcraft.add_argument("--deck-log", type=Path, help="move the deck as in this motion sensor's CSV log")


def run(arguments: argparse.Namespace) -> None:
    stop_on_hangup()
    approach = _approach(arguments)
    onboard = approach.cameras if isinstance(approach, Sortie) else {}
    cameras: list[Approach] = [*onboard.values()] or [approach]
    mountings = {source: camera.body_from_camera for source, camera in onboard.items()}
    frame_count = sum(camera.frame_count for camera in cameras)
    _check_space(arguments.out, cameras, arguments.compress)
    writer = (
        MeasurementBagWriter(arguments.out, approach.laser, arguments.compress, mountings)
        if arguments.format == "mcap"
        else SequenceWriter(
            arguments.out, approach.camera, approach.laser, compress=arguments.compress, mountings=mountings
        )
    )
    with writer, tqdm(total=frame_count, unit="frame", disable=None, leave=False) as progress:
        for measurement in approach.measurements():
            writer.add(measurement)
            if isinstance(measurement, Frame):
                writer.add_truth(measurement.stamp_ns, approach.truth(measurement.stamp_ns))
                progress.update()
    print(f"Wrote {frame_count} frames to {arguments.out}")
    if isinstance(approach, Sortie):
        print(f"Replay it with --ship {approach.ship.folder}")
        for touch in approach.aircraft.touches:
            print(f"At {touch.time:.2f} s: {touch.contact.replace('_', ' ')}")


def _approach(arguments: argparse.Namespace) -> Approach:
    rotorcraft = arguments.scenario in ROTORCRAFT_SCENARIOS
    for name in ("speed", "end_range") if rotorcraft else (*limits_of(RotorcraftChanges), "deck_log"):
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to --scenario {arguments.scenario}")
    ship = Ship.load(arguments.ship or (bundled_ship("small_ship") if rotorcraft else None))
    scenario = _scenario(arguments, ship)
    renderer = RENDERERS[arguments.renderer](ship, scenario)
    built = built_for_seed(
        ship, scenario.world, given_settings(arguments, Build).get("ship_seed", scenario.seed)
    )
    if not isinstance(scenario, RotorcraftScenario):
        if scenario.speed != 0 and scenario.end_range >= scenario.start_range:
            raise InputError(f"--end-range ({scenario.end_range:g}) must be less than --start-range")
        return Approach(ship, scenario, renderer, built=built)
    deck_motion = arguments.deck_log and logged_motion(*read_motion_log(arguments.deck_log), scenario.seed)
    return Sortie(ship, scenario, renderer, deck_motion, built)


def _scenario(arguments: argparse.Namespace, ship: Ship) -> Scenario:
    scenario = {**SCENARIOS, **ROTORCRAFT_SCENARIOS}[arguments.scenario].fitted_to(ship)
    changes = given_settings(arguments, Changes) | given_settings(arguments, RotorcraftChanges)
    if arguments.camera:
        changes["camera"] = read_camera(arguments.camera)
    if arguments.laser:
        changes["laser"] = replace(read_laser(arguments.laser), time_offset=0.0)  # the world sets the clocks
    return replace(scenario, world=WORLDS[arguments.world], **changes)


def _check_space(out: Path, cameras: list[Approach], compress: bool) -> None:
    scenario, frame_count = cameras[0].scenario, sum(each.frame_count for each in cameras)
    pixel_bytes = (1 if scenario.grey else 3) * (1 if scenario.bits == 8 else 2) * (0.5 if compress else 1)
    needed = sum(each.frame_count * each.camera.width * each.camera.height for each in cameras) * pixel_bytes
    free = shutil.disk_usage(next(path for path in (out, *out.absolute().parents) if path.exists())).free
    if needed > free:
        raise InputError(f"{frame_count} frames need {needed / 1e9:.1f} GB; {free / 1e9:.1f} GB is free")
