"""Finds lost H.264 packets by the slices' frame_num. FFmpeg covers such a gap up and reports nothing."""

import re

SLICE, KEY_SLICE, SEQUENCE_PARAMETERS = 1, 5, 7
PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
MAX_HEADER_BYTES = 1024


class Continuity:
    def __init__(self) -> None:
        self._number_bits = 0
        self._expected: int | None = None

    def follows(self, packet: bytes) -> bool | None:
        """Whether no picture that others refer to is missing before this one. None if it is only headers."""
        has_headers = False
        try:
            for start in re.finditer(b"\0\0\1(?=.)", packet, re.DOTALL):
                bits = _Bits(packet[start.end() : start.end() + MAX_HEADER_BYTES])
                is_reference, kind = bits.fixed(3) > 0, bits.fixed(5)
                if kind == SEQUENCE_PARAMETERS:
                    self._number_bits = _frame_number_bits(bits)
                elif kind in (SLICE, KEY_SLICE):
                    return not self._number_bits or self._counts_on(bits, is_reference) or kind == KEY_SLICE
                has_headers = True
        except ValueError:
            return False
        return None if has_headers else False

    def _counts_on(self, bits: "_Bits", is_reference: bool) -> bool:
        for _ in ("first macroblock", "slice type", "picture parameters"):
            bits.golomb()
        number, expected = bits.fixed(self._number_bits), self._expected
        self._expected = (number + is_reference) % 2**self._number_bits
        return expected in (None, number)


class _Bits:
    """Raises ValueError past the end."""

    def __init__(self, escaped: bytes) -> None:
        data = escaped.replace(b"\0\0\3", b"\0\0")
        self._bits = f"{int.from_bytes(data, 'big'):0{8 * len(data)}b}"

    def fixed(self, count: int) -> int:
        taken, self._bits = self._bits[:count], self._bits[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.fixed(2 * self._bits.index("1") + 1) - 1


def _frame_number_bits(bits: _Bits) -> int:
    profile = bits.fixed(24) >> 16
    bits.golomb()  # the set's id
    if profile in PROFILES_WITH_CHROMA_FORMAT:
        full_chroma = bits.golomb() == 3
        if full_chroma and bits.fixed(1):
            raise ValueError("FFmpeg does not decode separate colour planes")
        bits.golomb(), bits.golomb(), bits.fixed(1)  # two bit depths and a flag
        if bits.fixed(1):
            for index in range(12 if full_chroma else 8):
                if bits.fixed(1):
                    _skip_scaling_list(bits, 16 if index < 6 else 64)
    return min(bits.golomb(), 12) + 4


def _skip_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return
