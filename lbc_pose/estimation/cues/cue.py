"""The interface of a cue."""

from typing import NamedTuple, Protocol

import numpy as np


class Search(NamedTuple):
    """One pass over a frame."""

    image: np.ndarray  # with a channel axis
    points: np.ndarray  # of the view
    lines: np.ndarray  # for as many of the first points; see `fitting.lines`
    step: int  # the pixels that count as one
    final: bool  # the earlier passes only bring the pose near
    trust_paint: bool  # the markings are lighter or darker as in the mesh


class Cue(Protocol):
    def measure(self, search: Search) -> None:
        """Write FOUND and SIGMA into the lines that it can place and that no earlier cue has."""

    def learn(self, search: Search, afresh: bool) -> None:
        """The lines of an accepted fit. `afresh` on the first frame of a track."""
