"""The executable of several nodes. Its first argument is JSON: each one's name, arguments and values."""

import json
import sys

from lbc_pose.nodes.graphs.graph import node_class
from lbc_pose.nodes.runtime.runner import Nodes, Placed, run_nodes


def nodes_in(text: str) -> Nodes:
    return {Placed(node_class(name), (*arguments,)): values for name, arguments, values in json.loads(text)}


def main() -> int:
    return run_nodes(nodes_in(sys.argv[1]))
