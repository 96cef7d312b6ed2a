"""The executable that holds several nodes. Its first argument is JSON: each node's parameters, by name."""

import json
import sys

from lbc_pose.nodes.graph import node_class
from lbc_pose.nodes.runner import run_nodes


def main() -> int:
    return run_nodes({node_class(name): values for name, values in json.loads(sys.argv[1]).items()})
