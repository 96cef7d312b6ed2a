import numpy as np
import pytest
from error_rates import assert_at_most
from scipy.special import ndtr
from scipy.stats import chi2

from lbc_pose.estimation.cues.cue import Search
from lbc_pose.estimation.fitting.lines import CONTRAST, LINE_SIZE, NORMAL_U, NORMAL_V, U, V
from lbc_pose.estimation.integrity import frames
from lbc_pose.estimation.integrity.frames import BACKWARDS, FROZEN, REPEATED, FrameCheck
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, RangeReading

SIDE, SQUARE, PERIOD_NS = 96, 12, 50_000_000
CAMERA = Camera.pinhole(SIDE, SIDE, 100.0)


def chequered(shift):
    """With soft edges at the multiples of SQUARE, before the shift to the right."""
    across, down = (np.sin(np.pi * (np.arange(SIDE) - each) / SQUARE) for each in (shift, 0.0))
    return 128 + 40 * np.outer(2 * ndtr(4 * down) - 1, 2 * ndtr(4 * across) - 1)


def edges():
    borders, middles = np.meshgrid(np.arange(SQUARE, SIDE, SQUARE), np.arange(SQUARE // 2, SIDE, SQUARE))
    upright, level = np.zeros((2, borders.size, LINE_SIZE))
    upright[:, U], upright[:, V], upright[:, NORMAL_U] = borders.ravel(), middles.ravel(), 1.0
    level[:, V], level[:, U], level[:, NORMAL_V] = borders.ravel(), middles.ravel(), 1.0
    lines = np.vstack([upright, level])
    lines[:, CONTRAST] = np.random.default_rng(0).uniform(1, 2, len(lines))
    return lines


def refused(shifts, rng, noise=2.0, ranges=()):
    """Whether each frame is taken for frozen. As in the tracker, only the others give witnesses."""
    check, lines, verdicts = FrameCheck(laser_sigma=0.1, may_stop_dead=False), edges(), []
    for index, shift in enumerate(shifts):
        image = (chequered(shift) + noise * rng.standard_normal((SIDE, SIDE), np.float32)).astype(np.uint8)
        if len(ranges):
            check.add_range(RangeReading(index * PERIOD_NS, ranges[index]))
        verdicts.append(check.objection(Frame(index * PERIOD_NS, image, CAMERA)) is FROZEN)
        if not verdicts[-1]:
            check.watch(Search(image[..., None], np.empty((0, 0)), lines, 1, True, True))
    return verdicts


@pytest.fixture
def rng():
    return np.random.default_rng(8000)


@pytest.mark.parametrize("noise", [2.0, 8.0])
def test_a_frozen_picture_under_fresh_noise_is_missed_as_rarely_as_designed(rng, noise):
    assert chi2.isf(1e-3, 3) == pytest.approx(frames.STILL_CHI_SQUARE, abs=0.05)
    missed = [not refused([-1.5, 0.0, 0.0], rng, noise)[-1] for _ in range(1000)]
    assert_at_most(missed, 1e-3)


def test_a_freeze_is_named_from_its_first_frame_until_the_picture_moves(rng):
    assert refused([-3, -2, -1, *[0] * 200, 1], rng) == [False] * 3 + [False] + [True] * 199 + [False]


@pytest.mark.parametrize("frames_a_sway", [11, 13, 15, 17])
def test_a_hover_that_sways_to_and_fro_is_not_frozen_where_it_turns(rng, frames_a_sway):
    assert not any(refused(2.5 * np.cos(2 * np.pi * np.arange(60) / frames_a_sway), rng))


def test_a_freeze_just_as_the_picture_brakes_is_named_a_few_frames_later(rng):
    verdicts = refused(np.cumsum([-2.5, 1.2, 0.8, 0.4, *[0] * 20]), rng)
    assert not any(verdicts[:5]) and all(verdicts[10:])


def test_a_still_picture_is_frozen_only_if_the_range_runs(rng):
    assert not any(refused([0] * 300, rng, ranges=rng.normal(50, 0.1, 300)))
    assert refused([0] * 6, rng, ranges=50.0 - np.arange(6)) == [False] * 2 + [True] * 4


@pytest.mark.parametrize(("stamp_ns", "expected"), [(9, BACKWARDS), (10, REPEATED), (11, FROZEN)])
def test_the_same_frame_again_is_refused_whatever_its_stamp(stamp_ns, expected):
    check, image = FrameCheck(laser_sigma=0.1, may_stop_dead=True), chequered(0).astype(np.uint8)
    assert check.objection(Frame(10, image, CAMERA)) is None
    assert check.objection(Frame(stamp_ns, image, CAMERA)) is expected
