"""Faults of the camera's frames: their pixels, their stamps and their calibration."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from lbc_pose.evaluation.benchmark.harness.clips import Step
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.trial import Staging, Trial, faulty, midway, throughout
from lbc_pose.formats.images import decode_image, read_image_bytes
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import NS_PER_S, Frame

FRAMES_A_PHOTO = 8
USUAL_NOISE, HEAVY_NOISE = 2.0, 40.0  # grey levels of 255

_CAMERA = Camera.pinhole(1280, 1024, 4000.0)
REFUSALS: dict[str, Callable[[], object]] = {
    "Uncalibrated camera": lambda: replace(_CAMERA, fx=0.0, fy=0.0),
    "Unknown distortion model": lambda: replace(_CAMERA, model="double_sphere", distortion=(0.1, 0.5)),
    "Image and calibration of different sizes": lambda: Frame(0, np.zeros((512, 640), np.uint8), _CAMERA),
}


def cases(plan: Plan) -> dict[str, Staging]:
    photos = plan.photos
    stagings: dict[str, Staging] = {"Photos, each in turn": partial(_photos, photos)} if photos else {}
    return stagings | {
        "Ship hidden by cloud": midway(_cloud),
        "Ship half hidden": midway(_half_hidden),
        "Sun glare": midway(_glare),
        "Black frames": midway(partial(_blank, 0)),
        "White frames": midway(partial(_blank, 255)),
        "Noisy frames": midway(partial(_grainy, HEAVY_NOISE)),
        "Less noisy frames, with no laser returns": throughout(
            lambda trial, step: replace(_grainy(HEAVY_NOISE / 2, trial, step), ranges=())
        ),
        "Out of focus, by σ 2 px": midway(
            partial(_smeared, lambda image: cv2.GaussianBlur(image, (0, 0), 2.0))
        ),
        "Motion blur of 7 px": midway(partial(_smeared, lambda image: cv2.blur(image, (7, 1)))),
        "JPEG of quality 50": midway(_compressed),
        "Frames of noise alone": midway(partial(_cloud, noise=2 * HEAVY_NOISE)),
        "Frozen image": midway(lambda trial, step: _shown(step, trial.before[-1].frame.image.copy())),
        **{f"Frozen image with {name}": midway(partial(_frozen, dress)) for name, dress in DRESSINGS.items()},
        "Frozen image with noise, from the start": throughout(
            lambda trial, step: _shown(step, _noisy(trial, trial.before[0].frame.image, USUAL_NOISE))
        ),
        "A blade across the ship in every third frame": throughout(_blade),
        "Each image under two stamps": midway(_stutter),
        "Each frame delivered twice": _delivered_twice,
        "Stamps zero": midway(lambda trial, step: _reframed(step, stamp_ns=0)),
        "Stamps zero, from the start": throughout(lambda trial, step: _reframed(step, stamp_ns=0)),
        "Stamps repeated": midway(lambda trial, step: _reframed(step, stamp_ns=_last_good_stamp(trial))),
        "Stamps run backwards": midway(_backwards),
        "Clock jumps back, as in a looping bag": _looping,
        "Clock jumps an hour ahead, and returns": midway(_hour_ahead),
        "Focal length 2 % long": throughout(partial(_wrong_focal, 1.02)),
        "Focal length 2 % short": throughout(partial(_wrong_focal, 0.98)),
    }


def _reframed(step: Step, **changes: object) -> Step:
    return replace(step, frame=replace(step.frame, **changes))  # type: ignore[arg-type]


def _shown(step: Step, image: np.ndarray, in_view: bool = True) -> Step:
    return replace(_reframed(step, image=image), in_view=in_view)


def _noisy(trial: Trial, image: np.ndarray, sigma: float) -> np.ndarray:
    """Each row reads one bank of noise from its own place, which is far quicker than drawing it all."""
    row = image[0].size
    bank = np.rint(trial.rng.normal(0, sigma, 16 * row)).astype(np.int16)
    noise = np.lib.stride_tricks.sliding_window_view(bank, row)[trial.rng.integers(0, 15 * row, len(image))]
    return cv2.add(image, noise.reshape(image.shape), dtype=cv2.CV_8U)


def _grainy(sigma: float, trial: Trial, step: Step) -> Step:
    return _shown(step, _noisy(trial, step.frame.image, sigma))


def _smeared(blur: Callable[[np.ndarray], np.ndarray], trial: Trial, step: Step) -> Step:
    """Blur comes before the sensor, so the noise that it takes out is put back."""
    return _shown(step, _noisy(trial, blur(step.frame.image), USUAL_NOISE))


def _jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    return decode_image(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1])


def _compressed(trial: Trial, step: Step) -> Step:
    return _shown(step, _jpeg(step.frame.image, 50))


Dressing = Callable[[Trial, np.ndarray, int], np.ndarray]
DRESSINGS: dict[str, Dressing] = {
    "a clock over the ship": lambda trial, image, index: cv2.putText(
        image.copy(), f"{index / 25:06.2f}", (len(image[0]) // 2, len(image) // 2), 0, 0.7, (255, 255, 255), 2
    ),
    "noise": lambda trial, image, index: _noisy(trial, image, 2 * USUAL_NOISE),
    "compression": lambda trial, image, index: _jpeg(_noisy(trial, image, USUAL_NOISE), 40 + index % 5 * 10),
}


def _frozen(dress: Dressing, trial: Trial, step: Step) -> Step:
    return _shown(step, dress(trial, trial.before[-1].frame.image, step.index))


def _blade(trial: Trial, step: Step) -> Step:
    if step.index % 3:
        return step
    (column, _), width = _ship_pixels(trial, step)
    top, bottom = (round(column + width * aside) for aside in trial.rng.uniform(-0.4, 0.4, 2))
    image = step.frame.image.copy()
    return _shown(step, cv2.line(image, (top, 0), (bottom, len(image)), (25, 25, 25), 110))


def _blank(level: int, trial: Trial, step: Step) -> Step:
    return _shown(step, np.full_like(step.frame.image, level), in_view=False)


def _cloud(trial: Trial, step: Step, noise: float = USUAL_NOISE) -> Step:
    """The laser still reads the ship, which is the harder case."""
    return _shown(step, _noisy(trial, np.full_like(step.frame.image, 170), noise), in_view=False)


def _ship_pixels(trial: Trial, step: Step) -> tuple[np.ndarray, float]:
    """The middle of the ship's part of the image, and its width."""
    camera = step.frame.camera
    pixels = camera.project(step.truth.apply(trial.ship.landmarks)).clip(0, (camera.width, camera.height))
    low, high = np.nanmin(pixels, axis=0), np.nanmax(pixels, axis=0)
    return (low + high) / 2, float(high[0] - low[0])


def _half_hidden(trial: Trial, step: Step) -> Step:
    """A cloud's sharp edge crosses the middle of the ship; the seed picks the side."""
    column, row = _ship_pixels(trial, step)[0].astype(int)
    half = (np.s_[:, :column], np.s_[:, column:], np.s_[:row], np.s_[row:])[trial.seed // 2 % 4]
    image = step.frame.image.copy()
    image[half] = _cloud(trial, step).frame.image[half]
    return _shown(step, image)


def _glare(trial: Trial, step: Step) -> Step:
    """A saturated bloom as wide as the ship sweeps across it, in a veil."""
    (column, row), width = _ship_pixels(trial, step)
    column += width * (2 * trial.during.index(step) / len(trial.during) - 1)
    image = step.frame.image
    across, down = np.arange(image.shape[1]) - column, np.arange(image.shape[0]) - row
    bloom = np.outer(*(np.exp(-2 * (offsets / width) ** 2).astype(np.float32) for offsets in (down, across)))
    glare = cv2.convertScaleAbs(bloom, alpha=350, beta=30)
    return _shown(step, cv2.add(image, cv2.cvtColor(glare, cv2.COLOR_GRAY2BGR)))


def _photos(paths: list[Path], trial: Trial) -> Iterator[Step]:
    """Each is zoomed by the seed, and drifts under fresh noise so that it is not taken for a frozen image."""
    yield from trial.before
    last, period_s = trial.before[-1], 1 / trial.clip.approach.frame_rate
    size = np.array([last.frame.camera.width, last.frame.camera.height])
    for number, path in enumerate(paths):
        photo = decode_image(read_image_bytes(path))
        photo = cv2.cvtColor(photo, cv2.COLOR_GRAY2BGR) if photo.ndim == 2 else photo
        zoom = max((size + FRAMES_A_PHOTO) / photo.shape[1::-1]) * trial.rng.uniform(1.01, 1.5)
        photo = cv2.resize(
            cv2.convertScaleAbs(photo, alpha=255 / (256**photo.itemsize - 1)), None, fx=zoom, fy=zoom
        )
        left, top = trial.rng.integers(0, photo.shape[1::-1] - size - FRAMES_A_PHOTO, endpoint=True)
        for drift in range(FRAMES_A_PHOTO):
            count = number * FRAMES_A_PHOTO + drift + 1
            source = trial.during[(count - 1) % len(trial.during)]
            delay_ns = last.frame.stamp_ns + round(count * period_s * NS_PER_S) - source.frame.stamp_ns
            step = replace(_delayed(source, delay_ns), index=last.index + count, faulty=True)
            crop = photo[top : top + size[1], left + drift : left + drift + size[0]]
            yield _shown(step, _noisy(trial, crop, USUAL_NOISE), in_view=False)


def _stutter(trial: Trial, step: Step) -> Step:
    return _shown(step, trial.during[trial.during.index(step) // 2 * 2].frame.image.copy())


def _delivered_twice(trial: Trial) -> Iterator[Step]:
    return trial.spliced(copy for step in trial.during for copy in (step, replace(step, ranges=())))


def _last_good_stamp(trial: Trial) -> int:
    return trial.before[-1].frame.stamp_ns


def _backwards(trial: Trial, step: Step) -> Step:
    return _reframed(step, stamp_ns=2 * _last_good_stamp(trial) - step.frame.stamp_ns)


def _delayed(step: Step, delay_ns: int) -> Step:
    ranges = tuple(replace(reading, stamp_ns=reading.stamp_ns + delay_ns) for reading in step.ranges)
    return replace(_reframed(step, stamp_ns=step.frame.stamp_ns + delay_ns), ranges=ranges)


def _hour_ahead(trial: Trial, step: Step) -> Step:
    return _delayed(step, 3600 * NS_PER_S)


def _looping(trial: Trial) -> Iterator[Step]:
    yield from trial.before + trial.during
    yield from faulty(trial.steps[:1])
    yield from trial.steps[1 : 2 * len(trial.before)]


def _wrong_focal(factor: float, trial: Trial, step: Step) -> Step:
    camera = step.frame.camera
    return _reframed(step, camera=replace(camera, fx=factor * camera.fx, fy=factor * camera.fy))
