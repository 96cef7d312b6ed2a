import sys

import numpy as np
import pytest
import trimesh

from lbc_pose.errors import InputError
from lbc_pose.ship.cad import load_cad
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.spot import spot_fault

HULL = [(-10, -6, -4), (40, 6, 0)]


def box(bounds=HULL):
    return trimesh.creation.box(bounds=bounds)


def step_text(solid, prefix):
    """A faceted solid after ISO 10303-42, in metres with an SI prefix."""
    lines = []

    def add(text):
        lines.append(f"#{len(lines) + 1}={text};")
        return f"#{len(lines)}"

    def triple(kind, values):
        return add(f"{kind}('',({','.join(f'{value:.6f}' for value in values)}))")

    points, faces = [triple("CARTESIAN_POINT", vertex) for vertex in solid.vertices], []
    for face, normal in zip(solid.faces, solid.face_normals, strict=True):
        loop = add(f"POLY_LOOP('',({','.join(points[corner] for corner in face)}))")
        bound = add(f"FACE_OUTER_BOUND('',{loop},.T.)")
        axes = add(f"AXIS2_PLACEMENT_3D('',{points[face[0]]},{triple('DIRECTION', normal)},$)")
        faces.append(add(f"FACE_SURFACE('',({bound}),{add(f'''PLANE('',{axes})''')},.T.)"))
    shell = add(f"CLOSED_SHELL('',({','.join(faces)}))")
    brep, unit = (
        add(f"FACETED_BREP('',{shell})"),
        add(f"(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT({prefix},.METRE.))"),
    )
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({unit}))REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({brep}),{space})")
    field = add("APPLICATION_CONTEXT('')")
    product = add(f"PRODUCT('hull','hull','',({add(f'''PRODUCT_CONTEXT('',{field},'')''')}))")
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    stage = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{field},'design')")
    definition = add(f"PRODUCT_DEFINITION('','',{version},{stage})")
    add(
        f"SHAPE_DEFINITION_REPRESENTATION({add(f'''PRODUCT_DEFINITION_SHAPE('','',{definition})''')},{shape})"
    )
    header = (
        "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    )
    return "\n".join(["ISO-10303-21;HEADER;", header, "ENDSEC;DATA;", *lines, "ENDSEC;END-ISO-10303-21;\n"])


def bounds_in_metres(path):
    cad = load_cad(path)
    return np.percentile(cad.mesh.vertices, [0, 100], axis=0) * (cad.metres_per_unit or 1)


@pytest.mark.parametrize(("prefix", "scale"), [(".MILLI.", 1000), ("$", 1)])
def test_step_keeps_its_axes_and_size(tmp_path, prefix, scale):
    pytest.importorskip("cascadio")
    (tmp_path / "hull.STP").write_text(step_text(box().apply_scale(scale), prefix))
    np.testing.assert_allclose(bounds_in_metres(tmp_path / "hull.STP"), HULL, atol=1e-4)


def test_a_step_file_that_is_cut_short_is_refused(tmp_path):
    pytest.importorskip("cascadio")
    (tmp_path / "hull.step").write_text(step_text(box(), "$")[:1500])
    with pytest.raises(InputError, match=r"STEP file.*export it again"):
        load_cad(tmp_path / "hull.step")


def test_draco_is_unpacked(tmp_path):
    draco, hull = pytest.importorskip("DracoPy"), box()
    (tmp_path / "hull.drc").write_bytes(draco.encode(hull.vertices, hull.faces))
    (tmp_path / "hull.glb").write_bytes(trimesh.exchange.gltf.export_glb(hull, extension_draco=True))
    assert b"KHR_draco_mesh_compression" in (tmp_path / "hull.glb").read_bytes()
    for name in ("hull.drc", "hull.glb"):
        np.testing.assert_allclose(bounds_in_metres(tmp_path / name), HULL, atol=0.01)


@pytest.mark.parametrize(("name", "module"), [("hull.step", "cascadio"), ("hull.drc", "DracoPy")])
def test_a_missing_library_names_the_extra(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_text("")
    with pytest.raises(InputError, match="'cad' extra"):
        load_cad(tmp_path / name)


@pytest.mark.parametrize("suffix", ["obj", "glb"])
def test_parts_are_dropped_by_name(tmp_path, suffix):
    loads = {"Crate_1": box([(0, 0, 0), (1, 1, 1)]), "Crate_2": box([(2, 0, 0), (3, 1, 2)])}
    trimesh.Scene({"hull": box(), **loads}).export(tmp_path / f"barge.{suffix}")
    cad = load_cad(tmp_path / f"barge.{suffix}")
    for patterns, top in (([], 2), (["crate_2"], 1), (["Crate*"], 0)):
        assert cad.without(patterns).mesh.vertices[:, 2].max() == top
    for patterns, message in ((["Crate"], "no part is named 'Crate'"), (["*"], "leaves nothing")):
        with pytest.raises(InputError, match=message):
            cad.without(patterns)


@pytest.mark.parametrize(
    ("boxes", "fault"),
    [
        ([HULL], None),
        ([HULL, [(-1, -1, 0), (1.5, 1, 0.02)]], None),
        ([HULL, [(1.6, 1.6, 0), (5, 5, 3)]], None),
        ([HULL, [(1, 1, 0), (1.004, 1.004, 3)]], "reaches 3.0 m above"),
        ([HULL, [(-9, -5, 4), (9, 5, 4.2)]], "reaches 4.2 m above"),
        ([[(-1, -6, -4), (40, 6, 0)]], "the deck ends"),
        ([[(-1, -1, -1), (1, 1, 0)], [(-10, -6, -4), (40, 6, -1)]], "falls 1.0 m"),
    ],
    ids=["bare", "a plate", "a house nearby", "an aerial", "a roof", "the stern", "a hatch"],
)
def test_the_spot_must_be_flat_and_clear(boxes, fault):
    joined = trimesh.util.concatenate([box(bounds) for bounds in boxes])
    colours = np.zeros((len(joined.faces), 3), np.uint8)
    found = spot_fault(
        Ship(Mesh(np.array(joined.vertices), np.array(joined.faces, np.int32), colours), -2), 2.0
    )
    assert fault in found if fault else found is None
