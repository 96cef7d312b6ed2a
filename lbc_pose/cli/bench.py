"""`lbc-pose bench`: record a scale model on the gimbal, and score the estimator against its angles."""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

from lbc_pose.devices.gimbal import GimbalSettings
from lbc_pose.errors import InputError
from lbc_pose.geometry.rotation import log_rotation
from lbc_pose.nodes.graphs.bench import BenchOptions, make_graph
from lbc_pose.nodes.graphs.graph import Graph, GraphOptions, node_class
from lbc_pose.nodes.graphs.supervisor import run_graph
from lbc_pose.settings import limits_of, make_settings
from lbc_pose.ship.model import Ship

SERVICES = {
    "zero": "hold the model's present attitude and count from it",
    "release": "let the motors go, to level the model by hand",
    "stop": "brake, and refuse to move until resumed",
    "resume": "allow motion again",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    record = actions.add_parser(
        "record", help="start the graph of bench.launch.py: record, or resume, then score"
    )
    record.set_defaults(bench_action=_record)
    simulate = actions.add_parser("simulate", help="record and score a simulated bench, in simulated time")
    simulate.set_defaults(bench_action=_simulate, simulate=True)
    simulate.add_argument("--seed", type=int, default=0, help="of the planted mounting offset and the light")
    options = limits_of(BenchOptions)
    for command in (record, simulate):
        for name, metavar in (("out", "DIR"), ("config", "FILE"), ("ship", "SHIP_DIR"), ("motion", "FILE")):
            command.add_argument(
                f"--{name}", metavar=metavar, required=name == "out", help=options[name].description
            )
    record.add_argument("--record", metavar="DIR", help="also record the graph's topics into this folder")
    for name in ("simulate", "network"):
        record.add_argument(f"--{name}", action="store_true", help=options[name].description)

    score = actions.add_parser("score", help="fit the rig, write truth.tum, and score a recorded run")
    score.set_defaults(bench_action=_score)
    score.add_argument("folder", type=Path)
    score.add_argument("--ship", type=Path, metavar="SHIP_DIR", help="default: the bundled ship")
    services = [actions.add_parser(name, help=f"gimbal: {summary}") for name, summary in SERVICES.items()]
    for command in services:
        command.set_defaults(bench_action=_call)
    for command in (record, *services):
        command.add_argument("--namespace", default="", help=options["namespace"].description)


def run(arguments: argparse.Namespace) -> int | None:
    return arguments.bench_action(arguments)


def _graph(arguments: argparse.Namespace) -> Graph:
    given = {name: value for name, value in vars(arguments).items() if name in limits_of(BenchOptions)}
    return make_graph(make_settings(BenchOptions, given))


def _record(arguments: argparse.Namespace) -> int:
    return run_graph(_graph(arguments))


def _call(arguments: argparse.Namespace) -> None:
    node_class("gimbal")  # names what is missing where ROS is not installed
    from lbc_pose.nodes.messages.gimbal_interface import call_gimbal

    call_gimbal(arguments.action, GraphOptions(namespace=arguments.namespace).namespace)


def _score(arguments: argparse.Namespace) -> None:
    from lbc_pose.bench.score import result_text, score_bench

    print(result_text(score_bench(arguments.folder, Ship.load(arguments.ship))))


def _simulate(arguments: argparse.Namespace) -> None:
    from lbc_pose.bench.score import result_text, score_bench
    from lbc_pose.bench.simulation import SimulatedRig, record_simulated

    if arguments.seed < 0:
        raise InputError("--seed must not be negative")
    parameters = _graph(arguments).parameters
    settings = node_class("bench").SETTINGS(**parameters["bench"])
    ship = Ship.load(settings.ship)
    rig = SimulatedRig(ship, arguments.seed)
    with tqdm(total=100, desc="recording", unit="%", disable=None, leave=False) as progress:
        for share in record_simulated(rig, settings, GimbalSettings(**parameters["gimbal"])):
            progress.update(int(100 * share) - progress.n)
    print(result_text(score_bench(settings.out, ship)))
    mount = rig.platform_from_ship
    metres, degrees = (
        " ".join(f"{value:+.3f}" for value in values)
        for values in (mount.translation, np.degrees(log_rotation(mount.rotation)))
    )
    print(f"planted: mount {metres} m, {degrees}°; middle joint's zero {np.degrees(rig.middle_zero):+.3f}°")
