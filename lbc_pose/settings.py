"""Settings that users type: dataclass fields with a description and a range, checked in one place."""

import dataclasses
import difflib
import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from lbc_pose.errors import InputError

_TRUTH_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


@dataclasses.dataclass(frozen=True)
class Limits:
    description: str
    low: float
    high: float
    choices: tuple[str, ...]


def setting[Value](
    default: Value,
    description: str,
    low: float = -math.inf,
    high: float = math.inf,
    choices: Collection[str] = (),
) -> Value:
    """A field of type bool, int, float, str, `Path | None`, or a tuple of one of the first four."""
    return dataclasses.field(
        default=default, metadata={"limits": Limits(description, low, high, (*choices,))}
    )


def limits_of(kind: type) -> dict[str, Limits]:
    """The fields of a dataclass that were made with `setting`."""
    return {field.name: field.metadata["limits"] for field in dataclasses.fields(kind) if field.metadata}


def unknown_name(what: str, name: str, known: Collection[str]) -> InputError:
    close = difflib.get_close_matches(name, known, 1)
    advice = f"did you mean {close[0]!r}?" if close else f"use {', '.join(sorted(known))}"
    return InputError(f"unknown {what} {name!r}: {advice}")


def checked_values(kind: type, values: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
    """`values` in the types that `kind` declares. Relative paths start from `folder`."""
    limits, hints = limits_of(kind), get_type_hints(kind)
    checked = {}
    for name, value in values.items():
        if name not in limits:
            raise unknown_name("parameter", name, limits)
        checked[name] = _checked(name, value, hints[name], limits[name], folder)
    return checked


def make_settings[Settings](kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    return kind(**checked_values(kind, values))


def plain(value: Any) -> Any:
    """A setting's value as YAML, JSON and ROS parameters hold it."""
    if isinstance(value, tuple):
        return list(value)
    return str(value or "") if value is None or isinstance(value, Path) else value


def _checked(name: str, value: Any, hint: Any, limits: Limits, folder: Path) -> Any:
    if get_origin(hint) is tuple:
        kinds = get_args(hint)
        any_length = kinds[-1] is Ellipsis
        if isinstance(value, str | Mapping) or not isinstance(value, Collection):
            raise InputError(f"{name} must be a list in square brackets, not {value!r}")
        if not any_length and len(value) != len(kinds):
            raise InputError(f"{name} must be a list of {len(kinds)} values, not {len(value)}")
        return tuple(_checked(name, item, kinds[0], limits, folder) for item in value)
    kind = Path if Path in get_args(hint) else hint
    try:
        converted = _converted(value, kind)
    except (KeyError, ValueError):
        raise InputError(f"{name} must be {_KIND_NAMES[kind]}, not {value!r}") from None
    if kind is Path:
        return (folder / os.path.expanduser(converted)).absolute() if converted else None
    if limits.choices:
        if converted.lower() not in limits.choices:
            raise unknown_name(name, converted, limits.choices)
        return converted.lower()
    if kind in (int, float) and not (abs(converted) < 1e300 and limits.low <= converted <= limits.high):
        raise InputError(
            f"{name} must be a finite number from {limits.low:g} to {limits.high:g}, not {value}"
        )
    return converted


def _converted(value: Any, kind: type) -> Any:
    """Goes through text, as YAML reads `1e-3` as text, a device number as an integer and `off` as false."""
    if isinstance(value, list | dict):
        raise ValueError
    text = "" if value is None else str(value).strip()
    if kind is bool:
        return _TRUTH_WORDS[text.lower()]
    if kind is int:
        return int(text.removesuffix(".0"))
    return float(text) if kind is float else text
