"""A process that has imported a graph's nodes, which is most of a start, and becomes the next one to die.

Its standard input gives the nodes' names on one line, and later its command line on another, as JSON.
"""

import importlib
import json
import sys
from contextlib import suppress
from pathlib import Path


def main() -> int:
    for name in json.loads(sys.stdin.readline() or "[]"):
        importlib.import_module(f"lbc_pose.nodes.{name}")
    if not (order := sys.stdin.readline()):  # the launcher has ended
        return 0
    sys.argv = json.loads(order)
    with suppress(OSError):
        Path("/proc/self/comm").write_text(sys.argv[0])  # the name that top and pkill know it by
    return importlib.import_module(f"lbc_pose.nodes.{sys.argv[0]}").main()
