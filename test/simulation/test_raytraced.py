from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.simulation import raytraced
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.raytraced import RayTracedRenderer
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Scene

pytest.importorskip("embreex")
CAMERA = Camera.pinhole(322, 243, 1000.0)


@pytest.mark.parametrize("thickness", [30.0, 0.6])
@pytest.mark.parametrize("seed", range(3))
def test_a_triangle_covers_the_pixels_it_projects_to(monkeypatch, seed, thickness):
    rng = np.random.default_rng(seed)
    corners = np.array([[0, -40, 30], [0, 40, 41], [0, 40, 41 + thickness]]) + rng.uniform(-3, 3, 3)
    sail = Ship(Mesh(corners, np.array([[0, 1, 2]], np.int32), np.full((1, 3), 200, np.uint8)), -1.0)
    camera_from_world = Pose.looking_at(np.array([-700.0, 20, 80]), corners.mean(axis=0), rng.uniform(-1, 1))
    renderer = RayTracedRenderer(sail, Scenario(seed))

    def light_over(sea):
        monkeypatch.setattr(raytraced, "draw_sea", lambda *_: np.full((243, 322, 3), sea, np.float32))
        return renderer.render(Scene(0.0, camera_from_world, ((sail, Pose.identity()),)), CAMERA)[..., 0] ** 2

    cover = 1 - (light_over(1.0) - light_over(0.0))
    a, b, c = CAMERA.project(camera_from_world.apply(corners))
    miss = (np.indices(cover.shape)[::-1] * cover).sum(axis=(1, 2)) / cover.sum() - (a + b + c) / 3
    along = (b - a) / np.linalg.norm(b - a)
    assert cover.sum() == pytest.approx(abs(np.linalg.det([b - a, c - a])) / 2, rel=0.04)
    assert abs(miss @ [-along[1], along[0]]) < 0.05


@pytest.mark.parametrize("distance", [2000.0, 15.0])
def test_frames_repeat_with_the_seed_and_differ_from_the_first_renderer(ship, distance):
    camera = replace(CAMERA, distortion=(-0.1, 0.0, 0.0, 0.0))
    scenario = Scenario(3, camera, start_range=distance, end_range=10.0)
    one, again = (
        Approach(ship, scenario, RayTracedRenderer(ship, scenario)).frame(0).image for _ in range(2)
    )
    assert np.array_equal(one, again)
    assert np.abs(one.astype(int) - Approach(ship, scenario).frame(0).image).mean() > 10


def test_a_ship_behind_the_camera_is_not_drawn(ship):
    away = Pose.looking_at(np.array([400.0, 0, 60]), np.array([900.0, 0, 60]))
    renderer = RayTracedRenderer(ship, Scenario())
    with_ship = renderer.render(Scene(0.0, away, ((ship, Pose.identity()),)), CAMERA)
    assert np.array_equal(with_ship[:120], renderer.render(Scene(0.0, away, ()), CAMERA)[:120])
