"""An approach seen in turn by the first camera and by `spare`, which is upside down and 0.1 s fast."""

from dataclasses import replace
from functools import cache

import numpy as np

from lbc_pose.formats.mounting import Mounting
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import WORLDS

FAST_NS = 100_000_000
FRAMES, FIRST_DIES_AT = 64, 36
MOUNTINGS = {"": Mounting().mounting, "spare": Mounting(camera_rpy_deg=(180, 0, 0)).mounting}
SCENARIO = Scenario(
    seed=3,
    camera=Camera.pinhole(640, 512, 4000.0),
    start_range=900.0,
    max_frames=FRAMES,
    frame_rate=40.0,
    grey=True,
    world=WORLDS["exact"],
)


@cache
def flight():
    """The approach, and its measurements in the order in which they are made."""
    approach, measurements, index = Approach(Ship.load(), SCENARIO), [], -1
    for each in approach.measurements():
        if isinstance(each, Frame) and (index := index + 1) % 2:
            image = np.ascontiguousarray(each.image[::-1, ::-1])
            measurements.append(replace(each, stamp_ns=each.stamp_ns + FAST_NS, image=image, source="spare"))
        elif not isinstance(each, Frame) or index < FIRST_DIES_AT:
            measurements.append(each)
    return approach, measurements


def write_flight(writer):
    approach, measurements = flight()
    with writer:
        for each in measurements:
            writer.add(each)
            if isinstance(each, Frame):
                stamp_ns = each.stamp_ns - FAST_NS * bool(each.source)
                writer.add_truth(stamp_ns, approach.truth(stamp_ns))
