import shutil
from dataclasses import replace

import numpy as np
import pytest
from differences import jacobian_of, random_pose

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.estimation.fitting.surveyed import as_surveyed, frame_covariance
from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.estimation.results import Track
from lbc_pose.evaluation.benchmark import survey as benchmark
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.resources import bundled_ship
from lbc_pose.ship import views
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.shipyard import WHITE, Shipyard
from lbc_pose.ship.survey import SURVEY_FILE
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.parts import joined
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import EXACT
from lbc_pose.survey import keyframes as keeping
from lbc_pose.survey.keyframes import Keyframes
from lbc_pose.survey.pieces import Stretches, blank_survey
from lbc_pose.survey.surveyor import survey_ship

CAMERA = Camera.pinhole(560, 560, 3000.0)
ISLAND_SHIFT = np.array([0.0, 0.3, 0.0])
ASTERN, ABEAM = (Pose.looking_at(np.array(eye), np.zeros(3)) for eye in ([-500.0, 0, 35], [0, 900.0, 60]))


def on_island(points):
    return (points[:, 0] > 50) & (points[:, 0] < 101) & (points[:, 1] < -14) & (points[:, 2] > 0.5)


def survey_of(ship, built):
    """From poses that are a little wrong, as a tracker's are."""
    scenario = Scenario(3, CAMERA, start_range=600.0, speed=30.0, frame_rate=4.0, world=EXACT)
    approach, keyframes, rng = (
        Approach(ship, scenario, built=built),
        Keyframes(ship),
        np.random.default_rng(0),
    )
    poses = ((frame, approach.truth(frame.stamp_ns)) for frame in approach.frames())
    errors = [0.05, 0.05, 1.0, 0.002, 0.002, 0.002]
    keyframes.add_flight(
        (frame, Track(frame.stamp_ns, True, "", pose.stepped(rng.normal(0, errors)))) for frame, pose in poses
    )
    return survey_ship(ship, keyframes, ModelSettings())


@pytest.fixture(scope="module")
def refitted(ship):
    """The island is further to port, the transom's bay is plated over, and there is a white panel on it."""
    vertices, yard = ship.mesh.vertices.copy(), Shipyard()
    vertices[on_island(vertices)] += ISLAND_SHIFT
    bay = np.isclose(vertices[:, 0], -51.2)[ship.mesh.faces].any(axis=1)
    yard.quad([(-51.05, y, z) for y, z in ((-4, -8.8), (4, -8.8), (4, -6.7), (-4, -6.7))], WHITE)
    mesh = joined(Mesh(vertices, ship.mesh.faces[~bay], ship.mesh.colours[~bay]), yard.mesh())
    return replace(ship, survey=survey_of(ship, replace(ship, mesh=mesh)))


def test_a_part_is_found_where_it_was_built_and_the_spot_stays(refitted):
    survey = refitted.survey
    upright = np.abs(survey.ends[:, 1, 2] - survey.ends[:, 0, 2]) > 1
    island = survey.seen & upright & on_island(survey.middles) & (survey.middles[:, 2] > 11)
    errors = survey.offsets[island, 1] - ISLAND_SHIFT[1]
    assert np.median(np.abs(errors)) < 0.5 * ISLAND_SHIFT[1]  # the rest passes for a turn of the whole ship
    variances = survey.covariances[island, 1, 1] + survey.middles[island, 0] ** 2 * survey.frame[2, 2]
    assert (np.abs(errors) < 3 * variances**0.5).all()
    assert not survey.offsets[(np.linalg.norm(survey.ends, axis=2) < 7).all(axis=1)].any()


def test_edges_that_never_show_are_dropped_and_lasting_ones_added(refitted):
    view = views.build_view(refitted, CAMERA, ASTERN).points
    bay = np.isclose(refitted.survey.ends[..., 0], -51.2).all(axis=1)
    kept, judged = refitted.survey.kept, (refitted.survey.looks > 0.5) & ~refitted.survey.added
    assert kept[bay & judged].mean() < 0.2 < 0.8 < kept[~bay & judged].mean()
    assert (
        refitted.survey.to_track.added[view[:, views.EDGE].astype(int)] <= view[:, views.PAINT] ** 2
    ).all()
    _, y, z = refitted.survey.built_ends[refitted.survey.added].mean(axis=1).T
    assert ((np.abs(y) < 4.3) & (np.abs(z + 7.75) < 1.3)).any()


def test_what_was_not_seen_keeps_its_sigma(refitted):
    astern, abeam = (views.build_view(refitted, CAMERA, pose).points for pose in (ASTERN, ABEAM))
    assert np.mean(astern[:, views.SURVEYED] > 0) > 0.8
    assert np.median(astern[:, views.SURVEYED]) < 0.08
    upright = (np.abs(abeam[:, views.TANGENT + 2]) > 0.9) & on_island(abeam)
    assert upright.any()
    assert ((abeam[upright, views.SURVEYED] == 0) | (abeam[upright, views.SURVEYED] > 0.15)).all()


def test_an_exact_ship_stays_as_drawn(ship):
    survey = survey_of(ship, ship)
    assert np.percentile(np.linalg.norm(survey.offsets[survey.seen], axis=1), 95) < 0.03


def test_the_users_own_sigma_replaces_the_surveys(refitted):
    wide = ModelSettings(mesh_sigma=0.3)
    rough = replace(refitted, survey=replace(refitted.survey, shape_sigma=wide.shape_sigma(refitted.length)))
    for settings in (ModelSettings(), wide):
        ship, taken = as_surveyed(rough, settings)
        assert ship.survey.seen.any()
        assert taken.shape_sigma(ship.length) == pytest.approx(0.43)
    ship, taken = as_surveyed(refitted, wide)
    assert taken == wide and ship.survey.offsets.any() and not ship.survey.seen.any()
    assert refitted.survey.seen.any()


def test_a_turn_and_scale_of_the_ship_move_edges_and_poses_as_stated(ship):
    rng, survey = np.random.default_rng(0), blank_survey(ship, 0.1)
    stretches, pose, root = Stretches.of(survey, ship), random_pose(rng), rng.normal(size=(4, 4))
    moved = jacobian_of(lambda step: (1 + step[3]) * stretches.middles @ exp_rotation(step[:3]).T, 4)
    np.testing.assert_allclose(stretches.by_frame, moved, atol=1e-5)

    def seen_alike(step):
        return Pose(pose.rotation @ exp_rotation(-step[:3]), pose.translation * (1 + step[3])).minus(pose)

    by_frame = jacobian_of(seen_alike, 4) @ root
    stated = frame_covariance(replace(survey, frame=root @ root.T), pose)
    np.testing.assert_allclose(stated, by_frame @ by_frame.T, atol=1e-4)


def test_a_long_hover_crowds_out_no_other_view_and_memory_is_bounded(ship, monkeypatch):
    monkeypatch.setattr(keeping, "MOST_BYTES", 30 * 64 * 64)
    frame = Frame(0, np.zeros((64, 64), np.uint8), Camera.pinhole(64, 64, 300.0))
    ranges, keyframes = [*np.geomspace(1000, 300, 60), *[300.0] * 600], Keyframes(ship)
    poses = (Pose.looking_at(np.array([-each, 0, 0.1 * each]), np.zeros(3)) for each in ranges)
    keyframes.add_flight(
        (replace(frame, stamp_ns=n * NS_PER_S // 4), Track(0, True, "", pose)) for n, pose in enumerate(poses)
    )
    assert sum(each.pixels.nbytes for each in keyframes.kept) <= keeping.MOST_BYTES
    assert np.diff(np.log(sorted([300, 1000, *(each.pose.distance for each in keyframes.kept)]))).max() < 0.1
    assert 1.5 < keyframes.shares.sum() < 3


def test_a_damaged_or_foreign_survey_is_named(ship, tmp_path):
    for name in ("ship.yaml", "ship.ply"):
        shutil.copyfile(ship.folder / name, tmp_path / name)
    survey = blank_survey(ship, 0.1)
    for wrong, words in (
        (replace(survey, mesh_digest="0"), "another mesh"),
        (replace(survey, offsets=survey.offsets[1:]), "not a usable survey"),
        (replace(survey, offsets=np.nan * survey.offsets), "out of range"),
        (replace(survey, offsets=np.array([print])), "not a usable survey"),
    ):
        wrong.save(tmp_path)
        with pytest.raises(InputError, match=words):
            Ship.load(tmp_path)
    survey.save(tmp_path)
    whole = (tmp_path / SURVEY_FILE).read_bytes()
    for damaged in (b"", whole[:999], whole[:999] + bytes(99) + whole[1098:]):
        (tmp_path / SURVEY_FILE).write_bytes(damaged)
        with pytest.raises(InputError, match="not a usable survey"):
            Ship.load(tmp_path)


def test_the_command_leaves_the_old_folder_alone_and_can_run_on_the_new(tmp_path, capsys):
    old, flight, first, second = bundled_ship("small_ship"), *(tmp_path / name for name in "fab")
    approach = "--scenario small_ship --start-range 20 --speed 2 --frame-rate 10 --max-frames 28 --grey"
    assert not main(
        ["simulate", "--ship", str(old), "--ship-seed", "5", "--out", str(flight), *approach.split()]
    )

    def survey(ship, out, *recordings):
        return main(["ship", "survey", str(ship), *map(str, recordings), "--out", str(out), "--threads", "1"])

    assert not survey(old, first, flight)
    files = {path: path.read_bytes() for path in first.iterdir()}
    assert {path.name for path in files} - {path.name for path in old.iterdir()} == {
        SURVEY_FILE,
        "survey.png",
    }
    assert not survey(first, second, flight)
    assert {path: path.read_bytes() for path in first.iterdir()} == files
    ships = [Ship.load(folder) for folder in (old, first, second)]
    assert len({ship.fingerprint for ship in ships}) == 1 and ships[0].survey is None
    assert ships[2].survey.frame.trace() < ships[1].survey.frame.trace()
    assert ships[2].survey.looks.sum() > 1.5 * ships[1].survey.looks.sum()

    capsys.readouterr()
    for words, *arguments in (
        ("exists already", old, first, flight),
        ("must lie outside", first, first / "new", flight),
        ("no such recording", old, tmp_path / "c", flight, tmp_path / "d"),
        ("given twice", old, tmp_path / "c", flight, flight),
        ("a survey needs", bundled_ship(), tmp_path / "c", flight),
    ):
        assert survey(*arguments) == 1
        assert words in capsys.readouterr().err
    assert sorted(tmp_path.iterdir()) == [first, second, flight]


def test_the_benchmark_compares_the_next_flight_with_and_without():
    outcome = benchmark.run(Plan(range(5, 6), only=("Small ship, first",), seconds=2.8))
    before, after = outcome.tables[0].rows
    assert before["Frames"] == after["Frames"] and after["Valid %"] > 80 and not outcome.failures
    assert 0 < after[benchmark.SCATTER] != before[benchmark.SCATTER]
