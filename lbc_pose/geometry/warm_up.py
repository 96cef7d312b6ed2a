"""Runs each of the poses' and cameras' kernels once, so that no frame waits for the compiler."""

from dataclasses import replace

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose


def warm_up_geometry() -> None:
    camera = replace(Camera.pinhole(64, 64, 64.0), distortion=(0.1, 0.0, 0.0, 0.0, 0.0))
    camera.unproject(camera.project(np.ones((1, 3))))
    Pose.identity().interpolate(Pose.identity(), 0.5)
