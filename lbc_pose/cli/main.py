"""Entry point of `lbc-pose`."""

import argparse
import atexit
import gc
import importlib
import sys

from lbc_pose.collector import collector_paused
from lbc_pose.errors import InputError

# Each command is a module here with `add_arguments(parser)` and `run(arguments)`. Only the chosen one is
# imported, which keeps start-up short and torch and ROS optional.
COMMANDS = {
    "demo": "fly a simulated approach through the ROS graph and write a report",
    "compile": "compile the numerical code now, so that no flight or replay waits for it",
    "check": "say go or no-go before a flight, from the live sensors",
    "run": "start the ROS graph without ros2 launch",
    "parameters": "list the parameters of a configuration file, with their defaults and ranges",
    "replay": "estimate poses from a bag, a sequence folder, a video or stills",
    "compare": "compare flights, or two settings on one flight, by their results",
    "simulate": "write a simulated approach, with truth",
    "ship": "make a ship folder from a mesh, and train its networks",
    "calibrate": "import a camera file, or calibrate from a board or a flight",
    "bench": "score the estimator on the scale-model bench",
    "benchmark": "reproduce the published figures",
}


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
        atexit.register(gc.freeze)  # or Python spends half a second on garbage as it ends
    parser = argparse.ArgumentParser(prog="lbc-pose", description="A ship deck's 6D pose, for landing on it.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            with collector_paused():
                module = importlib.import_module(f"lbc_pose.cli.{name}")
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    try:
        return module.run(arguments) or 0
    except (InputError, OSError) as error:
        print(f"lbc-pose: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
