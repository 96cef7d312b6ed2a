"""Stretches of simulated approaches, cut into one step a frame."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.results import Estimate
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, ImuSample, RangeReading
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import START_NS, Approach
from lbc_pose.simulation.flight import DeckMotion
from lbc_pose.simulation.renderers import RENDERERS
from lbc_pose.simulation.scenario import SCENARIOS, Scenario
from lbc_pose.simulation.scene import Renderer, Scene
from lbc_pose.simulation.world import world_named

GOLDEN_RATIO = (5**0.5 - 1) / 2
SceneEdit = Callable[[Scene], Scene]


@dataclass(frozen=True, eq=False)
class Step:
    """A frame, with the readings that arrive before it. Only the scorer reads the other fields."""

    index: int  # of the frame in its approach
    time: float
    frame: Frame
    ranges: tuple[RangeReading, ...]
    imu: tuple[ImuSample, ...]
    truth: Pose
    in_view: bool = True
    faulty: bool = False
    tamper: Callable[[Estimator], None] | None = None  # a fault inside the estimator

    def feed(self, estimator: Estimator) -> Estimate:
        for sample in self.imu:
            estimator.add_imu(sample)
        for reading in self.ranges:
            estimator.add_range(reading)
        if self.tamper:
            self.tamper(estimator)
        return estimator.process(self.frame)


class StagedApproach(Approach):
    edit: SceneEdit | None = None

    def scene(self, time: float) -> Scene:
        scene = super().scene(time)
        return self.edit(scene) if self.edit else scene


@dataclass(frozen=True, eq=False)
class Clip:
    """`seconds` of an approach, or all of it. `place` slides it from the start (0) to the end (1)."""

    ship: Ship
    scenario: Scenario
    renderer: Renderer
    seconds: float | None = None
    place: float = 0.0
    edit: SceneEdit | None = None
    deck_motion: DeckMotion | None = None
    built: Ship | None = None  # the ship as it floats, in place of one that the world builds

    @staticmethod
    def of(
        ship: Ship,
        case: str,
        seed: int,
        renderer: str = "first",
        seconds: float | None = None,
        world: str = "ordinary",
        built: Ship | None = None,
    ) -> "Clip":
        """Any run of consecutive seeds spreads its clips evenly over the approach."""
        scenario = replace(SCENARIOS[case], seed=seed, world=world_named(world)).fitted_to(ship)
        place = seed * GOLDEN_RATIO % 1
        return Clip(ship, scenario, RENDERERS[renderer](ship, scenario), seconds, place, built=built)

    @cached_property
    def approach(self) -> Approach:
        approach = StagedApproach(self.ship, self.scenario, self.renderer, self.deck_motion, self.built)
        approach.edit = self.edit
        return approach

    @cached_property
    def indices(self) -> range:
        whole = self.approach.frame_count
        count = min(math.ceil(self.seconds * self.approach.frame_rate), whole) if self.seconds else whole
        first = round(self.place * (whole - count))
        return range(first, first + count)

    @cached_property
    def ranges(self) -> dict[int, tuple]:
        return self._by_frame(self.approach.ranges())

    @cached_property
    def imu(self) -> dict[int, tuple]:
        return self._by_frame(self.approach.imu_samples())

    def step(self, index: int) -> Step:
        frame = self.approach.frame(index)
        time, truth = index / self.approach.frame_rate, self.approach.truth(frame.stamp_ns)
        return Step(index, time, frame, self.ranges[index], self.imu[index], truth)

    def __iter__(self) -> Iterator[Step]:
        return map(self.step, self.indices)

    def _by_frame(self, readings: Iterator[RangeReading | ImuSample]) -> dict[int, tuple]:
        def next_frame(reading: RangeReading | ImuSample) -> int:
            return math.ceil((reading.stamp_ns - START_NS) / NS_PER_S * self.approach.frame_rate)

        grouped: dict[int, tuple] = defaultdict(tuple)
        for reading in takewhile(lambda reading: next_frame(reading) < self.indices.stop, readings):
            grouped[next_frame(reading)] += (reading,)
        return grouped
