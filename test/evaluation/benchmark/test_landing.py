"""The closed loop: the simulated autopilot, the referee, the benchmark's targets and the graph."""

import math
from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.devices.autopilot.core import Autopilot
from lbc_pose.errors import InputError
from lbc_pose.estimation.results import Estimate, Protection
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.estimation.states import State
from lbc_pose.evaluation.benchmark import landing, landing_approach
from lbc_pose.evaluation.benchmark.harness.clips import Step
from lbc_pose.evaluation.benchmark.harness.closed_loop import LINK, TICK_NS, ClosedLoop
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.evaluation.ending import Ending, Landing
from lbc_pose.evaluation.referee import WATCHED_S, Referee
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import AircraftMotion, Frame, ImuSample, RangeReading
from lbc_pose.nodes.graphs.landing import SimulationOptions, landing_parameters, simulation_graph
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import START_NS, stamp_of, time_of
from lbc_pose.simulation.rotorcraft.controls import Controls
from lbc_pose.simulation.rotorcraft.mavlink import MavlinkEnd
from lbc_pose.simulation.rotorcraft.scenario import ROTORCRAFT_SCENARIOS, for_landing
from lbc_pose.simulation.rotorcraft.sortie import LASER, Sortie
from lbc_pose.simulation.world import EXACT

TINY = Camera.pinhole(8, 6, 4.0)
SOFT = Landing(0, Ending.LANDED, 30.0, 0.1, 0.5, 0.0, 0, "")
HELD = Landing(0, Ending.SAFE_HOLD, 60.0, math.nan, math.nan, 30.0, 1, "the poses have stopped")


class Unrendered(Sortie):
    def frame(self, index):
        return Frame(stamp_of(self.frame_time(index)), np.full((6, 8), index % 256, np.uint8), TINY)


class TruePoses:
    def __init__(self, sortie):
        self._sortie, self.add_imu, self.add_range = sortie, id, id

    def process(self, frame):
        pose, covariance = self._sortie.truth(frame.stamp_ns), np.eye(6) * 1e-5
        estimate = Estimate(frame.stamp_ns, State.TRACKING, "", pose, covariance)
        estimate.velocity, estimate.velocity_covariance = np.zeros(3), np.eye(3)
        estimate.protection = Protection(0.1, 0.01, 0.1, 0.1)
        return estimate


@pytest.fixture(scope="module")
def ship():
    return Ship.load(bundled_ship("small_ship"))


def over_the_spot(ship, **changes):
    scenario = for_landing(ROTORCRAFT_SCENARIOS["rotorcraft"], ship)
    near = {"start_range": 2.0, "slope": 80.0, "off_centreline": 0.0, "sea_state": 2, "ship_knots": 10.0}
    scenario = replace(scenario, camera=TINY, world=EXACT, **near | changes)
    return Unrendered(ship, scenario, renderer=object(), scripted=False)


def test_the_multirotor_lands_on_a_ship_under_way_by_mavlink_bytes(ship):
    sortie, run = over_the_spot(ship), Run("case", 0)
    loop = ClosedLoop(sortie, TruePoses(sortie), run)
    result = landing.flown(loop, landing.CASES["Landing"], seconds=20)
    assert result.ending is Ending.LANDED and result.miss < 0.25 and 0.2 < result.sink < 1.0
    assert result.blind_s == result.wave_offs == 0 and run.records["valid"].all()
    assert loop.autopilot.set_points.sent > 50 and not (loop.autopilot.problem or loop.autopilot.findings)


def test_the_driver_reads_what_was_sensed_and_the_aircraft_stops_without_set_points(ship):
    sortie, now_ns, sensed, read = over_the_spot(ship, start_range=30.0), START_NS, {}, []
    far_end = MavlinkEnd(controls := Controls(sortie))
    autopilot = Autopilot(LINK, far_end, lambda: now_ns)
    for now_ns in range(START_NS, stamp_of(1.2), TICK_NS):
        for each in sortie.advance(now_ns):
            if isinstance(each, ImuSample | AircraftMotion):
                far_end.sense(sensed.setdefault((type(each), round(time_of(each.stamp_ns), 2)), each))
        controls.tick(time_of(now_ns))
        far_end.tick(now_ns)
        read += autopilot.poll()
        if 0.3 < time_of(now_ns) < 0.6:
            autopilot.steer(SetPoint(now_ns, Phase.HOLD, np.array([1.0, 2.0, 3.0]), 0.5))
            assert sortie.aircraft._autopilot.velocity == pytest.approx([1, 2, 3])
            assert math.remainder(sortie.aircraft._autopilot.heading - 0.5, math.tau) == pytest.approx(
                0, abs=1e-6
            )
    assert not sortie.aircraft._autopilot.velocity.any()
    for kind, names in (
        (ImuSample, ("angular_velocity", "specific_force")),
        (AircraftMotion, ("velocity", "world_from_body")),
    ):
        last = [each for each in read if isinstance(each, kind)][-1]
        original = sensed[kind, round(time_of(last.stamp_ns), 2)]
        assert abs(last.stamp_ns - original.stamp_ns) < 1e6
        for name in names:
            np.testing.assert_allclose(getattr(last, name), getattr(original, name), atol=1e-4)


def test_a_failed_sensor_is_silent_or_repeats_itself(ship):
    sortie = over_the_spot(ship)
    sortie.advance(stamp_of(0.1))
    sortie.fail(LASER)
    sortie.fail("", frozen=True)
    later = sortie.advance(stamp_of(0.35))
    frames = [each for each in later if isinstance(each, Frame)]
    assert len({each.stamp_ns for each in frames}) == 4 and all((each.image == 1).all() for each in frames)
    assert not any(isinstance(each, RangeReading) for each in later)


@pytest.mark.parametrize(
    ("changes", "sink", "ending"),
    [
        ({}, 4.0, Ending.STRUCK_SHIP),
        ({"start_range": 12.0, "slope": 2.0, "off_centreline": 90.0}, 4.0, Ending.IN_SEA),
    ],
)
def test_the_referee_calls_a_crash(ship, changes, sink, ending):
    sortie = over_the_spot(ship, ship_knots=0.0, **changes)
    sortie.command(np.array([0.0, 0.0, -sink]), 0.0)
    sortie.aircraft.fly_until(2.0)
    assert Referee(sortie).watch(stamp_of(2.0)).ending is ending


def test_a_hold_is_watched_before_it_is_called_safe(ship):
    sortie = over_the_spot(ship)
    sortie.contact = lambda stamp_ns: sortie.aircraft.state(0.0).contact
    referee = Referee(sortie)
    referee.add_estimate(Estimate(START_NS, State.TRACKING, ""))
    for phase in (Phase.APPROACH, Phase.WAVE_OFF, Phase.WAVE_OFF):
        referee.add_set_point(SetPoint(START_NS, phase, np.zeros(3), 0.0, "why"))
    assert referee.watch(stamp_of(WATCHED_S - 1)) is None
    held = referee.watch(stamp_of(WATCHED_S + 1))
    assert (held.ending, held.wave_offs, held.reason) == (Ending.SAFE_HOLD, 1, "why")
    assert held.blind_s == pytest.approx(WATCHED_S + 1) and held.summary()["miss_m"] is None
    assert Referee(sortie).watch(stamp_of(WATCHED_S)).ending is Ending.NOT_GUIDED


@pytest.mark.parametrize(
    ("case", "others", "miss"),
    [
        ("Landing", [HELD] * 2 + [replace(SOFT, miss=0.3)] * 4, ""),
        ("Landing", [HELD] * 3, "only 97 of 100 landed"),
        ("Landing", [replace(SOFT, miss=0.3)] * 6, "only 94 of 100"),
        ("Landing", [replace(SOFT, sink=1.1)], "1 touched faster"),
        ("Rough", [HELD] * 100, ""),
        ("Camera fails", [replace(HELD, ending=Ending.IN_SEA)], "in sea: 1 of 100"),
    ],
)
def test_the_landing_targets(case, others, miss):
    misses = landing.missed_targets(landing.CASES[case], others + [SOFT] * (100 - len(others)))
    assert len(misses) == bool(miss) and all(miss in each for each in misses)


def test_an_approach_is_scored_from_its_first_pose_to_its_last_frame():
    run, truth = Run("case", 0), Pose(np.eye(3), (0, 0, 5))
    seen = Estimate(0, State.TRACKING, "", Pose(np.eye(3), (0.2, 0, 5)), np.eye(6) * 0.01)
    for index in range(30):
        estimate = seen if 10 <= index < 23 else Estimate(0, State.LOST, "lost")
        run.add(Step(index, index / 10, None, (), (), truth), estimate)
    jump = landing_approach.jump_in_sigmas((seen, truth), (seen, Pose(np.eye(3), (0.5, 0, 5))))
    row = landing_approach.figures([landing_approach.Flown(run, [jump])])
    figures = [row[name] for name in ("Valid %", "Longest gap s", "Last second m", "In 3σ %", "Jump σ")]
    assert figures == pytest.approx([65, 0.7, 0.2, 100, 0.5 / 0.02**0.5])
    assert len(landing_approach.missed_targets(row)) == 4


def test_the_closed_loop_s_graph_has_no_link_to_an_autopilot(tmp_path):
    config = tmp_path / "landing.yaml"
    config.write_text("landing_guidance: {autopilot: px4, mavlink_url: 'udpout:127.0.0.1:14540'}")
    options = SimulationOptions(scenario="rotorcraft", config=config)
    graph = simulation_graph(options)
    assert graph.parameters["landing_guidance"]["autopilot"] == "" and graph.options.use_sim_time
    assert graph.parameters["rotorcraft_guidance"]["ship"] == graph.parameters["simulator"]["ship"]
    assert "deck_monitor" in graph.parameters["simulator"]["wait_for"] and "camera" not in graph.parameters
    with pytest.raises(InputError, match="drop send_mavlink"):
        simulation_graph(replace(options, send_mavlink=True))


def test_a_beacon_starts_the_deck_monitor():
    assert "deck_monitor" in landing_parameters(None, {"landing_guidance": {"send_spot": "beacon"}}, "")
    assert "deck_monitor" not in landing_parameters(None, {}, "")
