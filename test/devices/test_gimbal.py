"""The host driver against the sketch itself, compiled for this computer. No hardware is involved."""

import os
import select
import shutil
import subprocess
import threading
import tty

import numpy as np
import pytest

from lbc_pose.devices.gimbal import (
    Gimbal,
    GimbalSettings,
    GimbalState,
    angles_for,
    attitude_of,
    decode_line,
    encode_line,
)
from lbc_pose.devices.gimbal_emulator import EmulatedBoard
from lbc_pose.errors import InputError
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.resources import share_directory

GEARING = np.array(GimbalSettings.microsteps_per_degree)


@pytest.fixture
def board():
    return EmulatedBoard()


@pytest.fixture
def gimbal(board):
    return zeroed(board)


def zeroed(board, **settings):
    gimbal = Gimbal(GimbalSettings(**settings), board)
    assert gimbal.read().zeroing == 0
    gimbal.zero()
    return gimbal


def run(gimbal, board, seconds):
    """The time and the rotors' positions, about every 50 ms."""
    end, samples = board.seconds + seconds, []
    while board.seconds < end:
        gimbal.read()
        board.advance(0.044)
        samples.append([board.seconds, *board.rotors])
    return np.array(samples)


def ask(board, line):
    board.write(line)
    return decode_line(board.read_until(b"\n", 128))


def test_the_sketch_builds_for_an_uno(tmp_path):
    if not shutil.which("avr-g++"):
        pytest.skip("install gcc-avr, avr-libc and arduino-core-avr to build the sketch")
    subprocess.run(["make", "-C", share_directory() / "firmware", f"BUILD={tmp_path}"], check=True)
    sizes = subprocess.check_output(["avr-size", tmp_path / "gimbal.elf"], text=True).splitlines()[1]
    code, constants, variables = map(int, sizes.split()[:3])
    assert code + constants < 32256 and constants + variables < 1024  # half the RAM is left for the stack


def test_joint_order_and_attitude():
    angles = np.array([0.3, -0.2, 0.1])
    expected = rotation_from_euler(0.1, -0.2, 0.3)
    np.testing.assert_allclose(
        attitude_of(("yaw", "pitch", "roll"), angles).as_matrix(), expected, atol=1e-12
    )
    other = ("pitch", "roll", "yaw")
    np.testing.assert_allclose(angles_for(other, attitude_of(other, angles)), angles)


def test_nothing_moves_or_draws_current_before_zeroing(board):
    gimbal = Gimbal(GimbalSettings(), board)
    gimbal.read()
    with pytest.raises(InputError, match="no zero"):
        gimbal.move_to(np.full(3, 0.1))
    assert board.currents == [0, 0, 0]
    gimbal.zero()
    assert board.currents == pytest.approx([1, 1, 1], abs=1e-3)
    gimbal.release()
    assert board.currents == [0, 0, 0] and gimbal.read().zeroing == 0


def test_moves_arrive_within_speed_and_acceleration(gimbal, board):
    gimbal.move_to(np.radians([20.0, -10.0, 0.1]))
    samples = run(gimbal, board, 2.5)[::2]
    times, degrees = samples[:, :1], samples[:, 1:] / GEARING
    speeds = np.diff(degrees, axis=0) / np.diff(times, axis=0)
    assert 14 < np.abs(speeds).max() < 16
    assert 45 < np.abs(np.diff(speeds, axis=0) / np.diff(times, axis=0)[1:]).max() < 75
    np.testing.assert_allclose(board.rotors, np.rint([20, -10, 0.1] * GEARING), atol=0.01)
    np.testing.assert_allclose(np.degrees(gimbal.read().angles), board.rotors / GEARING, atol=1e-3)
    assert gimbal.state is GimbalState.IDLE


@pytest.mark.parametrize("acceleration", [5.0, 60.0, 500.0])
def test_changing_targets_never_pass_the_limits_or_lose_a_step(board, acceleration):
    gimbal = zeroed(board, lower_deg=(-3, -3, -3), upper_deg=(2, 2, 2), acceleration_deg_s2=acceleration)
    random = np.random.default_rng(0)
    for _ in range(60):
        target = random.choice([-3.0, 2.0, random.uniform(-3, 2)], 3)
        gimbal.move_to(np.radians(target))
        for _ in range(random.integers(1, 100)):
            board.advance(0.004)
            assert (np.rint(-3 * GEARING) - 0.01 < board.rotors).all()
            assert (board.rotors < np.rint(2 * GEARING) + 0.01).all()
    run(gimbal, board, 4.0)
    np.testing.assert_allclose(board.rotors, np.rint(target * GEARING), atol=0.01)


def test_motors_and_signs_follow_the_settings(board):
    gimbal = zeroed(board, motors=(2, 0, 1), microsteps_per_degree=(10.0, -20.0, 30.0), lower_deg=(0, 0, 0))
    gimbal.move_to(np.radians([1.0, 2.0, 3.0]))
    run(gimbal, board, 1.0)
    assert board.rotors == pytest.approx([-40, 90, 10], abs=0.01)
    assert np.degrees(gimbal.read().angles) == pytest.approx([1, 2, 3])


def test_host_and_firmware_both_refuse_a_target_beyond_the_limits(gimbal, board):
    for angles in ([0, 15.1, 0], [0, np.nan, 0]):
        with pytest.raises(InputError, match=r"pitch .* soft limits"):
            gimbal.move_to(np.radians(angles))
    assert ask(board, encode_line("T", 1, 5, 526, 0))[2] == 3
    board.advance(0.3)
    assert board.rotors == pytest.approx([0, 0, 0], abs=0.01)


def test_a_stop_brakes_and_holds_until_resumed(gimbal, board):
    gimbal.move_to(np.radians([30.0, 0, 0]))
    run(gimbal, board, 0.6)
    gimbal.stop()
    at = board.rotors[0]
    run(gimbal, board, 1.0)
    assert (board.rotors[0] - at) / GEARING[0] == pytest.approx(15**2 / (2 * 60), abs=0.2)
    with pytest.raises(InputError, match="stopped"):
        gimbal.move_to(np.zeros(3))
    gimbal.resume()
    assert np.ptp(run(gimbal, board, 0.3)[:, 1]) == 0  # the old target is forgotten
    gimbal.move_to(np.zeros(3))
    with pytest.raises(InputError, match="still moving"):
        gimbal.zero()


def test_it_halts_when_the_host_goes_silent(gimbal, board):
    gimbal.move_to(np.radians([30.0, 0, 0]))
    for _ in range(50):
        board.write(b"P 1*0000\n")  # noise is not a host
        board.advance(0.1)
    assert board.rotors[0] / GEARING[0] == pytest.approx(15 * 0.5, abs=0.3)
    assert np.degrees(gimbal.read().angles[0]) == pytest.approx(board.rotors[0] / GEARING[0], abs=1e-3)
    with pytest.raises(InputError, match="host went silent"):
        gimbal.move_to(np.zeros(3))


def test_the_zero_outlives_a_new_connection_but_not_a_power_cut(gimbal, board):
    gimbal.move_to(np.radians([3.0, -2.0, 1.0]))
    run(gimbal, board, 1.0)
    before, rotors = gimbal.read(), board.rotors
    gimbal.close()
    again = Gimbal(GimbalSettings(), board)
    after = again.read()
    assert (after.zeroing, after.angles.tolist()) == (before.zeroing, before.angles.tolist())
    assert board.rotors == pytest.approx(rotors)
    again.move_to(before.angles)
    board.reset(power_lost=True)
    assert again.read().zeroing == 0
    again.zero()
    with pytest.raises(InputError, match="stopped"):
        again.move_to(np.zeros(3))


def test_a_shield_that_stops_answering_halts_it_and_voids_the_zero(gimbal, board):
    gimbal.move_to(np.radians([10.0, 10.0, 10.0]))
    run(gimbal, board, 0.3)
    board.connect_shield(1, False)
    assert np.ptp(run(gimbal, board, 0.5)[1:, 1:], axis=0).max() == 0
    assert gimbal.read().zeroing == 0
    with pytest.raises(InputError, match="motor shield does not answer"):
        gimbal.zero()
    board.connect_shield(1, True)
    gimbal.zero()
    gimbal.resume()
    assert gimbal.read().zeroing and gimbal.state is GimbalState.IDLE


def test_damaged_lines_do_nothing(gimbal, board):
    random, sound = np.random.default_rng(0), encode_line("T", 1, 100, 100, 100)
    for place in range(len(sound) - 1):
        assert not ask(board, sound[:place] + sound[place + 1 :])
    for _ in range(100):
        assert not ask(board, random.bytes(random.integers(200)) + b"\n")
    assert ask(board, encode_line("T", 1, 100))[2] == 1
    assert not ask(board, encode_line("T", *range(12)))
    assert board.rotors == pytest.approx([0, 0, 0], abs=0.01)
    assert ask(board, sound)[2] == 0


def test_commands_get_through_a_noisy_line(gimbal, board, monkeypatch):
    write, count = board.write, iter(range(10**6))
    monkeypatch.setattr(board, "write", lambda data: write(data[:-3] if next(count) % 2 == 0 else data))
    gimbal.move_to(np.radians([1.0, 1.0, 1.0]))
    run(gimbal, board, 1.0)
    assert board.rotors == pytest.approx(np.rint(GEARING), abs=0.01)


def test_bad_settings_are_named(board, tmp_path):
    with pytest.raises(InputError, match="once each"):
        GimbalSettings(axes=("yaw", "yaw", "roll"))
    with pytest.raises(InputError, match="set 'port'"):
        Gimbal(GimbalSettings())
    fast = Gimbal(GimbalSettings(speed_deg_s=30.0), board)
    assert fast.read() is None and "yaw at 2666 microsteps/s" in fast.problem
    missing = Gimbal(GimbalSettings(port=str(tmp_path / "missing")))
    assert missing.read() is None
    with pytest.raises(InputError, match="No such file"):
        missing.zero()


def test_over_pyserial_until_the_cable_is_pulled(board):
    near, far = os.openpty()
    tty.setraw(far)
    pulled = threading.Event()

    def carry():
        while not pulled.is_set():
            if select.select([near], [], [], 0.01)[0]:
                board.write(os.read(near, 256))
                os.write(near, board.read_until(b"\n", 128))
        os.close(near)

    cable = threading.Thread(target=carry)
    cable.start()
    try:
        gimbal = Gimbal(GimbalSettings(port=os.ttyname(far)))
        assert any(gimbal.read() for _ in range(100))
        gimbal.zero()
        gimbal.move_to(np.radians([1.0, 0.0, 0.0]))
        assert any(gimbal.read() and gimbal.state is GimbalState.IDLE for _ in range(500))
        assert board.rotors[0] == pytest.approx(89, abs=0.01)
    finally:
        pulled.set()
        cable.join()
    with pytest.raises(InputError):
        gimbal.move_to(np.zeros(3))
    assert gimbal.read() is None and gimbal.problem
    os.close(far)
