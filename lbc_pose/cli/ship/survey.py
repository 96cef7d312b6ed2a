"""Learn the ship as built from recorded flights, with no truth, and write it as a new ship folder."""

import argparse
import shutil
import sys
from pathlib import Path

from lbc_pose.cli.flight import add_flight_options, open_flight
from lbc_pose.cli.flight_inputs import INPUT_HELP
from lbc_pose.errors import InputError
from lbc_pose.files import atomic_path
from lbc_pose.nodes.graphs.supervisor import stop_on_hangup
from lbc_pose.ship.model import Ship
from lbc_pose.survey.changes import PICTURE, draw_changes, summary
from lbc_pose.survey.keyframes import Keyframes
from lbc_pose.survey.surveyor import survey_ship


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ship", type=Path, metavar="SHIP_DIR", help="it is left as it is")
    parser.add_argument("recordings", type=Path, nargs="+", metavar="RECORDING", help=INPUT_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="NEW_SHIP_DIR", help="a new folder")
    add_flight_options(parser)


def run(arguments: argparse.Namespace) -> None:
    out, paths = arguments.out, arguments.recordings
    _check_paths(arguments.ship, paths, out)
    stop_on_hangup()
    ship = Ship.load(arguments.ship)
    keyframes = Keyframes(ship)
    with atomic_path(out.resolve()) as folder:
        _copy_ship(arguments.ship, folder)
        for path in paths:
            flight = open_flight(path, arguments)
            results = flight.results(flight.estimator())
            served = keyframes.add_flight(
                (each.frame, each.track)
                for each in results
                if each.frame and each.track and each.estimate.valid
            )
            unused = [] if served else ["it has no run of valid poses, and is left out"]
            for note in flight.recording.notes + flight.recording.faults + unused:
                print(f"lbc-pose: note: {path}: {note}", file=sys.stderr)
        survey = survey_ship(ship, keyframes, flight.tracking)
        survey.save(folder)
        draw_changes(Ship.load(folder), keyframes.kept, folder / PICTURE)
    print(f"{len(keyframes.kept)} frames gave {keyframes.shares.sum():.1f} distinct views.")
    print(f"{summary(survey)}\nCheck {out / PICTURE}, then fly with `--ship {out}`.")


def _check_paths(ship: Path, recordings: list[Path], out: Path) -> None:
    if out.resolve().is_relative_to(ship.resolve()):
        raise InputError(f"{out}: --out must lie outside {ship}, which is left as it is")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already: --out takes a new folder")
    for path in recordings:  # before the others have taken their time
        if not path.exists():
            raise InputError(f"{path}: no such recording")
    if len({path.resolve() for path in recordings}) < len(recordings):
        raise InputError("a recording is given twice, which would make the sigmas too small")


def _copy_ship(source: Path, target: Path) -> None:
    """Without its permissions, as an installed ship may be read-only."""
    for parent, _, names in source.walk(follow_symlinks=True):
        copy = target / parent.relative_to(source)
        copy.mkdir()
        for name in names:
            shutil.copyfile(parent / name, copy / name)
