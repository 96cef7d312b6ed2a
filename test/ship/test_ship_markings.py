import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

from lbc_pose.ship import inlay
from lbc_pose.ship.baking import bake_textures
from lbc_pose.ship.cad import load_cad
from lbc_pose.ship.edges import find_edges
from lbc_pose.ship.inlay import inlay_markings
from lbc_pose.ship.mesh import Mesh, load_mesh, save_mesh
from lbc_pose.ship.paint import PLAIN_GREY, Texture
from lbc_pose.ship.rays import RayCaster

SIDE, TEXEL = 256, 0.1  # the deck is 25.6 m square, with its top at z = 0
DECK, WHITE, YELLOW, RUST = (60, 64, 70), (235, 235, 230), (230, 190, 50), (140, 75, 35)
RADII, STRIPE = (4.0, 4.8), (20.0, 21.0)  # metres: a ring around (10, 12), and a stripe right across


def deck_picture(marked=True, weathered=True):
    rng = np.random.default_rng(0)
    y, x = (np.indices((4 * SIDE, 4 * SIDE)) + 0.5) * TEXEL / 4
    radius = np.hypot(x - 10, SIDE * TEXEL - y - 12)
    fine = np.full((*x.shape, 3), DECK, np.float32)
    if weathered:
        for size in (60, 14):  # hard-edged rust, and soft stains
            noise = cv2.resize(rng.normal(size=(size, size)), x.shape, interpolation=cv2.INTER_CUBIC)
            ragged = noise + 0.5 * cv2.resize(rng.normal(size=(200, 200)), x.shape)
            cover = ragged > 1.3 if size == 60 else np.clip(noise - 0.5, 0, 1)
            fine += cover[..., None] * (RUST - fine)
    if marked:
        fine[(radius > RADII[0]) & (radius < RADII[1])] = WHITE
        fine[(x > STRIPE[0]) & (x < STRIPE[1])] = YELLOW
    picture = cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.clip(picture + weathered * rng.normal(0, 6, picture.shape), 0, 255).astype(np.uint8)


def textured(path):
    cad = load_cad(path)
    return cad.mesh, cad.textures


def write_deck(path, picture, repeats=1):
    """A box whose top alone is textured."""
    box = trimesh.creation.box(bounds=[(0, 0, -3), (SIDE * TEXEL, SIDE * TEXEL, 0)]).subdivide().subdivide()
    top, rest = (box.submesh([(box.face_normals[:, 2] > 0.5) == on_top])[0] for on_top in (True, False))
    uv = repeats * top.vertices[:, :2] / (SIDE * TEXEL)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(picture))
    top.visual = trimesh.visual.TextureVisuals(uv, material)
    trimesh.Scene([top, rest]).export(path)
    return path


def inner_edges(mesh):
    """Sharp edges, but for the box's own twelve."""
    edges = find_edges(mesh, -10.0)
    ends = edges.ends[edges.sharp]
    on_wall = np.isclose(ends.mean(axis=1)[:, None], [(0, 0, -3), (SIDE * TEXEL, SIDE * TEXEL, 0)], atol=1e-4)
    return ends[on_wall.sum(axis=(1, 2)) < 2]


def colours_below(mesh, places):
    origins = np.column_stack([places, np.ones(len(places))])
    faces = RayCaster(mesh).cast(origins, np.tile((0.0, 0.0, -1.0), (len(places), 1)))[1]
    return mesh.colours[faces]


@pytest.mark.parametrize("weathered", [False, True])
def test_markings_become_edges_within_a_texel_and_rust_does_not(tmp_path, weathered):
    plain, textures = textured(write_deck(tmp_path / "deck.glb", deck_picture(weathered=weathered)))
    save_mesh(inlay_markings(plain, textures), tmp_path / "deck.ply")
    mesh = load_mesh(tmp_path / "deck.ply")
    ends = inner_edges(mesh)
    x, y, _ = np.vstack([ends.reshape(-1, 3), ends.mean(axis=1)]).T
    off = np.abs(np.column_stack([np.hypot(x - 10, y - 12)[:, None] - RADII, x[:, None] - STRIPE])).min(
        axis=1
    )
    assert off.max() < 1.6 * TEXEL and off.mean() < 0.5 * TEXEL
    length = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1).sum()
    assert length == pytest.approx(2 * np.pi * sum(RADII) + 2 * SIDE * TEXEL, rel=0.03)
    found = colours_below(mesh, [(10.01, 12.02), (14.4, 12.02), (20.5, 3.03)])
    np.testing.assert_allclose(found, [DECK, WHITE, YELLOW], atol=12)
    assert mesh.areas.sum() == pytest.approx(plain.areas.sum())
    assert len(mesh.faces) < len(plain.faces) + 700


@pytest.mark.parametrize(
    ("picture", "repeats"),
    [
        (deck_picture(marked=False), 1),
        (np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), np.uint8), 1),
        (deck_picture(), 30),
    ],
    ids=["rust", "noise", "a material that repeats"],
)
def test_a_texture_without_markings_adds_no_edge(tmp_path, picture, repeats):
    plain, textures = textured(write_deck(tmp_path / "deck.glb", picture, repeats))
    mesh = inlay_markings(plain, textures)
    assert len(mesh.faces) == len(plain.faces) and not len(inner_edges(mesh))


def test_a_repeated_texture_is_cut_in_every_tile_within_the_budget(tmp_path, monkeypatch):
    plain, textures = textured(write_deck(tmp_path / "deck.glb", deck_picture(weathered=False), 2))
    places = [(20.0, 18.81), (23.05, 20.01)]
    np.testing.assert_array_equal(colours_below(inlay_markings(plain, textures), places), [WHITE, YELLOW])
    monkeypatch.setattr(inlay, "MAX_CORNERS", 40)
    np.testing.assert_array_equal(colours_below(inlay_markings(plain, textures), places), [DECK, YELLOW])


def test_a_band_goes_round_faces_that_show_one_line_of_the_texture():
    box = trimesh.creation.box(bounds=[(0, 0, -3), (SIDE * TEXEL, SIDE * TEXEL, 0)])
    picture = np.full((64, 16, 3), WHITE, np.uint8)
    picture[:16] = DECK
    uv = 0.01 + 0.98 * (box.triangles[..., [0, 2]] / (SIDE * TEXEL, 3) + (0, 1))
    plain = Mesh(np.array(box.vertices), np.array(box.faces, np.int32), np.zeros((12, 3), np.uint8))
    ends = inner_edges(inlay_markings(plain, [Texture(np.arange(12), uv, Image.fromarray(picture))]))
    np.testing.assert_allclose(ends[..., 2], -0.735, atol=0.01)
    assert np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1).sum() == pytest.approx(4 * SIDE * TEXEL, rel=1e-4)


def test_loading_a_textured_mesh_leaves_its_triangles_alone(tmp_path):
    mesh = load_mesh(write_deck(tmp_path / "deck.glb", deck_picture()))
    assert len(mesh.faces) == 192 and (mesh.colours == PLAIN_GREY).all()


def test_baking_follows_the_texture_and_drops_what_is_transparent(tmp_path):
    picture = cv2.cvtColor(deck_picture(weathered=False), cv2.COLOR_RGB2RGBA)
    picture[:, : SIDE // 8, 3] = 0
    plain, textures = textured(write_deck(tmp_path / "deck.glb", picture))
    mesh = bake_textures(plain, textures, np.ones(len(plain.faces), bool), 0.2)
    found = colours_below(mesh, [(10.01, 12.02), (14.4, 12.02), (1.01, 5.02)])
    np.testing.assert_array_equal(found, [DECK, WHITE, PLAIN_GREY])
