"""Where and how hard the aircraft came down, by its own poses."""

import math
from typing import Any

import numpy as np
from matplotlib.path import Path as Polygon

from lbc_pose.estimation.guidance.wave_off import WaveOffSettings
from lbc_pose.evaluation.frame_log import PLACE
from lbc_pose.evaluation.summary import rounded

CLEAR_HEIGHT = 0.5  # metres above `commit_height`, to which it must climb before it can come down again
SETTLED, RESTING_S = 0.04, 0.5  # metres from its resting height, and for how long
SINKING_S = 0.3  # before the touch, over which its speed is taken
UNSEEN_S = 2.0


def touchdowns(records: Any, settings: WaveOffSettings, outline: list[list[float]]) -> list[dict[str, Any]]:
    """A descent below `commit_height` over the ship counts if it comes to rest, or if the poses end there."""
    valid = np.flatnonzero(records["valid"] == 1)
    times, heights = records["time"][valid], records["aircraft_z"][valid]
    plan = np.column_stack([records["aircraft_x"][valid], records["aircraft_y"][valid]])
    aboard = np.hypot(*plan.T) <= settings.spot_radius
    if outline:
        aboard |= Polygon(outline).contains_points(plan)
    clear = np.flatnonzero(heights > settings.commit_height + CLEAR_HEIGHT)
    descents = np.searchsorted(clear, low := np.flatnonzero(aboard & (heights < settings.commit_height)))
    found = []
    for descent in np.unique(descents[descents > 0]):
        frames = low[descents == descent]
        last_seen = frames[np.diff(times, append=np.inf)[frames] > UNSEEN_S]
        frames = frames[frames <= last_seen[0]] if len(last_seen) else frames
        resting = frames[heights[frames] < np.percentile(heights[frames], 10) + SETTLED]
        if np.ptp(times[resting]) >= RESTING_S:
            found.append({**moment(records, valid[resting[0]]), "at_rest": True})
        elif len(last_seen):
            found.append({**moment(records, valid[frames[-1]]), "at_rest": False})
    return found


def nearest(records: Any) -> dict[str, Any] | None:
    return moment(records, int(np.nanargmin(records["distance"]))) if (records["valid"] == 1).any() else None


def moment(records: Any, index: int) -> dict[str, Any]:
    """The aircraft against the spot. Its speeds are from just before, as the deck soon stops it."""
    record = records[index]
    before = records[np.searchsorted(records["time"], record["time"] - SINKING_S) : index + 1]
    before = before[before["valid"] == 1]
    vx = vy = vz = math.nan
    if np.ptp(before["time"]) > SINKING_S / 3:
        vx, vy, vz = (np.polyfit(before["time"] - record["time"], before[name], 1)[0] for name in PLACE)
    figures = {
        "forward_m": record["aircraft_x"],
        "port_m": record["aircraft_y"],
        "height_m": record["aircraft_z"],
        "miss_m": math.hypot(record["aircraft_x"], record["aircraft_y"]),
        "sink_m_s": -vz,
        "drift_m_s": math.hypot(vx, vy),
        "deck_roll_deg": math.degrees(record["deck_roll"]),
        "deck_pitch_deg": math.degrees(record["deck_pitch"]),
        "protection_m": record["protection_translation"],
    }
    return {"time_s": float(record["time"])} | {name: rounded(value) for name, value in figures.items()}
