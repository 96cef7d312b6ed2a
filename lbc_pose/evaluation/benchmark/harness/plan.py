"""What a benchmark is asked to run, and how its jobs are spread over processes."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from lbc_pose.errors import InputError
from lbc_pose.ship.model import Ship

_load_ship = lru_cache(Ship.load)


@dataclass(frozen=True)
class Plan:
    seeds: range
    ship_folder: Path | None = None
    data: Path | None = None  # outside photos, meshes and deck motion
    jobs: int = 1
    only: tuple[str, ...] = ()
    seconds: float | None = None  # of each approach, in place of the benchmark's own length
    world: str = "ordinary"
    other_worlds: bool = True  # whether a table with targets for several worlds flies them all
    published_seeds: bool = False  # whether a case may take fewer of `seeds`, as published

    @property
    def ship(self) -> Ship:
        return _load_ship(self.ship_folder)

    @property
    def photos(self) -> list[Path]:
        return self.data_files("photos", ".jpg", ".jpeg", ".png")

    @property
    def meshes(self) -> list[Path]:
        return self.data_files("meshes", ".obj", ".ply", ".stl", ".glb")

    def data_files(self, folder: str, *suffixes: str) -> list[Path]:
        found = (self.data / folder).rglob("*") if self.data else ()
        return sorted(path for path in found if path.suffix.lower() in suffixes)

    def seeds_for(self, published: int) -> range:
        return self.seeds[:published] if self.published_seeds else self.seeds

    def chosen(self, names: Iterable[str]) -> list[str]:
        """The cases whose names contain one of the `only` texts."""
        names = list(names)
        for text in self.only:
            if not any(text.lower() in name.lower() for name in names):
                raise InputError(f"no case matches {text!r}; the cases are: {'; '.join(names)}")
        return [name for name in names if any(text.lower() in name.lower() for text in self.only or [""])]

    def map[Result](self, job: Callable[..., Result], arguments: Sequence[tuple[Any, ...]]) -> list[Result]:
        """`job(plan, *each)` for each of `arguments`, in order. Every job has one thread."""
        calls = [(self, *each) for each in arguments]
        progress: dict[str, Any] = {"total": len(calls), "disable": None, "leave": False}
        if self.jobs == 1:
            use_one_thread()
            return list(tqdm(starmap(job, calls), **progress))
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        with ProcessPoolExecutor(self.jobs, multiprocessing.get_context("spawn"), use_one_thread) as pool:
            return list(tqdm(pool.map(job, *zip(*calls, strict=True)), **progress))


def use_one_thread() -> None:
    cv2.setNumThreads(1)
