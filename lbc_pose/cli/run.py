"""`lbc-pose run`: the launch files' graphs and arguments, without `ros2 launch`."""

import argparse

from lbc_pose.errors import InputError
from lbc_pose.nodes.graphs.landing import GRAPHS
from lbc_pose.nodes.graphs.supervisor import run_graph
from lbc_pose.settings import limits_of, make_settings, plain, unknown_name

DEFAULT_GRAPH = "ship_landing"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [-h] [-s] [{{{','.join(GRAPHS)}}}] [NAME:=VALUE ...]"
    parser.add_argument(
        "words", nargs="*", metavar="GRAPH, NAME:=VALUE", help=f"default graph: {DEFAULT_GRAPH}"
    )
    parser.add_argument("-s", "--show-args", action="store_true", help="list the graph's arguments")


def run(arguments: argparse.Namespace) -> int:
    words = arguments.words
    name, *rules = words if words and "=" not in words[0] else (DEFAULT_GRAPH, *words)
    if name not in GRAPHS:
        raise unknown_name("graph", name, GRAPHS)
    options_class, make_graph = GRAPHS[name]
    if arguments.show_args:
        for option, limits in limits_of(options_class).items():
            print(f"{f'{option}:={plain(getattr(options_class, option))}':<24}{limits.description}")
        return 0
    return run_graph(make_graph(make_settings(options_class, given_arguments(rules))))


def given_arguments(rules: list[str]) -> dict[str, str]:
    for rule in rules:
        if ":=" not in rule:
            raise InputError(f"{rule!r} is not of the form NAME:=VALUE")
    return dict(rule.split(":=", 1) for rule in rules)
