"""Shows each example a few times, because rendering one costs more than learning from it."""

from collections import deque

import numpy as np

from lbc_pose.training.examples import Batch

SHOWINGS = 3
MEMORY_STEPS = 250


class Echo:
    def __init__(self) -> None:
        self._memory: deque[list[Batch]] = deque(maxlen=MEMORY_STEPS)

    def remember(self, fresh: Batch) -> None:
        self._memory.append(list(zip(*fresh, strict=True)))

    def batch(self, fresh: Batch, rng: np.random.Generator) -> Batch:
        """The fresh examples, and enough recent ones that each is shown SHOWINGS times."""
        count = len(fresh[0])
        places = rng.integers((len(self._memory), count), size=((SHOWINGS - 1) * count, 2))
        echoed = [self._memory[step][index] for step, index in places]
        self.remember(fresh)
        return tuple(np.stack(column) for column in zip(*self._memory[-1], *echoed, strict=True))
