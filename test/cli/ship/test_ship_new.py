import re

import numpy as np
import pytest
import trimesh
import yaml
from PIL import Image
from scipy.spatial.distance import cdist, pdist

from lbc_pose.cli.main import main
from lbc_pose.cli.ship import new as ship_new
from lbc_pose.errors import InputError
from lbc_pose.ship.convert import AXES, Placement, looks_reversed, place_ship
from lbc_pose.ship.landmarks import choose_landmarks
from lbc_pose.ship.mesh import Mesh, load_mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.paint import PLAIN_GREY
from lbc_pose.ship.review import review
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.sightings import far_sightings, near_sightings
from lbc_pose.simulation.approach import START_NS, Approach
from lbc_pose.simulation.scenario import Scenario

# A 60 m tug in the ship frame, as (lowest corner, highest corner) of its parts.
BOXES = [
    ((-10, -6, -6), (40, 6, 0)),
    ((40, -2, -6), (50, 2, 0)),
    ((10, -5, 0), (30, 5, 3)),
    ((16, -3.5, 3), (28, 3.5, 6)),
    ((22, -6, 6), (27, 6, 8)),
    ((18, -1, 6), (20, 1, 12)),
    ((36, -3, 0), (37, 3, 14)),
]
USUAL = {"up": "z", "bow": "x", "waterline": -4.0, "spot": (0.0, 0.0, 0.0)}
OPTIONS = ["--up", "z", "--bow", "x", "--draught", "2", "--spot-from-stern", "10"]
NARROW = [*OPTIONS, "--narrow"]


def parts():
    return [trimesh.creation.box(bounds=bounds) for bounds in BOXES]


def tug(transform=lambda vertices: vertices):
    joined = trimesh.util.concatenate(parts())
    colours = np.full((len(joined.faces), 3), 128, np.uint8)
    return Mesh(transform(np.array(joined.vertices)), np.array(joined.faces, np.int32), colours)


@pytest.fixture
def tug_file(tmp_path):
    trimesh.Scene(parts()).export(tmp_path / "tug.stl")
    return tmp_path / "tug.stl"


def test_any_axes_units_and_origin_give_the_same_ship():
    random = np.random.default_rng(0)
    for up, bow in [(up, bow) for up in AXES for bow in AXES if up[-1] != bow[-1]]:
        axes = np.stack([AXES[bow], np.cross(AXES[up], AXES[bow]), AXES[up]])
        origin = random.uniform(-1e7, 1e7, 3)
        mesh = tug(lambda vertices: vertices @ axes * 1000 + origin)  # noqa: B023
        waterline = (origin - 4000 * AXES[up]) @ np.abs(AXES[up])
        ship = place_ship(mesh, Placement(up, bow, 0.001, waterline=waterline, spot=tuple(origin)))
        np.testing.assert_allclose(ship.mesh.vertices, tug().vertices, atol=1e-4)
        assert ship.waterline_z == pytest.approx(-4.0)


def test_a_scale_model_is_placed_by_lengths_on_the_real_ship():
    placement = Placement("z", "x", length=60.0, draught=2.0, spot_from_stern=10.0, spot_to_port=1.0)
    ship = place_ship(tug(lambda vertices: vertices / 150 + 3), placement)
    np.testing.assert_allclose(ship.mesh.vertices, tug().vertices - (0, 1, 0), atol=1e-4)
    assert ship.waterline_z == pytest.approx(-4.0)


@pytest.mark.parametrize(
    ("transform", "changes", "message"),
    [
        (lambda v: v * 1000, {}, "probably in millimetres .--units mm makes it 60.0 m"),
        (lambda v: v, {"metres_per_unit": 0.001}, "probably in metres"),
        (lambda v: v * 1e-4, {}, "give its real --length"),
        (lambda v: v, {"length": float("nan")}, "--length must be"),
        (lambda v: v[:, [0, 2, 1]], {}, "on its side: try --up=y"),
        (lambda v: v[:, [0, 2, 1]] * (1, -1, 1), {}, "on its side: try --up=-y"),
        (lambda v: v * (1, -1, -1), {}, "upside down: try --up=-z"),
        (lambda v: v[:, [1, 0, 2]], {}, "longest along y"),
        (lambda v: v, {"bow": "-z"}, "different axes"),
        (lambda v: v * (1, 1, 0), {}, "flat"),
        (lambda v: v, {"spot": (0, 0, 3)}, "3.0 m above"),
        (lambda v: v, {"spot": (0, 30, 0)}, "not over the ship"),
        (lambda v: v, {"spot": None, "spot_from_stern": 70.0}, "not over the ship"),
        (lambda v: v, {"waterline": 1.0}, "waterline must lie between"),
        (lambda v: v, {"waterline": float("nan")}, "waterline must lie between"),
    ],
)
def test_mistakes_are_named(transform, changes, message):
    with pytest.raises(InputError, match=message):
        place_ship(tug(transform), Placement(**USUAL | changes))


def test_a_ship_going_astern_is_noticed():
    assert looks_reversed(tug(lambda vertices: vertices * (-1, -1, 1)))
    assert not looks_reversed(tug())


@pytest.mark.parametrize("sector", [Sector(), Sector((10, 20), (80, 100))], ids=["astern", "port beam"])
def test_landmarks_are_corners_that_show_and_spread(sector):
    ship = Ship(tug(), -4.0)
    points = np.array(list(choose_landmarks(ship, sector, 16).values()))
    assert len(points) == 16
    assert cdist(points, ship.mesh.vertices).min(axis=1).max() < 1e-9
    assert points[:, 2].min() > ship.waterline_z
    assert (np.ptp(points, axis=0) > (30, 9, 12)).all()
    views = far_sightings(ship, sector, 100)
    assert min(view.locate(points)[1].sum() for view in views) >= 11
    assert np.median([pdist(view.locate(points)[0]).min() for view in views]) > 2


def test_some_landmarks_stay_in_view_near_the_spot():
    ship = Ship(tug(), -4.0)
    points = np.array(list(choose_landmarks(ship, Sector(), 20).values()))
    assert min(view.locate(points)[1].sum() for view in near_sightings(ship, Sector(), 100)) >= 4


def test_an_open_two_sided_triangle_soup_gives_the_same_landmarks():
    clean = tug()
    triangles = clean.vertices[clean.faces]
    triangles = triangles[triangles[:, :, 2].max(axis=1) > -6]  # no bottom
    vertices = np.concatenate([triangles, triangles[:, ::-1]]).reshape(-1, 3)
    faces = np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)
    soup = Mesh(vertices, faces, np.full((len(faces), 3), 128, np.uint8))
    expected, found = (choose_landmarks(Ship(mesh, -4.0), Sector(), 12) for mesh in (clean, soup))
    distances = cdist(*(np.abs(list(named.values())) for named in (expected, found)))  # port ties starboard
    assert (distances.min(axis=1) < 1e-9).sum() >= 11


def test_a_bare_box_has_too_few_corners():
    box = trimesh.creation.box(bounds=BOXES[0])
    mesh = Mesh(np.array(box.vertices), np.array(box.faces, np.int32), np.zeros((12, 3), np.uint8))
    with pytest.raises(InputError, match="only 4 corners"):
        choose_landmarks(Ship(mesh, -4.0), Sector(), 20)


@pytest.mark.parametrize("suffix", ["obj", "STL", "ply", "glb", "gltf", "dae"])
def test_every_format_gives_the_same_shape(tmp_path, suffix):
    path = tmp_path / f"tug.{suffix}"
    whole = trimesh.util.concatenate(parts()) if suffix == "dae" else trimesh.Scene(parts())
    whole.export(path, file_type=suffix.lower())
    mesh = place_ship(load_mesh(path), Placement(**USUAL)).mesh
    assert len(mesh.faces) == 12 * len(BOXES)
    assert cdist(mesh.vertices, tug().vertices).min(axis=1).max() < 1e-4


@pytest.mark.parametrize("suffix", ["obj", "glb"])
def test_materials_keep_their_colour_and_textures_load_plain(tmp_path, suffix):
    hull, house = parts()[:2]
    random = np.random.default_rng(0)
    picture = Image.fromarray(random.integers(0, 255, (16, 16, 3), np.uint8))
    hull.visual = trimesh.visual.TextureVisuals(uv=random.random((8, 2)), image=picture)
    red = trimesh.visual.material.SimpleMaterial(diffuse=(255, 0, 0, 255))
    house.visual = trimesh.visual.TextureVisuals(material=red)
    trimesh.Scene([hull, house]).export(tmp_path / f"tug.{suffix}")
    assert set(map(tuple, load_mesh(tmp_path / f"tug.{suffix}").colours.tolist())) == {
        PLAIN_GREY,
        (255, 0, 0),
    }


def test_a_new_folder_loads_and_edits_are_checked_and_kept(tug_file, tmp_path, capsys):
    folder = tmp_path / "ship"
    command = ["ship", "new", str(tug_file), "--out", str(folder), *NARROW]
    assert main(command) == 0
    assert capsys.readouterr().err == ""
    ship = Ship.load(folder)
    assert (ship.length, ship.waterline_z, len(ship.landmarks)) == (60.0, -4.0, 20)
    assert Image.open(folder / "preview.png").width == 1400

    content = yaml.safe_load((folder / "ship.yaml").read_text())
    content["landmarks"] |= {"floating": [0, 0, 3], "stem": [50, 0, -2]}
    (folder / "ship.yaml").write_text(yaml.safe_dump(content))
    assert main(["ship", "preview", str(folder)]) == 0
    assert capsys.readouterr().err.splitlines() == [
        "warning: landmark 'floating' is not on the mesh",
        "warning: landmark 'stem' is hidden on the whole approach",
    ]
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert len(Ship.load(folder).landmarks) == 22


def test_a_ship_is_all_round_and_keeps_its_approach_for_later_commands(tug_file, tmp_path, capsys):
    sector = ["--slope", "10", "20", "--bearing", "80", "100"]
    assert main(["ship", "new", str(tug_file), "--out", str(tmp_path / "ship"), *OPTIONS, *sector]) == 0
    ship = Ship.load(tmp_path / "ship")
    assert ship.sector == Sector((10, 20), (80, 100), all_round=True)
    assert len(ship.landmarks) > 30 and not re.search("bearings|hidden", capsys.readouterr().err)
    ship.landmarks, ship.landmark_names = ship.landmarks[:9], ship.landmark_names[:9]
    assert any("from some bearings" in warning for warning in review(ship, ship.sector))
    x, y, z = Approach(ship, Scenario().fitted_to(ship)).truth(START_NS).viewpoint
    assert y > 4 * abs(x) and 0.1 < z / y < 0.45


@pytest.mark.parametrize(("given", "length"), [([], 60.0), (["--units", "ft"], 182.88)])
def test_a_file_s_own_unit_is_used_unless_one_is_given(tmp_path, monkeypatch, given, length):
    monkeypatch.setattr(ship_new, "present", lambda *_: None)
    text = trimesh.exchange.dae.export_collada(trimesh.util.concatenate(parts()).apply_scale(10)).decode()
    text = re.sub("<unit [^>]*/>", "", text).replace("<asset>", '<asset><unit meter="0.1" name="dm"/>', 1)
    (tmp_path / "tug.dae").write_text(text)
    assert main(["ship", "new", str(tmp_path / "tug.dae"), "--out", str(tmp_path), *NARROW, *given]) == 0
    assert np.ptp(Ship.load(tmp_path).mesh.vertices[:, 0]) == pytest.approx(length)


def test_a_spot_on_a_load_is_refused_until_the_load_is_dropped(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(ship_new, "present", lambda *_: None)
    load = trimesh.creation.box(bounds=[(-3, -1, 0), (3, 1, 2.6)])
    trimesh.Scene({"tug": trimesh.util.concatenate(parts()), "Container 1": load}).export(
        tmp_path / "tug.glb"
    )
    folder = tmp_path / "ship"
    command = ["ship", "new", str(tmp_path / "tug.glb"), "--out", str(folder), *NARROW]
    assert main(command) == 1
    assert re.search("spot on 'Container 1'.* falls 2.6 m to 'tug'", capsys.readouterr().err)
    assert [path.name for path in folder.iterdir()] == ["choose_spot.png"]
    assert main(["ship", "parts", str(tmp_path / "tug.glb")]) == 0
    assert re.search("12 +-3 to 3 +-1 to 1 +0 to 2.6  Container 1", capsys.readouterr().out)
    assert main([*command, "--drop", "container*"]) == 0
    assert Ship.load(folder).waterline_z == -4.0 and not (folder / "choose_spot.png").exists()


def test_the_source_mesh_is_never_overwritten(tmp_path, capsys):
    trimesh.Scene(parts()).export(tmp_path / "mesh.ply")
    before = (tmp_path / "mesh.ply").read_bytes()
    assert (
        main(["ship", "new", str(tmp_path / "mesh.ply"), "--out", str(tmp_path), "--overwrite", *OPTIONS])
        == 1
    )
    assert "would be overwritten" in capsys.readouterr().err
    assert (tmp_path / "mesh.ply").read_bytes() == before


@pytest.mark.parametrize(("name", "from_stern"), [("coastguard_icebreaker", 7.0), ("laker_freighter", 140.0)])
def test_real_meshes(outside_data, name, from_stern):
    mesh = load_mesh(next((outside_data / "meshes" / name).glob("*.obj")))
    given = {"bow": "x", "waterline": 0.0, "spot_from_stern": from_stern}
    for up, message in (("z", "on its side: try --up=y"), ("-y", "upside down: try --up=y")):
        with pytest.raises(InputError, match=message):
            place_ship(mesh, Placement(up, **given))
    ship = place_ship(mesh, Placement("y", **given))
    points = np.array(list(choose_landmarks(ship, Sector(), 20).values()))
    assert min(view.locate(points)[1].sum() for view in far_sightings(ship, Sector(), 100)) >= 16
    assert np.ptp(points[:, 0]) > 0.7 * ship.length
