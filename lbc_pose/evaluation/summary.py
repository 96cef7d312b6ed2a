"""A run's figures, for summary.json and the terminal."""

from typing import Any

import numpy as np

from lbc_pose.estimation.states import State
from lbc_pose.evaluation.frame_log import STATES
from lbc_pose.evaluation.metrics import PoseError

FORMAT_VERSION = 1


def summarise(records: Any) -> dict[str, Any]:
    """From `FrameLog.records()`. A figure that no frame supports is None."""
    valid = records["state"] == STATES.index(State.TRACKING)
    scored = int(np.isfinite(records["misleading"]).sum())
    return {
        "format_version": FORMAT_VERSION,
        "frames": len(records),
        "valid_frames": int(valid.sum()),
        "valid_share": float(valid.mean()) if len(records) else 0.0,
        "duration_s": _rounded(records["time"][-1]) if len(records) else 0.0,
        "first_valid_s": _rounded(records["time"][valid.argmax()]) if valid.any() else None,
        "states": {state.value: int((records["state"] == index).sum()) for index, state in enumerate(STATES)},
        "wave_off_frames": int((records["wave_off"] == 1).sum()),
        "ms": statistics(records["ms"]),
        "frames_with_truth": int(np.isfinite(records["true_range"]).sum()),
        "scored_frames": scored,
        "misleading_frames": int((records["misleading"] == 1).sum()) if scored else None,
        **{name: statistics(records[name]) for name in PoseError._fields},
        **{
            name: _rounded(np.nanmean(records[name], dtype=float)) if scored else None
            for name in ("nees_position", "nees_rotation", "within_3_sigma")
        },
    }


def statistics(values: np.ndarray) -> dict[str, float] | None:
    known = values[np.isfinite(values)].astype(float)
    if not len(known):
        return None
    figures = known.mean(), *np.percentile(known, (50, 99, 100))
    return dict(zip(("mean", "median", "p99", "max"), map(_rounded, figures), strict=True))


def headlines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """(label, value) pairs, most important first."""
    share = f"{100 * summary['valid_share']:.1f} %"
    lines = _landing_lines(summary["landing"]) if "landing" in summary else []
    lines.append(("Valid frames", f"{summary['valid_frames']} of {summary['frames']} ({share})"))
    if summary["scored_frames"]:
        lines += [
            ("Misleading poses", str(summary["misleading_frames"])),
            ("Mean rotation error", f"{summary['rotation_deg']['mean']:.3f}°"),
            ("Mean translation error", f"{summary['translation_percent']['mean']:.3f} % of range"),
            ("Mean error in the ship frame", f"{summary['viewpoint_m']['mean']:.2f} m"),
            ("Errors within 3σ", f"{100 * summary['within_3_sigma']:.1f} %"),
        ]
    if summary["ms"]:
        lines.append(("Median time a frame", f"{summary['ms']['median']:.2f} ms"))
    return lines


def _landing_lines(landing: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("Outcome", f"{landing['outcome']} after {landing['seconds']:.1f} s")]
    for label, name, unit in (
        ("Miss", "miss_m", "m"),
        ("Sink rate against the deck", "sink_m_s", "m/s"),
        ("Flown blind", "blind_s", "s"),
    ):
        if landing[name] is not None:
            lines.append((label, f"{landing[name]:.2f} {unit}"))
    return [*lines, ("Wave-offs", str(landing["wave_offs"]))]


def summary_text(summary: dict[str, Any]) -> str:
    return "\n".join(f"{label:<30}{value}" for label, value in headlines(summary))


def _rounded(value: Any) -> float:
    return float(f"{value:.6g}")
