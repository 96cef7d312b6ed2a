import numpy as np
import pytest
from PIL import Image

from lbc_pose.cli.main import main
from lbc_pose.evaluation.coverage import FACINGS, Coverage, MountedCamera, Sight
from lbc_pose.evaluation.report import coverage as coverage_report
from lbc_pose.formats.calibration import write_camera
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.nodes.parameters.shared_settings import Mounting
from lbc_pose.perception.detector import MIN_LANDMARKS
from lbc_pose.ship.sightings import Sighting

ALONG, TOWARDS = FACINGS
LONG, WIDE = Camera.pinhole(1280, 1024, 4000.0), Camera.pinhole(640, 480, 320.0)
AHEAD = MountedCamera(LONG, Mounting().mounting)
DOWN = MountedCamera(WIDE, Mounting(camera_rpy_deg=(0, 90, 0)).mounting)


@pytest.mark.parametrize(
    ("cameras", "tilt", "place", "facing", "expected"),
    [
        ([AHEAD], 3, (-1500, 0, 50), ALONG, Sight.ENOUGH),
        ([AHEAD], 15, (-1500, 0, 50), ALONG, Sight.WHEN_LEVEL),
        ([AHEAD], 3, (-6000, 0, 200), ALONG, Sight.TOO_SMALL),
        ([AHEAD], 3, (0, 1500, 50), ALONG, Sight.TOO_FEW),
        ([AHEAD], 3, (0, 1500, 50), TOWARDS, Sight.ENOUGH),
        ([AHEAD], 3, (0, 0, 300), TOWARDS, Sight.TOO_FEW),
        ([AHEAD, DOWN], 3, (0, 0, 300), TOWARDS, Sight.ENOUGH),
        ([AHEAD, DOWN], 3, (-1500, 0, 50), ALONG, Sight.ENOUGH),
    ],
)
def test_what_a_camera_sees(ship, cameras, tilt, place, facing, expected):
    assert Coverage(ship, cameras, np.radians(tilt)).at(np.array([place], float), facing) == [expected]


def test_coverage_agrees_with_single_views(ship):
    random, counts = np.random.default_rng(0), []
    for _ in range(200):
        place = random.uniform((-200, -100, -15), (300, 100, 60))
        mounting = Mounting(random.uniform(-5, 5, 3), random.uniform(-40, 40, 3)).mounting
        ship_from_body = Pose(rotation_from_euler(0, 0, np.arctan2(-place[1], -place[0])), place)
        count = Sighting(ship, WIDE, (ship_from_body @ mounting).inverse()).locate(ship.landmarks)[1].sum()
        sight = Coverage(ship, [MountedCamera(WIDE, mounting)], 0.0).at(place[None], TOWARDS)[0]
        assert (sight == Sight.TOO_FEW) == (count < MIN_LANDMARKS)
        counts.append(count)
    assert {MIN_LANDMARKS - 1, MIN_LANDMARKS} <= set(counts)


def test_each_mounting_goes_with_the_lens_before_it(ship, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(coverage_report, "CELLS", 12)
    write_camera(tmp_path / "long.yaml", LONG)
    lenses = ["--camera", tmp_path / "long.yaml", "--field-of-view", 90, "--camera-rpy-deg", 0, 90, 0]
    assert main(["ship", "coverage", *map(str, [ship.folder, *lenses, "--out", tmp_path / "seen.png"])]) == 0
    down = MountedCamera(Camera.pinhole(1280, 1024, 640.0), DOWN.body_from_camera)
    expected = coverage_report.describe_coverage(Coverage(ship, [AHEAD, down], np.radians(10)))
    printed = capsys.readouterr()
    assert expected in printed.out and "level:         nowhere" not in expected
    assert "not all_round" in printed.err
    assert Image.open(tmp_path / "seen.png").width == 1400


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give --camera or --field-of-view"),
        ("--field-of-view nan", "1 to 120 degrees"),
        ("--field-of-view 60 --image-size 0 480", "--image-size"),
        ("--field-of-view 60 --camera-rpy-deg 0 270 0", "camera_rpy_deg must be"),
        ("--field-of-view 60 --tilt 90", "--tilt"),
        ("--field-of-view 60 --reach 0", "--reach"),
        ("--field-of-view 60 --out ship.yaml", ".png"),
    ],
)
def test_mistakes_are_named(ship, capsys, words, message):
    assert main(["ship", "coverage", str(ship.folder), *words.split()]) == 1
    assert message in capsys.readouterr().err
