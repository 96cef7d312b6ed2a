"""The executable of several nodes. Its first argument is JSON: each one's name, arguments and values."""

import json
import sys

from lbc_pose.nodes.graphs.graph import node_class
from lbc_pose.nodes.runtime.runner import Placed, run_nodes


def main() -> int:
    nodes = json.loads(sys.argv[1])
    return run_nodes({Placed(node_class(name), (*arguments,)): values for name, arguments, values in nodes})
