"""Batches for each step of training, rendered ahead by other processes where there are cores for them."""

from collections.abc import Iterator
from itertools import count, islice

import cv2
import numpy as np
from torch.utils.data import DataLoader, Dataset

from lbc_pose.training.echo import Echo
from lbc_pose.training.examples import Batch, Examples

FRESH_OVERVIEWS, FRESH_CROPS = 4, 11
HEAD_START = 20  # steps' worth of examples, or the first ones would be echoed too often
TRAINING_STREAM = 0x7EA1  # keeps training's random numbers apart from every simulated approach's


class _Fresh(Dataset):
    def __init__(self, examples: Examples, scale: int) -> None:
        self._examples, self._scale = examples, scale

    def __getitem__(self, index: int) -> tuple[Batch, Batch]:
        rng = np.random.default_rng([TRAINING_STREAM, index])
        overviews = self._examples.overviews(rng, self._scale * FRESH_OVERVIEWS)
        return overviews, self._examples.crops(rng, self._scale * FRESH_CROPS)


def batches(examples: Examples, first_step: int, renderers: int, scale: int) -> Iterator[list[Batch]]:
    """Overviews and crops, `scale` times the usual number. With no `renderers`, this process draws them."""
    source = _Fresh(examples, scale)
    source[0]  # compiles the renderer once, for every process
    cv2.setNumThreads(0)  # its pool does not survive a fork
    fresh = iter(
        DataLoader(
            source,
            batch_size=None,
            sampler=count(first_step),
            num_workers=renderers,
            collate_fn=tuple,
            multiprocessing_context="fork" if renderers else None,
        )
    )
    echoes, rng = (Echo(), Echo()), np.random.default_rng(first_step)
    for pair in islice(fresh, HEAD_START):
        for echo, batch in zip(echoes, pair, strict=True):
            echo.remember(batch)
    for pair in fresh:
        yield [echo.batch(batch, rng) for echo, batch in zip(echoes, pair, strict=True)]
