"""`lbc-pose ship`: from a CAD mesh to a ship folder with trained networks."""

import argparse
import importlib

# Each action is a module here, made like a command. Only the chosen one is imported.
ACTIONS = {
    "new": "make a ship folder from a mesh",
    "parts": "list a mesh's parts, for --drop",
    "preview": "check a ship folder and draw its preview again",
    "coverage": "draw where the cameras see enough of a ship",
    "survey": "learn the ship as built from recorded flights",
    "train": "train a ship's networks",
    "learn": "train them further on your own flights, without truth",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in ACTIONS.items():
        # With no option prefix this parser passes everything on.
        action = actions.add_parser(name, help=summary, add_help=False, prefix_chars="\0")
        action.add_argument("words", nargs="*")


def run(arguments: argparse.Namespace) -> int | None:
    module = importlib.import_module(f"lbc_pose.cli.ship.{arguments.action}")
    parser = argparse.ArgumentParser(prog=f"lbc-pose ship {arguments.action}", description=module.__doc__)
    module.add_arguments(parser)
    return module.run(parser.parse_args(arguments.words))
