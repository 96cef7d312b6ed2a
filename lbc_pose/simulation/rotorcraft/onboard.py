"""One camera, fixed to the airframe."""

from dataclasses import dataclass, replace

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.equipment import EquipmentErrors
from lbc_pose.simulation.rotorcraft.airframe import SOLIDS, Legs
from lbc_pose.simulation.rotorcraft.multirotor import Multirotor
from lbc_pose.simulation.rotorcraft.voyage import Voyage
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Renderer, Scene

LONGEST = 600.0  # seconds, for a flight that is given no duration


@dataclass(eq=False)
class _Mount:
    """A `Trajectory`."""

    aircraft: Multirotor
    voyage: Voyage
    body_from_camera: Pose  # the true one
    crookedness: np.ndarray  # the rotation from the stated mounting to the true one
    duration: float

    def world_from_ship(self, time: float) -> Pose:
        return self.voyage.earth_from_world(time).inverse() @ self.voyage.earth_from_ship(time)

    def world_from_body(self, time: float) -> Pose:
        return self.voyage.earth_from_world(time).inverse() @ self.aircraft.state(time).earth_from_body

    def camera_from_world(self, time: float) -> Pose:
        return (self.world_from_body(time) @ self.body_from_camera).inverse()

    def inertial(self, time: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The attitude is the autopilot's, in the earth frame."""
        turn, force = self.aircraft.inertial(time)
        attitude = self.aircraft.navigation.believed(self.aircraft.state(time).earth_from_body.rotation, time)
        return turn @ self.crookedness, force @ self.crookedness, attitude @ self.crookedness


class OnboardCamera(Approach):
    """`body_from_camera` is the mounting as stated, and `true_body_from_camera` as it is."""

    def __init__(
        self,
        ship: Ship,
        scenario: Scenario,
        renderer: Renderer,
        built: Ship,
        aircraft: Multirotor,
        voyage: Voyage,
    ) -> None:
        self.aircraft, self.voyage = aircraft, voyage
        self.body_from_camera = stated = scenario.body_from_camera
        crookedness = exp_rotation(EquipmentErrors.of(scenario).mounting)
        self.true_body_from_camera = true = Pose(crookedness @ stated.rotation, stated.translation)
        self._mount = _Mount(aircraft, voyage, true, crookedness, scenario.duration or LONGEST)
        super().__init__(ship, scenario, renderer, built=built, flight=self._mount)
        self.legs = Legs(self.errors.camera, true)
        self._phase = scenario.camera_rng(34).random() if scenario.source else 0.0

    def frame_time(self, index: int) -> float:
        return (index + self._phase) / self.frame_rate

    def _render(self, scene: Scene) -> np.ndarray:
        world_from_body = self._mount.world_from_body(scene.time)
        solids = tuple((world_from_body.apply(corners), opacity) for corners, opacity in SOLIDS)
        rendering = super()._render(replace(scene, sailed=self.voyage.speed * scene.time, aircraft=solids))
        self.legs.draw(rendering)
        return rendering
