"""A pilot who sees the truth, flies a set route, and keeps the ship in the first camera's view."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from lbc_pose.geometry.rotation import approach_direction
from lbc_pose.measurements import GRAVITY
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.rotorcraft.airframe import STANDING_HEIGHT
from lbc_pose.simulation.rotorcraft.multirotor import Multirotor, drag
from lbc_pose.simulation.rotorcraft.scenario import RotorcraftScenario
from lbc_pose.simulation.rotorcraft.voyage import Voyage
from lbc_pose.simulation.site import UP

CLOSING, CIRCLING, MANOEUVRING, SINKING = 6.5, 5.0, 2.5, 2.8  # mean speeds
CLEARANCE = 5.0  # metres from the ship's stern, side and top
HOVER_SLOPE, SLOPES = np.radians(36.0), np.radians([15.0, 42.0])
VIEW_MARGIN = np.radians(10.0)  # from the spot to the image's top, at the start
HOLD_HEIGHT = 4.0
LOOK_AHEAD = 3.0  # the nose points this far forward of the spot, and so at the bow when overhead
RIDING_HEIGHTS = (2.0, 6.0)  # below the first the pilot moves with the deck, above the second not at all
PERIOD, GAIN, DAMPING = 0.1, 1.8, 0.6
LEAD = np.array([0.55, 0.55, 0.3])  # seconds by which the pilot anticipates the aircraft's lag


class Pilot:
    """`legs` has the time at which each leg of the route ends."""

    def __init__(self, ship: Ship, scenario: RotorcraftScenario, voyage: Voyage) -> None:
        self._voyage = voyage
        drawn = np.random.default_rng([scenario.seed, 33]).uniform(-180, 180)
        bearing = np.radians(drawn if scenario.off_centreline is None else scenario.off_centreline)
        slope = self._slope_for(scenario, bearing) if scenario.slope is None else np.radians(scenario.slope)
        route = _route(ship, scenario.start_range, slope, bearing)
        times = np.cumsum([seconds for _, seconds, _ in route])
        self.legs = {name: float(time) for (name, _, _), time in zip(route, times, strict=True)}
        self.duration = float(times[-1])
        self._places = PchipInterpolator(times, [place for _, _, place in route])

    def position(self, time: float) -> np.ndarray:
        """Where the aircraft should be, in the earth frame."""
        distance, bearing, height = self._places(min(time, self.duration))
        calm = self._voyage.earth_from_calm_ship(time)
        swell = self._voyage.earth_from_ship(time).translation - calm.translation
        place = distance * approach_direction(0.0, bearing) + (height + STANDING_HEIGHT) * UP
        return calm.apply(place) + np.interp(height, RIDING_HEIGHTS, (1, 0)) * swell

    def velocity(self, time: float) -> np.ndarray:
        return (self.position(time + PERIOD) - self.position(time)) / PERIOD

    def heading(self, time: float, position: np.ndarray) -> float:
        east, north, _ = self._voyage.earth_from_calm_ship(time).apply(LOOK_AHEAD * np.eye(3)[0]) - position
        return float(np.arctan2(north, east))

    def fly(self, aircraft: Multirotor, until: float) -> None:
        while (time := aircraft.flown) < until:
            state = aircraft.state(time)
            position, slip = state.earth_from_body.translation, self.velocity(time) - state.velocity
            ahead = np.append(self.velocity(time + LEAD[0])[:2], self.velocity(time + LEAD[2])[2])
            correction = GAIN * (self.position(time) - position) + DAMPING * slip
            aircraft.command(ahead + correction, self.heading(time, position))
            aircraft.fly_until(time + PERIOD)

    def _slope_for(self, scenario: RotorcraftScenario, bearing: float) -> float:
        """Steep enough to see the spot with the nose as far down as the drag will put it."""
        nose = self._voyage.earth_from_calm_ship(0.0).rotation @ -approach_direction(0.0, bearing)
        airspeed = self._voyage.velocity(0.0) + CLOSING * nose - self._voyage.wind
        nose_down = np.arctan(-drag(airspeed) @ nose / GRAVITY)
        top = np.arctan(scenario.camera.field[1]) - np.arcsin(scenario.body_from_camera.rotation[2, 2])
        return float(np.clip(top + nose_down + VIEW_MARGIN, *SLOPES))


def _route(ship: Ship, start_range: float, slope: float, bearing: float) -> list[tuple[str, float, tuple]]:
    """Each leg's name and seconds, and its end: distance from the spot, bearing, and the feet's height."""
    low, high = ship.mesh.vertices.min(axis=0), ship.mesh.vertices.max(axis=0)
    side = np.copysign(np.pi / 2, bearing)
    astern, abeam = CLEARANCE - low[0], CLEARANCE + (high[1] if side > 0 else -low[1])
    hover = astern * np.tan(HOVER_SLOPE)
    far, start_height = start_range * np.cos(slope), start_range * np.sin(slope)
    near = min(2.2 * astern, (far + astern) / 2)
    circuit = max(
        near * np.tan((slope + HOVER_SLOPE) / 2), (high[2] + CLEARANCE) * (abs(bearing) > np.pi / 3)
    )
    beside = max(abeam * np.tan(HOVER_SLOPE), HOLD_HEIGHT)
    closing = max(abs(far - near) / CLOSING, abs(start_height - circuit) / SINKING, 2.0)
    circling = np.hypot(0.75 * bearing * (near + astern) / 2, near - astern) / CIRCLING + 2
    return [
        ("start", 0.0, (far, bearing, start_height)),
        ("close", closing, (near, 0.75 * bearing, circuit)),
        ("come astern", max(circling, (circuit - hover) / SINKING + 2), (astern, 0.0, hover)),
        ("hover astern", 2.0, (astern, 0.0, hover)),
        ("move alongside", np.hypot(astern, abeam) / MANOEUVRING, (abeam, side, beside)),
        ("hover alongside", 1.0, (abeam, side, beside)),
        ("cross", abeam / MANOEUVRING + 1, (0.0, side, HOLD_HEIGHT)),
        ("hold", 2.0, (0.0, side, HOLD_HEIGHT)),
        ("descend", 4.5, (0.0, side, 0.4)),
        ("touch down", 2.0, (0.0, side, -0.5)),
        ("sit", 2.0, (0.0, side, -1.0)),
        ("lift off", 0.6, (0.0, side, 0.8)),
        ("climb", 3.0, (0.0, side, HOLD_HEIGHT)),
    ]
