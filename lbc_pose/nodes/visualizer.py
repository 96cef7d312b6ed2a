"""Publishes what RViz shows, away from the path to the pose. It reads images only for a viewer."""

from collections import deque
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from nav_msgs.msg import Odometry, Path
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from lbc_pose.estimation.results import Estimate
from lbc_pose.evaluation.report.overlay import draw_overlay
from lbc_pose.formats.messages import pose_from, stamp_ns_of
from lbc_pose.geometry.rotation import approach_direction
from lbc_pose.geometry.warm_up import warm_up_geometry
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import header, image_message, pose_message
from lbc_pose.nodes.messages.frames import FrameInput
from lbc_pose.nodes.messages.records import read_record
from lbc_pose.nodes.parameters.node_settings import VisualizerSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.ports import Output
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.ship.model import Ship

MAX_TRIANGLES = 20_000  # the largest are shown
PATH_STEP_NS, PATH_POSES = NS_PER_S // 2, 240
GLIDE_PATH_SHIP_LENGTHS = 10


class VisualizerNode(BaseNode):
    NAME, SETTINGS = "visualizer", VisualizerSettings
    settings: VisualizerSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        warm_up_geometry()
        self._ship = Ship.load(self.settings.ship)
        self._ship.visible(np.zeros((1, 3)), np.ones(3))  # so that no frame waits for the compiler
        self.output(topics.MARKERS).publish(
            MarkerArray(markers=[self._ship_marker(), self._glide_path_marker()])
        )
        self._paths, self._overlays = self.output(topics.PATH), self.output(topics.OVERLAY)
        self._path: deque[Any] = deque(maxlen=PATH_POSES)
        self._recent_frames: deque[Frame] = deque(maxlen=3)
        self._recent_estimates: deque[Estimate] = deque(maxlen=10)
        self._drawn_ns = 0
        self.listen(topics.AIRCRAFT_ODOMETRY, self._on_odometry)
        self._frames = FrameInput(self, self._on_frame)
        estimates = self.listen(topics.ESTIMATE, self._on_estimate)
        self._overlay_inputs = self._frames.info, self._frames.images, estimates

    def connect(self, local_outputs: list[Output], alone: bool = False) -> None:
        super().connect(local_outputs, alone)
        self.check()

    def check(self) -> None:
        for entry in self._overlay_inputs:
            if self._overlays.wanted and not entry.connected:
                entry.connect(self.local_outputs)
            elif entry.connected and not self._overlays.wanted:
                entry.disconnect()

    def _on_odometry(self, message: Odometry) -> None:
        since_ns = stamp_ns_of(message.header) - (stamp_ns_of(self._path[-1].header) if self._path else 0)
        if since_ns < 0:
            self._path.clear()
        if not 0 <= since_ns < PATH_STEP_NS:
            pose = pose_from(message.pose.pose.position, message.pose.pose.orientation)
            self._path.append(pose_message(pose, message.header))
            self._paths.publish(Path(header=message.header, poses=list(self._path)))

    def _on_frame(self, frame: Frame) -> None:
        self._recent_frames.append(frame)
        self._draw()

    def _on_estimate(self, message: PointCloud2) -> None:
        self._recent_estimates.append(read_record(Estimate, message).value)
        self._draw()

    def _draw(self) -> None:
        delay_ns = self.settings.camera_delay_ns
        estimates = {estimate.stamp_ns + delay_ns: estimate for estimate in self._recent_estimates}
        for frame in reversed(self._recent_frames):
            due = abs(frame.stamp_ns - self._drawn_ns) >= NS_PER_S / self.settings.overlay_rate
            if due and frame.stamp_ns in estimates:
                self._drawn_ns = frame.stamp_ns
                self._recent_frames.clear()
                canvas = draw_overlay(frame, self._ship, estimates[frame.stamp_ns])
                self._overlays.publish(image_message(canvas, header(frame.stamp_ns, self._frames.frame_id)))
                return

    def _ship_marker(self) -> Marker:
        mesh = self._ship.mesh
        corners = mesh.vertices[mesh.faces]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        shown = np.argsort(-areas)[:MAX_TRIANGLES]
        marker = self._marker(
            "ship", Marker.TRIANGLE_LIST, corners[shown].reshape(-1, 3), 1.0, (1.0, 1.0, 1.0)
        )
        marker.colors = [_colour(rgb) for rgb in np.repeat(mesh.colours[shown] / 255, 3, axis=0).tolist()]
        return marker

    def _glide_path_marker(self) -> Marker:
        slope, heading = np.radians([self.settings.glide_slope_deg, self.settings.centreline_deg])
        back = approach_direction(slope, -heading)
        ends = np.outer([0, GLIDE_PATH_SHIP_LENGTHS * self._ship.length], back)
        return self._marker("glide_path", Marker.LINE_STRIP, ends, self._ship.length / 300, (1.0, 0.8, 0.1))

    def _marker(self, name: str, kind: int, points: np.ndarray, scale: float, rgb: Any) -> Marker:
        marker = Marker(header=header(0, self.settings.ship_frame), ns=name, type=kind, frame_locked=True)
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]
        marker.scale.x = marker.scale.y = marker.scale.z = scale
        marker.color = _colour(rgb)
        return marker


def _colour(rgb: Any) -> ColorRGBA:
    return ColorRGBA(r=rgb[0], g=rgb[1], b=rgb[2], a=1.0)


NODE = VisualizerNode


def main() -> int:
    return run_node(NODE)
