"""Command-line options made from a dataclass of settings."""

import argparse
from typing import Any

from lbc_pose.settings import checked_values, limits_of


def add_settings(group: argparse._ActionsContainer, kind: type, show_defaults: bool = True) -> None:
    for name, limits in limits_of(kind).items():
        default, flag = getattr(kind, name), f"--{name.replace('_', '-')}"
        text = limits.description.replace("%", "%%") + (f" (default: {default})" if show_defaults else "")
        if isinstance(default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            group.add_argument(
                flag, nargs=len(default) if isinstance(default, tuple) else None, metavar="N", help=text
            )


def given_settings(arguments: argparse.Namespace, kind: type) -> dict[str, Any]:
    """The checked values of the options that were given."""
    values = {name: getattr(arguments, name) for name in limits_of(kind)}
    return checked_values(kind, {name: value for name, value in values.items() if value is not None})
