"""What one flight shows of each camera, its mounting and delay, and the laser."""

import math
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lbc_pose.calibration.gyro import DELAY, TURN, Attitude, fit_to_gyro
from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.estimation.results import CAMERA_TERMS, LASER_TERMS, Track
from lbc_pose.estimation.sensors.laser import right_of
from lbc_pose.estimation.sensors.ranging import Ranging
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import ImuSample, Laser
from lbc_pose.ship.model import Ship

LENS_TERMS = CAMERA_TERMS[:4]
MOUNTING_TERMS = ("mounting_roll", "mounting_pitch", "mounting_yaw")  # about the body's axes
LAST_TRACKS = 20  # each has the flight's knowledge so far, and its own frame's noise
NARROWED = 0.7
PLAIN_SIGMAS = (
    4.5  # chance passes it once in a thousand, where a sigma is itself learnt from some ten seconds
)
LENS_DOUBT = 1.5  # in simulation the tracker's sigmas of the lens are this much too small close in
DELAY_SIGMA = 0.02  # of a delay that was guessed with care
GRID = 15  # pixels across and down, at which a distortion is fitted


class Term(NamedTuple):
    """How the truth differs from the user's files, in the units of `Estimate.calibration`."""

    value: float
    sigma: float
    prior: float

    @property
    def is_shown(self) -> bool:
        """Whether the flight halved its variance, or proved the files wrong."""
        return self.sigma < NARROWED * self.prior or abs(self.value) > PLAIN_SIGMAS * self.sigma

    @property
    def change(self) -> float:
        return self.value if self.is_shown else 0.0

    @staticmethod
    def measured(value: float, sigma: float, prior: float) -> "Term":
        """Weighed against the files, unless it contradicts them."""
        share = prior**2 / (prior**2 + sigma**2)
        if abs(value) > PLAIN_SIGMAS * math.hypot(sigma, prior):
            share = 1.0
        return Term(float(share * value), float(math.sqrt(share) * sigma), prior)


type Terms = dict[str, Term]


@dataclass(eq=False)
class CameraLog:
    """Of its trusted tracks."""

    camera: Camera = field(init=False)
    attitudes: list[Attitude] = field(default_factory=list)
    turn_variances: list[np.ndarray] = field(default_factory=list)  # that last, about the optical axes
    calibrations: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=LAST_TRACKS))

    def learnt(self, name: str) -> list[float]:
        return np.median(self.calibrations, axis=0)[(CAMERA_TERMS + LASER_TERMS).index(name)].tolist()


class FlightLog:
    def __init__(self) -> None:
        self.cameras: dict[str, CameraLog] = defaultdict(CameraLog)  # those that were tracked, by source
        self._stamps_ns, self._rates = array("q"), array("d")

    def noting_gyro[Entry](self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if isinstance(entry, ImuSample) and np.isfinite(entry.angular_velocity).all():
                self._stamps_ns.append(entry.stamp_ns)
                self._rates.extend(entry.angular_velocity)
            yield entry

    def add(self, track: Track, camera: Camera) -> None:
        if not (track.trusted and track.pose and track.lasting):
            return
        assert track.covariance is not None and track.calibration is not None
        log, rotation = self.cameras[track.source], track.pose.rotation
        sigmas = np.sqrt((rotation.T @ track.covariance[3:, 3:] @ rotation).diagonal())
        log.camera = camera
        log.attitudes.append(Attitude(track.stamp_ns, rotation, sigmas))
        log.turn_variances.append(track.lasting.covariance.diagonal()[3:].copy())
        log.calibrations.append(track.calibration)

    def lens_terms(self, source: str, settings: ModelSettings) -> Terms:
        log = self.cameras[source]
        centre = settings.centre_sigma_px(log.camera.width, log.camera.fx)
        priors = settings.focal_sigma, centre, centre, settings.distortion_sigma_px
        return _terms(log, LENS_TERMS, priors, LENS_DOUBT)

    def laser_terms(self, ship: Ship, laser: Laser, settings: ModelSettings) -> Terms:
        """In the first camera's frame."""
        log, unused = self.cameras[""], Ranging(ship, laser, settings, 0.0)
        unused.use(log.camera)
        return _terms(log, LASER_TERMS, unused.alignment.estimate[: len(LASER_TERMS), 1].tolist())

    def gyro_terms(self, source: str, mounting: Pose, mounting_sigma: float, stated_delay: float) -> Terms:
        """Raises `InputError` with the reason if the flight shows none of them."""
        log, rates = self.cameras[source], np.reshape(self._rates, (-1, 3))
        fit = fit_to_gyro(log.attitudes, np.asarray(self._stamps_ns), rates, mounting.rotation)
        # What every pose gets wrong alike passes for a mounting, and a rolling shutter for a delay.
        lasting = mounting.rotation**2 @ np.median(log.turn_variances, axis=0)
        turns = zip(MOUNTING_TERMS, fit.unknowns[TURN], np.sqrt(fit.sigmas[TURN] ** 2 + lasting), strict=True)
        sigma = math.hypot(fit.sigmas[DELAY], math.hypot(*log.learnt("readout")) / 3)
        return {name: Term.measured(turn, own, mounting_sigma) for name, turn, own in turns} | {
            "delay": Term(float(fit.unknowns[DELAY]) - stated_delay, sigma, DELAY_SIGMA)
        }


def _terms(log: CameraLog, names: Iterable[str], priors: Iterable[float], doubt: float = 1.0) -> Terms:
    terms = {}
    for name, prior in zip(names, priors, strict=True):
        value, sigma = log.learnt(name)
        terms[name] = Term(value, doubt * sigma, prior)
    return terms


def corrected_camera(camera: Camera, terms: Terms) -> Camera:
    focal, right, down, outward = (terms[name].change for name in LENS_TERMS)
    if outward:  # the tracker's term grows as the cube of the radius; the first coefficient is fitted to it
        first, *others = camera.distortion or (0.0,) * 5
        pixels = np.indices((GRID, GRID)).reshape(2, -1).T * camera.corners[-1] / (GRID - 1)
        arms, corner = pixels - (camera.cx, camera.cy), math.hypot(camera.width, camera.height) / 2
        wanted = outward * arms * np.square(arms).sum(axis=1, keepdims=True) / corner**3
        nudged = replace(camera, distortion=(first + 1e-4, *others))
        slopes = (nudged.project(camera.unproject(pixels)) - pixels) / 1e-4
        used = camera.describes(pixels) & np.isfinite(slopes).all(axis=1)
        first += float((slopes * wanted)[used].sum() / np.square(slopes[used]).sum())
        camera = replace(camera, distortion=(first, *others))
    scale = 1 + focal
    return replace(
        camera, fx=camera.fx * scale, fy=camera.fy * scale, cx=camera.cx + right, cy=camera.cy + down
    )


def corrected_laser(laser: Laser, terms: Terms) -> Laser:
    right, down, clock, bias = (terms[name] for name in LASER_TERMS)
    across = np.array(right_of(tuple(laser.direction)))
    direction = laser.direction + right.change * across + down.change * np.cross(laser.direction, across)
    direction /= np.linalg.norm(direction)
    return replace(
        laser,
        origin=laser.origin - bias.change * direction,
        direction=direction,
        direction_sigma=min(
            laser.direction_sigma, max(each.sigma if each.is_shown else math.inf for each in (right, down))
        ),
        time_offset=laser.time_offset + clock.change,
    )


def corrected_mounting(body_from_camera: Pose, terms: Terms) -> Pose:
    turn = exp_rotation(np.array([terms[name].change for name in MOUNTING_TERMS]))
    return Pose(turn @ body_from_camera.rotation, body_from_camera.translation)
