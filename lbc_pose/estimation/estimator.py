"""The whole chain in one process: frames, ranges and IMU samples in, estimates out."""

from collections import deque
from time import perf_counter

from lbc_pose.estimation.filter import FilterSettings, PoseFilter
from lbc_pose.estimation.results import Candidates, Estimate, Track
from lbc_pose.estimation.solver import PoseSolver
from lbc_pose.estimation.tracker import Tracker, TrackerSettings
from lbc_pose.measurements import NS_PER_S, Frame, ImuSample, Laser, RangeReading
from lbc_pose.perception.detector import LandmarkDetector
from lbc_pose.ship.model import Ship

DETECTOR_DELAY_S = 0.02


class Estimator:
    """`laser` is None when none is fitted. Give measurements in the order of their stamps.

    It drives the same classes as the nodes do, in the same way: the networks' answer to one frame reaches the
    tracker with a later one, after `detector_delay_s` by the stamps.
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
        self.detector = LandmarkDetector(ship, threads, filter_settings.body_from_camera)
        self.solver = PoseSolver(ship, laser)
        self.tracker = Tracker(ship, laser, cues, tracker_settings or TrackerSettings())
        self.filter = PoseFilter(filter_settings)
        self.detector_delay_s = DETECTOR_DELAY_S
        self.track = Track(0, False, "no frame has been tracked yet")  # the last frame's, unfiltered
        self.stage_ms: dict[str, float] = {}  # of the stages that the last frame needed
        self._answers: deque[Candidates] = deque(maxlen=64)
        self._lap_start = 0.0

    def readings(self) -> dict[str, dict[str, int]]:
        """For each aiding sensor that was heard: how many readings were used, and why the rest were not."""
        tallies = {"laser": self.tracker.laser_tally, "imu": self.filter.imu_tally}
        return {sensor: tally.counts() for sensor, tally in tallies.items() if tally.heard}

    def add_range(self, reading: RangeReading) -> None:
        self.solver.add_range(reading)
        self.tracker.add_range(reading)

    def add_imu(self, sample: ImuSample) -> None:
        self.filter.add_imu(sample)

    def process(self, frame: Frame) -> Estimate:
        self.stage_ms, self._lap_start = {}, perf_counter()
        answers = self._answers
        while answers and abs(frame.stamp_ns - answers[0].stamp_ns) >= self.detector_delay_s * NS_PER_S:
            self.tracker.offer(answers.popleft())
        self.track = self.tracker.track(frame)
        self._lap("track")
        estimate = self.filter.update(self.track)
        self._lap("filter")
        if self.tracker.request:
            landmarks = self.detector.detect(self.tracker.request)
            self._lap("detect")
            answers.append(self.solver.solve(landmarks))
            self._lap("solve")
        return estimate

    def _lap(self, stage: str) -> None:
        now = perf_counter()
        self.stage_ms[stage], self._lap_start = 1e3 * (now - self._lap_start), now
