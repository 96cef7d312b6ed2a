"""A rotorcraft's flight to a ship: what all its sensors measure, and the truth."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import attrgetter

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import AircraftMotion, Measurement
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import stamp_of, time_of
from lbc_pose.simulation.as_built import built_for_seed
from lbc_pose.simulation.flight import DeckMotion
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.rotorcraft.contact import Contact
from lbc_pose.simulation.rotorcraft.multirotor import Multirotor
from lbc_pose.simulation.rotorcraft.onboard import OnboardCamera
from lbc_pose.simulation.rotorcraft.pilot import Pilot
from lbc_pose.simulation.rotorcraft.scenario import RotorcraftScenario
from lbc_pose.simulation.rotorcraft.voyage import Voyage
from lbc_pose.simulation.scene import Renderer

LINK_DELAY = 0.04  # seconds until a set-point acts; so the flight is known for a frame's later rows
LASER = "the laser"
BY_STAMP = attrgetter("stamp_ns")


class Sortie(OnboardCamera):
    """The first camera's `Approach`, with the laser, the IMU and the autopilot. `cameras` has all, by source.

    If `scripted`, the pilot has flown it already: read `measurements` and `motions`. Otherwise it starts out
    keeping pace with the ship, and the caller flies it by `command` and `advance`.
    """

    def __init__(
        self,
        ship: Ship,
        scenario: RotorcraftScenario,
        renderer: Renderer | None = None,
        deck_motion: DeckMotion | None = None,
        built: Ship | None = None,
        scripted: bool = True,
    ) -> None:
        built = built or built_for_seed(ship, scenario.world, scenario.seed)
        renderer = renderer or RasterRenderer(ship, scenario)
        voyage = Voyage(ship, scenario, deck_motion)
        self.pilot = pilot = Pilot(ship, scenario, voyage)
        if scripted:
            scenario = replace(scenario, duration=min(pilot.duration, scenario.duration or np.inf))
        start, velocity = pilot.position(0.0), (pilot if scripted else voyage).velocity(0.0)
        aircraft = Multirotor(built, scenario, voyage, start, velocity, pilot.heading(0.0, start))
        super().__init__(ship, scenario, renderer, built, aircraft, voyage)
        self.cameras: dict[str, OnboardCamera] = {"": self} | {
            further.source: OnboardCamera(ship, scenario.seen_by(further), renderer, built, aircraft, voyage)
            for further in scenario.further_cameras
        }
        self._motion_times = self._times(scenario.motion_rate, 0.0)
        self._streams = self._timed_streams()
        self._last: dict[str, Measurement | AircraftMotion] = {}
        if scripted:
            pilot.fly(aircraft, self.frame_time(self.frame_count) + LINK_DELAY + abs(self.errors.laser_clock))

    def truth(self, stamp_ns: int, source: str = "") -> Pose:
        return self.cameras[source].truth(stamp_ns) if source else super().truth(stamp_ns)

    def contact(self, stamp_ns: int) -> Contact:
        return self.aircraft.state(time_of(stamp_ns)).contact

    def ship_from_body(self, stamp_ns: int) -> Pose:
        time = time_of(stamp_ns)
        return self.voyage.earth_from_ship(time).inverse() @ self.aircraft.state(time).earth_from_body

    def motions(self) -> Iterator[AircraftMotion]:
        navigation = self.aircraft.navigation
        for stamped in self._motion_times:
            state = self.aircraft.state(time := stamped - self.errors.imu_clock)
            attitude = navigation.believed(state.earth_from_body.rotation, time)
            yield AircraftMotion(stamp_of(stamped), attitude, state.velocity + navigation.velocity(time))

    def measurements(self, wanted: Callable[[int], bool] = lambda stamp_ns: True) -> Iterator[Measurement]:
        further = (camera.frames(wanted) for source, camera in self.cameras.items() if source)
        return heapq.merge(super().measurements(wanted), *further, key=BY_STAMP)

    def command(self, velocity: np.ndarray, heading: float) -> None:
        """East, north and up over the ground, and anticlockwise from east. It holds until the next."""
        self.aircraft.command(velocity, heading)

    def advance(self, stamp_ns: int) -> list[Measurement | AircraftMotion]:
        """Flies on, and gives what has been measured since the last call, in stamp order.

        A laser whose clock is far behind gives a reading only after the time in its stamp.
        """
        self.aircraft.fly_until(time_of(stamp_ns) + LINK_DELAY)
        due = []
        for sensor, (times, measurements) in self._streams.items():
            while times and stamp_of(times[0]) <= stamp_ns:
                times.popleft()
                self._last[sensor] = next(measurements)
                due.append(self._last[sensor])
        return sorted(due, key=BY_STAMP)

    def fail(self, sensor: str, frozen: bool = False) -> None:
        """LASER, or a camera by its source, falls silent for good. If `frozen`, it repeats itself instead."""
        times, _ = self._streams.pop(sensor)
        if frozen and (last := self._last.get(sensor)):
            self._streams[sensor] = times, (replace(last, stamp_ns=stamp_of(time)) for time in list(times))

    def _timed_streams(self) -> dict[str, tuple[deque[float], Iterator[Measurement | AircraftMotion]]]:
        """When each sensor's measurements are ready. They are made only when asked for."""
        scenario, late = self.scenario, max(-self.errors.laser_clock - LINK_DELAY + 1e-3, 0.0)
        laser_times = self._times(scenario.laser_rate if self.laser else 0.0, self._laser_phase) + late
        streams: dict[str, tuple[Iterable[float], Iterator[Measurement | AircraftMotion]]] = {
            "the IMU": (self._times(scenario.imu_rate, 0.0), self.imu_samples()),
            "the navigation": (self._motion_times, self.motions()),
            LASER: (laser_times, self.ranges()),
            **{
                source: (map(each.frame_time, range(each.frame_count)), each.frames())
                for source, each in self.cameras.items()
            },
        }
        return {sensor: (deque(times), measurements) for sensor, (times, measurements) in streams.items()}
