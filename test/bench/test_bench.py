import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lbc_pose.bench.fit import DELAY, MIDDLE_ZERO, MOUNT
from lbc_pose.bench.log import Row, Setup, read_rows
from lbc_pose.bench.plan import BenchSettings, make_plan
from lbc_pose.bench.recorder import BenchRecorder
from lbc_pose.bench.score import result_text, score_poses
from lbc_pose.bench.simulation import SimulatedRig, record_simulated
from lbc_pose.cli.main import main
from lbc_pose.devices.gimbal import GimbalSettings, Joints, angles_for
from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import write_laser
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, Laser, RangeReading
from lbc_pose.recordings.reader import open_recording

AXES = ("yaw", "pitch", "roll")
CAMERA = Camera.pinhole(3, 1, 100.0)
NOISE = np.array([0.02, 0.02, 0.5, *np.radians([0.03, 0.03, 0.03])])


class AngleCamera:
    """Stands in for the rendered rig: its three pixels hold the motors' true angles."""

    camera = CAMERA

    def frame(self, stamp_ns, axes, angles):
        return Frame(stamp_ns, np.rint(np.degrees([angles]) * 1000 + 30000).astype(np.uint16), CAMERA)


def truth_errors_deg(folder):
    seen = [item.image[0] / 1000 - 30 for item in open_recording(folder).measurements()]
    return np.abs(seen - np.degrees([row.angles for row in read_rows(folder)]))


@pytest.fixture
def motion(tmp_path):
    times = np.arange(40.0)
    rows = np.column_stack(
        (times, 5 * np.sin(times / 1.3), 2 * np.sin(times / 1.7), 3 * np.sin(times / 2.1) % 360)
    )
    np.savetxt(
        tmp_path / "motion.csv", rows, "%.3f", ",", header="t_s,roll_deg,pitch_deg,heading_deg", comments=""
    )
    return tmp_path / "motion.csv"


@pytest.fixture(scope="module")
def rig(ship):
    return SimulatedRig(ship, seed=3)


def test_a_sweep_captures_only_settled_frames_and_resumes(tmp_path):
    settings = BenchSettings(tmp_path, sweep_stops=(3, 2, 2), frames_per_stop=3, settle_s=0.3)
    gimbal = GimbalSettings(axes=("pitch", "yaw", "roll"), motors=(2, 0, 1))
    with closing(record_simulated(AngleCamera(), settings, gimbal)) as run:
        assert any(share > 0.37 for share in run)
    with (tmp_path / "gimbal.csv").open("a") as file:
        file.write("1800000000.0,14,4,1,0,0,0\n18000")  # a row without its frame, and half a row
    first_image = (tmp_path / "images/000000.png").stat().st_mtime_ns
    assert list(record_simulated(AngleCamera(), settings, gimbal))[-1] == 1
    assert list(record_simulated(AngleCamera(), settings, gimbal)) == []

    rows, plan = read_rows(tmp_path), make_plan(settings)
    assert [(row.progress, row.group) for row in rows] == [(index, index // 3) for index in range(36)]
    assert (tmp_path / "images/000000.png").stat().st_mtime_ns == first_image
    assert truth_errors_deg(tmp_path).max() < 1e-3
    planned = [angles_for(gimbal.axes, plan.attitude(row.progress)) for row in rows]
    assert np.degrees(np.abs(np.subtract(planned, [row.angles for row in rows]))).max() < 0.02
    with pytest.raises(InputError, match="another plan"):
        BenchRecorder(replace(settings, frames_per_stop=4), CAMERA, gimbal.axes)
    with pytest.raises(InputError, match="another plan"):
        BenchRecorder(settings, Camera.pinhole(3, 1, 101.0), gimbal.axes)


def test_deck_motion_is_played_with_its_signs_and_resumes(tmp_path, motion):
    settings = BenchSettings(tmp_path / "run", motion=motion, motion_s=8.0)
    with closing(record_simulated(AngleCamera(), settings, GimbalSettings())) as run:
        assert any(share > 0.5 for share in run)
    list(record_simulated(AngleCamera(), settings, GimbalSettings()))
    rows = read_rows(settings.out)
    times, degrees = np.array([row.progress for row in rows]), np.degrees([row.angles for row in rows])
    assert times[0] < 0.1 < 7.9 < times[-1] and np.diff(times).max() < 0.15
    assert truth_errors_deg(settings.out).max() < 0.05
    expected = np.column_stack((-3 * np.sin(times / 2.1), -2 * np.sin(times / 1.7), 5 * np.sin(times / 1.3)))
    assert np.ptp(degrees - expected, axis=0).max() < 0.8
    assert np.abs(degrees - expected)[:, 1:].max() < 0.4


def test_recorded_deck_motion_fits_the_default_gimbal(outside_data):
    plan = make_plan(BenchSettings(motion=next(outside_data.glob("motion/*/motion.csv")), motion_s=1000.0))
    degrees = np.degrees([angles_for(AXES, plan.attitude(time)) for time in np.arange(0, plan.length, 0.5)])
    assert plan.length == pytest.approx(713, abs=1)
    assert np.abs(degrees).max(axis=0)[1:] == pytest.approx([6.2, 1.9], abs=0.2)
    assert (np.abs(degrees) < GimbalSettings.upper_deg).all()


def test_nothing_is_recorded_without_trustworthy_angles(tmp_path):
    write_laser(tmp_path / "laser.yaml", Laser(np.array([0.02, 0, 0]), sigma=0.001))
    settings = BenchSettings(tmp_path / "run", settle_s=0.1, laser=tmp_path / "laser.yaml", scale=500.0)
    with closing(BenchRecorder(settings, CAMERA, AXES)) as recorder:
        stamps = iter(range(NS_PER_S, 100 * NS_PER_S, NS_PER_S // 20))

        def offer(count, miss=0.0, zeroing=1, joints=True):
            for _, stamp_ns in zip(range(count), stamps, strict=False):
                recorder.add_range(RangeReading(stamp_ns, 1.5))
                recorder.add_frame(AngleCamera().frame(stamp_ns, AXES, np.zeros(3)))
                if joints:
                    recorder.add_joints(Joints(stamp_ns, AXES, recorder.target + miss, zeroing))
            return recorder.progress

        assert offer(9, zeroing=0) == offer(9, miss=0.02) == 0
        assert offer(6) == 3
        assert offer(9, joints=False) == offer(1) == 3
    recording = open_recording(settings.out)
    assert (recording.laser.origin[0], recording.laser.sigma) == (10.0, 0.5)
    assert {item.range for item in recording.measurements() if isinstance(item, RangeReading)} == {750.0}


def test_another_sequence_is_never_written_into(tmp_path):
    (tmp_path / "frames.csv").write_text("stamp,file\n")
    with pytest.raises(InputError, match="exists already"):
        BenchRecorder(BenchSettings(tmp_path), CAMERA, AXES)
    assert [path.name for path in tmp_path.iterdir()] == ["frames.csv"]


def staged(rig, settings, step, delay=0.0, rezeroed=(0.0, 0.0, 0.0)):
    """Rows, and noisy poses from the planted rig. The second half has another zeroing."""
    plan, random, rows, poses = make_plan(settings), np.random.default_rng(0), [], []
    for progress in np.arange(delay, plan.length, step):
        later = progress > plan.length / 2 and any(rezeroed)
        logged, actual = (angles_for(AXES, plan.attitude(at)) for at in (progress, progress - delay))
        rows.append(
            Row(round(progress * NS_PER_S), progress, int(progress // plan.group_size), 7 + later, logged)
        )
        truth = rig.camera_from_base @ rig.base_from_ship(AXES, actual + later * np.radians(rezeroed))
        poses.append(truth.stepped(random.normal(0, NOISE)))
    return Setup(list(AXES), plan.continuous, 1.0, ""), rows, poses


def test_the_fit_recovers_the_planted_rig_despite_rezeroing_and_bad_poses(rig, ship):
    setup, rows, poses = staged(rig, BenchSettings(frames_per_stop=2), 1, rezeroed=(0.5, -0.8, 0.3))
    poses[0], poses[2], poses[4] = None, None, poses[4].stepped(np.full(6, 0.2))
    fit, result = score_poses(setup, rows, poses, ship.length)
    assert (np.abs(fit.platform_from_ship.minus(rig.platform_from_ship)) < 3 * fit.sigmas[MOUNT]).all()
    assert max(result["mount_sigma_deg"]) < 0.2 and max(result["mount_sigma_m"]) < 0.7
    assert abs(fit.middle_zero - rig.middle_zero) < 3 * fit.sigmas[MIDDLE_ZERO]
    assert (result["frames_held_out"], result["frames_scored"], result["misleading"]) == (44, 43, 0)
    assert [result["errors"][f"{axis}_deg"]["rms"] for axis in AXES] == pytest.approx([0.03] * 3, abs=0.01)


def test_a_short_sweep_does_not_settle_with_one_axis_unfitted(rig, ship):
    # A tracker's errors at each attitude, in mm and microradians. The others have no pose.
    errors = {
        0: (3, -6, 315, -336, -210, -383),
        2: (-9, 5, 111, -106, 50, -439),
        4: (-10, -9, -152, -22, -110, -970),
        8: (-21, -8, 208, -105, 112, -196),
        10: (-3, 8, -767, 213, 150, -682),
        12: (-16, 3, 587, -115, -234, -43),
        14: (27, 3, 211, -43, -265, 199),
        16: (-10, 13, -472, -267, 48, 88),
    }
    setup, rows, _ = staged(rig, BenchSettings(sweep_stops=(3, 2, 3), frames_per_stop=1), 1)
    poses = [None] * len(rows)
    for group, error in errors.items():
        truth = rig.camera_from_base @ rig.base_from_ship(AXES, rows[group].angles)
        poses[group] = truth.stepped(np.repeat([1e-3, 1e-6], 3) * error)
    fit, _ = score_poses(setup, rows, poses, ship.length)
    assert np.abs(fit.platform_from_ship.minus(rig.platform_from_ship)[:3]).max() < 0.3


def test_an_error_in_the_held_out_frames_shows_on_its_own_axis(rig, ship):
    setup, rows, poses = staged(rig, BenchSettings(frames_per_stop=2), 1)
    tilt = Pose(Rotation.from_euler("y", 2.5, degrees=True).as_matrix(), np.zeros(3))
    poses = [pose @ tilt if row.group % 2 else pose for row, pose in zip(rows, poses, strict=True)]
    _, result = score_poses(setup, rows, poses, ship.length)
    assert [result["errors"][f"{axis}_deg"]["mean"] for axis in AXES] == pytest.approx([0, 2.5, 0], abs=0.03)
    assert result["misleading"] == 44 and "microsteps_per_degree" in result_text(result)


def test_the_camera_delay_is_fitted_under_motion(rig, ship, motion):
    fit, result = score_poses(*staged(rig, BenchSettings(motion=motion), 0.1, delay=0.06), ship.length)
    assert fit.delay == pytest.approx(0.06, abs=0.003) and fit.sigmas[DELAY] < 0.01
    assert result["errors"]["rotation_deg"]["rms"] < 0.06


def test_what_a_sweep_cannot_show_gets_a_wide_sigma(rig, ship):
    setup, rows, poses = staged(rig, BenchSettings(sweep_stops=(15, 1, 1), frames_per_stop=2), 1)
    _, result = score_poses(setup, rows, poses, ship.length)
    assert result["mount_sigma_deg"][0] > 10 and result["errors"]["rotation_deg"]["rms"] < 0.08
    with pytest.raises(InputError, match="only 2 of the attitudes"):
        score_poses(setup, rows[:8], poses[:8], ship.length)


def test_the_simulated_bench_recovers_its_mount_from_images(tmp_path, rig, capsys):
    (tmp_path / "short.yaml").write_text("bench: {sweep_stops: [3, 2, 3], frames_per_stop: 4}")
    out = tmp_path / "run"
    assert (
        main(
            ["bench", "simulate", "--out", str(out), "--seed", "3", "--config", str(tmp_path / "short.yaml")]
        )
        == 0
    )
    assert "planted" in capsys.readouterr().out
    result = json.loads((out / "bench.json").read_text())
    mount = Pose(Rotation.from_rotvec(result["mount_deg"], degrees=True).as_matrix(), result["mount_m"])
    miss = mount.minus(rig.platform_from_ship)
    assert np.abs(miss[:3]).max() < 1.5 and np.degrees(np.abs(miss[3:])).max() < 0.5
    assert result["misleading"] == 0 and result["frames_scored"] > 0.4 * result["frames_held_out"]
    assert max(result["errors"][f"{axis}_deg"]["rms"] for axis in AXES) < 0.15
    row = read_rows(out)[-1]
    truth = rig.camera_from_base @ rig.base_from_ship(AXES, row.angles)
    assert np.degrees(np.abs(open_recording(out).truth(row.stamp_ns).minus(truth)[3:])).max() < 0.15
