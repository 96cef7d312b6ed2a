"""From landmarks, and the laser where there is one, to rough poses with no starting guess."""

from collections import deque

import cv2
import numpy as np

from lbc_pose.estimation.acquisition.orthogonal import orthogonal_step
from lbc_pose.estimation.acquisition.residuals import SIGMA, landmark_rows, linearised, refit
from lbc_pose.estimation.results import Candidates
from lbc_pose.estimation.sensors.laser import fix_range
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Laser, RangeReading
from lbc_pose.perception.detector import MIN_LANDMARKS, Landmarks, confident
from lbc_pose.ship.model import Ship

INLIER_SIGMAS = 4.0
MIN_INLIER_SHARE, CLEAN_INLIER_SHARE = 0.6, 0.85
MIRROR_COST = 25.0  # a pose whose chi-square is this much worse than the best is ruled out
MAX_ROTATION_SIGMA = 0.3  # radians; beyond it the landmarks do not fix a pose, as when they lie on a line
SHARED_ERROR = 2.0  # the network's errors lean the same way, so they average out less than their number says
ORTHOGONAL_ITERATIONS = 4
# What may have happened since a reading, with no track to tell: radians and metres a second.
TURN_RATE, SPEED = 0.02, 80.0
MISALIGNMENT = np.radians(0.1)  # of the beam, which only the tracker learns


class PoseSolver:
    def __init__(self, ship: Ship, laser: Laser | None, orthogonal: bool = True) -> None:
        self._ship, self._laser, self._orthogonal = ship, laser, orthogonal
        self._readings: deque[RangeReading] = deque(maxlen=64)
        self._compile()

    def add_range(self, reading: RangeReading) -> None:
        if reading.is_return:
            self._readings.append(reading)

    def solve(self, landmarks: Landmarks) -> Candidates:
        usable = confident(landmarks.points) & landmarks.camera.describes(landmarks.points[:, :2])
        poses: list[Pose] = []
        if len(usable) == len(self._ship.landmarks) and usable.sum() >= MIN_LANDMARKS:
            points, seen = self._ship.landmarks[usable], landmarks.points[usable]
            rows = landmark_rows(points, seen[:, :2], seen[:, 3] / seen[:, 2], landmarks.camera)
            rays = landmarks.camera.unproject(seen[:, :2])
            poses = self._pnp(points, rays, rows, landmarks.camera.fx)
            if self._orthogonal:
                poses = [self._iterate(pose, points, rays, rows, landmarks.stamp_ns) for pose in poses]
        return Candidates(landmarks.stamp_ns, tuple(poses), landmarks.points)

    def _pnp(self, points: np.ndarray, rays: np.ndarray, rows: np.ndarray, focal: float) -> list[Pose]:
        poses = [refit(rows, pose, (8, 4, 2, 1, 1)) for pose in opencv_poses(points, rays)]
        if not poses or _inliers(rows, poses[0]).mean() < CLEAN_INLIER_SHARE:
            tolerance = INLIER_SIGMAS * float(np.median(rows[:, SIGMA])) / focal
            poses += [refit(rows, pose, (2, 1, 1)) for pose in opencv_poses(points, rays, tolerance)]
        if not poses:
            return []
        best = min(poses, key=lambda pose: _misfits(rows, pose).sum())
        mirror = refit(rows, mirrored(best, points), (8, 4, 2, 1, 1))
        distinct = np.linalg.norm(mirror.minus(best)[3:]) > np.radians(2.0)
        costs = {
            pose: _misfits(rows, pose).sum()
            for pose in ([best, mirror] if distinct else [best])
            if self._is_possible(pose, points, rows)
        }
        return [
            pose
            for pose in sorted(costs, key=costs.__getitem__)
            if costs[pose] < min(costs.values()) + MIRROR_COST
        ]

    def _is_possible(self, pose: Pose, points: np.ndarray, rows: np.ndarray) -> bool:
        inliers = _inliers(rows, pose)
        if inliers.sum() < max(MIN_LANDMARKS, MIN_INLIER_SHARE * len(inliers)):
            return False
        # A pitching ship tilts its waterline plane, so far out the camera can be a little below it.
        above_sea = pose.viewpoint[2] > self._ship.waterline_z - 0.03 * pose.distance
        fixed = _covariance(rows, pose)[3:, 3:].trace() < MAX_ROTATION_SIGMA**2
        return bool(above_sea and fixed and (pose.apply(points)[:, 2] > 0).all())

    def _iterate(
        self, pose: Pose, points: np.ndarray, rays: np.ndarray, rows: np.ndarray, stamp_ns: int
    ) -> Pose:
        weights = _inliers(rows, pose) / (rows[::2, SIGMA] * pose.apply(points)[:, 2]) ** 2
        covariance = SHARED_ERROR**2 * _covariance(rows, pose)
        sight = pose.translation / pose.distance
        camera_variance = sight @ covariance[:3, :3] @ sight
        reading = min(self._readings, key=lambda reading: abs(reading.stamp_ns - stamp_ns), default=None)
        for _ in range(ORTHOGONAL_ITERATIONS):
            pose = Pose(*orthogonal_step(points, rays, weights, pose.rotation, pose.translation))
            if not (self._laser and reading):
                continue
            age = abs(stamp_ns - reading.stamp_ns) / NS_PER_S
            if fix := fix_range(
                self._ship, self._laser, reading, pose, covariance, MISALIGNMENT + TURN_RATE * age
            ):
                variance = camera_variance + fix.sigma**2 + (SPEED * age) ** 2
                excess = fix.distance - pose.distance
                if excess**2 < INLIER_SIGMAS**2 * variance:
                    pose = Pose(pose.rotation, pose.translation + sight * excess * camera_variance / variance)
        return pose

    def _compile(self) -> None:
        camera = Camera.pinhole(1000, 1000, 1000.0)
        pose = Pose.looking_at(self._ship.length * np.array([-3.0, 0.1, 0.5]), np.zeros(3))
        pixels = camera.project(pose.apply(self._ship.landmarks))
        self.solve(Landmarks(0, camera, np.hstack([pixels, np.ones_like(pixels)])))
        fix_range(self._ship, Laser(), RangeReading(0, 1.0), pose, np.eye(6), 0.0)


def mirrored(pose: Pose, points: np.ndarray) -> Pose:
    """The pose that tilts the points' best plane the other way, and looks the same from far off."""
    centre = points.mean(axis=0)
    normal = np.linalg.svd(points - centre, full_matrices=False)[2][2]
    seen = pose.apply(centre)
    rotation = (
        (np.eye(3) - 2 * np.outer(seen, seen) / (seen @ seen))
        @ pose.rotation
        @ (np.eye(3) - 2 * np.outer(normal, normal))
    )
    return Pose(rotation, seen - rotation @ centre)


def opencv_poses(points: np.ndarray, rays: np.ndarray, ransac_tolerance: float | None = None) -> list[Pose]:
    """One or none, from SQPnP or, given a tolerance on the plane z = 1, from RANSAC."""
    problem = points, np.ascontiguousarray(rays[:, :2]), np.eye(3), np.zeros(4)
    try:
        if ransac_tolerance is None:
            found, turn, shift = cv2.solvePnP(*problem, flags=cv2.SOLVEPNP_SQPNP)
        else:
            found, turn, shift, _ = cv2.solvePnPRansac(
                *problem, iterationsCount=40, reprojectionError=ransac_tolerance, flags=cv2.SOLVEPNP_AP3P
            )
    except cv2.error:  # OpenCV asserts on points that coincide or lie on a line
        return []
    return [Pose(cv2.Rodrigues(turn)[0], shift.ravel())] if found and np.isfinite([turn, shift]).all() else []


def _misfits(rows: np.ndarray, pose: Pose) -> np.ndarray:
    """Each landmark's chi-square, capped where it becomes an outlier."""
    scaled = linearised(rows, pose)[0] / rows[:, SIGMA]
    return np.fmin(scaled[::2] ** 2 + scaled[1::2] ** 2, INLIER_SIGMAS**2)


def _inliers(rows: np.ndarray, pose: Pose) -> np.ndarray:
    return _misfits(rows, pose) < INLIER_SIGMAS**2


def _covariance(rows: np.ndarray, pose: Pose) -> np.ndarray:
    jacobians = linearised(rows, pose)[1] * (_inliers(rows, pose).repeat(2) / rows[:, SIGMA])
    information = jacobians @ jacobians.T
    return np.linalg.inv(information + np.diag(1e-12 * information.diagonal() + 1e-12))
