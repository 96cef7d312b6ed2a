"""CSV files as people and spreadsheets save them, and exact decimal stamps."""

import csv
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.measurements import NS_PER_S

MAX_TABLE_BYTES = 1 << 30
MAX_TITLE_LINES = 50
MAX_STAMP_S = 9e9  # the year 2255, where 64 bits of nanoseconds end
SEPARATORS = ",;\t|"
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's #VALUE! or #N/A
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_COLUMN_NAME = re.compile(r"[#\s]*(.*?)\s*(?:[(\[](?:s|m)[)\]])?\s*", re.DOTALL)


def format_stamp(stamp_ns: int) -> str:
    return f"{Decimal(int(stamp_ns)).scaleb(-9):f}"


def parse_stamp(text: str) -> int:
    """Decimal, because a float64 holds today's time only to a quarter of a microsecond."""
    try:
        seconds = Decimal(text)
        if abs(seconds) <= MAX_STAMP_S:
            return round(seconds * NS_PER_S)
    except ArithmeticError:
        pass
    raise InputError(f"stamp {text[:40]!r} is not a number of seconds since the epoch")


def open_text(path: Path) -> TextIO:
    """Bytes that are not UTF-8 pass through, as they do in file names."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path}: larger than the {MAX_TABLE_BYTES >> 30} GB limit for tables")
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


def read_table(path: Path, kinds: dict[str, type], optional: Collection[str] = ()) -> Iterator[list]:
    """Stream the named columns of each row. `int` columns are stamps; an empty `float` cell is NaN.

    The cells of an `optional` column that is missing are empty.
    """
    with open_text(path) as file:
        header_line, separator, header = _find_header(
            path, file, [name for name in kinds if name not in optional]
        )
        columns = [
            (header.index(name) if name in header else len(header), name, kind)
            for name, kind in kinds.items()
        ]
        parser = _CellParser(separator)
        rows = csv.reader(file, delimiter=separator, skipinitialspace=True)
        try:
            for row in rows:
                cells = [cell.strip() for cell in row]
                if not any(cells) or _COMMENT.match(cells[0]) or _repeats(cells, header):
                    continue
                if any(cells[len(header) :]):
                    raise InputError(f"{len(cells)} cells under {len(header)} column names")
                cells += [""] * (len(header) + 1 - len(cells))
                yield [parser.parse(cells[index], name, kind) for index, name, kind in columns]
        except (InputError, csv.Error) as error:
            raise InputError(f"{path}, line {header_line + rows.line_num}: {error}") from error


def read_deck_motion(path: Path, third: str) -> np.ndarray:
    """A motion sensor's log, as rows of t_s, roll_deg, pitch_deg and the column named `third`."""
    columns: dict[str, type] = dict.fromkeys(("t_s", "roll_deg", "pitch_deg", third), float)
    rows = np.reshape(list(read_table(path, columns)), (-1, 4))
    if len(rows) < 4 or not np.isfinite(rows).all() or (np.diff(rows[:, 0]) <= 0).any():
        raise InputError(f"{path}: needs at least 4 rows, with a number in every cell and t_s rising")
    return rows


class _CellParser:
    """Takes a decimal point or a decimal comma. In a file that has both, 1.234 is ambiguous."""

    def __init__(self, separator: str) -> None:
        self._marks = {"."} if separator == "," else set()

    def parse(self, cell: str, name: str, kind: type) -> str | int | float:
        if kind is str:
            return cell
        self._marks.update(mark for mark in ".," if mark in cell)
        if len(self._marks) > 1 and _GROUPED.fullmatch(cell):
            raise InputError(f"{name} {cell[:40]!r} is ambiguous: use one decimal mark and no digit grouping")
        text = cell.replace(",", ".").replace("−", "-")
        if kind is int:
            return parse_stamp(text)
        try:
            return float(text.replace("∞", "inf") or "nan")
        except ValueError:
            raise InputError(
                f"{name} {cell[:40]!r} is not a plain number, without unit or grouping"
            ) from None


def _names(cells: list[str]) -> list[str]:
    return [_COLUMN_NAME.fullmatch(cell.lower())[1] for cell in cells]  # type: ignore[index]


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Files joined end to end repeat their header."""
    return not cells[0][:1].isdigit() and _names(cells)[: len(header)] == header


def _find_header(path: Path, file: TextIO, wanted: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(file, MAX_TITLE_LINES), 1):
        if "\0" in line:
            raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'")
        for separator in SEPARATORS:
            header = _names(next(csv.reader([line[:4096]], delimiter=separator, skipinitialspace=True), []))
            if set(wanted) <= set(header):
                if repeated := [name for name in wanted if header.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: two columns are named {repeated[0]!r}")
                while not header[-1]:  # a cell under no name is half of a number with a decimal comma
                    header.pop()
                return number, separator, header
    raise InputError(f"{path}: no header line with the columns {','.join(wanted)}")
