"""The whole chain in one process: frames, ranges and IMU samples in, estimates out."""

from time import perf_counter

from lbc_pose.estimation.filter import FilterSettings, PoseFilter
from lbc_pose.estimation.results import Estimate, Track
from lbc_pose.estimation.solver import PoseSolver
from lbc_pose.estimation.tracker import Tracker
from lbc_pose.measurements import Frame, ImuSample, Laser, RangeReading
from lbc_pose.perception.detector import LandmarkDetector
from lbc_pose.ship.model import Ship


class Estimator:
    """`laser` is None when none is fitted. Give measurements in the order of their stamps."""

    def __init__(
        self,
        ship: Ship,
        laser: Laser | None,
        threads: int = 2,
        filter_settings: FilterSettings | None = None,
        cues: str = "edges",
    ) -> None:
        self.detector = LandmarkDetector(ship, threads)
        self.solver = PoseSolver(ship, laser)
        self.tracker = Tracker(ship, laser, cues)
        self.filter = PoseFilter(filter_settings or FilterSettings())
        self.track = Track(0, False, "no frame has been tracked yet")  # the last frame's, unfiltered
        self.stage_ms: dict[str, float] = {}  # of the stages that the last frame needed
        self._lap_start = 0.0

    def add_range(self, reading: RangeReading) -> None:
        self.solver.add_range(reading)
        self.tracker.add_range(reading)

    def add_imu(self, sample: ImuSample) -> None:
        self.filter.add_imu(sample)

    def process(self, frame: Frame) -> Estimate:
        self.stage_ms, self._lap_start = {}, perf_counter()
        self.track = self.tracker.track(frame)
        self._lap("track")
        if self.tracker.wants_landmarks(frame.stamp_ns):
            landmarks = self.detector.detect(frame)
            self._lap("detect")
            self.tracker.offer(self.solver.solve(landmarks))
            self._lap("solve")
            self.track = self.tracker.conclude()
            self._lap("confirm")
        estimate = self.filter.update(self.track)
        self.tracker.seed(estimate)
        self._lap("filter")
        return estimate

    def _lap(self, stage: str) -> None:
        now = perf_counter()
        self.stage_ms[stage], self._lap_start = 1e3 * (now - self._lap_start), now
