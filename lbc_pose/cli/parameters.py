"""`lbc-pose parameters`: the configuration's reference, as YAML made from the settings themselves."""

import argparse
import json
import math
from collections.abc import Iterator

from lbc_pose.nodes.parameters.configuration import FROM_THE_GRAPH
from lbc_pose.nodes.parameters.node_settings import FurtherCameraSettings
from lbc_pose.nodes.parameters.sections import FURTHER_CAMERAS, NODE_SETTINGS
from lbc_pose.settings import Limits, limits_of, plain, unknown_name

SECTIONS = NODE_SETTINGS | {FURTHER_CAMERAS: FurtherCameraSettings}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: all")


def run(arguments: argparse.Namespace) -> None:
    for name in arguments.sections:
        if name not in SECTIONS:
            raise unknown_name("section", name, SECTIONS)
    print("\n\n".join("\n".join(_lines(name)) for name in arguments.sections or SECTIONS))


def _lines(section: str) -> Iterator[str]:
    kind, indent = SECTIONS[section], "  "
    yield f"{section}:"
    if section == FURTHER_CAMERAS:
        yield f"{indent}NAME:"
        indent *= 2
    for name, limits in limits_of(kind).items():
        if name not in FROM_THE_GRAPH:
            entry = f"{indent}{name}: {json.dumps(plain(getattr(kind, name)))}"
            yield f"{entry:<36}  # {limits.description}{_allowed(limits)}"


def _allowed(limits: Limits) -> str:
    if limits.choices:
        return f" [{', '.join(filter(None, limits.choices))}]"
    return f" [{limits.low:.10g} to {limits.high:.10g}]" if math.isfinite(limits.low) else ""
