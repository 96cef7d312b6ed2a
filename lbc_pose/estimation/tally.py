"""Counts like reasons together, and says what became of each of a sensor's readings."""

import re
from collections import Counter
from functools import lru_cache

USED = "used"
UNMET = "no pose was tracked at its stamp"
OTHER = "other"
MAX_KINDS = 30
NUMBER = re.compile(r"((?:(?<!\w)[-+])?\d+(?:\.\d+)?)")

Texts = tuple[str, ...]


class Reasons:
    """Reasons that differ only in their numbers count as one, which gives the span of each number."""

    def __init__(self) -> None:
        self._counts: Counter[Texts] = Counter()
        self._spans: dict[Texts, list[tuple[str, str]]] = {}

    def add(self, reason: str, count: int = 1) -> None:
        words, numbers = _split(reason)
        if words not in self._counts and len(self._counts) >= MAX_KINDS:
            words, numbers = _split(OTHER)
        self._counts[words] += count
        if numbers:
            spans = self._spans.get(words) or zip(numbers, numbers, strict=True)
            self._spans[words] = [
                (min(low, number, key=float), max(high, number, key=float))
                for (low, high), number in zip(spans, numbers, strict=True)
            ]

    def counts(self) -> dict[str, int]:
        """Commonest first."""
        return {self._text(words): count for words, count in self._counts.most_common() if count}

    def _text(self, words: Texts) -> str:
        spans = [_span(low, high) for low, high in self._spans.get(words, ())]
        return "".join(word + span for word, span in zip(words, [*spans, ""], strict=True))


class Tally(Reasons):
    def __init__(self) -> None:
        super().__init__()
        self.heard = 0

    def counts(self) -> dict[str, int]:
        """Of the readings that were used, and of the others by cause. They add up to `heard`."""
        unmet = Counter({UNMET: self.heard - self._counts.total()})
        return {USED: 0} | dict((Counter(super().counts()) + unmet).most_common())


@lru_cache(maxsize=64)
def _split(reason: str) -> tuple[Texts, Texts]:
    parts = NUMBER.split(reason)
    return tuple(parts[::2]), tuple(parts[1::2])


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low}{' to ' if low[0] in '+-' else '–'}{high}"
