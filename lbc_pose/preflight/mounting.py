"""The camera's mounting against gravity: by the deck if the camera gives a pose, and else by the horizon."""

import math

import numpy as np

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.integrity.mounting import ADVICE, MountingCheck
from lbc_pose.estimation.sensors.inertial import Inertial
from lbc_pose.measurements import Frame, ImuSample
from lbc_pose.preflight import picture
from lbc_pose.preflight.findings import Status, Verdict
from lbc_pose.preflight.heard import Frames, Stream

LEVEL_DECK_DEG, LEVEL_HORIZON_DEG = 10.0, 3.0
LEAST_HORIZON = 0.4  # of the image's width
TRIALS, NEAR_PX, PARALLEL = 400, 1.5, math.cos(math.radians(20.0))
SHOW_IT = "hold the aircraft still, so that the camera sees the open horizon or the whole deck"


def judge_mounting(
    frames: Frames, imu: Stream[ImuSample], body_from_camera: np.ndarray, estimator: Estimator | None
) -> Verdict:
    """`estimator` is new, and for this camera alone."""
    inertial = Inertial(body_from_camera)
    for sample in imu.readings:
        inertial.add(sample)
    for frame in frames.readings if estimator else ():
        assert estimator
        estimator.process(frame)
        if estimator.track.trusted and estimator.track.pose:
            return _by_deck(frame.stamp_ns, estimator.track.pose.rotation, inertial, body_from_camera)
    frame = frames.readings[-1]
    if (up := _up(inertial, frame.stamp_ns)) is None:
        return Verdict(
            Status.UNCHECKED, "no pose, and no sound IMU to give gravity", "show it the whole deck"
        )
    return _by_horizon(frame, up @ body_from_camera)


def _up(inertial: Inertial, stamp_ns: int) -> np.ndarray | None:
    attitude = inertial.attitude(stamp_ns)
    return None if attitude is None else attitude[2]


def _by_deck(
    stamp_ns: int, camera_from_ship: np.ndarray, inertial: Inertial, body_from_camera: np.ndarray
) -> Verdict:
    check = MountingCheck(body_from_camera, inertial)
    check.add(stamp_ns, camera_from_ship)
    if check.fault:
        return Verdict(Status.FAILED, check.fault.removesuffix(f": {ADVICE}"), ADVICE)
    up = _up(inertial, stamp_ns)
    slope = _degrees_between(body_from_camera @ camera_from_ship[:, 2], np.eye(3)[2] if up is None else up)
    text = f"the deck slopes {slope:.1f}° against {'the aircraft' if up is None else 'gravity'}"
    if slope > LEVEL_DECK_DEG:
        return Verdict(Status.CAUTION, text, f"unless it does, {ADVICE}")
    return Verdict(Status.OK, text)


def _by_horizon(frame: Frame, up: np.ndarray) -> Verdict:
    """A long straight edge need not be the horizon, so one in the wrong place is no proof."""
    lines = straight_edges(frame)
    if not len(lines):
        return Verdict(Status.UNCHECKED, "no pose, and no horizon in view", SHOW_IT)
    apart = _degrees_between(lines[np.argmax(lines @ up)], up)
    if apart < LEVEL_HORIZON_DEG:
        return Verdict(Status.OK, f"the horizon is {apart:.1f}° from where gravity puts it")
    text = f"no pose; the nearest long edge, light side up, is {apart:.0f}° from gravity's horizon"
    return Verdict(Status.UNCHECKED, text, f"if that edge is the horizon, {ADVICE}; if not, {SHOW_IT}")


def straight_edges(frame: Frame) -> np.ndarray:
    """Unit normals, towards the lighter side, of the planes through the lens that hold a long edge."""
    grey = picture.shrunk(picture.brightness(frame.image))
    height, width = grey.shape
    camera = frame.camera.view(0, 0, width, height, frame.camera.width / width, frame.camera.height / height)
    _, right, down = picture.slopes(grey, 1.5)
    rows, columns = np.nonzero(picture.ridges(right, down, picture.noise_of(grey)))
    if len(rows) < LEAST_HORIZON * width:
        return np.empty((0, 3))
    pixels, lighter = (
        np.column_stack([columns, rows]),
        np.column_stack([right[rows, columns], down[rows, columns]]),
    )
    rays, beside = (_unit(camera.unproject(pixels + side * _unit(lighter))) for side in (0.0, 1.0))
    facings, rng, lines = _unit(beside - rays), np.random.default_rng(0), []
    for one in rng.integers(len(rays), size=TRIALS):
        alike = facings @ facings[one] > PARALLEL
        normal = np.cross(rays[one], rays[rng.choice(np.flatnonzero(alike))])
        normal = _unit(normal * np.sign(normal @ facings[one]))
        on_it = (np.abs(rays @ normal) < NEAR_PX / camera.fx) & (facings @ normal > PARALLEL)
        if on_it.sum() > LEAST_HORIZON * width:
            fitted = np.linalg.eigh(rays[on_it].T @ rays[on_it])[1][:, 0]
            lines.append(fitted * np.sign(fitted @ normal))
    return np.reshape(lines, (-1, 3))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)


def _degrees_between(one: np.ndarray, other: np.ndarray) -> float:
    return math.degrees(math.acos(np.clip(one @ other, -1, 1)))
