import json
import shutil

import cv2
import numpy as np
import pytest

from lbc_pose.cli.main import main
from lbc_pose.geometry.camera import Camera
from lbc_pose.perception.network import Network, decode_peaks
from lbc_pose.perception.patches import CROP_STRIDE, Window, normalise
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.scenario import SCENARIOS
from lbc_pose.training.course import WEIGHTS, forerunner_of

torch = pytest.importorskip("torch", reason="training needs the 'train' extra")


def test_decoding_inverts_the_taught_heatmaps():
    from lbc_pose.training.networks import heatmap_targets

    points = np.random.default_rng(0).uniform(10, 85, (1, 30, 2)).astype(np.float32)
    logits = (heatmap_targets(torch.from_numpy(points), 24, 24, CROP_STRIDE)[0] + 1e-20).log().numpy()
    peaks = decode_peaks(logits + 20, CROP_STRIDE)
    np.testing.assert_allclose(peaks[:, :2], points[0], atol=0.05)
    assert peaks[:, 2].min() > 0.99 > 0.01 > decode_peaks(logits - 20, CROP_STRIDE)[:, 2].max()


def test_echoed_examples_keep_their_labels_and_old_ones_are_forgotten():
    from lbc_pose.training.echo import Echo

    def fresh(step):
        values = torch.tensor([step, step + 0.5])
        return [values.half(), -values]

    echo = Echo(steps=10, showings=3)
    echo.remember(fresh(0))
    for step in range(1, 50):
        values, labels = echo.batch(fresh(step))
        assert len(values) == 6 and torch.equal(values, -labels)
        assert max(step - 10, 0) <= values[2:].min() and values[2:].max() < step == values[0]


def test_a_window_cuts_where_its_camera_projects():
    camera, window, image = (
        Camera.pinhole(640, 480, 500.0),
        Window(300.3, 200.6, 4.0),
        np.zeros((480, 640), np.uint16),
    )
    image[220:232, 330:342] = 4000
    moments = cv2.moments(window.cut(image))
    expected = window.camera(camera).project(camera.unproject(np.array([[335.5, 225.5]])))[0]
    np.testing.assert_allclose(
        np.array([moments["m10"], moments["m01"]]) / moments["m00"], expected, atol=0.15
    )


@pytest.mark.parametrize("name", ["demo_ship", "small_ship"])
def test_a_ship_starts_from_weights_for_its_views_which_are_those_of_the_networks_that_fly(name):
    from lbc_pose.training.networks import make_networks

    ship = Ship.load(bundled_ship(name))
    networks = make_networks(len(ship.landmarks)).eval()
    networks.load_state_dict(torch.load(forerunner_of(ship) / WEIGHTS))
    frame = Approach(ship, SCENARIOS["reference"].fitted_to(ship)).frame(0)
    patch = Window.overview(frame.camera).cut(frame.image)
    maps = networks["detector"](torch.from_numpy(normalise(patch))[None, None])[0]
    np.testing.assert_allclose(maps.detach(), Network(ship, "detector", 1)(patch), atol=0.1)


def test_training_resumes_reports_and_refuses_another_ships_checkpoint(ship, tmp_path, capsys):
    folder, photos, real = tmp_path / "ship", tmp_path / "photos", tmp_path / "real"
    shutil.copytree(ship.folder, folder, ignore=shutil.ignore_patterns("*.onnx", "*.pt", "training"))
    photos.mkdir()
    cv2.imwrite(str(photos / "coast.PNG"), np.random.default_rng(0).integers(0, 4096, (60, 80), np.uint16))
    assert main(["simulate", "--out", str(real), "--max-frames", "2"]) == 0
    command = ["ship", "train", str(folder), "--report-starts", "1", "--range", "900", "2000"]
    command += ["--backgrounds", str(photos), "--real", str(real)]

    assert main([*command, "--steps", "2", "--from-scratch"]) == 0
    assert "does not acquire" in capsys.readouterr().out
    assert main([*command, "--steps", "3"]) == 0
    assert "from step 2" in capsys.readouterr().err
    assert json.loads((folder / "training" / "report.json").read_text())["settings"]["steps"] == 3
    assert b"lbc_pose" not in (folder / "landmarks.onnx").read_bytes()

    (folder / "ship.yaml").write_text((folder / "ship.yaml").read_text().replace("38.0]", "37.0]"))
    assert main(command) == 1
    assert "--restart" in capsys.readouterr().err
