"""Finds straight edges on the ship's surfaces that its mesh lacks. Other views test whether they last."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from lbc_pose.perception.pixels import with_channel_axis
from lbc_pose.ship.edges import CREASE_COSINE, PAINT_STEP
from lbc_pose.ship.model import Ship
from lbc_pose.ship.survey import PIECE, Survey
from lbc_pose.ship.views import SHORTEST_ADDED, build_view
from lbc_pose.survey.keyframes import Keyframe
from lbc_pose.survey.pieces import shape_sigmas

LONGEST_STEPS = 40
CLEAR_STEPS = 3.5  # to each side, where the mesh must be plain and no known marking may lie
PLACE_STEPS = 2.0  # the sigma of where one frame puts it
GRAZING, UPRIGHT = 0.25, 0.5  # sines: of a view on a surface, and of an edge from the vertical
MOST_FROM_ONE_VIEW, MOST_ADDED = 80, 2000


def with_markings(survey: Survey, ship: Ship, keyframe: Keyframe) -> Survey:
    step, eye = build_view(ship, keyframe.camera, keyframe.pose).step, keyframe.pose.viewpoint
    pixels = _segments(keyframe, step)
    ends, normals = _on_plain_surfaces(
        pixels[~_known(survey, ship, keyframe, pixels, step)], ship, keyframe, step
    )
    sights = ends.mean(axis=1) - eye
    reaches = np.linalg.norm(sights, axis=1, keepdims=True)
    facing, across = np.abs(np.vecdot(sights / reaches, normals)), np.cross(ends[:, 1] - ends[:, 0], sights)
    # What stands on a deck gets laid flat on it. A pitching ship gives that away, but not of an upright edge.
    testable = (facing > GRAZING) | (np.abs(across[:, 2]) > UPRIGHT * np.linalg.norm(across, axis=1))
    new = np.flatnonzero(testable)[: min(MOST_FROM_ONE_VIEW, MOST_ADDED - survey.added.sum())]

    # The surface is as uncertain as the shape, and a shallow view makes much more of that in depth.
    depths = shape_sigmas(ends.mean(axis=1), survey, ship.length) / np.maximum(facing, 0.02)
    along, aside = depths[:, None] * sights / reaches, PLACE_STEPS * step * reaches / keyframe.camera.fx
    covariances = along[..., None] * along[:, None] + aside[..., None] ** 2 * np.eye(3)
    given = {"ends": ends[new], "normals": normals[new, None], "covariances": covariances[new]}
    given |= {"sharp": np.array(True), "added": np.array(True), "lines": survey.lines.max() + 1 + new}
    pieces: dict[str, Any] = {
        name: np.full((len(new), *shape), given.get(name, 0), kind) for name, (shape, kind) in PIECE.items()
    }
    return survey.followed_by(replace(survey, **pieces))


def _on_plain_surfaces(
    pixels: np.ndarray, ship: Ship, keyframe: Keyframe, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """The ends on the mesh, and its normal, of the segments that have none of its own edges near them."""
    spans, eye = pixels[:, 1] - pixels[:, 0], keyframe.pose.viewpoint
    aside = CLEAR_STEPS * step * spans[:, ::-1] * (1, -1) / np.linalg.norm(spans, axis=1, keepdims=True)
    line = np.concatenate([pixels, pixels.mean(axis=1, keepdims=True)], axis=1)
    probes = np.concatenate([line + side * aside[:, None] for side in (0, -1, -0.5, 0.5, 1)], axis=1)
    rays = keyframe.camera.unproject(probes.reshape(-1, 2)) @ keyframe.pose.rotation
    depths, faces = (each.reshape(probes.shape[:2]) for each in ship.rays.cast(eye, rays))
    points = eye + np.where(faces < 0, 0, depths)[..., None] * rays.reshape(*faces.shape, 3)
    normals, colours = ship.mesh.normals[faces], ship.mesh.colours[faces].astype(int)
    plain = (
        (faces >= 0)
        & (points[..., 2] > ship.edges.lowest_z)
        & (np.abs(np.vecdot(normals, normals[:, :1])) > CREASE_COSINE)
        & (np.abs(colours - colours[:, :1]).max(axis=2) <= PAINT_STEP)
        & (np.abs(np.vecdot(points - points[:, :1], normals[:, :1])) <= depths * step / keyframe.camera.fx)
    ).all(axis=1)
    return points[plain, :2], normals[plain, 0]


def _segments(keyframe: Keyframe, step: int) -> np.ndarray:
    """(n, 2, 2) pixels, of the longest lines first. Each runs with the lighter side on the same hand."""
    grey: np.ndarray = with_channel_axis(keyframe.pixels).mean(axis=2, dtype=np.float32)
    grey = cv2.resize(grey, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    grey = np.clip(grey * (240 / max(float(np.percentile(grey, 99.5)), 1.0)), 0, 255).astype(np.uint8)
    found = cv2.createLineSegmentDetector().detect(grey)[0]
    ends = np.empty((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    cuts = [
        np.linspace(ends[i, 0], ends[i, 1], 2 + int(lengths[i] / LONGEST_STEPS))
        for i in np.argsort(-lengths)
        if lengths[i] >= SHORTEST_ADDED
    ]
    pairs = np.array([pair for each in cuts for pair in pairwise(each)]).reshape(-1, 2, 2)
    return np.asarray((pairs + 0.5) * step - 0.5 + keyframe.corner)


def _known(survey: Survey, ship: Ship, keyframe: Keyframe, pixels: np.ndarray, step: int) -> np.ndarray:
    """Which segments lie on a marking that was found before, and run its way."""
    earlier = survey.selection(survey.added)
    shown = earlier.built_ends[ship.visible(earlier.middles, keyframe.pose.viewpoint)]
    ends = keyframe.project(shown.reshape(-1, 3)).reshape(-1, 2, 2)
    ways, from_start = ends[:, 1] - ends[:, 0], pixels.mean(axis=1, keepdims=True) - ends[:, 0]
    along = np.clip(np.vecdot(from_start, ways) / np.vecdot(ways, ways), 0, 1)
    near = np.linalg.norm(from_start - along[..., None] * ways, axis=2) < CLEAR_STEPS * step
    return np.asarray((near & ((pixels[:, 1] - pixels[:, 0]) @ ways.T > 0)).any(axis=1))
