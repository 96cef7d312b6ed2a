"""A multirotor that tilts to accelerate, is pushed about by the air, and can stand on a moving deck."""

import math
from typing import NamedTuple

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import euler_of, exp_rotation, log_rotation
from lbc_pose.measurements import GRAVITY
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.rotorcraft.air import Air
from lbc_pose.simulation.rotorcraft.autopilot import Autopilot, attitude_along
from lbc_pose.simulation.rotorcraft.contact import Contact, contact_of, resting_pose
from lbc_pose.simulation.rotorcraft.navigation import NavigationErrors
from lbc_pose.simulation.rotorcraft.voyage import Voyage
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.site import UP

STEP = 0.01  # seconds
ROTOR_DRAG, BODY_DRAG = 0.08, 0.004  # accelerations, for each m/s of airspeed and for its square
MOTOR_LAG = 0.08  # seconds
ATTITUDE_RATE, LEG_RATE = 10.0, 25.0  # radians a second: natural frequencies, critically damped
GUST_TORQUE = 0.25  # rad/s² for each m/s by which the air differs from the mean wind
LIFT_OFF = 0.2  # m/s: it leaves the deck when asked to climb this much faster than both deck and ground


class State(NamedTuple):
    """At the start of a step, in the earth frame. `turn` and `acceleration` hold throughout the step."""

    earth_from_body: Pose
    velocity: np.ndarray
    turn: np.ndarray
    acceleration: np.ndarray
    contact: Contact


class Touch(NamedTuple):
    time: float
    contact: Contact
    place: np.ndarray  # of the body's origin, in the ship frame
    velocity: np.ndarray  # against the ship, along its axes


def drag(airspeed: np.ndarray) -> np.ndarray:
    return -(ROTOR_DRAG + BODY_DRAG * math.hypot(*airspeed)) * airspeed


class Multirotor:
    """It keeps its whole past. After a strike or a ditching it stays where it is, against the ship."""

    def __init__(
        self,
        built: Ship,
        scenario: Scenario,
        voyage: Voyage,
        position: np.ndarray,
        velocity: np.ndarray,
        heading: float,
    ) -> None:
        self._built, self._voyage = built, voyage
        self._air = Air(built, voyage, np.random.default_rng([scenario.seed, 32]))
        self.navigation = NavigationErrors(scenario)
        steady = drag(velocity - voyage.wind)
        self._autopilot = Autopilot(velocity, heading, steady)
        self._thrust = math.hypot(*(GRAVITY * UP - steady))
        self._rest = Pose.identity()  # ship_from_body, unless airborne
        earth_from_body = Pose(attitude_along(GRAVITY * UP - steady, heading), position)
        self._states = [State(earth_from_body, velocity, np.zeros(3), np.zeros(3), Contact.AIRBORNE)]
        self.touches: list[Touch] = []

    @property
    def flown(self) -> float:
        """The time up to which the flight is settled."""
        return (len(self._states) - 1) * STEP

    def command(self, velocity: np.ndarray, heading: float) -> None:
        if not np.isfinite([*velocity, heading]).all():
            raise InputError("a set-point must be finite")
        self._autopilot.velocity, self._autopilot.heading = np.array(velocity, float), heading

    def fly_until(self, time: float) -> None:
        while self.flown < time - 1e-9:
            self._states.append(self._next())

    def state(self, time: float) -> State:
        """At any time that has been flown. Before the start, the flight was steady."""
        if time > self.flown + 1e-9:
            raise ValueError(f"the aircraft has flown until {self.flown:.2f} s, not {time:.2f} s")
        index = max(int(time / STEP + 1e-6), 0)
        return _moved(self._states[index], time - index * STEP)

    def inertial(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Angular velocity and specific force in the body frame, as means over one step around `time`."""
        before, now, after = (self.state(time + offset) for offset in (-STEP / 2, 0.0, STEP / 2))
        turn = log_rotation(before.earth_from_body.rotation.T @ after.earth_from_body.rotation) / STEP
        force = (after.velocity - before.velocity) / STEP + GRAVITY * UP
        return turn, force @ now.earth_from_body.rotation

    def _next(self) -> State:
        time, state = self.flown + STEP, _moved(self._states[-1], STEP)
        earth_from_ship = self._voyage.earth_from_ship(time)
        ship_from_earth = earth_from_ship.inverse()
        air = self._air.step(time, STEP, state.earth_from_body.translation, ship_from_earth)
        contact = self._contact(time, state, earth_from_ship)
        if contact is Contact.AIRBORNE:
            acceleration, spin_up = self._flying(time, state, air)
        else:
            acceleration, spin_up = self._standing(time, state, earth_from_ship)
        return state._replace(turn=state.turn + STEP * spin_up, acceleration=acceleration, contact=contact)

    def _contact(self, time: float, state: State, earth_from_ship: Pose) -> Contact:
        if state.contact in (Contact.STRUCK_SHIP, Contact.IN_SEA):
            return state.contact
        ship_from_body = earth_from_ship.inverse() @ state.earth_from_body
        above_spot = state.earth_from_body.translation[2] - earth_from_ship.translation[2]
        contact: Contact = state.contact
        if contact is Contact.AIRBORNE:
            contact = contact_of(self._built, ship_from_body, above_spot - self._built.waterline_z)
        if contact is Contact.AIRBORNE:
            return contact
        deck_velocity = self._voyage.velocity_of(ship_from_body.translation, time)
        relative = (state.velocity - deck_velocity) @ earth_from_ship.rotation
        climbing = self._autopilot.velocity[2] > max(deck_velocity[2], 0.0) + LIFT_OFF
        # The legs must have stopped its fall before the rotors can lift it again.
        if contact is Contact.WHEELS_DOWN and climbing and relative[2] > -LIFT_OFF / 2:
            return Contact.AIRBORNE
        if state.contact is Contact.AIRBORNE:
            self.touches.append(Touch(time, contact, ship_from_body.translation, relative))
            landed = contact is Contact.WHEELS_DOWN
            self._rest = resting_pose(self._built, ship_from_body) if landed else ship_from_body
        return contact

    def _flying(self, time: float, state: State, air: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rotation, believed = state.earth_from_body.rotation, state.velocity + self.navigation.velocity(time)
        attitude, thrust = self._autopilot.steer(believed, self.navigation.turn(time)[2], STEP)
        self._thrust += (thrust - self._thrust) * STEP / MOTOR_LAG
        east, north, _ = air - self._voyage.wind
        return (
            self._thrust * rotation[:, 2] - GRAVITY * UP + drag(state.velocity - air),
            _spring(ATTITUDE_RATE, log_rotation(attitude @ rotation.T), -state.turn)
            + GUST_TORQUE * np.array([-north, east, 0.0]),
        )

    def _standing(self, time: float, state: State, earth_from_ship: Pose) -> tuple[np.ndarray, np.ndarray]:
        """The legs are stiff springs that do not slip."""
        rest, later = earth_from_ship @ self._rest, self._voyage.earth_from_ship(time + STEP) @ self._rest
        self._autopilot.idle(euler_of(rest.rotation)[2] + self.navigation.turn(time)[2])
        offset, rates = rest.minus(state.earth_from_body), later.minus(rest) / STEP
        pull = _spring(LEG_RATE, offset, rates - np.append(state.velocity, state.turn))
        return pull[:3], pull[3:]


def _spring(rate: float, offset: np.ndarray, offset_rate: np.ndarray) -> np.ndarray:
    return rate * (rate * offset + 2 * offset_rate)


def _moved(state: State, seconds: float) -> State:
    pose, velocity = state.earth_from_body, state.velocity + seconds * state.acceleration
    position = pose.translation + seconds / 2 * (state.velocity + velocity)
    return state._replace(
        earth_from_body=Pose(exp_rotation(seconds * state.turn) @ pose.rotation, position), velocity=velocity
    )
