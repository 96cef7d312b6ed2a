"""What stands in for the sensors, a recording or the simulator, and the laser that goes with it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_laser
from lbc_pose.measurements import Laser
from lbc_pose.nodes.parameters.rig_settings import RigSettings, further_inputs
from lbc_pose.nodes.parameters.shared_settings import ShipSettings
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import BODY_FRAME, RecordingOptions
from lbc_pose.settings import setting
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.rotorcraft.scenario import ROTORCRAFT_SCENARIOS, for_landing
from lbc_pose.simulation.scenario import SCENARIOS, Scenario
from lbc_pose.simulation.world import WORLD_HELP, WORLDS

SIMULATED_IMU_RATE = 50.0
CLOSED_LOOP = "rotorcraft"
GRAPH_SCENARIOS = {**SCENARIOS, CLOSED_LOOP: ROTORCRAFT_SCENARIOS[CLOSED_LOOP]}


@dataclass(frozen=True)
class SourceSettings(ShipSettings, RigSettings):
    laser: Path | None = setting(None, "The laser's calibration file; empty for none, or the recording's own")
    calibration: Path | None = setting(None, "The camera's calibration file; empty for the recording's own")
    recording: Path | None = setting(None, "Bag or sequence folder to play in place of the sensors")
    bag_image_topic: str = setting("", "The recording's image topic, where it has several")
    bag_range_topic: str = setting("", "The recording's range topic, where it has several")
    bag_imu_topic: str = setting("", "The recording's IMU topic, where it has several")
    scenario: str = setting(
        "", "Simulated approach to play in place of the sensors", choices=("", *GRAPH_SCENARIOS)
    )
    world: str = setting("ordinary", WORLD_HELP, choices=WORLDS)
    seed: int = setting(0, "Seed of the simulated approach", 0, 2**31)
    frames: int = setting(0, "End the simulated approach after this many frames; 0 flies all of it", 0, 10**7)
    speed: float = setting(1.0, "Playback speed; any but 1 needs use_sim_time", 0.01, 100)

    @property
    def plays(self) -> bool:
        if self.recording and self.scenario:
            raise InputError("give either recording or scenario, not both")
        return bool(self.recording or self.scenario)

    def open_source(self, further: Mapping[str, Mapping[str, Any]] | None = None) -> Any:
        """A `Recording` or an `Approach`. `further` are a configuration's cameras, in place of `rig`."""
        if self.recording:
            cameras = (
                {name: vars(each) for name, each in self.further.items()} if further is None else further
            )
            options = RecordingOptions(
                camera=self.calibration,
                laser=self.laser,
                image_topic=self.bag_image_topic or None,
                range_topic=self.bag_range_topic or None,
                imu_topic=self.bag_imu_topic or None,
                body_frame=getattr(self, "body_frame", BODY_FRAME),
                use_further_cameras=further is not None or bool(self.rig),
                further_cameras=further_inputs(cameras),
            )
            return open_recording(self.recording, options)
        if self.scenario == CLOSED_LOOP:
            raise InputError(
                f"{CLOSED_LOOP} is a closed loop: run the simulation graph with scenario:={CLOSED_LOOP}"
            )
        from lbc_pose.simulation.approach import Approach  # only simulations pay for the renderer

        ship = Ship.load(self.ship)
        return Approach(ship, self._scenario().fitted_to(ship))

    def open_sortie(self) -> Any:
        """A `Sortie` to fly."""
        from lbc_pose.simulation.rotorcraft.sortie import Sortie

        ship, scenario = Ship.load(self.ship), ROTORCRAFT_SCENARIOS[CLOSED_LOOP]
        scenario = replace(scenario, seed=self.seed, world=WORLDS[self.world], laser=self.load_laser())
        return Sortie(ship, for_landing(scenario, ship), scripted=False)

    def load_laser(self) -> Laser | None:
        if self.laser:
            return read_laser(self.laser)
        if self.recording:
            return self.open_source().laser
        return GRAPH_SCENARIOS[self.scenario].laser if self.scenario else None

    def _scenario(self) -> Scenario:
        return replace(
            GRAPH_SCENARIOS[self.scenario],
            seed=self.seed,
            world=WORLDS[self.world],
            max_frames=self.frames or None,
            imu_rate=SIMULATED_IMU_RATE,
            laser=self.load_laser(),
        )
