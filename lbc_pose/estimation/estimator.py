"""The whole chain in one process: frames, ranges and IMU samples in, estimates out."""

from collections import deque
from dataclasses import dataclass, field
from time import perf_counter

from lbc_pose.errors import InputError
from lbc_pose.estimation.acquisition.solver import PoseSolver
from lbc_pose.estimation.filter import FilterSettings, PoseFilter
from lbc_pose.estimation.results import Candidates, Estimate, Track
from lbc_pose.estimation.sensors.rig import FIRST, laser_seen_from
from lbc_pose.estimation.tracker import Tracker, TrackerSettings
from lbc_pose.measurements import NS_PER_S, Frame, ImuSample, Laser, RangeReading
from lbc_pose.perception.detector import LandmarkDetector
from lbc_pose.ship.model import Ship

DETECTOR_DELAY_S = 0.02


@dataclass(eq=False)
class Chain:
    """The stages that each camera has to itself."""

    detector: LandmarkDetector
    solver: PoseSolver
    tracker: Tracker
    answers: deque[Candidates] = field(default_factory=lambda: deque(maxlen=64))


class Estimator:
    """`laser` is None when none is fitted. Give measurements in the order of their stamps.

    It drives the same classes as the nodes do, in the same way: the networks' answer to one frame reaches the
    tracker with a later one, after `detector_delay_s` by the stamps.

    `laser` and every estimate are in the first camera's frame. `filter_settings` gives the further cameras.
    """

    def __init__(
        self,
        ship: Ship,
        laser: Laser | None,
        threads: int = 2,
        filter_settings: FilterSettings | None = None,
        cues: str = "both",
        tracker_settings: TrackerSettings | None = None,
    ) -> None:
        filter_settings = filter_settings or FilterSettings()
        first = filter_settings.body_from_camera
        self.chains: dict[str, Chain] = {}
        for source, mounting in {FIRST: first, **filter_settings.further_cameras}.items():
            beam = laser
            if laser and source != FIRST:
                beam = laser_seen_from(laser, mounting.inverse() @ first, filter_settings.mounting_sigma_deg)
            tracker = Tracker(ship, beam, cues, tracker_settings or TrackerSettings())
            detector = LandmarkDetector(ship, threads, mounting)
            self.chains[source] = Chain(detector, PoseSolver(ship, beam), tracker)
        self.filter = PoseFilter(filter_settings)
        self.detector_delay_s = DETECTOR_DELAY_S
        self.track = Track(0, False, "no frame has been tracked yet")  # the last frame's, unfiltered
        self.stage_ms: dict[str, float] = {}  # of the stages that the last frame needed
        self._lap_start = 0.0

    @property
    def detector(self) -> LandmarkDetector:
        return self.chains[FIRST].detector

    @property
    def solver(self) -> PoseSolver:
        return self.chains[FIRST].solver

    @property
    def tracker(self) -> Tracker:
        return self.chains[FIRST].tracker

    def readings(self) -> dict[str, dict[str, int]]:
        """For each aiding sensor that was heard: how many readings were used, and why the rest were not."""
        tallies = {"laser": self.tracker.laser_tally, "imu": self.filter.imu_tally}
        return {sensor: tally.counts() for sensor, tally in tallies.items() if tally.heard}

    def add_range(self, reading: RangeReading) -> None:
        for chain in self.chains.values():
            chain.solver.add_range(reading)
            chain.tracker.add_range(reading)

    def add_imu(self, sample: ImuSample) -> None:
        self.filter.add_imu(sample)

    def process(self, frame: Frame) -> Estimate:
        self.stage_ms, self._lap_start = {}, perf_counter()
        if not (chain := self.chains.get(frame.source)):
            raise InputError(f"no mounting is given for the camera {frame.source!r}")
        answers, tracker = chain.answers, chain.tracker
        while answers and abs(frame.stamp_ns - answers[0].stamp_ns) >= self.detector_delay_s * NS_PER_S:
            tracker.offer(answers.popleft())
        self.track = tracker.track(frame)
        self._lap("track")
        estimate = self.filter.update(self.track)
        for hint in self.filter.hints():
            self.chains[hint.source].tracker.take_hint(hint)
        self._lap("filter")
        if tracker.request:
            landmarks = chain.detector.detect(tracker.request)
            self._lap("detect")
            answers.append(chain.solver.solve(landmarks))
            self._lap("solve")
        return estimate

    def _lap(self, stage: str) -> None:
        now = perf_counter()
        self.stage_ms[stage], self._lap_start = 1e3 * (now - self._lap_start), now
