"""What became of each of a sensor's readings."""

import re
from collections import Counter
from functools import lru_cache

USED = "used"
UNMET = "no pose was tracked at its stamp"


@lru_cache(maxsize=64)
def cause_of(reason: str) -> str:
    """A reason without its numbers, so that like ones can be counted together."""
    return re.sub(r"\d+(\.\d+)?", "N", reason)


class Tally:
    def __init__(self) -> None:
        self.heard = 0
        self._outcomes: Counter[str] = Counter()

    def add(self, outcome: str, count: int = 1) -> None:
        self._outcomes[cause_of(outcome)] += count

    def counts(self) -> dict[str, int]:
        """Of the readings that were used, and of the others by cause. They add up to `heard`."""
        unmet = Counter({UNMET: self.heard - self._outcomes.total()})
        return {USED: 0} | dict((self._outcomes + unmet).most_common())
