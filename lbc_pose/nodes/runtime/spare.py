"""A process that has imported a graph's nodes and joined its DDS domain, and becomes the next one to die.

Its standard input gives the nodes' names on one line, and later its command line on another, as JSON.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import rclpy

from lbc_pose.nodes import composed
from lbc_pose.nodes.graphs.graph import node_class
from lbc_pose.nodes.runtime.runner import Placed, open_context, run_nodes


def main() -> int:
    for name in json.loads(sys.stdin.readline() or "[]"):
        node_class(name)
    context = open_context([])
    # Joining only after the death would take the dead node's ports, on which nothing arrives for a second.
    _member = rclpy.create_node(
        "_spare", context=context, start_parameter_services=False, enable_rosout=False
    )
    if not (order := sys.stdin.readline()):  # the launcher has ended
        context.shutdown()
        return 0
    executable, *arguments = json.loads(order)
    with suppress(OSError):
        Path("/proc/self/comm").write_text(executable)  # the name that top and pkill know it by
    if executable == "composed":
        return run_nodes(composed.nodes_in(arguments[0]), context)
    return run_nodes({Placed(node_class(executable), (*arguments,)): {}}, context)
