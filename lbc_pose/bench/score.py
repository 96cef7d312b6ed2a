"""Scores the estimator on a bench run: the rig is fitted on every other attitude, and the rest are scored."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from lbc_pose.bench.fit import DELAY, MIDDLE_ZERO, MOUNT, GimbalTrack, RigFit, fit_rig
from lbc_pose.bench.log import Row, Setup, read_rows
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.tracker import TrackerSettings
from lbc_pose.evaluation.metrics import exceeds_limits, pose_error
from lbc_pose.files import atomic_path, written_together
from lbc_pose.formats.trajectory import tum_line
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import log_rotation
from lbc_pose.measurements import NS_PER_S, Frame, RangeReading
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.sequence import TRUTH
from lbc_pose.ship.model import Ship

FORMAT_VERSION = 1
RESULT = "bench.json"
SHIP_TURNS = ("roll", "pitch", "yaw")
SUSPECT_DEG = 1.0
# The tracker resolves single microsteps, which a filter tuned to a real deck refuses as jumps.
STEPPING_DECK = FilterSettings(deck_jerk_sigma=10.0)


@written_together()
def score_bench(folder: Path, ship: Ship) -> dict[str, Any]:
    """Writes truth.tum and bench.json into the folder, and returns the latter."""
    setup, rows = Setup.read(folder), read_rows(folder)
    recording = open_recording(folder)
    smoothing = STEPPING_DECK if setup.continuous else FilterSettings()
    tracking = TrackerSettings(may_stop_dead=True)
    estimator = Estimator(ship, recording.laser, filter_settings=smoothing, tracker_settings=tracking)
    estimates = {}
    with tqdm(
        total=recording.frame_count, desc="scoring", unit="frame", disable=None, leave=False
    ) as progress:
        for item in recording.measurements():
            if isinstance(item, RangeReading):
                estimator.add_range(item)
            elif isinstance(item, Frame):
                estimate = estimator.process(item)
                estimates[item.stamp_ns] = estimate.pose if estimate.valid else None
                progress.update()
    rows = [row for row in rows if row.stamp_ns in estimates]
    fit, result = score_poses(setup, rows, [estimates[row.stamp_ns] for row in rows], ship.length)
    with atomic_path(folder / TRUTH) as scratch:
        scratch.write_text("".join(map(tum_line, (row.stamp_ns for row in rows), fit.truths)), "utf-8")
    with atomic_path(folder / RESULT) as scratch:
        scratch.write_text(json.dumps(result, indent=2) + "\n", "utf-8")
    return result


def score_poses(
    setup: Setup, rows: list[Row], poses: list[Pose | None], ship_length: float
) -> tuple[RigFit, dict[str, Any]]:
    valid = {index: pose for index, pose in enumerate(poses) if pose is not None}
    fitting = {index: pose for index, pose in valid.items() if rows[index].group % 2 == 0}
    fit = fit_rig(_track(setup, rows), fitting, ship_length)
    pairs = [(pose, fit.truths[index]) for index, pose in valid.items() if index not in fitting]
    mount = fit.platform_from_ship
    result: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "frames_fitted": len(fitting),
        "frames_held_out": sum(row.group % 2 for row in rows),
        "frames_scored": len(pairs),
        "misleading": sum(exceeds_limits(*pair) for pair in pairs),
        "camera_from_base": [
            *fit.camera_from_base.translation.tolist(),
            *fit.camera_from_base.quaternion.tolist(),
        ],
        "mount_m": mount.translation.tolist(),
        "mount_sigma_m": fit.sigmas[MOUNT][:3].tolist(),
        "mount_deg": np.degrees(log_rotation(mount.rotation)).tolist(),
        "mount_sigma_deg": np.degrees(fit.sigmas[MOUNT][3:]).tolist(),
        "middle_zero_deg": np.degrees([fit.middle_zero, fit.sigmas[MIDDLE_ZERO]]).tolist(),
        "camera_delay_ms": [1e3 * fit.delay, 1e3 * fit.sigmas[DELAY]] if setup.continuous else None,
        "errors": {},
    }
    if pairs:
        turns = np.degrees([log_rotation(truth.rotation.T @ pose.rotation) for pose, truth in pairs])
        columns = {f"{axis}_deg": column for axis, column in zip(SHIP_TURNS, turns.T, strict=True)}
        columns["rotation_deg"] = np.linalg.norm(turns, axis=1)
        columns["translation_percent"] = np.array([pose_error(*pair).translation_percent for pair in pairs])
        result["errors"] = {
            name: {"mean": column.mean(), "rms": np.sqrt(np.mean(column**2)), "worst": np.abs(column).max()}
            for name, column in columns.items()
        }
    return fit, result


def result_text(result: dict[str, Any]) -> str:
    def figures(values: list[float], sigmas: list[float]) -> str:
        return "  ".join(f"{v:+.3f} ± {s:.3f}" for v, s in zip(values, sigmas, strict=True))

    lines = [
        f"fitted on {result['frames_fitted']} frames",
        f"mount x, y, z (m, full scale)  {figures(result['mount_m'], result['mount_sigma_m'])}",
        f"mount about x, y, z (°)        {figures(result['mount_deg'], result['mount_sigma_deg'])}",
        "middle joint's zero (°)        {:+.3f} ± {:.3f}".format(*result["middle_zero_deg"]),
    ]
    if result["camera_delay_ms"]:
        lines.append("camera delay (ms)              {:+.1f} ± {:.1f}".format(*result["camera_delay_ms"]))
    lines.append(
        f"scored on {result['frames_held_out']} other frames: {result['frames_scored']} valid, "
        f"{result['misleading']} misleading\n{'error':20}{'mean':>9}{'rms':>9}{'worst':>9}"
    )
    lines += [
        f"{name:20}" + "".join(f"{v:9.3f}" for v in row.values()) for name, row in result["errors"].items()
    ]
    if result["errors"] and result["errors"]["rotation_deg"]["mean"] > SUSPECT_DEG:
        lines.append(
            "Errors this large may be the rig's: check axes, motors and microsteps_per_degree, with signs."
        )
    return "\n".join(lines)


def _track(setup: Setup, rows: list[Row]) -> GimbalTrack:
    angles = np.reshape([row.angles for row in rows], (-1, 3))
    rates = np.zeros_like(angles)
    if setup.continuous and len(rows) > 2:
        rates = np.gradient(angles, [(row.stamp_ns - rows[0].stamp_ns) / NS_PER_S for row in rows], axis=0)
    order = list(dict.fromkeys(row.zeroing for row in rows))
    zeroings = np.array([order.index(row.zeroing) for row in rows], int)
    return GimbalTrack(setup.axes, angles, rates, zeroings, np.array([row.group for row in rows], int))
