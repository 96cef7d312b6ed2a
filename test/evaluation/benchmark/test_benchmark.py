"""The judge itself is tested with estimators whose answers are known; then it judges the real one."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import State
from lbc_pose.evaluation.benchmark import consistency, filtering, speed, stages
from lbc_pose.evaluation.benchmark.faults import campaign as faults
from lbc_pose.evaluation.benchmark.harness import scores, trial
from lbc_pose.evaluation.benchmark.harness.clips import Clip, Step
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Laser
from lbc_pose.ship.mesh import Mesh
from lbc_pose.simulation.obstructions import Obstructions

TRUTH = Pose.looking_at(np.array([-900.0, 40, 60]), np.array([-20.0, 3, 0]))
COVARIANCE = np.diag([0.1, 0.1, 0.5, 1e-3, 1e-3, 1e-4]) ** 2
QUICK_FAULTS = [
    "Empty sea",
    "Ship gone, then back elsewhere",
    "Other ship: ours mirrored",
    "Ship half hidden",
    "Black frames",
    "Frames of noise alone",
    "Frozen image",
    "Stamps run backwards",
    "Clock jumps back, as in a looping bag",
    "Frozen image with compression",
    "Other ship: ours at 80 % size, from the start",
    "Each answer of the detector offered again and again",
    "IMU in degrees a second, predictions",
    "Laser stuck",
    "Laser NaN",
    "Laser reads the sea",
    "Laser in feet",
    "Tracker restarted bow for stern",
    "Tracker started on the mirror pose",
    "Only coplanar landmarks",
]


@pytest.fixture(scope="module")
def quick_trial():
    return trial.Trial(Plan(range(1), seconds=0.6), seed=6)


def bare_step(index, truth=TRUTH, **changes):
    return Step(index, index / 25, None, (), (), truth, **changes)


@pytest.mark.parametrize(("claimed", "honest"), [(1.0, True), (0.6, False), (2.0, False)])
def test_sigmas_that_are_too_small_or_padded_fail(claimed, honest):
    run, rng = scores.Run("case", 0), np.random.default_rng(0)
    for index in range(500):
        pose = TRUTH.stepped(rng.multivariate_normal(np.zeros(6), COVARIANCE))
        run.add(bare_step(index), Estimate(0, State.TRACKING, "", pose, claimed**2 * COVARIANCE))
    figures = scores.honesty(run.records)
    assert figures["NEES rotation"] == pytest.approx(3 / claimed**2, rel=0.15)
    assert consistency.is_honest(figures) is honest


@pytest.mark.parametrize(
    ("estimate", "in_view", "complaint"),
    [
        (Estimate(0, State.TRACKING, "", TRUTH, COVARIANCE), False, "no ship in view"),
        (Estimate(0, State.TRACKING, "", TRUTH.stepped(np.eye(6)[4] * 0.04), COVARIANCE), True, "2.29°"),
        (Estimate(0, State.TRACKING, "", TRUTH, np.nan * COVARIANCE), True, "not finite"),
        (Estimate(0, State.TRACKING, "", TRUTH, -COVARIANCE), True, "positive definite"),
        (Estimate(0, State.LOST, ""), True, "without a reason"),
    ],
)
def test_bad_output_is_reported_with_its_case_seed_and_frame(estimate, in_view, complaint):
    run = scores.Run("case", 7)
    run.add(bare_step(12, in_view=in_view), estimate)
    (failure,) = run.failures()
    assert all(part in failure for part in ("case, seed 7", "frame 12", complaint))


def test_an_estimator_that_never_lets_go_or_crashes_is_caught(quick_trial, monkeypatch):
    def process(frame):
        if not frame.image.any():
            raise ZeroDivisionError
        return Estimate(0, State.TRACKING, "", quick_trial.clip.approach.truth(frame.stamp_ns), COVARIANCE)

    stubborn = SimpleNamespace(process=process, add_range=id, stage_ms={}, track=SimpleNamespace(pose=None))
    monkeypatch.setattr(trial, "Estimator", lambda *_, **__: stubborn)
    cases = faults.cases(quick_trial.plan)
    white, black = (quick_trial.play(name, cases[name]) for name in ("White frames", "Black frames"))
    assert white.records["misleading"].sum() == len(black.defects) == len(quick_trial.during)


def test_recovery_is_timed_from_the_first_frame_after_the_fault():
    run = scores.Run("case", 0)
    for index in range(20):
        run.add_pose(bare_step(index, faulty=3 <= index < 10), None if 3 <= index < 15 else TRUTH)
    assert trial.recovery_s(run) == pytest.approx(5 / 25)


def test_a_known_lag_is_recovered_beside_a_bias():
    def pose_at(time):
        return TRUTH.stepped(np.array([0, 0, -60 * time, 0.02 * np.sin(time), 0, 0.05 * np.cos(time)]))

    steps = [bare_step(index, pose_at(index / 25)) for index in range(200)]
    late = [pose_at(step.time - 0.03).stepped(np.eye(6)[2]) for step in steps]
    sums = filtering.lag_sums(steps, late)
    assert -sums[:, 0] / sums[:, 1] == pytest.approx([0.03, 0.03], rel=0.05)


def test_range_information_matches_finite_differences(ship):
    laser = Laser()

    def measured(pose):
        return ship.rays.cast(pose.viewpoint, laser.direction[None] @ pose.rotation)[0][0]

    slope = [(measured(TRUTH.stepped(h)) - measured(TRUTH.stepped(-h))) / 2e-6 for h in 1e-6 * np.eye(6)]
    expected = np.outer(slope, slope) / laser.sigma**2
    assert stages.range_information(ship, laser, TRUTH) == pytest.approx(expected, rel=1e-4, abs=1e-3)


def test_a_subdivided_mesh_is_the_same_surface(ship):
    def area_vector(mesh: Mesh):
        a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
        return np.abs(np.cross(b - a, c - a)).T @ mesh.colours

    fine = speed.subdivided(ship.mesh, 10_000)
    assert len(fine.faces) >= 10_000
    assert area_vector(fine) == pytest.approx(area_vector(ship.mesh))


def test_a_clip_gives_each_reading_before_the_next_frame(ship):
    clip = Clip.of(ship, "reference", 3, seconds=0.4)
    steps = list(replace(clip, scenario=replace(clip.scenario, imu_rate=100.0)))
    for kind, count in (("ranges", 4), ("imu", 40)):
        ages = [step.frame.stamp_ns - each.stamp_ns for step in steps for each in getattr(step, kind)]
        assert len(ages) == pytest.approx(count, abs=0.25 * count)
        assert min(ages) >= 0 and max(ages) <= 1e9 / clip.approach.frame_rate + 1e3


def test_recorded_motion_is_turned_into_the_ship_frame(tmp_path):
    path = tmp_path / "motion.csv"
    path.write_text("t_s,roll_deg,pitch_deg,heave_m\n" + "".join(f"{t},1,2,3\n" for t in range(9)))
    assert filtering.recorded_motion(path, 0, 5.0)(1.0) == pytest.approx([np.radians(1), np.radians(-2), -3])
    with pytest.raises(InputError, match="needs over 20 s"):
        filtering.recorded_motion(path, 0, 20.0)


def test_tables_keep_text_as_text_and_save_strict_json(tmp_path):
    outcome = Outcome([Table("T", [{"Case": "a|b\nc", "Error": np.nan, "Wait": np.inf, "Met": False}])])
    outcome.save(tmp_path / "t", {})
    assert r"| a\|b c | – | never | **no** |" in (tmp_path / "t.md").read_text("utf-8")
    assert json.loads((tmp_path / "t.json").read_bytes())["tables"][0]["rows"][0]["Error"] is None


@pytest.mark.parametrize("name", QUICK_FAULTS)
def test_a_fault_ends_in_a_right_pose_or_an_invalid_one(quick_trial, name):
    run = quick_trial.play(name, faults.cases(quick_trial.plan)[name])
    assert not list(run.failures())
    assert not trial.recovery_s(run) > faults.RECOVERY_LIMIT_S


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("Noisy frames", 102),
        ("Other ship: ours mirrored", 120),
        ("Ship half hidden", 134),
        ("Less noisy frames, with no laser returns", 135),
        ("Other ship: ours mirrored, from the start", 143),
        ("Other ship: ours at 80 % size", 2009),
        ("Other ship: ours at 80 % size, from the start", 3009),
        ("Other ship: ours at 80 % size, from the start", 10004),
    ],
)
def test_clips_in_which_a_wrong_pose_fits_the_edges(name, seed):
    hard = trial.Trial(Plan(range(1)), seed)
    assert not list(hard.play(name, faults.cases(hard.plan)[name]).failures())


def test_without_a_fault_the_quick_trial_is_tracked(quick_trial):
    records = quick_trial.play("clean", lambda staged: staged.steps).records
    blades = Obstructions(quick_trial.clip.scenario)
    clear = [not blades.has_blade(step.index) for step in quick_trial.steps]
    assert records["valid"][clear][len(quick_trial.before) :].all()


def test_no_photo_or_outside_ship_gives_a_pose(quick_trial, outside_data):
    plan = replace(quick_trial.plan, data=outside_data)
    cases = faults.cases(plan)
    outside = cases.keys() - faults.cases(quick_trial.plan).keys()
    assert len(outside) == 1 + 2 * len(plan.meshes)
    for name in sorted(outside):
        assert not list(quick_trial.play(name, cases[name]).failures())


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("accuracy", "laser"),
        ("consistency", "reference"),
        ("stages", "first"),
        ("filter", "simulated"),
        ("motion", "jumps of 20"),
        ("speed", "640"),
        ("speed", "Empty sea"),
    ],
)
def test_each_benchmark_prints_and_saves_its_tables(tmp_path, capsys, name, only):
    options = [
        "--first-seed",
        "6",
        "--seeds",
        "1",
        "--seconds",
        "0.5",
        "--only",
        only,
        "--out",
        str(tmp_path),
    ]
    assert main(["benchmark", name, *options]) == 0
    saved = json.loads((tmp_path / f"{name}.json").read_bytes())
    assert saved["settings"]["seeds"] == [6]
    assert all(table["rows"] for table in saved["tables"])
    assert (tmp_path / f"{name}.md").read_text("utf-8") in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--only", "fog"], "no case matches"), (["--seeds", "0"], "seeds"), (["--data", "nowhere"], "nowhere")],
)
def test_bad_options_are_refused_in_one_line(tmp_path, capsys, options, cause):
    assert main(["benchmark", "faults", "--out", str(tmp_path), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
