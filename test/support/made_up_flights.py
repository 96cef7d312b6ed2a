"""Results of flights that are given as a path and some losses, with no images to track."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from lbc_pose.estimation.guidance.glide_path import LandingGuidance
from lbc_pose.estimation.guidance.wave_off import WaveOffSettings
from lbc_pose.estimation.results import Estimate, Protection, Residuals
from lbc_pose.estimation.states import Cause, State
from lbc_pose.evaluation.debrief import Debrief
from lbc_pose.evaluation.report.writer import RunReport
from lbc_pose.evaluation.verdict import judge
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.recordings.results import ResultWriter

EPOCH_NS, RATE = 1_700_000_000 * 10**9, 10
CAMERA = Camera.pinhole(64, 48, 50.0)
LANDING = [(0, -30, 30, 10), (6, 0.3, -0.4, 2.3), (10, 0.3, -0.4, 0.3), (12, 0.3, -0.4, 0.3)]


def estimates(path=LANDING, losses=(), rate=RATE):
    """`path` is of (time, x, y, z). A loss is (start, end, cause, reason); a silent one has no frames."""
    times, *axes = np.transpose(path)
    for index in range(round(times[-1] * rate)):
        time, stamp_ns = index / rate, EPOCH_NS + index * 10**9 // rate
        if loss := next((loss for loss in losses if loss[0] <= time < loss[1]), None):
            if loss[2] is not Cause.SILENT:
                yield Estimate(stamp_ns, State.LOST, loss[3].format(index), cause=loss[2])
            continue
        before, place = np.array([np.interp((time - 0.01, time), times, axis) for axis in axes]).T
        pose, spread = Pose.looking_at(place, np.array([5.0, 0, 0])), 1e-6 * np.eye(6)
        estimate = Estimate(stamp_ns, State.TRACKING, "", pose, spread, np.zeros(6), spread)
        yield replace(
            estimate,
            velocity=100 * (place - before),
            velocity_covariance=1e-4 * np.eye(3),
            protection=Protection(0.25, 0.01, 0.1, 0.1),
            residuals=Residuals(0.4, 0.8, -0.05),
        )


def judged(folder, flown, outline=(), **more):
    """A summary, without the time that its page takes."""
    debrief, landing = Debrief(WaveOffSettings()), LandingGuidance()
    with ResultWriter(folder) as writer, closing(debrief.log):
        for estimate in flown:
            debrief.add(writer.add(estimate, landing.compute(estimate), 1.0))
        summary = debrief.figures(list(outline)) | more
    return summary | {"verdict": judge(summary, WaveOffSettings())}


def reported(folder, ship, flown, shade=0, traffic=(), notes=(), **options):
    landing, image = LandingGuidance(), np.full((48, 64), shade, np.uint8)
    with RunReport(folder, ship, **options) as report:
        for estimate in flown:
            report.add(
                estimate, landing.compute(estimate), 1.0, frame=Frame(estimate.stamp_ns, image, CAMERA)
            )
        report.add_link_traffic(traffic)
        report.notes += notes
    return report.summary
