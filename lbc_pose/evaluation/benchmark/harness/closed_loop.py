"""A landing in simulated time, wired as the nodes are. Frames go in, and MAVLink bytes fly the aircraft."""

from collections import deque

from lbc_pose.devices.autopilot.core import Autopilot
from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.estimation.deck.monitor import DeckMonitor, DeckSettings
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.guidance.glide_path import GuidanceSettings, LandingGuidance
from lbc_pose.estimation.rotorcraft.guidance import RotorcraftGuidance
from lbc_pose.estimation.rotorcraft.settings import RotorcraftSettings
from lbc_pose.evaluation.benchmark.harness.clips import Step
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.evaluation.ending import Landing
from lbc_pose.evaluation.referee import Referee
from lbc_pose.measurements import AircraftMotion, Frame, ImuSample, RangeReading
from lbc_pose.simulation.approach import START_NS, time_of
from lbc_pose.simulation.rotorcraft.airframe import DECK_LIMITS, DIMENSIONS
from lbc_pose.simulation.rotorcraft.controls import Controls
from lbc_pose.simulation.rotorcraft.mavlink import MavlinkEnd
from lbc_pose.simulation.rotorcraft.sortie import Sortie

TICK_NS, GUIDANCE_PERIOD_NS = 20_000_000, 40_000_000
FRAME_LATENCY_NS = 80_000_000  # from a frame's stamp to its estimate
LINK = AutopilotSettings("px4", send_spot="none", send_set_points=True, mavlink_imu=True, mavlink_motion=True)


def estimator_for(sortie: Sortie) -> Estimator:
    further = {source: camera.body_from_camera for source, camera in sortie.cameras.items() if source}
    settings = FilterSettings(body_from_camera=sortie.body_from_camera, further_cameras=further)
    return Estimator(sortie.ship, sortie.laser, threads=1, filter_settings=settings)


def step_of(sortie: Sortie, frame: Frame, index: int) -> Step:
    return Step(index, time_of(frame.stamp_ns), frame, (), (), sortie.truth(frame.stamp_ns))


class ClosedLoop:
    """`run` scores the poses. Only it and the referee read the truth."""

    def __init__(self, sortie: Sortie, estimator: Estimator, run: Run) -> None:
        self.sortie, self.now_ns, self.referee = sortie, START_NS, Referee(sortie)
        self._estimator, self._run, mounting = estimator, run, sortie.body_from_camera
        self._monitor = DeckMonitor(DeckSettings(**DECK_LIMITS, body_from_camera=mounting))
        self._landing = LandingGuidance(GuidanceSettings(body_from_camera=mounting))
        settings = RotorcraftSettings(**DIMENSIONS, body_from_camera=mounting)
        self._guidance = RotorcraftGuidance(sortie.ship, settings)
        self._controls = Controls(sortie)
        self._far_end = MavlinkEnd(self._controls)
        self.autopilot = Autopilot(LINK, self._far_end, lambda: self.now_ns)
        self._frames: deque[Frame] = deque()

    def tick(self) -> Landing | None:
        """None while the outcome is open."""
        self.now_ns += TICK_NS
        self._fly()
        for reading in self.autopilot.poll():
            if isinstance(reading, ImuSample):
                self._estimator.add_imu(reading)
                self._landing.add_imu(reading)
            elif isinstance(reading, AircraftMotion):
                self._monitor.add_motion(reading)
                self._guidance.add_motion(reading)
        while self._frames and self.now_ns - self._frames[0].stamp_ns >= FRAME_LATENCY_NS:
            self._see(self._frames.popleft())
        if self.now_ns % GUIDANCE_PERIOD_NS == 0:
            set_point = self._guidance.compute(self.now_ns)
            self.autopilot.steer(set_point)
            self.referee.add_set_point(set_point)
        return self.referee.watch(self.now_ns)

    def _fly(self) -> None:
        for measurement in self.sortie.advance(self.now_ns):
            if isinstance(measurement, Frame):
                self._frames.append(measurement)
            elif isinstance(measurement, RangeReading):
                self._estimator.add_range(measurement)
            else:
                self._far_end.sense(measurement)
        self._controls.tick(time_of(self.now_ns))
        self._far_end.tick(self.now_ns)

    def _see(self, frame: Frame) -> None:
        estimate = self._estimator.process(frame)
        self._run.add(step_of(self.sortie, frame, len(self._run.rows)), estimate)
        self.referee.add_estimate(estimate)
        self.autopilot.guide(estimate, self._landing.compute(estimate))
        self._guidance.add_estimate(estimate)
        if report := self._monitor.update(estimate):
            self._guidance.add_deck(report)
