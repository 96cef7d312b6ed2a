"""What each stage adds, beside OpenCV's SQPnP and the Cramér-Rao bound of one frame's landmarks."""

from dataclasses import replace
from typing import Any

import numpy as np

from lbc_pose.estimation.acquisition.residuals import landmark_information
from lbc_pose.estimation.acquisition.solver import PoseSolver, opencv_poses
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.sensors.laser import range_gradient
from lbc_pose.estimation.tracker import Tracker
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.clips import RENDERERS, Clip, Step
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Laser
from lbc_pose.perception.detector import LandmarkDetector, Landmarks, confident
from lbc_pose.ship.model import Ship

SECONDS = 2.0
# The middle of each range band, as (scenario, place).
STRETCHES = (("reference", 1 / 6), ("reference", 1 / 2), ("reference", 5 / 6), ("touchdown", 0.7))
BOUND, BOUND_WITH_LASER = "Cramér-Rao bound", "Cramér-Rao bound with the laser"
SQPNP, PNP, ORTHOGONAL = "OpenCV SQPnP", "PnP alone", "+ laser and orthogonal iteration"
REGION = "+ region tracking"
UNFILTERED, FULL = "Full estimator, without filter and laser", "Full estimator"
ROWS = (BOUND, BOUND_WITH_LASER, SQPNP, PNP, ORTHOGONAL, REGION, UNFILTERED, FULL)


def run(plan: Plan) -> Outcome:
    groups = [(renderer, *stretch) for renderer in plan.chosen(RENDERERS) for stretch in STRETCHES]
    results = iter(plan.map(_compare, [(*group, seed) for group in groups for seed in plan.seeds]))
    landmark_rows, full_runs = [], []
    pose_rows: dict[str, dict[str, dict[str, Any]]] = {}
    for renderer, *_ in groups:
        clips, landmark_errors = zip(*(next(results) for _ in plan.seeds), strict=True)
        cases = scores.by_case(run for runs in clips for run in runs)
        full_runs += cases[FULL]
        ranges = scores.pooled(cases[FULL])["range"]
        band = f"{round(ranges.max(), -1):.0f}–{round(ranges.min(), -1):.0f} m"
        pixels, normalised = np.concatenate(landmark_errors).T
        landmark_rows.append(
            {
                "Renderer": renderer,
                "Range": band,
                "Ship found %": 100 * float(np.isfinite(pixels).mean()),
                "Error px": scores.mean(pixels),
                "NME %": 100 * scores.mean(normalised),
            }
        )
        for name in ROWS:
            records = scores.pooled(cases[name])
            row = {"Range": band, "Stage": name, "Pose given %": 100 * scores.mean(records["valid"])}
            row |= scores.errors(records) | {"Median °": _median(records["rotation_deg"])}
            pose_rows.setdefault(renderer, {})[band + name] = row
    tables = [Table(f"Stages, {name} renderer", list(rows.values())) for name, rows in pose_rows.items()]
    renderings = sum(len(run.rows) for run in full_runs)
    return scores.outcome_of([Table("Landmarks", landmark_rows), *tables], full_runs, renderings)


def _median(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan


class _PlainTracker:
    """The paper's steps 3 and 4: follow the silhouette, and on loss start again from the solver's pose."""

    def __init__(self, ship: Ship) -> None:
        self._tracker, self._lost = Tracker(ship, None, cues="region"), True

    def follow(self, step: Step, solved: Pose | None) -> Pose | None:
        if self._lost and solved is not None:
            self._tracker.start(solved)
        pose = self._tracker.track(step.frame).pose
        self._lost = pose is None
        return pose


def _compare(plan: Plan, renderer: str, case: str, place: float, seed: int) -> tuple[list[Run], np.ndarray]:
    """Each stage's run, and each frame's mean landmark error in pixels and over the ship's size."""
    ship = plan.ship
    clip = replace(Clip.of(ship, case, seed, renderer, plan.seconds or SECONDS, plan.world), place=place)
    laser, runs = clip.approach.laser, {name: Run(name, seed) for name in ROWS}
    assert laser is not None
    detector, estimator = LandmarkDetector(ship, threads=1), Estimator(ship, laser, threads=1)
    pnp, orthogonal = PoseSolver(ship, None, orthogonal=False), PoseSolver(ship, laser)
    region = _PlainTracker(ship)
    steps, misses = list(clip), []
    for step in steps:
        for reading in step.ranges:
            orthogonal.add_range(reading)
        found = detector.detect(step.frame)
        misses.append(_landmark_misses(ship, step, found))
        poses = {
            SQPNP: _sqpnp(ship, found),
            PNP: next(iter(pnp.solve(found).poses), None),
            ORTHOGONAL: next(iter(orthogonal.solve(found).poses), None),
        }
        poses[REGION] = region.follow(step, poses[ORTHOGONAL])
        runs[FULL].play(estimator, step)
        poses[UNFILTERED] = estimator.track.pose if estimator.track.trusted else None
        for name, pose in poses.items():
            runs[name].add_pose(step, pose)

    sigmas_px = np.sqrt([scores.mean(column**2) / 2 for column in np.transpose(misses)])
    rng = np.random.default_rng(seed)
    for step, seen in zip(steps, np.isfinite(misses), strict=True):
        information = np.zeros((6, 6))
        for point, sigma in zip(ship.landmarks[seen], sigmas_px[seen], strict=True):
            information += landmark_information(point[None], step.frame.camera, step.truth, sigma)
        with_laser = information + range_information(ship, laser, step.truth)
        for name, total in ((BOUND, information), (BOUND_WITH_LASER, with_laser)):
            runs[name].add_pose(step, _draw_pose(rng, step.truth, total) if seen.sum() >= 4 else None)
    pixels = np.array([scores.mean(row) for row in misses])
    return list(runs.values()), np.column_stack([pixels, pixels / [_box_size(ship, step) for step in steps]])


def _landmark_misses(ship: Ship, step: Step, found: Landmarks) -> np.ndarray:
    """Pixels, for every landmark that is truly visible, however unsure the network is; NaN for the rest."""
    if not len(found.points):
        return np.full(len(ship.landmarks), np.nan)
    true = found.camera.project(step.truth.apply(ship.landmarks))
    visible = ship.visible(ship.landmarks, step.truth.viewpoint) & found.camera.contains(true)
    return np.where(visible, np.linalg.norm(found.points[:, :2] - true, axis=1), np.nan)


def _box_size(ship: Ship, step: Step) -> float:
    """The square root of the area of the box round the ship above the waves, within the image."""
    camera = step.frame.camera
    pixels = camera.project(step.truth.apply(ship.edges.ends.reshape(-1, 3)))
    pixels = pixels.clip(0, (camera.width, camera.height))
    return float(np.sqrt(np.prod(np.nanmax(pixels, axis=0) - np.nanmin(pixels, axis=0))))


def _sqpnp(ship: Ship, found: Landmarks) -> Pose | None:
    sure = confident(found.points)
    if sure.sum() < 4:
        return None
    return next(
        iter(opencv_poses(ship.landmarks[sure], found.camera.unproject(found.points[sure, :2]))), None
    )


def range_information(ship: Ship, laser: Laser, pose: Pose) -> np.ndarray:
    """The Fisher information of one return from the surface that the beam meets."""
    (distance,), (face,) = ship.rays.cast(
        pose.inverse().apply(laser.origin), laser.direction[None] @ pose.rotation
    )
    if face < 0:
        return np.zeros((6, 6))
    spot, normal = laser.origin + distance * laser.direction, pose.rotation @ ship.mesh.normals[face]
    jacobian = range_gradient(pose, spot, normal, laser.direction)
    return np.outer(jacobian, jacobian) / laser.sigma**2


def _draw_pose(rng: np.random.Generator, truth: Pose, information: np.ndarray) -> Pose:
    """A pose from an estimator that reaches the bound, so that it is scored as the others are."""
    return truth.stepped(np.linalg.solve(np.linalg.cholesky(information).T, rng.standard_normal(6)))
