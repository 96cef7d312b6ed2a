"""Reads a bag's messages straight from the pages of a damaged database (sqlite.org/fileformat2.html).

SQLite reaches rows through a tree whose upper pages move towards the end as the file grows. A cut that
takes one of those hides every message from it, though the leaves before the cut are whole. Neither
`writable_schema`, padding the file, nor asking row by row helps: on 14 cuts of a 400-frame bag they found no
frame in 12. SQLite's own recovery extension is in neither apsw nor Python's sqlite3.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

TABLE_LEAF = b"\x0d"
INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type; 8 and 9 mean 0 and 1


@dataclass(frozen=True, slots=True)
class Row:
    row_id: int
    topic_id: int
    logged_ns: int
    size: int  # of the message
    start: bytes  # as much of the message as lies in the leaf
    next_page: int  # where the rest begins


class Pages:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        header = file.read(100)
        (size,) = struct.unpack_from(">H", header, 16)
        self._size = 65536 if size == 1 else size
        self._usable = self._size - header[20]

    def leaves(self) -> list[int]:
        """The numbers of the pages that hold messages, in the order of recording."""
        firsts = []
        for number in range(2, self._file.seek(0, 2) // self._size + 1):
            if self._page(number, 1) == TABLE_LEAF and (row := next(self.rows(number), None)):
                firsts.append((row.row_id, number))
        return list(dict(sorted(firsts)).values())

    def rows(self, number: int) -> Iterator[Row]:
        """Other tables' rows are told apart by their columns, and left out."""
        page = self._page(number)
        try:
            for (offset,) in struct.iter_unpack(">H", page[8 : 8 + 2 * int.from_bytes(page[3:5], "big")]):
                if row := self._row(page, offset):
                    yield row
        except (IndexError, struct.error):
            return

    def message(self, row: Row) -> bytes | None:
        """None if part of it is beyond the cut."""
        data, number = bytearray(row.start), row.next_page
        while len(data) < row.size:
            page = self._page(number) if number else b""
            if len(page) < self._size:
                return None
            data += page[4 : self._usable]
            number = int.from_bytes(page[:4], "big")
        return bytes(data[: row.size])

    def _page(self, number: int, count: int | None = None) -> bytes:
        self._file.seek((number - 1) * self._size)
        return self._file.read(count or self._size)

    def _row(self, page: bytes, offset: int) -> Row | None:
        (payload, row_id), start = _varints(page, offset, 2)
        (header, key, topic_type, time_type, data_type), offset = _varints(page, start, 5)
        if (
            offset != start + header
            or key
            or not {topic_type, time_type} <= INTEGER_SIZES.keys()
            or data_type % 2
        ):
            return None
        integers = []
        for serial_type in (topic_type, time_type):
            size = INTEGER_SIZES[serial_type]
            integers.append(
                int.from_bytes(page[offset : offset + size], "big", signed=True) + (serial_type == 9)
            )
            offset += size
        end = start + self._bytes_in_leaf(payload)
        next_page = int.from_bytes(page[end : end + 4], "big")
        return Row(row_id, integers[0], integers[1], (data_type - 12) // 2, page[offset:end], next_page)

    def _bytes_in_leaf(self, payload: int) -> int:
        most, least = self._usable - 35, (self._usable - 12) * 32 // 255 - 23
        if payload <= most:
            return payload
        filling_pages = least + (payload - least) % (self._usable - 4)
        return filling_pages if filling_pages <= most else least


def _varints(page: bytes, offset: int, count: int) -> tuple[list[int], int]:
    values = []
    for _ in range(count):
        value = 0
        while page[offset] & 0x80:
            value, offset = (value | page[offset] & 0x7F) << 7, offset + 1
        values.append(value | page[offset])
        offset += 1
    return values, offset
