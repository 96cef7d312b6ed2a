"""A stage's result as one standard message: a PointCloud2 of a single point, with a named field per value.

A result thus arrives whole, and any bag opens without our own message types. Numbers are FLOAT64 and text is
UINT8. Nested values have dotted names and arrays their shape, as in `pose.rotation[3,3]`. None is left out.
A nested stamp is two numbers, seconds and nanoseconds.
"""

import dataclasses
import inspect
from enum import Enum
from functools import cache, lru_cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

from lbc_pose.errors import InputError
from lbc_pose.formats.messages import stamp_ns_of
from lbc_pose.measurements import NS_PER_S
from lbc_pose.nodes.messages.conversions import byte_array, header

FORMAT_VERSION = 1
NUMBER, TEXT = PointField.FLOAT64, PointField.UINT8

Layout = list[tuple[str, int, int]]  # name, type and count of each field


@dataclasses.dataclass(frozen=True)
class Record[Value]:
    value: Value
    frame_id: str
    ms: float  # the estimator's time on this frame so far


def record_message(value: Any, frame_id: str, ms: float = 0.0) -> PointCloud2:
    """`value` is a dataclass with a `stamp_ns`, which goes into the header."""
    layout: Layout = []
    data = bytearray()
    members = {"format_version": FORMAT_VERSION, "ms": ms, **_members(value)}
    stamped = header(members.pop("stamp_ns"), frame_id)
    for name, member in members.items():
        _pack(name, member, layout, data)
    message = PointCloud2(header=stamped, height=1, width=1, point_step=len(data), row_step=len(data))
    message.fields.extend(_point_fields(tuple(layout)))
    message.data = byte_array(data)
    return message


def read_record[Value](kind: type[Value], message: PointCloud2) -> Record[Value]:
    tree: dict[str, Any] = {"stamp_ns": stamp_ns_of(message.header)}
    data = bytearray(message.data)  # arrays are views of this copy
    try:
        for field in message.fields:
            parents, name, shape = _parsed(field.name)
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            if field.datatype == TEXT:
                branch[name] = data[field.offset : field.offset + field.count].decode()
            else:
                branch[name] = np.ndarray(shape, np.float64, data, field.offset)
        if tree.get("format_version") != FORMAT_VERSION:
            raise ValueError(f"its format_version is not {FORMAT_VERSION}")
        return Record(_unpack(kind, tree), message.header.frame_id, float(tree["ms"]))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"the message is not a {kind.__name__} record: {error}") from error


def _members(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in _hints(value.__class__)}


def _pack(name: str, value: Any, layout: Layout, data: bytearray) -> None:
    if name.endswith("_ns") and value is not None:  # a float cannot hold all of a stamp's digits
        value = np.array(divmod(value, NS_PER_S))
    if isinstance(value, np.ndarray | np.generic | float | int):
        numbers = np.asarray(value, np.float64)
        layout.append((_shaped(name, numbers.shape), NUMBER, numbers.size))
        data += numbers.tobytes()
    elif isinstance(value, str):
        text = value.encode()
        layout.append((name, TEXT, len(text)))
        data += text + bytes(-len(text) % 8)
    elif value is not None:
        members = dict(enumerate(value)) if type(value) is tuple else value
        for key, member in (members if isinstance(members, dict) else _members(value)).items():
            _pack(f"{name}.{key}", member, layout, data)


def _unpack(hint: Any, stored: Any) -> Any:
    origin = get_origin(hint)
    if origin is UnionType:
        return None if stored is None else _unpack(get_args(hint)[0], stored)
    if origin is tuple:
        return tuple(_unpack(get_args(hint)[0], item) for item in (stored or {}).values())
    if origin is dict:
        return {key: _unpack(get_args(hint)[1], item) for key, item in (stored or {}).items()}
    if stored is None:
        raise ValueError(f"a field of type {hint.__name__} is missing")
    if hint is np.ndarray:
        return stored
    if hint is int and np.shape(stored) == (2,):
        return int(stored[0]) * NS_PER_S + int(stored[1])
    if hint in (bool, int, float, str) or issubclass(hint, Enum):
        return hint(stored)
    # A member that an earlier release did not write keeps its default.
    members = (item for item in _hints(hint).items() if item[0] in stored or item[0] not in _optional(hint))
    return hint(**{name: _unpack(member, stored.get(name)) for name, member in members})


@cache
def _optional(kind: type) -> set[str]:
    parameters = inspect.signature(kind).parameters
    return {name for name, parameter in parameters.items() if parameter.default is not parameter.empty}


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


@lru_cache(maxsize=256)
def _shaped(name: str, shape: tuple[int, ...]) -> str:
    return f"{name}[{','.join(map(str, shape))}]" if shape else name


@lru_cache(maxsize=256)
def _parsed(field_name: str) -> tuple[list[str], str, tuple[int, ...]]:
    path, _, shape = field_name.partition("[")
    *parents, name = path.split(".")
    return parents, name, tuple(map(int, shape[:-1].split(","))) if shape else ()


@lru_cache(maxsize=64)
def _point_fields(layout: tuple[tuple[str, int, int], ...]) -> list[PointField]:
    fields, offset = [], 0
    for name, datatype, count in layout:
        fields.append(PointField(name=name, offset=offset, datatype=datatype, count=count))
        offset += 8 * count if datatype == NUMBER else count + -count % 8
    return fields
