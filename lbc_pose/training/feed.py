"""Batches for each step of training, rendered ahead by other processes where there are cores for them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from lbc_pose.training.echo import Echo
from lbc_pose.training.examples import Batch, Examples

FRESH_OVERVIEWS, FRESH_CROPS = 4, 11
FRESH_BYTES = 400_000  # of those, as they are remembered
RENDERERS_A_BATCH = 4  # a GPU has time for a larger batch if that many more processes draw it
HEAD_START = 20  # steps' worth of examples, or the first ones would be echoed too often
TRAINING_STREAM = 0x7EA1  # keeps training's random numbers apart from every simulated approach's


@dataclass(frozen=True)
class Diet:
    renderers: int  # with none, the training process draws the examples
    scale: int = 1  # of the number of fresh examples in a step
    showings: int = 3
    memory_steps: int = 250

    @staticmethod
    def suiting(device: torch.device, steps: int) -> "Diet":
        cores = len(os.sched_getaffinity(0))
        if device.type == "cpu":
            return Diet(max(cores - torch.get_num_threads(), 0))
        scale = max(cores // RENDERERS_A_BATCH, 1)
        room = torch.cuda.mem_get_info()[0] // 2 // (scale * FRESH_BYTES)
        return Diet(cores - 1, scale, showings=16, memory_steps=min(room, HEAD_START + steps))


class _Fresh(Dataset):
    def __init__(self, examples: Examples, scale: int) -> None:
        self._examples, self._scale = examples, scale

    def __getitem__(self, index: int) -> list[Batch]:
        rng = np.random.default_rng([TRAINING_STREAM, index])
        overviews = self._examples.overviews(rng, self._scale * FRESH_OVERVIEWS)
        crops = self._examples.crops(rng, self._scale * FRESH_CROPS)
        return [(patches.astype(np.float16), *labels) for patches, *labels in (overviews, crops)]


def batches(
    examples: Examples, first_step: int, diet: Diet, device: torch.device
) -> Iterator[list[list[Tensor]]]:
    """Overviews and crops, on the device."""
    source = _Fresh(examples, diet.scale)
    source[0]  # compiles the renderer once, for every process
    cv2.setNumThreads(0)  # its pool does not survive a fork
    loader = DataLoader(
        source,
        batch_size=None,
        sampler=count(first_step),
        num_workers=diet.renderers,
        collate_fn=tuple,
        multiprocessing_context="fork" if diet.renderers else None,
    )
    fresh = (
        [[torch.from_numpy(column).to(device, non_blocking=True) for column in batch] for batch in pair]
        for pair in loader
    )
    echoes = [Echo(diet.memory_steps, diet.showings) for _ in ("overviews", "crops")]
    for pair in islice(fresh, HEAD_START):
        for echo, batch in zip(echoes, pair, strict=True):
            echo.remember(batch)
    for pair in fresh:
        yield [echo.batch(batch) for echo, batch in zip(echoes, pair, strict=True)]
