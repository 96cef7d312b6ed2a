"""A stage's result as one standard message: a PointCloud2 of a single point, with a named field per value.

A result thus arrives whole, and any bag opens without our own message types. Numbers are FLOAT64 and text is
UINT8. Nested values have dotted names and arrays their shape, as in `pose.rotation[3,3]`. None is left out.
A nested stamp is two numbers, seconds and nanoseconds.
"""

import dataclasses
import inspect
import struct
from collections.abc import Callable
from enum import Enum
from functools import cache, lru_cache
from types import UnionType
from typing import Any, cast, get_args, get_origin, get_type_hints

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

from lbc_pose.errors import InputError
from lbc_pose.formats.messages import stamp_ns_of
from lbc_pose.measurements import NS_PER_S
from lbc_pose.nodes.messages.conversions import header

FORMAT_VERSION = 1
NUMBER, TEXT = PointField.FLOAT64, PointField.UINT8
SCALAR = struct.Struct("d")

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
    message.data.frombytes(data)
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
        return Record(_reader(cast(type, kind))(tree), message.header.frame_id, float(tree["ms"]))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"the message is not a {kind.__name__} record: {error}") from error


def _members(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in _hints(value.__class__)}


def _pack(name: str, value: Any, layout: Layout, data: bytearray) -> None:
    if name.endswith("_ns") and value is not None:  # a float cannot hold all of a stamp's digits
        value = np.array(divmod(value, NS_PER_S))
    if isinstance(value, (float, int)):
        layout.append((name, NUMBER, 1))
        data += SCALAR.pack(value)
    elif isinstance(value, (np.ndarray, np.generic)):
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


@cache
def _reader(hint: Any) -> Callable[[Any], Any]:
    """Makes a value of that type from what is stored of it. Types are slow to inspect, so it is done once."""
    origin = get_origin(hint)
    if origin in (UnionType, tuple, dict):
        read = _reader(get_args(hint)[origin is dict])
        if origin is tuple:
            return lambda stored: tuple(map(read, (stored or {}).values()))
        if origin is dict:
            return lambda stored: {key: read(item) for key, item in (stored or {}).items()}
        return lambda stored: None if stored is None else read(stored)
    convert = _converter(hint)

    def read_required(stored: Any) -> Any:
        if stored is None:
            raise ValueError(f"a field of type {hint.__name__} is missing")
        return convert(stored)

    return read_required


def _converter(kind: Any) -> Callable[[Any], Any]:
    if kind is np.ndarray:
        return lambda stored: stored
    if kind is int:
        return lambda n: int(n[0]) * NS_PER_S + int(n[1]) if np.shape(n) == (2,) else int(n)
    if kind in (bool, float, str) or issubclass(kind, Enum):
        return kind
    readers = {name: _reader(hint) for name, hint in _hints(kind).items()}
    # A member that an earlier release did not write keeps its default.
    optional = {
        name for name, each in inspect.signature(kind).parameters.items() if each.default is not each.empty
    }
    return lambda stored: kind(
        **{
            name: read(stored.get(name))
            for name, read in readers.items()
            if name in stored or name not in optional
        }
    )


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
