"""Where a bag's /tf_static puts the sensors."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.messages import pose_from
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.measurements import ImuSample


class StaticTransforms:
    def __init__(self, messages: Iterable[Any], body_frame: str, notes: list[str]) -> None:
        self._links = {_name(link.child_frame_id): link for each in messages for link in each.transforms}
        self._body_frame, self._notes = body_frame, notes

    def between(self, target: str, source: str) -> Pose | None:
        """target_from_source, if links join the two."""
        above_target, above_source = self._ancestry(target), self._ancestry(source)
        for frame in (frame for frame in above_source if frame in above_target):
            to_target = self._joined(above_target[: above_target.index(frame)]).inverse()
            return to_target @ self._joined(above_source[: above_source.index(frame)])
        return None

    def camera_mounting(self, frame: str) -> Pose | None:
        """body_from_camera. Some drivers label images with the camera's link, whose z is up, not forward."""
        pose = self.between(self._body_frame, frame)
        if pose is None and _name(frame) in self._links:
            self._notes.append(f"/tf_static does not mount {frame} on {self._body_frame}")
        if pose is None or "optical" in frame:
            return pose
        is_link = pose.rotation[2, 2] > 0.5
        self._notes.append(
            f"in /tf_static, the camera is taken to look along {frame}'s {'x' if is_link else 'z'}"
        )
        return Pose(pose.rotation @ BODY_FROM_OPTICAL, pose.translation) if is_link else pose

    def imu_mounting(self, frame: str) -> Callable[[ImuSample], ImuSample]:
        """What turns that frame's samples into the aircraft's axes."""
        pose = self.between(self._body_frame, frame)
        if pose is None or np.allclose(pose.rotation, np.eye(3)):
            return lambda sample: sample
        self._notes.append(
            f"the IMU is turned from {frame} into {self._body_frame}, which live nodes do not do"
        )
        return partial(_turned, pose.rotation)

    def _ancestry(self, frame: str) -> list[str]:
        frames = [_name(frame)]
        while frames[-1] in self._links and frames[-1] not in frames[:-1]:  # a recorded tree may hold a loop
            frames.append(_name(self._links[frames[-1]].header.frame_id))
        return frames

    def _joined(self, frames: list[str]) -> Pose:
        pose = Pose.identity()
        for frame in frames:
            transform = self._links[frame].transform
            try:
                pose = pose_from(transform.translation, transform.rotation) @ pose
            except InputError as error:
                raise InputError(f"/tf_static, link to {frame}: {error}") from error
        return pose


def _turned(body_from_imu: np.ndarray, sample: ImuSample) -> ImuSample:
    attitude = None if sample.world_from_body is None else sample.world_from_body @ body_from_imu.T
    vectors = body_from_imu @ sample.angular_velocity, body_from_imu @ sample.specific_force
    return ImuSample(sample.stamp_ns, *vectors, attitude)


def _name(frame: str) -> str:
    return frame.lstrip("/")  # as tf2 reads ROS 1's names
