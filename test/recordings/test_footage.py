import cv2
import numpy as np
import pytest
from log_writers import write_video
from PIL import ExifTags, Image

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import write_camera
from lbc_pose.geometry.camera import Camera
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import BadFrame, RecordingOptions

COUNT = 50
MILLISECONDS = np.append(0, np.random.default_rng(0).integers(20, 120, COUNT - 1)).cumsum()


def picture(number):
    """Its top rows tell its number."""
    image = np.roll(np.random.default_rng(1).integers(0, 255, (64, 96), np.uint8), number, 1)
    image[:16] = 20 + 4 * number
    return image


def number_of(frame):
    return round((frame.image[:12].mean() - 20) / 4)


def opened(path, size=(96, 64), **options):
    write_camera(calibration := path.parent / "lens.yaml", Camera.pinhole(*size, 100.0))
    return open_recording(path, RecordingOptions(camera=calibration, **options))


def video(path, turns=0, **options):
    images = [np.rot90(picture(number), -turns) for number in range(COUNT)]
    return write_video(path, images, MILLISECONDS / 1000, 90 * turns, **options)


def timetable(recording):
    return [(round(frame.stamp_ns / 1e6), number_of(frame)) for frame in recording.measurements()]


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.mkv", "a.ts"])
def test_frames_keep_their_own_uneven_times_through_b_frames(tmp_path, name):
    recording = opened(video(tmp_path / name))
    assert timetable(recording) == list(zip(MILLISECONDS, range(COUNT), strict=True))
    assert (recording.frame_count, recording.notes) == (COUNT, [])


@pytest.mark.parametrize("turns", [1, 2, -1])
def test_a_turned_video_is_read_as_a_player_shows_it(tmp_path, turns):
    recording = opened(video(tmp_path / "a.mp4", turns))
    assert [number for _, number in timetable(recording)] == list(range(COUNT))
    assert "as a player shows" in recording.notes[0]


def test_the_calibration_may_be_of_the_stored_frames_but_of_no_other_size(tmp_path):
    path = video(tmp_path / "a.mp4", 1)
    assert next(opened(path, (64, 96)).measurements()).image.shape == (96, 64, 3)
    with pytest.raises(InputError, match="is 96x64 but the calibration is for 640x480"):
        opened(path, (640, 480))


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_cut_video_is_read_as_far_as_it_goes(tmp_path, name, options):
    data = (path := video(tmp_path / name, **options)).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    recording = opened(path)
    frames = [frame for frame in recording.entries() if not isinstance(frame, BadFrame)]
    assert 15 < len(frames) < 30 and "cut short" in recording.notes[0]
    assert all(round(frame.stamp_ns / 1e6) == MILLISECONDS[number_of(frame)] for frame in frames)


def test_frames_after_damage_are_unreadable_until_a_key_frame(tmp_path):
    data = bytearray((path := video(tmp_path / "a.mp4")).read_bytes())
    data[len(data) // 4 : len(data) // 4 + 2500] = bytes(2500)
    path.write_bytes(data)
    entries = list(opened(path).entries())
    bad = [entry for entry in entries if isinstance(entry, BadFrame)]
    assert bad and "damaged" in bad[0].reason
    assert [number_of(frame) for frame in entries[-20:]] == list(range(30, COUNT))


def test_a_bare_stream_needs_its_rate(tmp_path):
    path = video(tmp_path / "a.h264")
    with pytest.raises(InputError, match="no timestamps: give --frame-rate"):
        opened(path)
    recording = opened(path, frame_rate=20.0, start_time_ns=7 * 10**9)
    assert timetable(recording) == [(7000 + 50 * number, number) for number in range(COUNT)]


def test_what_cannot_be_replayed_gets_one_line(tmp_path, capfd):
    path, lens = video(tmp_path / "a.mp4"), ["--camera", str(tmp_path / "lens.yaml")]
    opened(path)
    (tmp_path / "cut.mp4").write_bytes(path.read_bytes()[:9000])
    (tmp_path / "b.tlog").touch()
    for name, options, cause in (
        ("a.mp4", [], "give one with --camera"),
        ("cut.mp4", lens, "lacks its index"),
        ("b.tlog", lens, "a log holds no frames"),
        ("a.mp4", [*lens, "--time-offset", "3"], "needs --log"),
        ("a.mp4", [*lens, "--frame-rate", "nan"], "must be from"),
    ):
        assert main(["replay", str(tmp_path / name), "--out", str(tmp_path / "out"), *options]) == 1
        (line,) = capfd.readouterr().err.splitlines()
        assert cause in line


def stills(folder, names):
    folder.mkdir()
    for number, name in enumerate(names):
        cv2.imwrite(str(folder / name), picture(number))
    return folder


def test_numbered_stills_are_spaced_by_the_rate(tmp_path):
    folder = stills(tmp_path / "stills", ["f8.png", "F9.PNG", "f10.png", "f12.jpg", "._f8.png"])
    with pytest.raises(InputError, match="give --frame-rate"):
        opened(folder)
    recording = opened(folder, frame_rate=10.0)
    assert timetable(recording) == [(0, 0), (100, 1), (200, 2), (300, 3)]
    assert "not evenly numbered" in recording.notes[0]


@pytest.mark.parametrize("name", ["1750000000.{}5", "cam0_1750000000{}50", "1750000000{}50000000"])
def test_stills_may_be_named_by_their_stamps(tmp_path, name):
    folder = stills(tmp_path / "stills", [f"{name.format(tenth)}.png" for tenth in (1, 4)])
    assert timetable(opened(folder)) == [(1750000000150, 0), (1750000000450, 1)]


def test_stills_are_timed_by_their_exif(tmp_path):
    (folder := tmp_path / "stills").mkdir()
    for number, (name, second, part) in enumerate((("9999", 58, "9"), ("0001", 59, "125"))):
        exif = Image.Exif()
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        tags[ExifTags.Base.DateTimeOriginal] = f"2026:05:04 09:30:{second}"
        tags[ExifTags.Base.SubsecTimeOriginal] = part
        Image.fromarray(picture(number)).save(folder / f"IMG_{name}.JPG", exif=exif)
    assert timetable(opened(folder)) == [(0, 0), (225, 1)]
