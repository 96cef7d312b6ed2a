"""Correspondence lines: where a view's points should be in the image, and how each unknown moves them."""

import math

import numpy as np

from lbc_pose.compiled import helper, kernel
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.geometry.camera import CX, CY, project_point
from lbc_pose.geometry.pose import rigid_of
from lbc_pose.geometry.vectors import (
    Vector,
    cross,
    dot,
    norm,
    plus,
    put,
    scaled,
    turned,
    turned_back,
    vector_at,
)
from lbc_pose.ship.views import OUTWARD, PAINT, PART, POSITION, SURVEYED, TANGENT

# Columns of a line, in pixels. `project_lines` writes the first: the expected pixel (NaN if there is none),
# the edge's unit normal, and the shape's tolerance there. A cue writes how far along the normal it found the
# edge, the sigma of that (infinite if it found none), and how the edge brightens. LOOKED is 1 in the image.
# CONTRAST is in any one unit. LIGHTER is the side, +1 or -1, that must be the lighter (0 for either), and
# then how clearly the side that was found is.
# DOUBT is the variance that comes of other edges nearby, any of which may be the mesh's.
U, V, NORMAL_U, NORMAL_V, TOLERANCE = range(5)
FOUND, SIGMA, BRIGHTENING, LOOKED, CONTRAST, LIGHTER, DOUBT, LINE_SIZE = range(5, 13)
# A Jacobian has a row for each unknown before OFFSETS, then three for the line's own part.
JACOBIAN_ROWS = un.OFFSETS + 3
# Of its tolerance, what a surveyed edge keeps close in. There the image resolves detail that a survey's
# straight pieces lack, and the depth that one flight's camera got wrong.
NEAR_SHARE = 0.8


@kernel
def project_lines(
    points: np.ndarray,
    lens: np.ndarray,
    size: tuple[int, int],
    rotation: np.ndarray,
    translation: np.ndarray,
    twist: np.ndarray,
    sigmas: np.ndarray,
    roughness: float,
    guess: np.ndarray,
    lines: np.ndarray,
    jacobian: np.ndarray,
) -> None:
    """Fill `lines` from as many of the first points, moved by the `guess` at the lasting unknowns.

    `jacobian` has a column for each line: how far each unknown moves it along its normal. A fit of the pose
    alone needs only its first six rows.
    """
    turn, shift = rigid_of(rotation, translation)
    width, height = size
    column, length, corner = np.zeros(JACOBIAN_ROWS), sigmas[un.LENGTH], math.hypot(width, height) / 2
    focal, centre, readout = sigmas[un.FOCAL_SIGMA], sigmas[un.CENTRE_SIGMA], sigmas[un.READOUT_SIGMA]
    distortion, likeness = sigmas[un.DISTORTION_SIGMA] / corner**3, un.ship_likeness(length)
    lines[:] = 0.0
    for i in range(len(lines)):
        place, tangent = vector_at(points[i], POSITION), vector_at(points[i], TANGENT)
        arm = turned(turn, place)
        point = plus(arm, shift, 1.0)
        u, v, nu, nv, by_shift = _line(lens, point, turned(turn, tangent))
        lines[i, SIGMA] = math.inf
        if not (-width < u < 2 * width and -height < v < 2 * height and abs(nu) <= 2):
            lines[i, U], lines[i, NORMAL_U] = math.nan, 1.0
            for row in range(len(jacobian)):
                jacobian[row, i] = 0.0
            continue
        by_turn = cross(arm, by_shift)
        down = (v - (height - 1) / 2) / height
        across, below = u - lens[CX], v - lens[CY]
        outward = nu * across + nv * below
        flow = dot(by_shift, vector_at(twist, 0)) + dot(by_turn, vector_at(twist, 3))
        column[un.FOCAL], column[un.CENTRE], column[un.CENTRE + 1] = focal * outward, centre * nu, centre * nv
        column[un.DISTORTION] = distortion * outward * (across**2 + below**2)
        column[un.READOUT] = readout * flow * down
        if len(jacobian) > un.WOBBLE:
            _put_wobble(column, sigmas[un.WOBBLE_SIGMA], nu, nv, down)

        by_place = scaled(turned_back(turn, by_shift), un.shape_tolerance(place, sigmas))
        per_metre = norm(by_shift) * likeness
        fittings = 0.0 if points[i, PAINT] else un.FITTING_SIGMA * per_metre
        tolerance = math.sqrt(dot(by_place, by_place) + fittings**2)
        if points[i, SURVEYED]:
            least = NEAR_SHARE * tolerance / (1 + norm(point) / length)
            surveyed = max(points[i, SURVEYED] * norm(by_shift), least)
            left = (surveyed / max(tolerance, surveyed)) ** 2  # what a survey leaves is mostly a line's own
            by_place, tolerance = scaled(by_place, left), surveyed
            per_metre *= left
        swelling = un.RIM_SIGMA * per_metre * points[i, OUTWARD]
        column[un.RIM], column[un.RIM + 1] = swelling * nu * nu, swelling * nv * nv
        lever = un.BEND_SHARE / math.sqrt(dot(place, place) + (un.BEND_LENGTHS * length) ** 2)
        put(column, 0, by_shift)
        put(column, 3, by_turn)
        put(column, un.BEND, scaled(by_place, un.WHOLE_SHARE))
        put(column, un.BEND + 3, scaled(by_place, lever * place[0]))
        put(column, un.BEND + 6, scaled(by_place, lever * place[1]))
        put(column, un.BEND + 9, scaled(by_place, lever * place[2]))
        put(column, un.OFFSETS, scaled(by_place, un.PART_SHARE))
        moved = dot(vector_at(column, un.OFFSETS), vector_at(guess, un.OFFSETS + 3 * int(points[i, PART])))
        for row in range(un.LASTING, un.OFFSETS):
            moved += column[row] * guess[row]
        for row in range(len(jacobian)):
            jacobian[row, i] = column[row]
        lines[i, U], lines[i, V] = u + moved * nu, v + moved * nv
        lines[i, NORMAL_U], lines[i, NORMAL_V], lines[i, TOLERANCE] = nu, nv, roughness * tolerance


@helper
def _line(lens: np.ndarray, point: Vector, tangent: Vector) -> tuple[float, float, float, float, Vector]:
    """The pixel, the edge's normal there, and how far a shift of the point moves the pixel along it."""
    u, v = project_point(lens, point)
    nudge, nearness = 1e-6 * point[2], 1 / point[2]
    right_u, right_v = project_point(lens, (point[0] + nudge, point[1], point[2]))
    down_u, down_v = project_point(lens, (point[0], point[1] + nudge, point[2]))
    x, y = point[0] * nearness, point[1] * nearness
    along_x, along_y = tangent[0] - x * tangent[2], tangent[1] - y * tangent[2]
    du = (right_u - u) * along_x + (down_u - u) * along_y
    dv = (right_v - v) * along_x + (down_v - v) * along_y
    length = math.sqrt(du * du + dv * dv)
    nu, nv = dv / length, -du / length
    by_x = (nu * (right_u - u) + nv * (right_v - v)) / nudge
    by_y = (nu * (down_u - u) + nv * (down_v - v)) / nudge
    return u, v, nu, nv, (by_x, by_y, -by_x * x - by_y * y)


@helper
def _put_wobble(column: np.ndarray, sigma: float, nu: float, nv: float, down: float) -> None:
    """Each wave is zero at the middle row, whose time the stamp gives."""
    phase = 2 * math.pi * un.WOBBLE_CYCLES * down
    first_cosine, first_sine = math.cos(phase), math.sin(phase)
    cosine, sine = first_cosine, first_sine
    for row in range(un.WOBBLE, un.LASTING, 4):
        column[row], column[row + 1] = sigma * nu * sine, sigma * nu * (cosine - 1)
        column[row + 2], column[row + 3] = sigma * nv * sine, sigma * nv * (cosine - 1)
        cosine, sine = cosine * first_cosine - sine * first_sine, sine * first_cosine + cosine * first_sine
