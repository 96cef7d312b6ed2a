"""A run's figures, for summary.json and the terminal."""

import math
from typing import Any

import numpy as np

from lbc_pose.estimation.results import Protection, Residuals
from lbc_pose.evaluation.frame_log import STATES
from lbc_pose.evaluation.metrics import PoseError

FORMAT_VERSION = 1


def summarise(records: Any) -> dict[str, Any]:
    """From `FrameLog.records()`. A figure that no frame supports is None."""
    valid = records["valid"] == 1
    scored = int(np.isfinite(records["misleading"]).sum())
    shares = (records[f"protection_{name}"] / records[f"limit_{name}"] for name in Protection._fields[:2])
    return {
        "format_version": FORMAT_VERSION,
        "frames": len(records),
        "valid_frames": int(valid.sum()),
        "valid_share": float(valid.mean()) if len(records) else 0.0,
        "duration_s": rounded(records["time"][-1]) if len(records) else 0.0,
        "first_valid_s": rounded(records["time"][valid.argmax()]) if valid.any() else None,
        "states": {
            state.value: int((records["state_index"] == index).sum()) for index, state in enumerate(STATES)
        },
        "wave_off_frames": int((records["wave_off"] == 1).sum()),
        "ms": statistics(records["ms"]),
        "farthest_m": rounded(records["distance"][valid].max()) if valid.any() else None,
        "protection": {name: statistics(records[f"protection_{name}"][valid]) for name in Protection._fields},
        "share_of_alert_limit": statistics(np.fmax(*shares)[valid]),
        "residuals": {name: statistics(np.abs(records[f"residual_{name}"])) for name in Residuals._fields},
        "frames_with_truth": int(np.isfinite(records["true_range"]).sum()),
        "scored_frames": scored,
        "misleading_frames": int((records["misleading"] == 1).sum()) if scored else None,
        **{name: statistics(records[name]) for name in PoseError._fields},
        **{
            name: rounded(np.nanmean(records[name], dtype=float)) if scored else None
            for name in ("nees_position", "nees_rotation", "within_3_sigma")
        },
    }


def statistics(values: np.ndarray) -> dict[str, float] | None:
    known = values[np.isfinite(values)].astype(float)
    if not len(known):
        return None
    figures = known.mean(), *np.percentile(known, (50, 99, 100))
    return dict(zip(("mean", "median", "p99", "max"), map(rounded, figures), strict=True))


def headlines(summary: dict[str, Any], brief: bool = False) -> list[tuple[str, str]]:
    """(label, value) pairs, most important first. `brief` leaves out those that are for engineers."""
    share = f"{100 * summary['valid_share']:.1f} %"
    lines = _landing_lines(summary["landing"]) if "landing" in summary else []
    lines.append(("Valid frames", f"{summary['valid_frames']} of {summary['frames']} ({share})"))
    lines += _flight_lines(summary)
    if summary["scored_frames"]:
        lines.append(("Misleading poses", str(summary["misleading_frames"])))
    if (rtk := summary.get("rtk")) and rtk["frames"]:
        error = f"{metres(rtk['error_m']['mean'])} ({rtk['error_percent']['mean']:.2f} %)"
        lines.append(("Distance error against RTK", error))
    if brief:
        return lines
    if summary["scored_frames"]:
        lines += [
            ("Mean rotation error", f"{summary['rotation_deg']['mean']:.3f}°"),
            ("Mean translation error", f"{summary['translation_percent']['mean']:.3f} % of range"),
            ("Mean error in the ship frame", f"{summary['viewpoint_m']['mean']:.2f} m"),
            ("Errors within 3σ", f"{100 * summary['within_3_sigma']:.1f} %"),
        ]
    if summary["ms"]:
        lines.append(("Median time a frame", f"{summary['ms']['median']:.2f} ms"))
    return lines


def longest_loss_s(summary: dict[str, Any]) -> float | None:
    """On the approach."""
    lengths = (each["seconds"] for each in summary["invalid_intervals"] if each["stage"] == "approach")
    return max(lengths, default=0.0) if summary["valid_frames"] else None


def longest_gap_s(summary: dict[str, Any]) -> float | None:
    streams = summary["autopilot"]["streams"] if summary.get("autopilot") else {}
    return max((each["longest_gap_s"] for each in streams.values()), default=None)


def _flight_lines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = []
    if (seconds := longest_loss_s(summary)) is not None:
        lines.append(("Longest loss on approach", f"{seconds:.2f} s" if seconds else "none"))
    if share := summary["share_of_alert_limit"]:
        lines.append(("Median protection level", f"{100 * share['median']:.0f} % of its limit"))
    for last in summary["touchdowns"][-1:]:
        sink = "" if last["sink_m_s"] is None else f", {last['sink_m_s']:.2f} m/s"
        lines.append(("Touchdown by the poses", f"{metres(last['miss_m'])} off{sink}"))
    if (seconds := longest_gap_s(summary)) is not None:
        lines.append(("Longest gap to autopilot", f"{seconds:.2f} s"))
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
    verdict = summary["verdict"]
    others = [
        (each["level"], each["text"]) for each in verdict["findings"] if each["text"] != verdict["headline"]
    ]
    lines = [f"{level.upper()}: {text}" for level, text in [(verdict["level"], verdict["headline"]), *others]]
    return printable("\n".join([*lines, *(f"{label:<30}{value}" for label, value in headlines(summary))]))


def printable(text: str) -> str:
    """A file's name can hold bytes that are not text, or that a terminal would obey."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def metres(value: float) -> str:
    return f"{value:z.{0 if abs(value) >= 20 else 1 if abs(value) >= 2 else 2}f} m"


def rounded(value: Any) -> Any:
    """For JSON, which has no NaN."""
    return float(f"{value:.6g}") if math.isfinite(value) else None
