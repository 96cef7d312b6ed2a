"""Whether the reported sigmas match the errors, over many seeds and both renderers."""

from dataclasses import replace
from typing import Any

from lbc_pose.evaluation.benchmark import accuracy
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan

SECONDS = 4.0
NEES_LIMITS = (0.4 * 3, 1.5 * 3)


def run(plan: Plan) -> Outcome:
    plan = replace(plan, seconds=plan.seconds or SECONDS)
    cases = accuracy.on_both_renderers({"Reference": accuracy.Case("reference", plan.world)})
    jobs = [({name: cases[name]}, seed) for name in plan.chosen(cases) for seed in plan.seeds]
    runs = [run for (run,) in plan.map(accuracy.fly, jobs)]
    rows = []
    for name, case in scores.by_case(runs).items():
        records = scores.pooled(case)
        for band, part in [("all", records), *scores.by_band(records, plan.ship)]:
            figures = scores.honesty(part)
            rows.append({"Case": name, "Range m": band, **scores.availability(part), **figures})
            rows[-1]["Met"] = is_honest(figures)
    title = f"Errors against sigmas, {len(plan.seeds)} seeds of {plan.seconds:g} s"
    return scores.outcome_of([Table(title, rows)], runs, sum(len(run.rows) for run in runs))


def is_honest(figures: dict[str, Any]) -> bool:
    low, high = NEES_LIMITS
    sized = all(low <= figures[name] <= high for name in ("NEES position", "NEES rotation"))
    return sized and figures["In 3σ %"] >= accuracy.LEAST_COVERED_PERCENT
