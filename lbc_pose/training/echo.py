"""Shows each example several times, because rendering one costs more than learning from it."""

import torch
from torch import Tensor


class Echo:
    """Remembers the last `steps` fresh batches, on the device that they are on."""

    def __init__(self, steps: int, showings: int) -> None:
        self._steps, self._showings = steps, showings
        self._memory: list[Tensor] = []
        self._heard = 0

    def remember(self, fresh: list[Tensor]) -> None:
        self._memory = self._memory or [column.new_empty((self._steps, *column.shape)) for column in fresh]
        for kept, column in zip(self._memory, fresh, strict=True):
            kept[self._heard % self._steps] = column
        self._heard += 1

    def batch(self, fresh: list[Tensor]) -> list[Tensor]:
        """The fresh examples, and enough earlier ones that each gets its showings."""
        count, device = len(fresh[0]), fresh[0].device
        known = min(self._heard, self._steps) * count
        places = torch.randint(known, ((self._showings - 1) * count,), device=device)
        echoed = [kept.flatten(0, 1)[places] for kept in self._memory]
        self.remember(fresh)
        return [torch.cat(pair).float() for pair in zip(fresh, echoed, strict=True)]
