"""`lbc-pose check` on another driver's images, our laser driver and an autopilot on the loopback."""

import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import cycle

import cv2
import pytest
from autopilot_emulators import Px4
from range_emulators import NoptelEmulator
from ros_support import rig

# isort: split
from lbc_pose.cli.main import main
from lbc_pose.files import write_yaml
from lbc_pose.formats.calibration import write_camera, write_laser
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Laser
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.frames import FrameOutput
from lbc_pose.nodes.probes import preflight
from lbc_pose.preflight import computer
from lbc_pose.preflight.heard import Frames
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import EXACT

CAMERA = Camera.pinhole(320, 256, 800.0)


@pytest.fixture(scope="module")
def frames(ship):
    still = {"speed": 0.0, "bank": 0.0, "max_frames": 8, "grey": True, "world": EXACT}
    return list(Approach(ship, Scenario(1, CAMERA, start_range=500.0, **still)).frames())


@contextmanager
def repeated(step, period_s):
    stop = threading.Event()

    def repeat():
        while not stop.wait(period_s):
            step()

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def on_loopback(vehicle):
    """Gives its URL."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 0))
        port.setblocking(False)
        peers, booted = set(), time.monotonic() - vehicle.time

        def serve():
            vehicle.step(time.monotonic() - booted - vehicle.time)
            with suppress(BlockingIOError):
                while True:
                    data, peer = port.recvfrom(65535)
                    peers.add(peer)
                    vehicle.write(data)
            for peer in peers if (data := vehicle.read()) else ():
                port.sendto(data, peer)

        with repeated(serve, 0.003):
            yield f"udpout:127.0.0.1:{port.getsockname()[1]}"


def checked(capsys, folder, sections, *rules):
    write_yaml(folder / "landing.yaml", sections)
    status = main(["check", str(folder / "landing.yaml"), *rules])
    *lines, last = capsys.readouterr().out.splitlines()
    return status, {line[11:32].strip(): line for line in lines}, last


def test_a_sound_aircraft_gets_go(tmp_path, capsys, monkeypatch, frames):
    monkeypatch.setattr(preflight, "LISTEN_S", 0.5)
    monkeypatch.setattr(computer, "MAX_DELAY_NS", 10**12)  # so that no verdict rests on this machine's speed
    monkeypatch.setattr(Frames, "rate", 20.0)
    write_laser(tmp_path / "laser.yaml", Laser())
    vehicle, images = Px4(PLD_BTOUT=1.0, RTL_PLD_MD=1), cycle(frames)
    with rig({}) as test, NoptelEmulator(tmp_path / "port") as laser, on_loopback(vehicle) as url:
        driver = FrameOutput(
            test.probe, *(topics.of_camera(each, "other") for each in (topics.IMAGE, topics.CAMERA_INFO))
        )
        sections = {
            "/**": {"laser": "laser.yaml", "timeout_s": 5, "record": "flights"},
            "range_finder": {"port": str(laser.link)},
            "landing_guidance": {"autopilot": "px4", "mavlink_url": url},
        }
        with repeated(
            lambda: driver.publish(replace(next(images), stamp_ns=time.time_ns()), "optical"), 0.04
        ):
            status, lines, last = checked(capsys, tmp_path, sections, "image_topic:=other/camera/image_raw")
        assert laser.received.endswith(bytes.fromhex("c696"))  # stop
    assert status == 0 and last.startswith("GO"), lines
    assert "50.00 m" in lines["laser"] and "deck slopes" in lines["mounting"] and "GB free" in lines["disk"]
    assert not vehicle.received("LANDING_TARGET") and not vehicle.mode_commands


def test_each_fault_gets_its_line(tmp_path, capsys, monkeypatch, frames):
    monkeypatch.setattr(preflight, "PATIENCE_S", 2.0)
    write_camera(tmp_path / "camera.yaml", Camera.pinhole(640, 512, 1600.0))
    write_laser(tmp_path / "laser.yaml", Laser())
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 20, (320, 256), False)
    for frame in frames:
        video.write(frame.image)
    video.release()
    mounted = {"camera_position": [0, 0, 0], "camera_rpy_deg": [0, 90, 0]}
    sections = {
        "/**": {"ship": "nowhere", "laser": "laser.yaml", "calibration": "camera.yaml"},
        "camera": {"driver": "video", "device": str(tmp_path / "a.avi"), "loop": True},
        "range_finder": {"port": str(tmp_path / "no_port")},
        "further_cameras": {"down": {"image_topic": "unheard/image"} | mounted},
    }
    status, lines, last = checked(capsys, tmp_path, sections, "namespace:=uav1", "imu_topic:=no_imu")
    assert status == 1 and last == "NO-GO: ship, source, camera, down camera, laser, IMU"
    assert "the image is 320x256 but the calibration is for 640x512" in lines["camera"]
    assert "/uav1/unheard/image is silent: nobody publishes it" in lines["down camera"]
    assert "no_port" in lines["laser"] and "/uav1/no_imu is silent" in lines["IMU"]
    assert all(lines[item].startswith("UNCHECKED") for item in ("sector", "focus", "clocks", "frame time"))


def test_a_configuration_that_run_refuses_is_no_go(tmp_path, capsys):
    status, lines, _ = checked(capsys, tmp_path, {"camera": {"devise": "0"}})
    assert status == 1 and "did you mean 'device'" in lines["configuration"]
