"""Shows each example a few times, because rendering one costs more than learning from it."""

from collections import deque
from collections.abc import Callable

import numpy as np

from lbc_pose.training.examples import Batch

FRESH_SHARE = 1 / 3
MEMORY_STEPS = 250


class Echo:
    """Batches of `size`: some examples are fresh from `draw`, and the rest are recent ones."""

    def __init__(self, draw: Callable[[np.random.Generator, int], Batch], size: int) -> None:
        self._draw, self._size, self._fresh = draw, size, round(FRESH_SHARE * size)
        self._memory: deque[Batch] = deque(maxlen=MEMORY_STEPS * self._fresh)

    def batch(self, rng: np.random.Generator) -> Batch:
        # While there are few to choose from, the same ones would come up too often.
        count = self._fresh if len(self._memory) > 20 * self._size else self._size
        fresh = list(zip(*self._draw(rng, count), strict=True))
        echoed = [self._memory[index] for index in rng.choice(len(self._memory), self._size - count, False)]
        self._memory.extend(fresh)
        return tuple(np.stack(column) for column in zip(*fresh, *echoed, strict=True))
