"""Turns landmarks and laser ranges into candidate poses."""

from typing import Any

from sensor_msgs.msg import PointCloud2

from lbc_pose.estimation.acquisition.solver import PoseSolver
from lbc_pose.geometry.warm_up import warm_up_geometry
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.messages.sensors import listen_to_ranges
from lbc_pose.nodes.messages.topics import CANDIDATES, LANDMARKS, check_silence_s
from lbc_pose.nodes.parameters.shared_settings import check_landmark_count
from lbc_pose.nodes.parameters.sources import SourceSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.perception.detector import Landmarks
from lbc_pose.ship.model import Ship


class PoseSolverNode(BaseNode):
    NAME, SETTINGS = "pose_solver", SourceSettings
    settings: SourceSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        warm_up_geometry()
        self._ship = Ship.load(self.settings.ship)
        laser = self.settings.laser_of_source(self.settings.load_laser())
        self._solver = PoseSolver(self._ship, laser)
        self._candidates = self.output(CANDIDATES)
        if laser:
            listen_to_ranges(self, laser, self._solver.add_range)
        self.listen(LANDMARKS, self._on_landmarks, check_silence_s(self.settings.rig))

    def _on_landmarks(self, message: PointCloud2) -> None:
        record = read_record(Landmarks, message)
        check_landmark_count(record.value.points, self._ship)
        self._candidates.publish(record_message(self._solver.solve(record.value), record.frame_id))


NODE = PoseSolverNode


def main() -> int:
    return run_node(NODE)
