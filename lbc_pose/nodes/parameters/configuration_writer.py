"""The landing graph's parameters as a configuration file."""

import os
from pathlib import Path
from typing import Any

import yaml

from lbc_pose.nodes.parameters.configuration import EVERY_NODE, Parameters
from lbc_pose.nodes.parameters.sections import FURTHER_CAMERAS, LANDING_NODES
from lbc_pose.settings import limits_of, plain


def configuration_text(
    parameters: Parameters, changes: dict[str, Any], further: Parameters, original: Path | None, folder: Path
) -> str:
    """For a file in `folder`. `changes` are for every node that has them; `further` are the further cameras.

    Paths that lay beside the `original` file stay relative, so that they can be moved together.
    """

    def written(value: Any) -> Any:
        if isinstance(value, Path) and original and value.is_relative_to(original.absolute().parent):
            return os.path.relpath(value.resolve(), folder.resolve())
        return (
            {name: written(each) for name, each in value.items()} if isinstance(value, dict) else plain(value)
        )

    sections: Parameters = {EVERY_NODE: dict(changes)}
    for node, values in parameters.items():
        for name in (name for name in values if name not in changes):
            holders = [each for each in parameters if name in limits_of(LANDING_NODES[each])]
            shared = len(holders) > 1 and all(parameters[each].get(name) == values[name] for each in holders)
            sections.setdefault(EVERY_NODE if shared else node, {})[name] = values[name]
    content: dict[str, Any] = {name: {"ros__parameters": values} for name, values in sections.items()}
    content |= {FURTHER_CAMERAS: further} if further else {}
    return yaml.safe_dump(written(content), sort_keys=False, allow_unicode=True)
