"""Whether each sensor gives usable readings, often enough, and on this computer's clock."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from lbc_pose.estimation.sensors.inertial import NO_GYRO, TOO_SLOW, Inertial
from lbc_pose.estimation.states import Cause
from lbc_pose.estimation.tracker import MAX_OFF_CENTRE
from lbc_pose.measurements import AircraftMotion, ImuSample, RangeReading
from lbc_pose.preflight.findings import Status, Verdict
from lbc_pose.preflight.heard import Frames, Stream

LEAST_FRAME_RATE, LOW_FRAME_RATE, SHORTFALL = 5.0, 14.0, 0.8
LEAST_RATE = 2.0  # of the laser and the navigation
FAULTY_SHARE = 0.2
MOST_RESTING_RATE = 0.5  # radians a second
AHEAD_S = 0.05  # what a clock offset that was calibrated may put into the future


def silence(stream: Stream, remedy: str) -> Verdict | None:
    if stream.flows and not stream.problem:
        return None
    return Verdict(Status.FAILED, stream.problem or f"only {len(stream.stamps_ns)} readings came", remedy)


def judge_camera(frames: Frames, is_cropped: bool) -> Verdict:
    if fault := silence(
        frames, "check its power, cable, device and calibration, and that nothing else uses it"
    ):
        return fault
    camera = frames.readings[-1].camera
    size = f"{camera.width}x{camera.height}"
    if not (camera.off_centre < MAX_OFF_CENTRE or camera.is_cut or is_cropped):
        text = f"the calibration is centred at ({camera.cx:.0f}, {camera.cy:.0f}) in {size}"
        return Verdict(Status.FAILED, text, "calibrate at this size and crop, or set image_is_cropped")
    for (cause, reason), count in frames.objections.most_common(1):
        status = Status.FAILED if count > FAULTY_SHARE * len(frames.stamps_ns) else Status.CAUTION
        remedy = "restart the camera and its driver" if cause is Cause.FROZEN else "check its driver's clock"
        return Verdict(status, f"{reason}, in {count} of {len(frames.stamps_ns)} frames", remedy)
    return Verdict(Status.OK, f"{size}, as calibrated; focal length {camera.fx:.0f} px")


def judge_frame_rate(frames: Frames, asked: float, timeout_s: float) -> Verdict:
    """`asked` is 0 where the camera keeps its own rate."""
    gap_s = frames.steps_s.max()
    text = f"{frames.rate:.1f} Hz{f' of {asked:g}' * bool(asked)}, longest gap {1e3 * gap_s:.0f} ms"
    remedy = "shorten the exposure, raise frame_rate, or free the cable and this computer"
    if frames.rate < LEAST_FRAME_RATE or gap_s > timeout_s:
        return Verdict(Status.FAILED, text, remedy)
    if frames.rate < max(LOW_FRAME_RATE, SHORTFALL * asked):
        return Verdict(Status.CAUTION, text, remedy)
    return Verdict(Status.OK, text)


def judge_laser(ranges: Stream[RangeReading] | None) -> Verdict:
    if not ranges:
        return Verdict(Status.UNUSED, "no 'laser' is configured")
    if fault := silence(ranges, "check its power, cable, port, protocol and baud rate"):
        return fault
    values = np.array([reading.range for reading in ranges.readings])
    returns = [reading.range for reading in ranges.readings if reading.is_return]
    text = f"{ranges.rate:.1f} Hz, {len(returns)} returns in {len(values)} readings"
    if np.isnan(values).mean() > 0.5:
        return Verdict(Status.FAILED, f"{text}, most of them errors", "check its power, and clean its window")
    if ranges.rate < LEAST_RATE:
        return Verdict(Status.CAUTION, text, "raise its rate: a new track waits for a return")
    if not returns:
        why = "too close" if (values == -np.inf).any() else "nothing in reach"
        return Verdict(
            Status.UNCHECKED, f"{text}: {why}", "uncover it, and range a surface within its limits"
        )
    return Verdict(Status.OK, f"{text}, at {np.median(returns):.2f} m")


def judge_imu(imu: Stream[ImuSample], needed: bool, needs_attitude: bool) -> Verdict:
    if not (needed or imu.readings or imu.problem):
        return Verdict(Status.UNUSED, "none is heard or asked for")
    if fault := silence(imu, "start its driver and give imu_topic:=TOPIC, or set mavlink_imu"):
        return fault
    inertial, faults, samples = Inertial(np.eye(3)), Counter[str](), list(imu.readings)
    inertial.add(samples[0])
    for last, sample in pairwise(samples):
        inertial.add(sample)
        if isinstance(fault_text := inertial.between(last.stamp_ns, sample.stamp_ns), str):
            faults[fault_text] += 1
    text = f"{imu.rate:.0f} Hz, {'without' if samples[-1].world_from_body is None else 'with'} attitude"
    common = [fault for fault, count in faults.items() if count > FAULTY_SHARE * len(samples)]
    for fault_text in (fault for fault in common if fault not in (TOO_SLOW, NO_GYRO)):
        return Verdict(Status.FAILED, fault_text, "correct its driver, or fly without it")
    if np.median([sample.specific_force[2] for sample in samples]) < 0:
        return Verdict(Status.FAILED, "its z axis points down", "its axes must be forward, left, up")
    if needs_attitude and inertial.attitude(samples[-1].stamp_ns) is None:
        return Verdict(Status.FAILED, text, "level_glide_path needs its orientation")
    if common:
        return Verdict(Status.CAUTION, f"{text}: {common[0]}", "give it rates of turn at 50 Hz or more")
    turning = np.median([np.linalg.norm(sample.angular_velocity) for sample in samples])
    if turning > MOST_RESTING_RATE:
        return Verdict(Status.CAUTION, f"it turns at {turning:.1f} rad/s", "if it is still, it gives degrees")
    return Verdict(Status.OK, text)


def judge_navigation(motion: Stream[AircraftMotion] | None) -> Verdict:
    if not motion:
        return Verdict(Status.UNUSED, "no node needs aircraft/motion")
    if fault := silence(motion, "set mavlink_motion and wait for the autopilot's position, or publish it"):
        return fault
    text = f"{motion.rate:.0f} Hz, {np.linalg.norm(motion.readings[-1].velocity):.1f} m/s over the ground"
    if motion.rate < LEAST_RATE:
        return Verdict(Status.FAILED, text, "raise its rate")
    return Verdict(Status.OK, text)


def judge_clocks(streams: Mapping[str, Stream], timeout_s: float) -> Verdict:
    """Stamps that are older than `timeout_s` on arrival give no valid prediction."""
    ages = {name: stream.age_s for name, stream in streams.items() if stream.flows}
    faults = [
        f"the {name}'s stamps are {abs(age):.2f} s {'behind' if age > 0 else 'ahead of'} this computer"
        for name, age in ages.items()
        if not -AHEAD_S < age < timeout_s
    ]
    faults += [f"the {name}'s stamps run backwards" for name in ages if streams[name].steps_s.min() < 0]
    if faults:
        remedy = "put its driver on this computer's clock, and check latency_ms and time_offset"
        return Verdict(Status.FAILED, "; ".join(faults), remedy)
    texts = [f"{name} {1e3 * age:.0f} ms" for name, age in ages.items()]
    if silent := [name for name in streams if name not in ages]:
        text = "; ".join([f"no stamps from the {', '.join(silent)}", *texts])
        return Verdict(Status.UNCHECKED, text, "mend that first")
    return Verdict(Status.OK, f"age on arrival: {', '.join(texts)}")
