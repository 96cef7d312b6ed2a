from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.evaluation.benchmark import accuracy
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL
from lbc_pose.geometry.rotation import log_rotation
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.ship.shipyard import Shipyard
from lbc_pose.simulation import raytraced, renderer
from lbc_pose.simulation.approach import START_NS, Approach
from lbc_pose.simulation.as_built import as_built, mesh_at
from lbc_pose.simulation.equipment import EquipmentErrors
from lbc_pose.simulation.fittings import outline_of
from lbc_pose.simulation.lighting import Lighting
from lbc_pose.simulation.obstructions import Obstructions
from lbc_pose.simulation.parts import Parts
from lbc_pose.simulation.renderers import RENDERERS
from lbc_pose.simulation.scenario import SCENARIOS, Scenario
from lbc_pose.simulation.sensor import Sensor
from lbc_pose.simulation.shape_errors import misshapen, spot_radius
from lbc_pose.simulation.site import Site
from lbc_pose.simulation.world import EXACT, ORDINARY, ROUGH

TINY = Camera.pinhole(160, 120, 500.0)


@pytest.fixture(scope="module")
def small_ship():
    return Ship.load(bundled_ship("small_ship"))


def rng(seed):
    return np.random.default_rng(seed)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def rendering_with(name):
    if name == "second":
        pytest.importorskip("embreex")
    return RENDERERS[name]


def test_the_exact_world_is_the_one_that_the_user_is_told(ship):
    approach = Approach(ship, Scenario(5, world=EXACT))
    errors = approach.errors
    assert approach.built is ship and errors.camera == approach.camera
    assert np.array_equal(errors.laser.direction, approach.laser.direction)
    assert not any([errors.readout, errors.laser_bias, errors.laser_clock, *errors.vibration.phasor])


@pytest.mark.parametrize(("world", "sigma"), [(ORDINARY, 0.18), (replace(ROUGH, mesh_too_long=0.0), 0.54)])
def test_shape_errors_have_the_stated_sigma_on_each_axis(ship, world, sigma):
    far = np.linalg.norm(ship.landmarks, axis=1) > 3 * spot_radius(ship.length)
    errors = [misshapen(ship, world, rng(seed)).landmarks[far] - ship.landmarks[far] for seed in range(40)]
    assert np.concatenate(errors).std(axis=0) == pytest.approx([sigma] * 3, rel=0.15)


@pytest.mark.parametrize("world", [ORDINARY, ROUGH])
def test_the_spot_stays_where_it_is_drawn_and_is_kept_clear(ship, small_ship, world):
    for seed, drawn in enumerate([ship, small_ship] * 2):
        built = as_built(drawn, world, rng(seed))
        above = np.column_stack([rng(0).uniform(-0.7, 0.7, (200, 2)), np.full(200, 2.0)])
        drops, faces = built.rays.cast(above, np.tile([0.0, 0.0, -1.0], (200, 1)))
        colours = drawn.mesh.colours[drawn.rays.cast(above, np.tile([0.0, 0.0, -1.0], (200, 1)))[1]]
        bare = np.abs(drops - 2) < 1e-3  # the rest is under tyre marks and wear
        assert np.abs(drops - 2).max() < 0.03 and bare.any()
        assert (built.mesh.colours[faces] == colours).all(axis=1)[bare].mean() > 0.95


def test_a_fifth_of_the_rods_are_absent():
    yard = Shipyard()
    yard.block((-10, 40), (-5, 5), (-3, 0), (90, 90, 90))
    for x in np.linspace(10, 39, 100):
        yard.block((x, x + 0.1), (2, 2.1), (0, 3), (200, 200, 200))
    meshes = [misshapen(Ship(yard.mesh(), -2.0), ORDINARY, rng(seed)).mesh for seed in range(5)]
    rods = [len(np.unique(Parts.of(mesh).of_vertex[mesh.faces])) - 1 for mesh in meshes]
    assert np.mean(rods) == pytest.approx(80, abs=5)


def test_the_rough_mesh_is_too_long(ship):
    built = as_built(ship, replace(EXACT, mesh_too_long=ROUGH.mesh_too_long), rng(0))
    assert ship.length / built.length == pytest.approx(1.01)


def test_a_third_of_the_outline_is_hidden(ship, small_ship):
    for drawn in (ship, small_ship):
        points, outward = outline_of(Site(drawn, rng(0)))[0], drawn.sector.directions(1, 1)
        built = as_built(drawn, replace(EXACT, outline_hidden=ROUGH.outline_hidden), rng(1))
        distances = built.rays.cast(points + 999 * outward, -outward.repeat(len(points), axis=0))[0]
        assert np.mean(distances < 998.99) == pytest.approx(1 / 3, abs=0.07)


def test_only_the_crane_slews(ship):
    built = as_built(ship, ROUGH, rng(0))
    moved = np.linalg.norm(mesh_at(built, 5.0).vertices - built.mesh.vertices, axis=1)
    assert moved.max() > 3 and np.count_nonzero(moved) <= len(built.crane.jib.vertices)


def test_ordinary_equipment_has_the_stated_errors():
    told = Scenario().camera
    drawn = [EquipmentErrors.of(Scenario(seed)) for seed in range(400)]
    for sigma, values in [
        (0.003, [each.camera.fx / told.fx - 1 for each in drawn]),
        (0.0025 * told.width, [(each.camera.cx - told.cx, each.camera.cy - told.cy) for each in drawn]),
        (np.radians(0.5), [each.mounting for each in drawn]),
        (np.radians(0.05), [each.laser.direction[:2] for each in drawn]),
        (0.5, [each.laser_bias for each in drawn]),
        (0.02, [each.laser_clock for each in drawn]),
    ]:
        assert rms(values) == pytest.approx(sigma, rel=0.1)
    readouts = np.array([each.readout for each in drawn])
    assert np.mean(readouts > 0) == pytest.approx(0.5, abs=0.07) and 0.029 < readouts.max() <= 0.03
    for each in drawn[:20]:
        turns = each.vibration.turn(np.linspace(0, 1 / each.vibration.hertz, 100))
        assert 0.99 < told.fx * np.linalg.norm(turns, axis=1).max() <= 2 and 15 <= each.vibration.hertz <= 90


@pytest.mark.parametrize("case", ["reference", "small_ship"])
def test_rough_equipment_has_the_stated_errors(case):
    scenario = replace(SCENARIOS[case], world=ROUGH)
    told, errors = scenario.camera, EquipmentErrors.of(scenario)
    true = errors.camera
    assert abs(true.fx / told.fx - 1) == pytest.approx(0.01)
    assert np.hypot(true.cx - told.cx, true.cy - told.cy) == pytest.approx(0.015 * told.width)
    assert np.degrees(np.arccos(errors.laser.direction[2])) == pytest.approx(0.3)
    assert abs(errors.laser_clock) == pytest.approx(0.15)
    corner = replace(true, distortion=told.distortion).unproject(np.zeros((1, 2)))
    assert np.linalg.norm(true.project(corner)) == pytest.approx(1.0, abs=0.2)
    assert sum(map(Obstructions(scenario).has_blade, range(30))) == 10


@pytest.mark.parametrize("name", RENDERERS)
@pytest.mark.parametrize(
    ("case", "distance", "speed"), [("small_ship", 4.0, 10.0), ("touchdown", 40.0, 80.0)]
)
def test_a_rolling_shutter_shows_each_point_where_the_truth_of_its_row_puts_it(
    monkeypatch, name, case, distance, speed
):
    world = replace(ROUGH, rolling_share=1.0, backlit_share=0.0, wet_share=0.0, night_share=0.0)
    scenario = replace(SCENARIOS[case], seed=3, world=world, start_range=distance, speed=speed, slope=20.0)
    ship = Ship.load()
    told = Approach(ship, scenario, built=ship)
    camera, readout = told.errors.camera, told.errors.readout
    assert readout > 0.02

    def seen_at(points):
        pixels = np.full((len(points), 2), camera.cy)
        for i in 6 * list(range(len(points))):
            stamp_ns = START_NS + round((pixels[i, 1] / (camera.height - 1) - 0.5) * readout * 1e9)
            pixels[i] = camera.project(told.truth(stamp_ns).apply(points[i : i + 1]))
        return pixels

    shares = np.array([(x, y) for x in (0.12, 0.5, 0.88) for y in (0.12, 0.3, 0.55, 0.88)])
    depths = distance * rng(0).uniform(0.6, 1.2, (len(shares), 1))
    middles = camera.unproject(shares * (camera.width, camera.height)) * depths
    square = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * 5 / camera.fx
    ship_from_camera, yard = told.truth(START_NS).inverse(), Shipyard()
    for middle in middles:
        yard.quad(ship_from_camera.apply(middle + square * middle[2]), (200, 200, 200))
    scenes = []
    drawing = rendering_with(name)(ship, scenario)
    approach = Approach(ship, scenario, drawing, built=Ship(yard.mesh(), -999.0))
    monkeypatch.setattr(
        approach._sensor, "expose", lambda image, *_: scenes.append(image) or image.astype("u1")
    )
    approach.flight.world_from_ship = told.flight.world_from_ship
    monkeypatch.setattr(renderer, "Paint", lambda *a, Paint=renderer.Paint, **k: Paint(*a, wave_height=0.0))
    for level in (0.0, 1.0):

        def plain(scene, camera, _, level=level):
            return np.full((camera.height, camera.width, 3), level, np.float32)

        monkeypatch.setattr(raytraced, "draw_sea", plain)
        monkeypatch.setattr(renderer, "draw_backdrop", plain)
        approach.frame(0)
    dark, bright = (image[..., 0] ** (2 if name == "second" else 1) for image in scenes)
    cover, expected = 1 - (bright - dark), seen_at(ship_from_camera.apply(middles))
    assert np.abs(expected - camera.project(middles)).max() > 5
    for pixel in expected:
        left, top = pixel.astype(int) - 18
        patch = cover[top : top + 37, left : left + 37]
        centroid = (np.indices(patch.shape)[::-1] * patch).sum(axis=(1, 2)) / patch.sum() + (left, top)
        assert np.linalg.norm(centroid - pixel) < 0.12


def test_motion_blur_spreads_a_point_without_moving_it():
    point = np.zeros((120, 160, 3), np.float32)
    point[60, 80] = 1
    image = Sensor(Scenario(0, TINY, noise=0.0, bits=16, world=EXACT)).expose(point, 0, 0.0, (2.4, -1.8))[
        ..., 1
    ]
    offsets = np.indices(image.shape)[::-1].reshape(2, -1).T - (80, 60)
    assert np.average(offsets, 0, image.ravel()) == pytest.approx([0, 0], abs=1e-3)
    assert np.average((offsets @ (0.8, -0.6)) ** 2, 0, image.ravel()) == pytest.approx(3**2 / 12, abs=0.2)


def test_the_laser_ranges_on_the_built_ship_along_its_true_beam_by_its_own_clock(ship):
    approach = Approach(
        ship, Scenario(2, start_range=600.0, end_range=100.0, laser_misses=0.0, sea_echoes=0.0)
    )
    errors, misses = approach.errors, []
    for reading in approach.ranges():
        ship_from_camera = approach.truth(reading.stamp_ns - round(errors.laser_clock * 1e9)).inverse()
        beam = ship_from_camera.rotation @ errors.laser.direction
        misses.append(
            reading.range - approach.built.rays.cast(ship_from_camera.translation, beam[None])[0][0]
        )
    assert np.mean(misses) == pytest.approx(errors.laser_bias, abs=0.2) and np.std(misses) < 0.65


def test_the_imu_is_mounted_crookedly_and_barely_feels_the_vibration(ship):
    approach = Approach(ship, Scenario(1, imu_rate=50.0, max_frames=20), built=ship)
    errors, sample = approach.errors, next(approach.imu_samples())
    camera_from_world = approach.flight.camera_from_world(-errors.imu_clock).rotation
    body_from_camera = (camera_from_world @ sample.world_from_body).T
    assert log_rotation(body_from_camera @ BODY_FROM_OPTICAL.T) == pytest.approx(errors.mounting)
    fast, times = replace(errors.vibration, hertz=80.0), np.linspace(0, 1, 99)
    assert rms([fast.rate_sensed(time, 200.0) for time in times]) < 0.25 * rms([*map(fast.rate, times)])


@pytest.mark.parametrize("name", RENDERERS)
def test_every_light_renders_and_repeats(small_ship, name):
    scenarios = (replace(SCENARIOS["small_ship"], seed=seed, world=ROUGH, camera=TINY) for seed in range(40))
    by_light = {Lighting.of(scenario): scenario for scenario in scenarios}
    assert set(by_light) == set(Lighting)
    for scenario in by_light.values():
        approach = Approach(small_ship, scenario, rendering_with(name)(small_ship, scenario))
        image = approach.frame(3).image
        assert image.std() > 5 and np.array_equal(image, approach.frame(3).image)


def test_speed_does_not_scale_with_the_ship_and_may_be_zero(small_ship):
    assert 55 <= Approach(small_ship, Scenario().fitted_to(small_ship)).flight.speed <= 70
    scenario = SCENARIOS["small_ship"].fitted_to(small_ship)
    assert (scenario.start_range, scenario.end_range) == (40, 3)
    assert np.degrees(np.ptp(np.arctan(scenario.camera.field[::2]))) >= 80
    hover = Approach(small_ship, replace(scenario, speed=0.0, duration=2.0, frame_rate=25.0))
    assert hover.frame_count == 51
    assert hover.truth(START_NS + 2 * 10**9).distance == pytest.approx(40, abs=1)
    with pytest.raises(InputError, match="hover"):
        Approach(small_ship, replace(scenario, speed=0.0))


def test_simulate_hovers_and_writes_the_calibration_that_the_user_is_told(tmp_path):
    hover = ["--scenario", "small_ship", "--speed", "0", "--duration", "0.1", "--start-range", "3"]
    for world in ("exact", "rough"):
        ship = ["--ship", str(bundled_ship("small_ship"))]
        assert main(["simulate", "--out", str(tmp_path / world), "--world", world, *ship, *hover]) == 0
    for name, same in (("camera.yaml", True), ("laser.yaml", True), ("truth.tum", False)):
        assert ((tmp_path / "exact" / name).read_text() == (tmp_path / "rough" / name).read_text()) is same


def test_the_small_ship_benchmark_starts_anywhere_and_ends_at_the_deck():
    clips = [accuracy.clip_of(Plan(range(1)), accuracy.CASES["Small ship"], seed) for seed in range(20)]
    starts = [clip.scenario.start_range for clip in clips]
    assert min(starts) < 6 and max(starts) > 38
    for clip in clips:
        last_ns = START_NS + round(clip.indices[-1] / clip.approach.frame_rate * 1e9)
        assert clip.approach.truth(last_ns).distance == pytest.approx(3.25, abs=0.3)
        assert clip.approach.flight.duration > 1.49
