"""Runs each of the tracker's kernels once, on spares, so that no frame waits for the compiler."""

from dataclasses import replace

import numpy as np

from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.fitting.assessment import median_residual
from lbc_pose.estimation.fitting.fit import Fitter
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.estimation.integrity.identity import Sighting
from lbc_pose.estimation.results import CAMERA_TERMS, LastingError
from lbc_pose.estimation.sensors.ranging import Ranging
from lbc_pose.estimation.tracking.course import Course
from lbc_pose.estimation.tracking.follower import Follower
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.warm_up import warm_up_geometry
from lbc_pose.measurements import Frame, Laser, RangeReading
from lbc_pose.ship.model import Ship


def warm_up(ship: Ship) -> None:
    warm_up_geometry()
    ship.visible(np.zeros((1, 3)), np.ones(3))
    frame = Frame(0, np.zeros((64, 64), np.uint8), Camera.pinhole(64, 64, 64.0))
    pose = Pose.looking_at(ship.length * np.array([-2.0, 0.1, 0.5]), np.zeros(3))
    model = Model(ModelSettings(), ship.length)
    model.use(frame.camera)
    fitter = Fitter(model, [EdgeCue()])
    fit = Follower(ship, fitter).acquire(frame, pose)
    variances, course = fitter.errors(fit).variances, Course(frame, fit, fitter)
    model.learn(fit.solution, fit.factor, variances, 1.0, 0.0)
    model.report(fit.solution, variances, np.zeros((len(CAMERA_TERMS), 2)))
    Sighting(ship, np.empty((0, 4)), frame.camera, 0.0).count(pose)
    median_residual(fit.search.lines, fit.misfits)
    course.appearance.lost_share(fit)
    course.extend(replace(frame, stamp_ns=1), fit, fit.pose)
    ranging = Ranging(ship, Laser(), ModelSettings(), 0.0)
    ranging.add(RangeReading(0, 1.0))
    ranging.follow(course, 0.0, 0.0, learn=True)
    ranging.add_to(LastingError(np.zeros((6, 6)), np.zeros((0, 4, 6))), pose)
    frame.camera.sees(pose.translation)
