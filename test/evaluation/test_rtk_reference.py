import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from log_writers import UTC_AT_BOOT, WRITERS, turning

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.tracks import Track, earth_fixed

HEADER = "% (lat/lon/height=WGS84/ellipsoidal,Q=1:fix,2:float)\n"
HEADER += "%  {}  latitude(deg) longitude(deg)  height(m)   Q  ns\n"
SECONDS = np.arange(8.0)
FIXES = [(time, 50 + 1e-4 * time, -4.0, 30.0, 5 if time == 5 else 6) for time in SECONDS]


def pos_text(clock, time_cells):
    rows = (f"{time_cells(time)} {a} {b} {c} {7 - kind} 12\n" for time, a, b, c, kind in FIXES)
    return (HEADER.format(clock) + "".join(rows)).encode()


def dated(time):
    return f"{datetime.fromtimestamp(UTC_AT_BOOT + time, UTC):%Y/%m/%d %H:%M:%S}.000"


def table(times, places):
    rows = (",".join(map(str, (time, *place))) for time, place in zip(times, places, strict=True))
    return "\n".join(["stamp,latitude,longitude,height", *rows]).encode()


FLOWN = replace(turning(SECONDS, np.zeros((8, 3))), fixes=FIXES)
TRACKS = {
    "utc.pos": pos_text("UTC", dated),
    "gps.pos": pos_text("GPST", lambda time: dated(time + 18)),
    "week.pos": pos_text("GPST", lambda time: f"2371 {54418 + time}"),
    "a.csv": table(UTC_AT_BOOT + SECONDS, [fix[1:4] if fix[4] == 6 else ("",) * 3 for fix in FIXES]),
    **{name: WRITERS[name](FLOWN) for name in ("flight.BIN", "flight.ulg")},
}


def test_places_on_the_ellipsoid():
    places = earth_fixed(np.array([0, 90, 45]), np.array([90, 0, 0]), np.array([10, 0, 0]))
    known = [[0, 6378147, 0], [0, 0, 6356752.314], [4517590.879, 0, 4487348.409]]
    assert places == pytest.approx(np.array(known), abs=0.001)


@pytest.mark.parametrize("name", TRACKS)
def test_every_format_gives_the_fixed_solutions_on_utc(tmp_path, name):
    (tmp_path / name).write_bytes(TRACKS[name])
    between, floating, after = Track(tmp_path / name).at(UTC_AT_BOOT + np.array([2.5, 5.0, 7.1]))
    assert between == pytest.approx(earth_fixed(np.array([50.00025]), -4.0, 30.0)[0], abs=0.01)
    assert np.isnan([floating, after]).all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"UTC", b"JST", "needs RTKLIB's header"),
        (b"-4.0", b"west", "line 3"),
        (b" 1 12", b" 2 12", "no track of fixed"),
    ],
)
def test_a_track_that_cannot_serve_is_refused(tmp_path, old, new, cause):
    (tmp_path / "a.pos").write_bytes(TRACKS["utc.pos"].replace(old, new))
    with pytest.raises(InputError, match=cause):
        Track(tmp_path / "a.pos")


def test_replay_compares_the_distance_between_the_antennas(tmp_path, capsys):
    folder, on_ship = tmp_path / "flight", np.array([40.0, -20.0, 25.0])
    simulated = ["--max-frames", "14", "--grey", "--draft", "--start-range", "700", "--seed", "3"]
    assert main(["simulate", "--out", str(folder), *simulated]) == 0
    recording = open_recording(folder)
    stamps = np.array([frame.stamp_ns for frame in recording.stored_frames()])
    # At latitude and longitude 0, with the ship's bow to the north. The aircraft's antenna is 20 m astern.
    on_aircraft = np.array(
        [recording.truth(stamp).inverse().apply(np.array([0, -1, -20])) for stamp in stamps]
    )

    def replay(ship_error=0.0, late=0.0):
        for name, places in (
            ("a.csv", on_aircraft),
            ("s.csv", np.tile(np.add(on_ship, (ship_error, 0, 0)), (14, 1))),
        ):
            (tmp_path / name).write_bytes(table(stamps / 1e9 + late, places / (110_574.3, -111_319.5, 1)))
        options = ["--rtk-aircraft", tmp_path / "a.csv", "--rtk-ship", tmp_path / "s.csv", "--out", tmp_path]
        options += ["--aircraft-antenna", -20, 0, 1, "--ship-antenna", *on_ship]
        return main(["replay", str(folder), *map(str, options)]), json.loads(
            (tmp_path / "summary.json").read_text()
        )

    _, summary = replay()
    assert summary["rtk"]["frames"] == summary["valid_frames"] > 0
    assert abs(summary["rtk"]["bias_m"]) == pytest.approx(summary["translation_m"]["mean"], abs=2)
    assert summary["rtk"]["beyond_protection_frames"] == 0 and "against RTK" in capsys.readouterr().out
    _, summary = replay(ship_error=60.0)
    assert summary["rtk"]["beyond_protection_frames"] == summary["valid_frames"]
    assert summary["verdict"]["level"] == "fail" and "RTK" in summary["verdict"]["headline"]
    assert replay(late=18.0)[0] == 1 and "cannot overlap" in capsys.readouterr().err
