import math
import time
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from range_emulators import LightWareEmulator, NoptelEmulator, Tf03Emulator

from lbc_pose.devices import connection, range_finders
from lbc_pose.devices.range_finders import SerialRangeFinder
from lbc_pose.devices.range_protocols import PROTOCOLS, LightWare, Noptel, lwnx_packet
from lbc_pose.errors import InputError

each_device = pytest.mark.parametrize("device", [NoptelEmulator, LightWareEmulator, Tf03Emulator])


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(connection, "RETRY_S", 0.02)


def parser_for(device):
    parser = PROTOCOLS[device.protocol]()
    if device is LightWareEmulator:
        parser.feed(b"".join(device.frame(command, b"LW20") for command in (0, 93, 27, 30)))
    return parser


def read_until(finder, done):
    readings, deadline = [], time.monotonic() + 20
    while not done(readings):
        assert time.monotonic() < deadline, finder.problem
        readings += finder.read()
    return readings


@each_device
def test_any_split_of_a_noisy_stream_gives_every_intact_reading(device):
    rng = np.random.default_rng(0)
    for _ in range(100):
        sent = (rng.integers(100, 10_000, 20) / 100).tolist()
        stream = b"".join(rng.bytes(rng.integers(12)) + device.packet(metres) for metres in sent) + bytes(40)
        cuts = [0, *np.sort(rng.integers(len(stream), size=30)), len(stream)]
        parser = parser_for(device)
        ranges = [metres for a, b in pairwise(cuts) for metres in parser.feed(stream[a:b])]
        assert ranges == pytest.approx(sent)


@each_device
def test_any_flipped_bit_loses_that_reading_only(device):
    packet = device.packet(42.0)
    for bit in range(8 * len(packet)):
        damaged = bytearray(packet)
        damaged[bit // 8] ^= 1 << bit % 8
        assert parser_for(device).feed(bytes(damaged) + 5 * device.packet(7.0)) == [7.0] * 5


@each_device
def test_a_packet_cut_anywhere_does_not_swallow_the_next(device):
    packet = device.packet(42.0)
    for kept in range(1, len(packet)):
        assert parser_for(device).feed(packet[:kept] + 5 * device.packet(7.0)) == [7.0] * 5


@each_device
def test_hostile_bytes_give_only_rep_117_values_in_bounded_memory(device):
    rng, parser = np.random.default_rng(1), parser_for(device)
    alphabet = np.frombuffer(device.packet(42.0) + 5 * parser.sync + b"\xff\x7f\x80", np.uint8)
    for metres in parser.feed(rng.choice(alphabet, 100_000).tobytes()):
        assert not math.isfinite(metres) or parser.min_range <= metres <= parser.max_range
    assert len(parser._buffer) < 40


@pytest.mark.parametrize(
    ("device", "arguments", "expected"),
    [
        (NoptelEmulator, (math.inf,), math.inf),
        (NoptelEmulator, (0.0,), math.inf),
        (NoptelEmulator, (0.5,), math.nan),
        (NoptelEmulator, (math.nan,), math.nan),
        (NoptelEmulator, (-3.0,), math.nan),
        (NoptelEmulator, (0.75,), -math.inf),
        (NoptelEmulator, (2000.0,), 2000.0),
        (NoptelEmulator, (30.0, (1500.0, 900), (1600.0, 20)), 1500.0),
        (LightWareEmulator, (math.inf,), math.inf),
        (LightWareEmulator, (0.0,), math.inf),
        *((LightWareEmulator, (lost,), math.inf) for lost in (130.0, 160.0, 230.0, 250.0)),
        (LightWareEmulator, (50.0, 0), math.inf),
        (LightWareEmulator, (0.1,), -math.inf),
        (Tf03Emulator, (180.0,), math.inf),
        (Tf03Emulator, (179.99,), 179.99),
        (Tf03Emulator, (50.0, 39), math.inf),
        (Tf03Emulator, (50.0, 0), 50.0),
        (Tf03Emulator, (180.0, 0), math.inf),
        (Tf03Emulator, (655.35,), math.nan),
        (Tf03Emulator, (0.0,), -math.inf),
    ],
)
def test_special_values_never_pass_as_ranges(device, arguments, expected):
    assert parser_for(device).feed(device.packet(*arguments)) == pytest.approx([expected], nan_ok=True)


def test_no_strength_is_no_return_from_a_tf03_that_tells_strength():
    stream = Tf03Emulator.packet(50.0, 40) + Tf03Emulator.packet(51.0, 0)
    assert parser_for(Tf03Emulator).feed(stream) == [50.0, math.inf]


def test_lightware_repeats_each_request_until_it_is_answered(tmp_path, monkeypatch):
    monkeypatch.setattr(range_finders, "REPLY_S", 0.0)
    with (
        LightWareEmulator(tmp_path / "port") as device,
        closing(SerialRangeFinder("lightware", str(device.link))) as finder,
    ):
        device.requests_to_lose = {0, 93, 27, 30}
        assert read_until(finder, len)[0].range == 50.0
        assert finder.connections == 1 and not device.requests_to_lose


def test_commands_are_the_documented_bytes():
    assert Noptel().outgoing.hex() == "cc0300009f"
    assert Noptel(200).outgoing.hex() == "cc06000082"
    assert lwnx_packet(0).hex() == "aa400000709f"


def test_lightware_ignores_a_stream_it_has_not_set_up_and_refuses_other_models():
    assert LightWare().feed(LightWareEmulator.packet(42.0)) == []
    with pytest.raises(InputError, match="SF45"):
        LightWare().feed(LightWareEmulator.frame(0, b"SF45\0"))


def test_impossible_settings_are_refused():
    with pytest.raises(InputError, match="did you mean 'noptel'"):
        SerialRangeFinder("noptl", "")
    with pytest.raises(InputError, match="not 7"):
        SerialRangeFinder("noptel", "", rate=7)


@each_device
def test_reads_through_a_serial_port_and_survives_unplugging(device, tmp_path):
    port, started_ns = tmp_path / "port", time.time_ns()
    with closing(SerialRangeFinder(device.protocol, str(port))) as finder:
        assert finder.read() == []
        assert "No such file" in finder.problem
        with device(port) as emulator:
            read_until(finder, len)
            assert finder.problem == ""
            emulator.script += [b"\xffLRF ready\r\n", 61.0, math.inf, 62.0]
            readings = read_until(finder, lambda got: 62.0 in [reading.range for reading in got])
            assert [reading.range for reading in readings if reading.range != 50.0] == [61.0, math.inf, 62.0]
            stamps = [started_ns, *(reading.stamp_ns for reading in readings), time.time_ns()]
            assert stamps == sorted(stamps)

            emulator.unplug()
            read_until(finder, lambda _: finder.problem)
            emulator.distance = 70.0
            emulator.plug()
            assert read_until(finder, len)[0].range == 70.0


@pytest.mark.parametrize("device", [NoptelEmulator, LightWareEmulator])
def test_restarts_a_device_that_lost_power_and_stops_it_on_closing(device, tmp_path):
    with device(tmp_path / "port") as emulator:
        finder = SerialRangeFinder(device.protocol, str(emulator.link))
        read_until(finder, len)
        emulator.power_cycle()
        read_until(finder, lambda _: "no data" in finder.problem)
        read_until(finder, len)
        emulator.stops_to_miss = 2
        finder.close()
        deadline = time.monotonic() + 20
        while emulator.streaming and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not emulator.streaming


def test_the_wrong_protocol_is_named(tmp_path):
    with (
        Tf03Emulator(tmp_path / "port") as device,
        closing(SerialRangeFinder("noptel", str(device.link))) as finder,
    ):
        assert read_until(finder, lambda _: "protocol and the baud rate" in finder.problem) == []
