"""A short clip with a fault staged in it: clean lead-in, the fault's window, then time to recover."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.tally import Reasons
from lbc_pose.evaluation.benchmark.harness.clips import RENDERERS, Clip, Step
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run

LEAD_IN_S = (0.6, 1.6)  # drawn, so that faults do not always begin at the once-a-second landmark check
FAULT_S, RECOVERY_S = 2.0, 1.0
TOUCHDOWN_EVERY = 5  # seeds; the others fly the reference approach

Staging = Callable[["Trial"], Iterable[Step]]
Cases = Callable[[Plan], dict[str, Staging]]


class Trial:
    """Holds the clean frames, so that every case shares their rendering."""

    def __init__(self, plan: Plan, seed: int) -> None:
        self.plan, self.seed, self.ship = plan, seed, plan.ship
        case = "touchdown" if seed % TOUCHDOWN_EVERY == TOUCHDOWN_EVERY - 1 else "reference"
        self.rng = np.random.default_rng(seed)
        lead_in_s, fault_s = self.rng.uniform(*LEAD_IN_S), plan.seconds or FAULT_S
        self.clip = Clip.of(
            self.ship, case, seed, list(RENDERERS)[seed % 2], lead_in_s + fault_s + RECOVERY_S, plan.world
        )
        self.renderings = 0
        self._staged: dict[tuple[str, int], Step] = {}
        self.steps = self.staged("clean", self.clip.indices)
        rate = self.clip.approach.frame_rate
        start, stop = round(lead_in_s * rate), round((lead_in_s + fault_s) * rate)
        self.before, self.during, self.after = self.steps[:start], self.steps[start:stop], self.steps[stop:]

    def staged(self, name: str, indices: Iterable[int], **changes: Any) -> list[Step]:
        """These frames rendered with `changes` to the clip. The last staging is kept for the next case."""
        self._staged = {key: step for key, step in self._staged.items() if key[0] == name}
        clip, indices = replace(self.clip, **changes), list(indices)
        for index in indices:
            if (name, index) not in self._staged:
                self._staged[name, index] = clip.step(index)
                self.renderings += 1
        return [self._staged[name, index] for index in indices]

    def spliced(self, fault: Iterable[Step], after: Iterable[Step] | None = None) -> Iterator[Step]:
        yield from self.before
        yield from faulty(fault)
        yield from self.after if after is None else after

    def play(self, name: str, staging: Staging) -> Run:
        self.rng = np.random.default_rng([self.seed, *name.encode()])
        run, estimator = Run(name, self.seed), Estimator(self.ship, self.clip.approach.laser, threads=1)
        for step in staging(self):
            try:
                run.play(estimator, step)
            except Exception as error:  # what the campaign looks for, so it goes on
                run.defects.append(f"frame {step.index}: {error!r}")
                run.add_pose(step, None, type(error).__name__)
        return run


def play_cases(plan: Plan, cases: Cases) -> tuple[list[Run], int]:
    """The runs of all seeds, and the number of renderings that they took."""
    names = plan.chosen(cases(plan))
    seeds = plan.map(_play_seed, [(cases, names, seed) for seed in plan.seeds])
    return [run for runs, _ in seeds for run in runs], sum(renderings for _, renderings in seeds)


def _play_seed(plan: Plan, cases: Cases, names: list[str], seed: int) -> tuple[list[Run], int]:
    trial, stagings = Trial(plan, seed), cases(plan)
    runs = [trial.play(name, stagings[name]) for name in names]
    return runs, trial.renderings


def faulty(steps: Iterable[Step]) -> Iterator[Step]:
    return (replace(step, faulty=True) for step in steps)


def indices_of(steps: Iterable[Step]) -> list[int]:
    return [step.index for step in steps]


def midway(edit: Callable[[Trial, Step], Step]) -> Staging:
    return lambda trial: trial.spliced(edit(trial, step) for step in trial.during)


def throughout(edit: Callable[[Trial, Step], Step]) -> Staging:
    return lambda trial: faulty(edit(trial, step) for step in trial.steps)


def refusal(attempt: Callable[[], object]) -> str:
    """The message with which bad input is refused; empty if it is accepted."""
    try:
        attempt()
    except InputError as error:
        return str(error)
    return ""


def recovery_s(run: Run) -> float:
    """From the first frame after the fault to the first valid one. NaN if the fault never ends."""
    records = run.records
    after = records[np.flatnonzero(records["faulty"]).max(initial=-1) + 1 :]
    if not len(after):
        return math.nan
    valid = after["time"][after["valid"] == 1]
    return float(valid[0] - after["time"][0]) if len(valid) else math.inf


def usual_reason(runs: list[Run]) -> str:
    """The commonest reason for an invalid frame during the fault."""
    reasons = Reasons()
    for run in runs:
        for reason, record in zip(run.reasons, run.records, strict=True):
            if reason and record["faulty"]:
                reasons.add(reason)
    return next(iter(reasons.counts()), "")
