"""The node base, the sensor nodes, and frames from other people's drivers, over DDS."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from range_emulators import LightWareEmulator, NoptelEmulator, Tf03Emulator
from ros_support import rig

# isort: split
from rclpy.parameter import Parameter
from sensor_msgs.msg import CompressedImage

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import write_camera, write_laser
from lbc_pose.formats.messages import stamp_ns_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, Laser, RangeReading
from lbc_pose.nodes.camera import CameraNode
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import (
    byte_array,
    camera_info_message,
    header,
    image_message,
    range_message,
)
from lbc_pose.nodes.messages.frames import FrameInput
from lbc_pose.nodes.messages.sensors import listen_to_ranges
from lbc_pose.nodes.parameters.sources import SourceSettings
from lbc_pose.nodes.range_finder import RangeFinderNode
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.ports import LATCHED, SENSOR
from lbc_pose.recordings.bags.writer import MeasurementBagWriter
from lbc_pose.settings import setting

CAMERA = Camera.pinhole(64, 48, 100.0)
PIXELS = np.random.default_rng(0).integers(0, 4096, (48, 64), np.uint16)


@dataclass(frozen=True)
class SinkSettings(SourceSettings):
    reliable: bool = setting(False, "Ask for reliable images")


class Sink(BaseNode):
    NAME, SETTINGS = "sink", SinkSettings

    def __init__(self, **options):
        super().__init__(**options)
        self.frames, self.refusals, self.ranges = [], [], []
        self.camera = FrameInput(
            self,
            self.frames.append,
            lambda stamp_ns, reason: self.refusals.append(reason),
            queue=2,
            reliable=self.settings.reliable,
            silent_after_s=0.2,
        )
        listen_to_ranges(self, Laser(time_offset=-0.02), self.ranges.append)


def info(stamp_ns, camera=CAMERA):
    message = camera_info_message(camera)
    message.header = header(stamp_ns, "optical")
    return message


def image(stamp_ns, pixels=PIXELS):
    return image_message(pixels, header(stamp_ns, "optical"))


def send(test, output, message, entry):
    count = entry.count
    output.publish(message)
    test.until(lambda: entry.count > count)


def test_parameters_are_described_bounded_and_fixed():
    with rig({Sink: {}}, "-p", "sink:speed:=2") as test:
        [sink] = test.nodes
        descriptor = sink.describe_parameter("speed")
        assert sink.get_parameter("speed").value == 2.0 and "Playback speed" in descriptor.description
        assert descriptor.floating_point_range[0].to_value == 100
        assert not sink.set_parameters([Parameter("speed", value=3.0)])[0].successful


@pytest.mark.parametrize(
    ("node", "values", "cause"),
    [
        (Sink, {"sped": 2.0}, "sink: unknown parameter 'sped': did you mean 'speed'"),
        (Sink, {"speed": 1e3}, "speed must be"),
        (CameraNode, {}, "set 'calibration'"),
        (CameraNode, {"scenario": "haze", "speed": 2.0}, "needs use_sim_time"),
        (RangeFinderNode, {}, "set 'port'"),
    ],
)
def test_a_node_refuses_to_start_with_a_bad_parameter(node, values, cause):
    with pytest.raises(InputError, match=cause), rig({node: values}):
        pass


def test_diagnostics_name_a_silent_topic_and_a_qos_mismatch():
    with rig({Sink: {"reliable": True}}, "-r", "__ns:=/uav") as test:
        status = test.diagnosis("/uav/camera/image_raw is silent: nobody publishes it")
        assert (status.name, status.level) == ("/uav/sink: camera/image_raw", status.ERROR)
        test.probe.output(replace(topics.IMAGE, qos=SENSOR))
        assert "Best effort" in test.diagnosis("QoS mismatch with observer").message


def test_a_changed_calibration_applies_to_its_own_image_in_either_order():
    with rig({Sink: {}}) as test:
        [sink] = test.nodes
        images, infos = test.output(replace(topics.IMAGE, qos=SENSOR)), test.output(topics.CAMERA_INFO)
        for stamp in range(1, 7):
            sends = [
                (infos, info(stamp, Camera.pinhole(64, 48, 100.0 + stamp)), sink.camera.info),
                (images, image(stamp), sink.camera.images),
            ]
            for arguments in sends[:: -1 if stamp in (3, 4, 6) else 1]:
                send(test, *arguments)
        assert [frame.camera.fx - frame.stamp_ns for frame in sink.frames] == [100] * 6


def test_a_calibration_sent_once_before_we_started_is_fetched():
    with rig({Sink: {}}) as test:
        [sink] = test.nodes
        sink.camera.info.disconnect()
        test.probe.output(replace(topics.CAMERA_INFO, qos=LATCHED)).publish(info(1))
        sink.camera.info.connect([])
        images = test.output(topics.IMAGE)
        test.until(lambda: sink.frames, lambda: images.publish(image(5)))
        assert "no calibration has arrived on /camera/camera_info" in sink.refusals[0]
        assert sink.frames[0].camera.fx == 100


def test_padded_big_endian_rows_arrive_and_bad_images_are_named():
    padded = image(1, np.pad(PIXELS, ((0, 0), (0, 3))).astype(">u2").view(np.uint16))
    padded.width, padded.is_bigendian = 64, 1
    with rig({Sink: {}}) as test:
        [sink] = test.nodes
        images = test.output(topics.IMAGE)
        send(test, test.output(topics.CAMERA_INFO), info(0), sink.camera.info)
        send(test, images, padded, sink.camera.images)
        np.testing.assert_array_equal(sink.frames[0].image, PIXELS)
        test.diagnosis("the image is 64x24 but", lambda: images.publish(image(2, PIXELS[:24])))


def test_a_compressed_topic_is_decoded():
    with rig({Sink: {}}, "-r", "camera/image_raw:=/swir/image_raw/compressed") as test:
        [sink] = test.nodes
        send(test, test.output(topics.CAMERA_INFO), info(0), sink.camera.info)
        message = CompressedImage(format="png", data=byte_array(cv2.imencode(".png", PIXELS)[1].tobytes()))
        send(
            test,
            test.output(replace(topics.IMAGE, message_type=CompressedImage)),
            message,
            sink.camera.images,
        )
        np.testing.assert_array_equal(sink.frames[0].image, PIXELS)


def test_a_busy_node_gets_only_the_newest_images():
    with rig({Sink: {}}) as test:
        [sink] = test.nodes
        send(test, test.output(topics.CAMERA_INFO), info(0), sink.camera.info)
        images = test.output(topics.IMAGE)
        for stamp in range(1, 21):
            images.publish(image(stamp))
        test.until(lambda: sink.frames and sink.frames[-1].stamp_ns == 20)
        assert [frame.stamp_ns for frame in sink.frames] == [19, 20]


def test_the_laser_s_clock_offset_is_added_to_any_driver_s_stamps():
    with rig({Sink: {}}) as test:
        test.output(topics.RANGE).publish(range_message(RangeReading(10**9, 700.0), "laser", 1.0, 5000.0))
        assert test.until(lambda: test.nodes[0].ranges) == [RangeReading(980_000_000, 700.0)]


def test_a_binned_video_is_published_with_its_calibration_until_it_ends(tmp_path):
    write_camera(tmp_path / "camera.yaml", Camera.pinhole(128, 96, 200.0))
    writer = cv2.VideoWriter(str(tmp_path / "flight.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 48))
    for _ in range(10):
        writer.write(np.full((48, 64, 3), 90, np.uint8))
    writer.release()
    values = {"driver": "video", "device": str(tmp_path / "flight.avi"), "binning": 2}
    with rig({CameraNode: values | {"calibration": str(tmp_path / "camera.yaml")}, Sink: {}}) as test:
        camera, sink = test.nodes
        test.until(lambda: camera.finished)
        assert sink.frames[-1].camera.matrix == pytest.approx(CAMERA.matrix)
        assert sink.frames[-1].image == pytest.approx(90, abs=3)


def test_a_genicam_camera_streams_through_the_node(tmp_path):
    producer = Path(pytest.importorskip("genicam", reason="needs the genicam extra").__file__).with_name(
        "viky.cti"
    )
    write_camera(tmp_path / "camera.yaml", Camera.pinhole(400, 400, 900.0))
    values = {
        "driver": "genicam",
        "gentl_producer": str(producer),
        "calibration": str(tmp_path / "camera.yaml"),
    }
    with rig({CameraNode: values | {"device": "0", "pixel_format": "Mono8"}}) as test:
        images = test.messages(topics.IMAGE)
        test.until(lambda: len(images) > 1)
        assert (images[0].width, images[0].header.frame_id) == (400, "camera_optical_frame")
        assert stamp_ns_of(images[0].header) < stamp_ns_of(images[1].header) < test.probe.now_ns()


@pytest.mark.parametrize(
    ("protocol", "emulator", "no_return"),
    [("noptel", NoptelEmulator, 0.0), ("lightware", LightWareEmulator, 130.0), ("tf03", Tf03Emulator, 180.0)],
)
def test_the_range_finder_node_follows_rep_117_and_reconnects(tmp_path, protocol, emulator, no_return):
    write_laser(laser := tmp_path / "laser.yaml", Laser(sigma=0.25))
    with (
        emulator(tmp_path / "port", distance=42.5) as device,
        rig({RangeFinderNode: {"protocol": protocol, "port": str(device.link), "laser": str(laser)}}) as test,
    ):
        ranges = test.messages(topics.RANGE)
        first = test.until(lambda: ranges)[0]
        assert first.min_range < first.range == 42.5 < first.max_range and first.header.frame_id == "laser"
        assert getattr(first, "variance", 0.0625) == 0.0625  # Humble's has none
        device.unplug()
        assert test.diagnosis(str(device.link)).hardware_id == str(device.link)
        device.distance = no_return
        device.plug()
        test.until(lambda: ranges[-1].range == math.inf)
        assert {message.range for message in ranges} == {42.5, math.inf}


def test_a_bag_loops_with_its_own_stamps_on_simulated_time(tmp_path):
    stamps = [10**18 + index * 200_000_000 for index in range(6)]
    with MeasurementBagWriter(tmp_path / "bag", Laser()) as writer:
        for stamp_ns in stamps:
            writer.add(RangeReading(stamp_ns, 900.0))
            writer.add(Frame(stamp_ns, PIXELS, CAMERA))
    source = {"recording": str(tmp_path / "bag"), "speed": 4.0}
    nodes = {CameraNode: source | {"loop": True, "wait_for": ["sink"]}, RangeFinderNode: source, Sink: source}
    with rig(nodes, "-p", "use_sim_time:=true") as test:
        sink = test.nodes[-1]
        test.until(lambda: len(sink.frames) > 6 < len(sink.ranges))
        assert {measurement.stamp_ns for measurement in sink.frames + sink.ranges} == {*stamps}
        assert abs(sink.now_ns() - stamps[0]) < 10**10
