import json
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from autopilot_emulators import Copter, Flight, Px4
from made_up_flights import EPOCH_NS, LANDING, estimates, judged, reported
from pymavlink.dialects.v20 import common

from lbc_pose.estimation.states import Cause
from lbc_pose.evaluation.frame_log import FrameLog
from lbc_pose.evaluation.intervals import lost_until
from lbc_pose.evaluation.link import LinkLog
from lbc_pose.evaluation.remedies import ADVICE
from lbc_pose.evaluation.report.page_intervals import bearing_text
from lbc_pose.evaluation.report.pictures import MAX_INTERVALS
from lbc_pose.measurements import LinkMessage

HIDDEN, UNSEEN = (Cause.OBSCURED, "{}% are hidden"), (Cause.NO_SHIP, "no ship is seen")
UNCONFIRMED, SILENT = (Cause.IDENTITY, "not confirmed"), (Cause.SILENT, "")
FAR = [(0, -1000, 0, 70), (10, -400, 0, 28)]
CIRCUIT = [(0, -10, 0, 5), (5, -50, 0, 10), *((time + 7, *place) for time, *place in LANDING)]


def test_an_interval_has_its_place_and_the_cause_that_began_it(tmp_path):
    losses = (0, 0.3, *UNCONFIRMED), (3.1, 3.3, *HIDDEN), (3.3, 4, *UNCONFIRMED)
    summary = judged(tmp_path, estimates(losses=losses))
    first, second = summary["invalid_intervals"]
    assert (first["stage"], first["height_m"]) == ("start", pytest.approx(10 - 0.3 * 7.7 / 6))
    expected = {"start_s": 3.1, "seconds": 0.9, "frames": 9, "height_m": 6.15, "bearing_deg": 44.9}
    assert {name: second[name] for name in expected} == pytest.approx(expected, abs=0.01)
    assert (second["cause"], second["reasons"]) == ("obscured", ["31–32% are hidden", "not confirmed"])
    assert summary["reasons"] == {"not confirmed": 10, "31–32% are hidden": 2}


def test_a_lasting_recovery_is_blamed_too(tmp_path):
    summary = judged(tmp_path, estimates(losses=[(1, 1.2, *HIDDEN), (1.2, 4, *UNCONFIRMED)]))
    [interval] = summary["invalid_intervals"]
    assert (interval["cause"], interval["title"]) == (
        "identity",
        "edges hidden or blurred, then ship not confirmed",
    )


def test_missing_frames_are_an_interval_but_a_slow_camera_is_not(tmp_path):
    [gap] = judged(tmp_path, estimates(losses=[(2, 4, *SILENT)]))["invalid_intervals"]
    assert (gap["start_s"], gap["seconds"], gap["reasons"]) == (2, 2, ["no frame came for 2.1 s"])
    gaps = judged(tmp_path, estimates(losses=[(0.5, 5, *SILENT), (6, 6.5, *SILENT)]))["invalid_intervals"]
    assert [each["seconds"] for each in gaps] == [4.5, 0.5]
    assert not judged(tmp_path, estimates(rate=1))["invalid_intervals"]


@pytest.mark.parametrize("seed", range(3))
def test_the_intervals_hold_every_invalid_frame_once(tmp_path, seed):
    lost = np.random.default_rng(seed).random(120) < 0.4
    losses = [((index - 0.5) / 10, (index + 0.5) / 10, *UNSEEN) for index in np.flatnonzero(lost)]
    intervals = judged(tmp_path, estimates(losses=losses))["invalid_intervals"]
    held = [each["first_frame"] + index for each in intervals for index in range(each["frames"])]
    assert held == np.flatnonzero(lost).tolist()
    assert lost_until(intervals, np.arange(1, 121) / 10) == pytest.approx(lost.cumsum() / 10)


@pytest.mark.parametrize(
    ("path", "losses", "level", "words"),
    [
        (LANDING, [(0, 1, *UNCONFIRMED), (7, 7.3, *HIDDEN)], "pass", "to touchdown, 0.50 m from the spot"),
        (LANDING, [(9.45, 99, *UNSEEN)], "pass", "to 0.60 m above the deck"),
        (
            LANDING,
            [(7.05, 8, *HIDDEN)],
            "fail",
            "for 0.9 s on the approach, 1.87 m from the spot and 1.80 m up",
        ),
        (LANDING, [(8, 99, *UNSEEN)], "fail", "for good"),
        (LANDING, [(2, 4, *SILENT)], "fail", "no frames"),
        (LANDING, [(0, 99, *UNSEEN)], "fail", "No pose was valid in 120 frames: ship not seen"),
        (LANDING, [(0, 5, *UNSEEN)], "caution", "first valid pose came after 5.0 s"),
        (LANDING, [(at, at + 0.25, *HIDDEN) for at in range(1, 6)], "caution", "5 in all, add up to 1.5 s"),
        (FAR, [], "pass", "from 1002 m to 407 m from the spot"),
        (FAR, [(2, 4, *HIDDEN)], "caution", "for 2.0 s"),
        (CIRCUIT, [(1, 7, *UNSEEN)], "pass", "held from 44 m to touchdown"),
        (CIRCUIT, [(1, 13, *UNSEEN)], "caution", "while leaving"),
        (CIRCUIT, [(1, 7, Cause.FROZEN, "frozen")], "caution", "frozen picture"),
        ([(0, 0, 0, 0.3), (9, 0, 0, 0.3)], [(1, 99, *UNSEEN)], "caution", "for good over the spot"),
        ([(0, 0, 0, 6.3), (2, 0, 0, 0.3), (4, 0, 0, 0.3)], [], "caution", "came down at 3.0 m/s"),
    ],
)
def test_the_verdict(tmp_path, path, losses, level, words):
    verdict = judged(tmp_path, estimates(path, losses))["verdict"]
    assert verdict["level"] == level and words in verdict["headline"]


@pytest.mark.parametrize(("field", "level"), [("imu_fault", "caution"), ("mounting_fault", "fail")])
def test_a_sensor_s_fault_is_judged_with_its_numbers(tmp_path, field, level):
    flown = (replace(each, **{field: f"it is {i % 5}.5 off"}) for i, each in enumerate(estimates()))
    summary = judged(tmp_path, flown)
    assert summary["verdict"]["level"] == level and "it is 0.5–4.5 off" in summary["verdict"]["headline"]
    assert summary["touchdowns"][0]["miss_m"] == pytest.approx(0.5)


def test_every_cause_has_a_remedy():
    assert set(ADVICE) == set(Cause) - {Cause.NONE}


def test_bearings_read_as_a_seaman_says_them():
    texts = ["dead astern", "30° to port of astern", "10° to starboard of ahead", "dead ahead"]
    assert list(map(bearing_text, (0.2, 30, -170, 180))) == texts


def test_each_landing_is_a_touchdown_but_a_take_off_or_a_low_pass_is_not(tmp_path):
    heights = (
        (0, 0.3),
        (2, 0.3),
        (4, 3),
        (6, 0.5),
        (8, 3),
        (11, 0.3),
        (13, 0.3),
        (15, 2.3),
        (19, 0.3),
        (21, 0.3),
    )
    found = judged(tmp_path, estimates([(time, 1, -2, height) for time, height in heights]))["touchdowns"]
    figures = [[each[name] for name in ("time_s", "forward_m", "port_m", "sink_m_s")] for each in found]
    np.testing.assert_allclose(figures, [(11, 1, -2, 0.9), (19, 1, -2, 0.5)], atol=0.01)


def test_a_touchdown_is_on_the_ship(tmp_path):
    wide, deck = [(time, x - 8, y, z) for time, x, y, z in LANDING], [(-10, -5), (30, 0), (-10, 5)]
    assert "came down 7.7 m from the spot" in judged(tmp_path, estimates(wide), deck)["verdict"]["headline"]
    assert not judged(tmp_path, estimates(wide), np.add(deck, (5, 0)).tolist())["touchdowns"]


def tapped(vehicle, delay_ns):
    """A flight of the real link, and its traffic."""
    flight, traffic, read, write = Flight(vehicle), [], vehicle.read, vehicle.write

    def noted(outgoing, data):
        traffic.append(LinkMessage(flight.now_ns + delay_ns * outgoing, outgoing, data))
        return data

    vehicle.read, vehicle.write = lambda: noted(False, read()), lambda data: write(noted(True, data))
    return flight, traffic


def link_figures(traffic, seconds, lost=lambda time: False):
    link = LinkLog()
    for message in traffic:
        link.add(message)
    with closing(FrameLog()) as log:
        for index in range(10 * seconds):
            place = {} if lost(index / 10) else {"aircraft_x": 0, "aircraft_y": 0, "aircraft_z": 5}
            row = {"stamp": EPOCH_NS + index * 10**8, "state": "lost", "valid": bool(place), "camera": ""}
            log.add(row | place)
        return link.figures(log.records(), 0.75)


@pytest.mark.parametrize("kind", [Copter, Px4])
def test_what_the_autopilot_was_sent(tmp_path, kind):
    flight, traffic = tapped(vehicle := kind(), 30_000_000)
    flight.fly(2).fly(2, mode=vehicle.LAND).fly(3, sees=False).fly(3, sees=True)
    figures = link_figures(traffic, 10, lost=lambda time: 4 < time < 8)
    targets = figures["streams"]["landing targets"]
    assert (targets["sent"], targets["gap_count"]) == (len(vehicle.received("LANDING_TARGET")), 1)
    assert (targets["rate_hz"], targets["latency_ms"]["max"]) == pytest.approx((10, 30), abs=0.01)
    assert targets["gaps"][0] == pytest.approx({"start_s": 4.03, "seconds": 4.1, "with_pose_s": 0}, abs=0.25)
    assert "A hold is commanded" in [event["text"] for event in figures["events"]]
    [finding] = judged(tmp_path, estimates(), autopilot=figures)["verdict"]["findings"]
    assert finding["level"] == "fail" and "TAKE OVER" in finding["text"]


def test_a_link_that_is_late_or_ends_early_is_named(tmp_path):
    flight, traffic = tapped(Copter(), 400_000_000)
    flight.fly(3)
    findings = judged(tmp_path, estimates(), autopilot=link_figures(traffic, 6))["verdict"]["findings"]
    assert (
        "for 2.5 s from 3.4 s, despite a valid pose" in findings[0]["text"]
        and "400 ms" in findings[1]["text"]
    )


def test_a_landing_that_the_poses_do_not_show_is_named(tmp_path):
    flight, traffic = tapped(vehicle := Copter(1.0), 0)
    flight.fly(1).fly(3, mode=vehicle.LAND)
    autopilot = link_figures(traffic, 4, lost=lambda time: time > 2.5)
    assert "no touchdown" in judged(tmp_path, estimates(FAR), autopilot=autopilot)["verdict"]["headline"]


def test_set_points_are_timed_despite_noise_and_another_clock_is_not():
    def stream(offset_ms):
        traffic = [LinkMessage(EPOCH_NS, True, b"noise")]
        port = SimpleNamespace(write=lambda data: traffic.append(LinkMessage(ms * 10**6, True, data)))
        for ms in range(EPOCH_NS // 10**6, EPOCH_NS // 10**6 + 1000, 50):
            common.MAVLink(port).set_position_target_local_ned_send((ms - offset_ms) % 2**32, *[0] * 15)
        return link_figures(traffic, 1)["streams"]["set-points"]

    assert (stream(12)["latency_ms"]["median"], stream(12)["rate_hz"]) == pytest.approx((12, 20), abs=0.01)
    assert stream(10**6)["latency_ms"] is None and link_figures([], 1) is None


def test_many_intervals_keep_a_small_page_with_the_gravest_first(tmp_path, ship):
    blinks = [(at / 5 + 0.05, at / 5 + 0.15, *HIDDEN) for at in range(400)]
    flown = estimates([(0, -200, 0, 20), (80, -20, 0, 5)], [(40.05, 41.15, Cause.FROZEN, "frozen"), *blinks])
    summary, page = reported(tmp_path, ship, flown), (tmp_path / "report.html").read_text("utf-8")
    assert json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail) == summary
    cards = page.split("<article>")[1:]
    assert len(summary["invalid_intervals"]) == 395 and len(cards) == MAX_INTERVALS and len(page) < 2e6
    assert "Frozen picture: 1.10" in cards[0] and all(card.startswith("<figure><img") for card in cards)
    assert "No MAVLink traffic was recorded" in page
