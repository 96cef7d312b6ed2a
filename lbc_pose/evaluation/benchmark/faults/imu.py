"""Faults of the IMU. What is scored is the prediction to each frame's stamp, made before that frame."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.results import Estimate
from lbc_pose.evaluation.benchmark.harness.clips import Step
from lbc_pose.evaluation.benchmark.harness.trial import Staging, Trial
from lbc_pose.geometry.rotation import quaternion_of, rotation_of
from lbc_pose.measurements import GRAVITY, Frame, ImuSample

RATE = 200.0
Edit = Callable[[list[ImuSample], int], ImuSample | None]  # what is delivered in place of one of the samples


def _each(change: Callable[[ImuSample], dict]) -> Edit:
    return lambda samples, i: replace(samples[i], **change(samples[i]))


def _w_first(sample: ImuSample) -> dict:
    assert sample.world_from_body is not None
    return {"world_from_body": rotation_of(np.roll(quaternion_of(sample.world_from_body), 1))}


EDITS: dict[str, Edit] = {
    "No IMU": lambda samples, i: None,
    "IMU sound": lambda samples, i: samples[i],
    "IMU in degrees a second": _each(
        lambda sample: {"angular_velocity": np.degrees(sample.angular_velocity)}
    ),
    "IMU in g": _each(lambda sample: {"specific_force": sample.specific_force / GRAVITY}),
    "IMU's gyro in other axes": _each(
        lambda sample: {"angular_velocity": sample.angular_velocity * (1, -1, -1)}
    ),
    "IMU with w first": _each(_w_first),
    "IMU freezes": lambda samples, i: replace(
        samples[min(i, len(samples) // 2)], stamp_ns=samples[i].stamp_ns
    ),
    "IMU at 10 Hz": lambda samples, i: None if i % 20 else samples[i],
    "IMU with gaps": lambda samples, i: None if i % 50 < 15 else samples[i],
    "IMU 45 ms late": lambda samples, i: replace(samples[max(i - 9, 0)], stamp_ns=samples[i].stamp_ns),
}


def cases() -> dict[str, Staging]:
    return {f"{name}, predictions": partial(_with_imu, edit) for name, edit in EDITS.items()}


def _with_imu(edit: Edit, trial: Trial) -> Iterator[Step]:
    imu = replace(trial.clip, scenario=replace(trial.clip.scenario, imu_rate=RATE)).imu
    samples, count = [sample for step in trial.steps for sample in imu[step.index]], 0
    for step in trial.steps:
        first, count = count, count + len(imu[step.index])
        given = tuple(filter(None, (edit(samples, i) for i in range(first, count))))
        yield replace(step, imu=given, faulty=True, tamper=_predicting if step is trial.steps[0] else None)


def _predicting(victim: Estimator) -> None:
    process = victim.process

    def predict_first(frame: Frame) -> Estimate:
        ahead = victim.filter.predict(frame.stamp_ns)
        process(frame)
        return ahead

    victim.process = predict_first  # type: ignore[method-assign]
