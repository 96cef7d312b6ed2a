"""How the tracker takes a survey's sigmas."""

import math
from copy import copy
from dataclasses import replace

import numpy as np

from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.model import Ship
from lbc_pose.ship.survey import Survey


def as_surveyed[Settings: ModelSettings](ship: Ship, settings: Settings) -> tuple[Ship, Settings]:
    """The survey's sigmas hold, unless the user sets a shape's sigma other than the one it started from."""
    if not (survey := ship.survey):
        return ship, settings
    given = settings.shape_sigma(ship.length)
    if given == ModelSettings().shape_sigma(ship.length) or math.isclose(given, survey.shape_sigma):
        return ship, replace(settings, mesh_sigma=0.0, mesh_share_sigma=survey.shape_sigma / ship.length)
    ship, pieces = copy(ship), survey.selection(~survey.added)
    ship.survey = replace(pieces, covariances=0 * pieces.covariances, frame=0 * survey.frame)
    return ship, settings


def frame_covariance(survey: Survey, pose: Pose) -> np.ndarray:
    """Of the pose: the surveyed edges agree with each other better than with the spot."""
    by_frame = np.zeros((6, 4))
    by_frame[3:, :3], by_frame[:3, 3] = -pose.rotation, pose.translation
    return by_frame @ survey.frame @ by_frame.T
