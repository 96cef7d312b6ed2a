"""Reads the keyframes' edges and adjusts the ship to them, in turns, each finding more of the right edges."""

from copy import copy
from dataclasses import replace

import numpy as np
from tqdm import trange

from lbc_pose.errors import InputError
from lbc_pose.estimation.fitting.surveyed import as_surveyed
from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.ship.model import Ship
from lbc_pose.ship.survey import Survey
from lbc_pose.survey.bundle import Bundle
from lbc_pose.survey.keyframes import Keyframe, Keyframes
from lbc_pose.survey.markings import with_markings
from lbc_pose.survey.pieces import Stretches, blank_survey, on_trial
from lbc_pose.survey.readings import read_edges

ROUNDS, MARKINGS_ROUND = 3, 1
FEWEST_KEYFRAMES = 10
MARKING_VIEWS, MARKING_SPACING = 12, 0.5  # in the terms of `Keyframe.place`


def survey_ship(ship: Ship, keyframes: Keyframes, settings: ModelSettings) -> Survey:
    """An earlier survey of `ship` is the prior, unless the settings set its sigmas aside."""
    ship, settings = as_surveyed(copy(ship), settings)
    earlier = ship.survey if ship.survey and ship.survey.seen.any() else None
    before = survey = earlier or blank_survey(ship, settings.shape_sigma(ship.length))
    for number in trange(ROUNDS, unit="round", disable=None, leave=False):
        if number == MARKINGS_ROUND:
            for keyframe in _closest_views(keyframes.kept):
                survey = with_markings(survey, ship, keyframe)
            before = before.followed_by(survey.selection(np.arange(len(before.ends), len(survey.ends))))
        ship.survey, stretches = on_trial(survey), Stretches.of(before, ship)
        readings = [
            found
            for keyframe, share in zip(keyframes.kept, keyframes.shares, strict=True)
            if (found := read_edges(ship, settings, keyframe, share, stretches.of_piece))
        ]
        if len(readings) < FEWEST_KEYFRAMES:
            raise InputError(
                f"only {len(readings)} views show the ship's edges with a valid pose, and a survey needs "
                f"{FEWEST_KEYFRAMES}, or about 2 s: `lbc-pose replay` tells why poses are not valid"
            )
        bundle = Bundle(before, stretches, readings)
        survey = bundle.survey() if number == ROUNDS - 1 else replace(survey, offsets=bundle.offsets())
    return survey.selection(survey.kept | ~survey.added)


def _closest_views(keyframes: list[Keyframe]) -> list[Keyframe]:
    chosen: list[Keyframe] = []
    for keyframe in sorted(keyframes, key=lambda each: each.pose.distance / each.camera.fx):
        if all(np.linalg.norm(keyframe.place - other.place) > MARKING_SPACING for other in chosen):
            chosen.append(keyframe)
    return chosen[:MARKING_VIEWS]
