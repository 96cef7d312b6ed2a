"""H.264 in bags. A square moves two pixels a frame, so each picture shows which stamp is its own."""

from fractions import Fraction

import numpy as np
import pytest
from bag_samples import info_message, range_message, write_bag

from lbc_pose.errors import InputError
from lbc_pose.formats.filling import fill_header
from lbc_pose.formats.h264_headers import Continuity
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, RangeReading
from lbc_pose.recordings.bags.storage import FFMPEG_PACKET, FOXGLOVE_VIDEO
from lbc_pose.recordings.bags.writer import blank
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import BadFrame

av = pytest.importorskip("av", reason="needs PyAV")

FRAMES, PERIOD_NS = 40, 40_000_000
COMPRESSED = "sensor_msgs/msg/CompressedImage"
PLAIN, B_FRAMES, OPEN_GROUPS = "bframes=0", "bframes=2", "bframes=3:open-gop=1"


def packets(options=PLAIN):
    """(frame's index, data), in the order of sending."""
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 96, 64, "yuv420p", Fraction(1, 25)
    codec.options = {"x264-params": f"keyint=10:scenecut=0:b-adapt=0:{options}", "crf": "12"}
    sent = []
    for index in range(FRAMES):
        image = np.zeros((64, 96, 3), np.uint8)
        image[20:30, 2 * index : 2 * index + 10] = 0, 128, 255
        picture = av.VideoFrame.from_ndarray(image, format="bgr24")
        picture.pts = index
        sent += codec.encode(picture)
    return [(packet.pts, bytes(packet)) for packet in sent + codec.encode(None)]


def recorded(tmp_path, sent, kind=COMPRESSED, name="h264", topic="/cam/image_raw/compressed"):
    messages = [
        ("/cam/camera_info", 0, info_message(Camera.pinhole(96, 64, 80.0))),
        ("/other/camera_info", 0, info_message(Camera.pinhole(9, 9, 9.0))),
    ]
    for turn, (index, data) in enumerate(sent):
        message = blank(kind)
        message.data = np.frombuffer(data, np.uint8)
        setattr(message, "encoding" if kind == FFMPEG_PACKET else "format", name)
        if kind == FOXGLOVE_VIDEO:
            message.timestamp.sec, message.timestamp.nanosec = divmod(index * PERIOD_NS, 10**9)
        else:
            fill_header(message.header, index * PERIOD_NS, "optical")
        messages.append(("/lrf", turn * PERIOD_NS, range_message(9.0, turn * PERIOD_NS)))
        messages.append((topic, turn * PERIOD_NS, message))
    return open_recording(write_bag(tmp_path / "bag", messages))


def shown(recording):
    """The indices of the good frames, each checked against its picture, and of the bad."""
    entries = list(recording.entries())
    frames = [entry for entry in entries if isinstance(entry, Frame)]
    for frame in frames:
        left = 2 * frame.stamp_ns // PERIOD_NS
        assert np.flatnonzero(frame.image[25, :, 2] > 128).tolist() == [*range(left, left + 10)]
        assert frame.image[25, left + 5].tolist() == pytest.approx((0, 128, 255), abs=25)
    bad = [entry for entry in entries if isinstance(entry, BadFrame)]
    return [[entry.stamp_ns // PERIOD_NS for entry in group] for group in (frames, bad)]


@pytest.mark.parametrize(
    "form",
    [
        (COMPRESSED, "h264", "/cam/image_raw/compressed"),
        (FFMPEG_PACKET, "libx264", "/cam/image_raw/ffmpeg"),
        (FFMPEG_PACKET, "h264;yuv420p;bgr8;bgr8", "/cam/image_raw/ffmpeg"),
        (FOXGLOVE_VIDEO, "h264", "/cam/image_raw/foxglove"),
    ],
)
def test_each_kind_of_message_gives_every_frame_after_its_ranges(tmp_path, form):
    recording = recorded(tmp_path, packets(B_FRAMES), *form)
    assert shown(recording) == [[*range(FRAMES)], []]
    assert [type(entry) for entry in recording.measurements()] == [RangeReading, Frame] * FRAMES


@pytest.mark.parametrize("options", [PLAIN, B_FRAMES])
def test_a_start_between_key_frames_is_no_fault(tmp_path, options):
    recording = recorded(tmp_path, packets(options)[3:])
    assert shown(recording) == [[*range(10, FRAMES)], []]
    assert "H.264 frames before the first key frame, left out: 7" in recording.notes


@pytest.mark.parametrize("options", [PLAIN, B_FRAMES, OPEN_GROUPS, "bframes=0:cqm=jvt:slices=2"])
@pytest.mark.parametrize("damage", ["lost", "zeroed"])
def test_no_wrong_picture_follows_a_lost_or_unreadable_packet(tmp_path, options, damage):
    whole = packets(options)
    for turn in range(8, 16):
        index, data = whole[turn]
        sent = [*whole[:turn], *[(index, bytes(len(data)))] * (damage == "zeroed"), *whole[turn + 1 :]]
        good, bad = shown(recorded(tmp_path / str(turn), sent))
        assert sorted(good + bad) == sorted(index for index, _ in sent)
        assert good == sorted(good) and {*range(5), *range(20, FRAMES)} <= {*good}


def test_parameter_sets_may_come_once_and_on_their_own(tmp_path):
    key_slice = b"\0\0\1\x65"
    sent = [(index, data[max(data.find(key_slice), 0) :]) for index, data in packets("keyint=20:bframes=0")]
    headers = packets("keyint=20:bframes=0")[0][1].partition(key_slice)[0]
    assert shown(recorded(tmp_path, [(0, headers), *sent])) == [[*range(FRAMES)], []]


def test_a_gap_is_found_behind_scaling_lists():
    def unit(bits):
        bits = bits.replace(" ", "") + "1"
        return b"\0\0\1" + int(bits.ljust(-(-len(bits) // 8) * 8, "0"), 2).to_bytes(-(-len(bits) // 8), "big")

    lists = f"1 010{'1' * 15} 0 0 0 0 0 1 010 000010011 0"  # one given whole, and one that +1, -9 ends early
    continuity = Continuity()
    assert continuity.follows(unit(f"01100111 01100100 00000000 00011111 1 010 1 1 0 1 {lists} 011")) is None
    slices = [unit(f"01000001 1 1 1 {number:06b}") for number in (62, 63, 0, 2)]
    assert [*map(continuity.follows, slices)] == [True, True, True, False]


def test_what_cannot_be_read_rightly_is_refused(tmp_path):
    stamped_when_sent = [(turn, data) for turn, (_, data) in enumerate(packets(B_FRAMES))]
    with pytest.raises(InputError, match="in the order of sending"):
        list(recorded(tmp_path / "a", stamped_when_sent).entries())
    with pytest.raises(InputError, match=r"no H\.264 key frame"):
        list(recorded(tmp_path / "b", packets()[1:9]).entries())
    with pytest.raises(InputError, match="'hevc_nvenc' video, and only H"):
        recorded(tmp_path / "c", packets(), FFMPEG_PACKET, "hevc_nvenc")
