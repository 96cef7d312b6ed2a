"""Whether this computer keeps up with the cameras, and has room for the recording."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.acquisition.requests import MAX_DELAY_NS
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.measurements import NS_PER_S
from lbc_pose.preflight.findings import Status, Verdict
from lbc_pose.preflight.heard import Frames
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import EXACT

MOST_FRAMES, FEWEST_FRAMES, MOST_PIXELS = 12, 4, 2e7
CLOSING = 0.05  # of the range, a second
BUSY = 0.5  # a real ship and the hops between nodes take more than a rendering does
LEAST_MINUTES, FEW_MINUTES = 5.0, 30.0


class Timing(NamedTuple):
    track_ms: float
    search_ms: float  # of the networks and the solver
    frame_rate: float


def rehearse(ship: Ship, estimator: Estimator, frames: Frames) -> Timing | None:
    """Times a few renderings of the ship through this camera. None if it cannot be tracked in them."""
    camera, image = frames.readings[-1].camera, frames.readings[-1].image
    distance = ship.length * camera.fx / camera.width
    scenario = Scenario(
        camera=camera, sector=ship.sector, laser=None, draft=True, world=EXACT, frame_rate=20.0
    )
    scenario = replace(scenario, start_range=distance, end_range=0.0, speed=CLOSING * distance)
    approach = Approach(ship, replace(scenario, grey=image.ndim == 2, bits=8 * image.itemsize))
    tracks, searches = [], []
    for index in range(
        int(np.clip(MOST_PIXELS / (camera.width * camera.height), FEWEST_FRAMES, MOST_FRAMES))
    ):
        frame = approach.frame(index)
        if not index:
            estimator.tracker.start(approach.truth(frame.stamp_ns))
        estimator.process(frame)
        ms = estimator.stage_ms
        tracks += [ms["track"] + ms["filter"]] * bool(index and estimator.track.pose)
        searches += [ms["detect"] + ms["solve"]] if "detect" in ms else []
    return Timing(float(np.median(tracks)), min(searches), frames.rate) if tracks and searches else None


def judge_speed(rehearsals: Sequence[Timing | None]) -> Verdict:
    """As if all the cameras shared one core."""
    timings = [timing for timing in rehearsals if timing]
    if len(timings) < len(rehearsals):
        return Verdict(Status.UNCHECKED, "a rendering of the ship could not be tracked", "time a replay")
    load = sum(timing.track_ms * timing.frame_rate for timing in timings) / 1e3
    search_ms = max(timing.search_ms for timing in timings)
    each = " and ".join(f"{timing.track_ms:.1f}" for timing in timings)
    text = f"{each} ms a rendered frame, {load:.0%} of the time there is; {search_ms:.0f} ms a search"
    worst = max(load, 1e-3 * search_ms * NS_PER_S / MAX_DELAY_NS)
    if worst < BUSY:
        return Verdict(Status.OK, text)
    remedy = "stop other programs, check the power mode and cooling, or lower frame_rate"
    return Verdict(Status.FAILED if worst > 1 else Status.CAUTION, text, remedy)


def judge_disk(folder: Path | None, bytes_a_second: float) -> Verdict:
    """`bytes_a_second` are the images', before compression. 0 if a camera was not heard."""
    if not folder:
        return Verdict(Status.UNUSED, "no 'record' folder is configured, so the flight is not recorded")
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        return Verdict(Status.FAILED, f"{folder} cannot be written", "mount the disk, or change 'record'")
    free = shutil.disk_usage(existing).free
    text = f"{free / 1e9:.1f} GB free for {folder}"
    if not bytes_a_second:
        return Verdict(Status.UNCHECKED, f"{text}, but the images' rate is unknown", "mend the camera first")
    minutes = free / bytes_a_second / 60
    text += f": {minutes:.0f} minutes or more"
    if minutes >= FEW_MINUTES:
        return Verdict(Status.OK, text)
    return Verdict(Status.FAILED if minutes < LEAST_MINUTES else Status.CAUTION, text, "free some space")
