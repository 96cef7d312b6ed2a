"""One record a frame of how an estimator did, and the figures made from such records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.results import Estimate
from lbc_pose.evaluation.benchmark.harness.clips import Step
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.metrics import PoseError, errors_in_sigmas, is_misleading, nees, pose_error
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.scenario import REFERENCE_SHIP_LENGTH

AXES = ("x", "y", "z", "rx", "ry", "rz")
FIELDS = (
    *("index", "time", "range", "in_view", "faulty", "valid", "misleading", "networks"),
    *PoseError._fields,
    *("unfiltered_deg", "unfiltered_percent", "nees_position", "nees_rotation"),
    *("bounded", *(f"sigmas_{axis}" for axis in AXES)),
)
RECORD = np.dtype([(name, float) for name in FIELDS])
BAND_EDGES = (2000, 1500, 1000, 500, 250, 100, 20)  # metres, for a ship of the reference length


@dataclass
class Run:
    """One estimator on one clip. A number that a frame does not have is NaN."""

    case: str
    seed: int
    rows: list[tuple[float, ...]] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # of each frame
    defects: list[str] = field(default_factory=list)  # exceptions and malformed output

    @property
    def records(self) -> Any:
        return np.array(self.rows, RECORD)

    def play(self, estimator: Estimator, step: Step) -> None:
        estimate = step.feed(estimator)
        networks = "detect" in estimator.stage_ms
        unfiltered = estimator.track.pose if estimate.valid else None
        raw = (np.nan, np.nan) if unfiltered is None else pose_error(unfiltered, step.truth)[:2]
        self.add(step, estimate, networks=networks, unfiltered_deg=raw[0], unfiltered_percent=raw[1])

    def add(self, step: Step, estimate: Estimate, **numbers: float) -> None:
        numbers["misleading"] = is_misleading(estimate, step.truth if step.in_view else None)
        pose, covariance = estimate.pose if estimate.valid else None, estimate.covariance
        if defect := _defect(estimate):
            self.defects.append(f"frame {step.index}: {defect}")
        elif pose is not None and covariance is not None and step.in_view:
            numbers["nees_position"], numbers["nees_rotation"] = nees(pose, covariance, step.truth)
            sigmas = errors_in_sigmas(pose, covariance, step.truth)
            numbers.update({f"sigmas_{axis}": size for axis, size in zip(AXES, sigmas, strict=True)})
            if estimate.protection:
                error = pose_error(pose, step.truth)
                sizes = (
                    error.translation_m,
                    np.radians(error.rotation_deg),
                    *(pose.viewpoint - step.truth.viewpoint)[1:],
                )
                numbers["bounded"] = bool((np.abs(sizes) <= estimate.protection).all())
        self.add_pose(step, pose, estimate.reason or estimate.imu_fault or estimate.laser_fault, **numbers)

    def add_pose(self, step: Step, pose: Pose | None, reason: str = "", **numbers: float) -> None:
        numbers.update(index=step.index, time=step.time, range=step.truth.distance, valid=pose is not None)
        numbers.update(in_view=step.in_view, faulty=step.faulty)
        if pose is not None and step.in_view:
            numbers.update(pose_error(pose, step.truth)._asdict())
        self.rows.append(tuple(numbers.get(name, np.nan) for name in FIELDS))
        self.reasons.append(reason)

    def failures(self) -> Iterator[str]:
        where = f"{self.case}, seed {self.seed}"
        wrong = self.records[self.records["misleading"] == 1]
        if len(wrong):
            first = wrong[0]
            error = f"{first['rotation_deg']:.2f}°, {first['translation_percent']:.2f} %"
            yield (
                f"{where}: {len(wrong)} misleading poses from frame {first['index']:.0f} "
                f"({first['range']:.0f} m, {error if first['in_view'] else 'no ship in view'})"
            )
        if self.defects:
            yield f"{where}, {self.defects[0]} ({len(self.defects)} such frames)"


def _defect(estimate: Estimate) -> str:
    pose, covariance = estimate.pose, estimate.covariance
    arrays = [covariance, estimate.twist, estimate.twist_covariance, estimate.velocity]
    arrays += [estimate.velocity_covariance, *(() if pose is None else (pose.rotation, pose.translation))]
    if not all(array is None or np.isfinite(array).all() for array in arrays):
        return "the output holds a number that is not finite"
    if not estimate.valid:
        return "" if estimate.reason else "invalid without a reason"
    if pose is None or covariance is None or np.linalg.eigvalsh(covariance)[0] <= 0:
        return "valid without a pose and a positive definite covariance"
    return ""


def by_case(runs: Iterable[Run]) -> dict[str, list[Run]]:
    cases: dict[str, list[Run]] = {}
    for run in runs:
        cases.setdefault(run.case, []).append(run)
    return cases


def pooled(runs: list[Run]) -> Any:
    return np.concatenate([run.records for run in runs])


def by_band(records: Any, ship: Ship) -> Iterator[tuple[str, Any]]:
    """A band that an approach only grazes, at either of its ends, joins its neighbour."""
    edges = np.array(BAND_EDGES) * ship.length / REFERENCE_SHIP_LENGTH
    bands = np.digitize(records["range"].clip(*np.percentile(records["range"], (1, 99))), edges[1:-1])
    for band in np.unique(bands):
        yield f"{edges[band]:.0f}–{edges[band + 1]:.0f}", records[bands == band]


def mean(values: np.ndarray) -> float:
    """Of the frames that have the number; NaN if none has."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def availability(records: Any) -> dict[str, Any]:
    return {
        "Frames": len(records),
        "Valid %": 100 * mean(records["valid"]),
        "Misleading": int(np.nansum(records["misleading"])),
    }


def errors(records: Any) -> dict[str, float]:
    return {
        "Rotation °": mean(records["rotation_deg"]),
        "Translation %": mean(records["translation_percent"]),
        "Aircraft m": mean(records["viewpoint_m"]),
    }


def honesty(records: Any) -> dict[str, float]:
    sigmas = np.array([records[f"sigmas_{axis}"] for axis in AXES])
    sigmas = sigmas[:, ~np.isnan(sigmas[0])]
    covered = [100 * mean((axis <= 3).astype(float)) for axis in sigmas]
    return {
        "In 3σ %": float(np.mean(covered)),
        "Worst axis %": min(covered),
        "Error/σ": float(np.median(sigmas)) if sigmas.size else np.nan,
        "Protected %": 100 * mean(records["bounded"]),
        "NEES position": mean(records["nees_position"]),
        "NEES rotation": mean(records["nees_rotation"]),
    }


def outcome_of(tables: list[Table], runs: list[Run], renderings: int) -> Outcome:
    """`runs` are those of the full estimator."""
    totals = availability(pooled(runs))
    failures = [failure for run in runs for failure in run.failures()]
    return Outcome(tables, totals["Frames"], renderings, totals["Misleading"], failures)
