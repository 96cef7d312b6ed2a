"""A bench without hardware: the real firmware and driver, and a rendered model on a crooked mount."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from lbc_pose.bench.plan import BenchSettings
from lbc_pose.bench.recorder import BenchRecorder
from lbc_pose.devices.gimbal import Gimbal, GimbalSettings, attitude_of
from lbc_pose.devices.gimbal_emulator import EmulatedBoard
from lbc_pose.errors import InputError
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import START_NS
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Scene
from lbc_pose.simulation.sensor import Sensor
from lbc_pose.simulation.world import EXACT

DISTANCE = 3.5  # ship lengths from the camera to the pivot: 1.54 m for a 44 cm model
ELEVATION = np.radians(6.0)
FRAME_PERIOD_S = 0.04
RESUME_GAP_NS = 10 * NS_PER_S


class SimulatedRig:
    """At full scale: a camera cannot tell a model from the ship. The sea stands in for a backdrop."""

    def __init__(self, ship: Ship, seed: int) -> None:
        random, scenario = np.random.default_rng([seed, 20]), Scenario(seed, visibility=1e9, world=EXACT)
        self.camera, self._ship = scenario.camera, ship
        self._renderer, self._sensor = RasterRenderer(ship, scenario), Sensor(scenario)
        midships = np.array(
            [np.mean(np.percentile(ship.mesh.vertices[:, 0], [0, 100])), 0.0, ship.waterline_z]
        )
        turn = exp_rotation(np.radians(random.uniform(-1, 1, 3) * (2.0, 1.0, 2.0)))
        self.platform_from_ship = Pose(turn, random.uniform(-0.01, 0.01, 3) * ship.length - midships)
        self.middle_zero = float(np.radians(random.uniform(-0.5, 0.5)))
        eye = DISTANCE * ship.length * np.array([-np.cos(ELEVATION), 0.0, np.sin(ELEVATION)])
        self.camera_from_base = Pose.looking_at(eye, np.zeros(3))

    def base_from_ship(self, axes: tuple[str, ...], angles: np.ndarray) -> Pose:
        turn = attitude_of(axes, angles + np.array([0.0, self.middle_zero, 0.0])).as_matrix()
        return Pose(turn, np.zeros(3)) @ self.platform_from_ship

    def frame(self, stamp_ns: int, axes: tuple[str, ...], angles: np.ndarray) -> Frame:
        scene = Scene(0.0, self.camera_from_base, ((self._ship, self.base_from_ship(axes, angles)),))
        image = self._sensor.expose(self._renderer.render(scene, self.camera), stamp_ns // 1000, 0.0)
        return Frame(stamp_ns, image, self.camera)


def record_simulated(
    rig: SimulatedRig, settings: BenchSettings, gimbal_settings: GimbalSettings
) -> Iterator[float]:
    """Yields the share done. Pictures follow the motors' coil currents, not what the firmware reports."""
    with closing(BenchRecorder(settings, rig.camera, gimbal_settings.axes)) as recorder:
        board, start_ns = EmulatedBoard(), max(START_NS, recorder.last_stamp_ns + RESUME_GAP_NS)

        def clock() -> int:
            return start_ns + round(board.seconds * 1e6) * 1000

        gimbal = Gimbal(gimbal_settings, board, clock)
        gimbal.read()
        gimbal.zero()
        while not recorder.finished:
            began = board.seconds
            if recorder.wants(clock()):
                steps = np.array(board.rotors)[list(gimbal_settings.motors)]
                angles = np.radians(steps / gimbal_settings.microsteps_per_degree)
                recorder.add_frame(rig.frame(clock(), gimbal_settings.axes, angles))
            if (joints := gimbal.read()) is None:
                raise InputError(gimbal.problem)
            recorder.add_joints(joints)
            gimbal.move_to(recorder.target)
            board.advance(began + FRAME_PERIOD_S - board.seconds)
            yield min(recorder.progress / recorder.plan.length, 1.0)
