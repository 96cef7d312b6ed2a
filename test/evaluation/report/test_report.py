import csv
import json
import math
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lbc_pose.estimation.guidance.glide_path import LandingGuidance
from lbc_pose.estimation.results import Estimate, State
from lbc_pose.evaluation.metrics import errors_in_sigmas, is_misleading, nees, pose_error
from lbc_pose.evaluation.report.overlay import close_up, displayable, draw_overlay
from lbc_pose.evaluation.report.writer import RESULT_FILES, RunReport
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame

TRUTH = Pose.looking_at(np.array([-996.0, 50.0, 70.0]), np.zeros(3))
SIGMAS = np.array([0.1, 0.2, 0.5, 1e-3, 2e-3, 3e-3])
FRAME = Frame(0, np.zeros((240, 320), np.uint8), Camera.pinhole(320, 240, 2000.0))


def tracked(index=0, step=(0.0,) * 6):
    pose, spread = TRUTH.stepped(np.array(step)), np.diag(SIGMAS**2)
    velocity = np.array([60.0, 0.0, -4.0])
    return Estimate(
        index * 40_000_000, State.TRACKING, "", pose, spread, np.zeros(6), spread, velocity, np.eye(3)
    )


def write_report(folder, ship, estimates, **options):
    landing = LandingGuidance()
    with RunReport(folder, ship, **options) as report:
        for estimate in estimates:
            report.add(estimate, landing.compute(estimate), 1.5, TRUTH, FRAME)
    with (folder / "poses.csv").open() as file:
        return list(csv.DictReader(file)), report.summary, (folder / "report.html").read_text("utf-8")


def test_errors_follow_their_definitions():
    error = pose_error(TRUTH.stepped(np.array([0, 3, 4, 0, math.radians(0.1), 0])), TRUTH)
    assert error[:3] == pytest.approx((0.1, 500 / TRUTH.distance, 5))
    assert pose_error(tracked(step=(0, 0, 0, 1e-3, 0, 0)).pose, TRUTH).viewpoint_m == pytest.approx(
        1, rel=0.01
    )
    off = tracked(step=2 * SIGMAS)
    assert nees(off.pose, off.covariance, TRUTH) == pytest.approx((12, 12))
    assert errors_in_sigmas(off.pose, off.covariance, TRUTH) == pytest.approx([2] * 6)


@pytest.mark.parametrize(
    ("axis", "size", "expected"),
    [(2, 19, False), (2, 21, True), (3, 0.034, False), (3, 0.036, True), (0, math.nan, True)],
)
def test_misleading_means_valid_and_far_off_or_without_a_ship(axis, size, expected):
    estimate = tracked(step=np.eye(6)[axis] * size)
    assert is_misleading(estimate, TRUTH) is expected
    assert is_misleading(estimate, None)
    assert not is_misleading(replace(estimate, state=State.COASTING), None)


def test_the_result_files_keep_the_contract(tmp_path, ship):
    coasting = replace(tracked(1), state=State.COASTING, reason="edges, 3 of 200")
    rows, summary, page = write_report(
        tmp_path, ship, [tracked(0), coasting, tracked(2, (0, 0, 30, 0, 0, 0))]
    )
    columns = "stamp,valid,state,x,y,z,qx,qy,qz,qw,sx,sy,sz,srx,sry,srz,ms".split(",")  # noqa: SIM905
    assert list(rows[0])[: len(columns)] == columns
    expected = [*TRUTH.translation, *TRUTH.quaternion, *SIGMAS, 1.5]
    assert [float(rows[0][name]) for name in columns[3:]] == pytest.approx(expected, abs=1e-5)
    assert [float(rows[0][f"aircraft_{axis}"]) for axis in "xyz"] == pytest.approx(TRUTH.viewpoint)
    assert [rows[1][name] for name in columns] == ["0.040000000", "0", "coasting", *[""] * 13, "1.500"]
    assert (rows[1]["reason"], rows[1]["aircraft_x"]) == ("edges, 3 of 200", "")
    assert np.loadtxt(tmp_path / "poses.tum")[:, 0].tolist() == [0.0, 0.08]
    assert json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail) == summary
    assert (summary["valid_frames"], summary["misleading_frames"], summary["translation_m"]["mean"]) == (
        2,
        1,
        15,
    )
    assert "Misleading. Frame 2" in page


def test_the_page_is_self_contained_and_users_text_stays_text(tmp_path, ship):
    text = "=<script>x</script>"
    rows, _, page = write_report(tmp_path, ship, [tracked(), Estimate(1, State.LOST, text)], source=text)
    assert "<script" not in page and rows[1]["reason"] == f"'{text}"
    assert {link[:11] for link in re.findall(r'(?:src|href)="([^#"][^"]*)"', page)} == {"data:image/"}
    assert "<svg" in page and page.index("<h1>") < page.index("<svg")


def test_a_long_run_keeps_a_small_page(tmp_path, ship):
    rows, _, page = write_report(tmp_path, ship, map(tracked, range(1600)))
    shown = [int(index) for index in re.findall(r"<figcaption>Frame (\d+)", page)]
    assert len(rows) == 1600 and len(page) < 2e6
    assert 5 <= len(shown) <= 9 and shown[0] == 0 and shown[-1] > 1200


@pytest.mark.parametrize("estimates", [[], [Estimate(0, State.SEARCHING, "no ship")]])
def test_a_run_without_a_pose_has_a_report(tmp_path, ship, estimates):
    _, summary, page = write_report(tmp_path, ship, estimates)
    assert summary["rotation_deg"] is None and "no errors to show" in page


def test_an_interrupted_run_leaves_earlier_results_alone(tmp_path, ship):
    before = {name: "earlier" for name in RESULT_FILES}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(KeyboardInterrupt), RunReport(tmp_path, ship) as report:
        report.add(tracked(), None, 1.0)
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


def test_the_overlay_lies_on_the_ship_at_any_enlargement(ship):
    for frame in (FRAME, close_up(FRAME, ship, TRUTH, 760)):
        rows, columns = np.nonzero(draw_overlay(frame, ship, tracked())[30:, :, 1] > 100)
        drawn = cv2.boundingRect(np.column_stack((columns, rows + 30)).astype(np.int32))
        model = cv2.boundingRect(
            frame.camera.project(TRUTH.apply(ship.edges.ends.reshape(-1, 3))).astype(np.float32)
        )
        np.testing.assert_allclose(drawn, model, atol=0.03 * frame.camera.width)
    assert drawn[2] > 380 and not FRAME.image.any()


def test_a_dim_deep_image_is_stretched_despite_a_hot_pixel():
    image = np.tile(np.linspace(2000, 2100, 400).astype(np.uint16), (400, 1))
    image[0, 0] = 65535
    assert displayable(image)[1, [0, 200, -1], 0].tolist() == pytest.approx([0, 128, 255], abs=5)
