"""The fault campaign: each case must end in a right pose, or an invalid one with its reason."""

from typing import Any

import numpy as np

from lbc_pose.evaluation.benchmark.faults import estimator, image, imu, laser, scene
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.evaluation.benchmark.harness.trial import (
    Staging,
    play_cases,
    recovery_s,
    refusal,
    usual_reason,
)

RECOVERY_LIMIT_S = 0.5


def cases(plan: Plan) -> dict[str, Staging]:
    control: dict[str, Staging] = {"No fault": lambda trial: trial.spliced(trial.during)}
    seen = scene.cases(plan) | image.cases(plan)
    return control | seen | laser.cases() | imu.cases() | estimator.cases()


def run(plan: Plan) -> Outcome:
    runs, renderings = play_cases(plan, cases)
    refused = {name: refusal(attempt) for name, attempt in image.REFUSALS.items()}
    tables = [
        Table("Faults", [_row(name, case) for name, case in scores.by_case(runs).items()]),
        Table("Refused input", [{"Case": name, "Message": message} for name, message in refused.items()]),
    ]
    outcome = scores.outcome_of(tables, runs, renderings)
    outcome.failures += [f"{name}: accepted" for name, message in refused.items() if not message]
    outcome.failures += [
        f"{run.case}, seed {run.seed}: not valid within {RECOVERY_LIMIT_S} s of the ship's return"
        for run in runs
        if not run.records["in_view"].all() and recovery_s(run) > RECOVERY_LIMIT_S
    ]
    if not (plan.photos and plan.meshes):
        outcome.notes.append(
            "Outside photos or meshes were not found, so their cases were left out: see --data."
        )
    return outcome


def _row(name: str, runs: list[Run]) -> dict[str, Any]:
    records = scores.pooled(runs)
    return {
        "Case": name,
        "Frames": len(records),
        "Misleading": scores.availability(records)["Misleading"],
        "Exceptions or NaN": sum(len(run.defects) for run in runs),
        "Valid during the fault %": 100 * scores.mean(records["valid"][records["faulty"] == 1]),
        "Worst °": float(np.fmax.reduce(records["rotation_deg"])),
        "Worst %": float(np.fmax.reduce(records["translation_percent"])),
        "In 3σ %": scores.honesty(records[records["faulty"] == 1])["In 3σ %"],
        "Slowest recovery s": float(np.fmax.reduce([recovery_s(run) for run in runs])),
        "Usual reason": usual_reason(runs),
    }
