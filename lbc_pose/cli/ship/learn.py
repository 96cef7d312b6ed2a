"""Train a ship's networks further on your own flights, without truth. The last one is left out, as a test."""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from lbc_pose.cli.flight import Flight, add_flight_options, open_flight
from lbc_pose.cli.ship.training_options import add_envelope_options, chosen_envelope
from lbc_pose.errors import InputError
from lbc_pose.training.course import WEIGHTS, require_training
from lbc_pose.training.labels import Label, distinct, labels_of
from lbc_pose.training.lessons import DEFAULT_STEPS, UNFINISHED, learn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ship", type=Path, metavar="SHIP_DIR")
    parser.add_argument("flights", type=Path, nargs="+", metavar="RECORDING", help="two or more")
    parser.add_argument("--out", type=Path, required=True, metavar="NEW_SHIP_DIR")
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS, help="default: %(default)s")
    add_envelope_options(parser, parser)
    add_flight_options(parser)


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    *taught, test = (open_flight(path, arguments) for path in arguments.flights)
    envelope = chosen_envelope(arguments, test.ship, None)
    left_out = distinct(_labels(test, arguments.flights[-1]))
    labels = distinct(chain.from_iterable(map(_labels, taught, arguments.flights)))
    mountings = {"": test.mounting, **test.further}
    lesson = learn(test.ship, arguments.out, envelope, labels, left_out, mountings, arguments.steps)
    print(
        f"Trained on {len(labels)} model-labelled frames, and tested on {len(left_out)} of the last flight."
    )
    for name, starts in (("Old", lesson.before), ("New", lesson.after)):
        print(f"{name} networks: {starts.failed} failed cold starts, {starts.wrong} with a pose far off.")
    kept = "the new networks" if lesson.helped else "the old networks, as the new ones did no better"
    print(f"{arguments.out} has {kept}.")


def _labels(flight: Flight, path: Path) -> Iterator[Label]:
    results = flight.results(flight.estimator())
    tracked = ((result.frame, result.track) for result in results if result.frame and result.track)
    labels = labels_of(flight.ship, tracked, flight.tracking)
    if not (first := next(labels, None)):
        raise InputError(f"{path}: the ship was never tracked, so no frame can be labelled; replay shows why")
    return chain([first], labels)


def _check(arguments: argparse.Namespace) -> None:
    out, flights = arguments.out, [path.resolve() for path in arguments.flights]
    if len(set(flights)) < max(len(flights), 2):
        raise InputError("give two or more different flights: the last is left out, to test the networks on")
    if arguments.steps < 1:
        raise InputError("--steps must be 1 or more")
    if out.exists() and not (out / UNFINISHED).is_dir():  # as an interrupted run leaves it
        raise InputError(f"{out} exists already: choose a new folder")
    if not (arguments.ship / WEIGHTS).is_file():
        raise InputError(f"{arguments.ship} has no {WEIGHTS} to go on from: 'lbc-pose ship train' writes it")
    require_training()
