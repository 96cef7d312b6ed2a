import shutil
import sys

import numpy as np
import pytest
import trimesh

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.perception.detector import LandmarkDetector
from lbc_pose.ship.demo import write_demo_ship
from lbc_pose.ship.formats import read_scene
from lbc_pose.ship.mesh import Mesh, join_parts, load_mesh, parts_of, save_mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.rays import RayCaster
from lbc_pose.ship.views import build_view


def test_the_bundled_ship_is_the_one_its_code_draws(ship, tmp_path):
    write_demo_ship(tmp_path)
    assert Ship.load(tmp_path).fingerprint == ship.fingerprint


def test_rays_hit_what_a_search_of_every_triangle_hits():
    rng = np.random.default_rng(0)
    corners = rng.normal(0, 5, (300, 1, 3)) + rng.normal(size=(300, 3, 3))
    mesh = Mesh(
        corners.reshape(-1, 3), np.arange(900, dtype=np.int32).reshape(-1, 3), np.zeros((300, 3), np.uint8)
    )
    origins, directions = rng.normal(0, 3, (100, 3)), rng.normal(size=(100, 3))
    distances, faces = RayCaster(mesh).cast(origins, directions)
    for origin, direction, distance in zip(origins, directions, distances, strict=True):
        reach = ((corners[:, 0] - origin) * mesh.normals).sum(axis=1) / (mesh.normals @ direction)
        inside = (
            trimesh.triangles.points_to_barycentric(corners, origin + reach[:, None] * direction) >= 0
        ).all(axis=1)
        assert distance == pytest.approx(reach[inside & (reach > 0)].min(initial=np.inf))
    assert 10 < (faces >= 0).sum() < 100


@pytest.mark.parametrize("eye", [(-2000, 100, 140), (-400, -30, 25), (-20, 0, 1.5)])
def test_a_view_holds_visible_points_clear_of_the_waterline(ship, eye):
    camera, pose = Camera.pinhole(1280, 1024, 2500.0), Pose.looking_at(np.array(eye, float), np.zeros(3))
    points = build_view(ship, camera, pose).points[:, :3]
    assert len(points) > 80
    assert camera.contains(camera.project(pose.apply(points))).all()
    assert ship.visible(points, pose.viewpoint).mean() > 0.95
    assert points[:, 2].min() > ship.waterline_z + 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format_version: 1", "format_version: 2", "format_version 2"),
        ("ship.ply", "other.ply", "no such mesh"),
        ("waterline_z: -17.0", "waterline_z: deep", "waterline_z"),
        ("stern_starboard", "stern_port", "line 6 gives 'stern_port' a second value"),
        ("landmarks:", "slope_deg: [9, 3]\nlandmarks:", "the slope must be two angles"),
        ("[-55.0, 18.0, 0.0]", "[-55.0, 17.0, 0.0]", "another mesh or other landmarks"),
    ],
)
def test_a_bad_ship_folder_names_its_fault(ship, tmp_path, old, new, cause):
    folder = shutil.copytree(ship.folder, tmp_path / "ship", ignore=shutil.ignore_patterns("training"))
    (folder / "ship.yaml").write_text((folder / "ship.yaml").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        LandmarkDetector(Ship.load(folder))


def test_a_saved_mesh_is_read_as_trimesh_reads_it_and_a_spoilt_one_is_refused(ship, tmp_path, monkeypatch):
    save_mesh(ship.mesh, path := tmp_path / "ship.ply")
    expected = join_parts(parts_of(read_scene(path), path), path)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "trimesh", None)
        found = load_mesh(path)
    for name in ("vertices", "faces", "colours"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)
    whole = path.read_bytes()
    for spoilt in (whole[:-100], whole[:-8] + b"\xff" * 8):
        path.write_bytes(spoilt)
        with pytest.raises(InputError):
            load_mesh(path)
