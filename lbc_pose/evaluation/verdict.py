"""Judges a flight from its summary: what went wrong, worst first, or else how far the pose held."""

import math
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from lbc_pose.estimation.guidance.wave_off import COMMITTED_S, WaveOffSettings
from lbc_pose.estimation.states import Cause
from lbc_pose.estimation.tally import USED
from lbc_pose.evaluation.ending import CRASH_SPEED, Ending
from lbc_pose.evaluation.intervals import WHILE, Interval, Stage, by_cause, gravest_first
from lbc_pose.evaluation.link import GAP_S, LANDED, TAKE_OVER
from lbc_pose.evaluation.remedies import advice_for
from lbc_pose.evaluation.summary import metres

SLOW_START_S = 3.0
OUT_OF_VIEW = (Cause.NO_SHIP, Cause.OBSCURED, Cause.IDENTITY, Cause.PROTECTION)
WELL_AWAY = 2.0  # times as far as where the pose was lost
TOLERATED_SHARE = 0.05  # of the flight, for brief losses or for a sensor's fault
MAX_LATENCY_MS = 250.0  # the most that ArduPilot's PLND_LAG can allow for


class Level(StrEnum):
    FAIL = "fail"
    CAUTION = "caution"
    NOTE = "note"  # of a finding that does not count against the flight
    PASS = "pass"


class Finding(NamedTuple):
    level: Level
    topic: str  # the page's section that shows it
    text: str
    remedy: str = ""


def judge(summary: dict[str, Any], settings: WaveOffSettings) -> dict[str, Any]:
    findings = [
        *_truth(summary),
        *_mounting(summary),
        *_losses(summary, settings),
        *_sensors(summary),
        *(_link(summary) if summary.get("autopilot") else ()),
        *_touchdowns(summary, settings),
    ]
    findings.sort(key=lambda finding: list(Level).index(finding.level))
    worst = next((finding for finding in findings if finding.level is not Level.NOTE), None)
    level, headline = (worst.level, worst.text) if worst else (Level.PASS, _success(summary))
    listed = [finding._asdict() | {"level": finding.level.value} for finding in findings]
    return {"level": level.value, "headline": headline, "findings": listed}


def _success(summary: dict[str, Any]) -> str:
    start = f"The pose held from {metres(summary['held_from_m'])}"
    if summary["touchdowns"]:
        last = summary["touchdowns"][-1]
        end = "touchdown" if last["at_rest"] else f"{metres(last['height_m'])} above the deck"
        return f"{start} to {end}, {metres(last['miss_m'])} from the spot"
    nearest = summary["nearest"]
    return f"{start} to {metres(math.hypot(nearest['miss_m'], nearest['height_m']))} from the spot"


def _truth(summary: dict[str, Any]) -> Iterator[Finding]:
    if count := summary.get("misleading_frames"):
        text = f"{count} poses marked valid are further from the truth than the default alert limits"
        yield Finding(Level.FAIL, "errors", text)
    if (rtk := summary.get("rtk")) and (count := rtk["beyond_protection_frames"]):
        text = f"{count} valid poses are further from the RTK tracks' distance than their protection levels"
        yield Finding(Level.FAIL, "rtk", text, "First check the antennas' places, heights and clocks.")
    elif rtk and not rtk["frames"] and summary["valid_frames"]:
        yield Finding(Level.NOTE, "rtk", "No valid pose has a fixed solution in both RTK tracks")
    if (landing := summary.get("landing")) and landing["outcome"] != Ending.LANDED:
        level = Level.FAIL if landing["outcome"] in (Ending.STRUCK_SHIP, Ending.IN_SEA) else Level.CAUTION
        yield Finding(level, "touchdown", f"The simulated landing's outcome is: {landing['outcome']}")


def _losses(summary: dict[str, Any], settings: WaveOffSettings) -> Iterator[Finding]:
    intervals = gravest_first(summary["invalid_intervals"])
    if not summary["valid_frames"]:
        text = f"No pose was valid in {summary['frames']} frames"
        yield _blamed(Level.FAIL, text, next(iter(by_cause(intervals)), None))
        return
    lasting, brief = defaultdict(list), []
    for interval in intervals:
        if interval["seconds"] > settings.wave_off_delay_s:
            level = _level_of(interval, settings, landed=bool(summary["touchdowns"]))
            lasting[level, interval["stage"]].append(interval)
        elif interval["stage"] == Stage.APPROACH:
            brief.append(interval)
    for (level, _), losses in lasting.items():
        if level is not Level.PASS:
            others = f" (worst of {len(losses)})" if len(losses) > 1 else ""
            remedy = "" if level is Level.NOTE else losses[0]["remedy"]
            yield Finding(
                level, "intervals", f"{_loss_text(losses[0])}: {losses[0]['title']}{others}", remedy
            )
    if (seconds := sum(each["seconds"] for each in brief)) > TOLERATED_SHARE * summary["duration_s"]:
        text = f"Brief losses of the pose, {len(brief)} in all, add up to {seconds:.1f} s"
        yield _blamed(Level.CAUTION, text, next(iter(by_cause(brief))))


def _level_of(loss: Interval, settings: WaveOffSettings, landed: bool) -> Level:
    regained_m = loss["regained_m"] or 0.0
    match loss["stage"]:
        case Stage.START:
            return Level.CAUTION if loss["seconds"] > SLOW_START_S else Level.PASS
        case Stage.APPROACH:
            return (
                Level.FAIL
                if min(loss["distance_m"], regained_m) < settings.wave_off_distance
                else Level.CAUTION
            )
        case Stage.LEAVING:  # the camera turns away, and should find the ship on the way back in
            went_away = loss["cause"] in OUT_OF_VIEW and regained_m > WELL_AWAY * loss["distance_m"]
            return Level.NOTE if went_away else Level.CAUTION
    return Level.NOTE if regained_m or landed else Level.CAUTION


def _loss_text(loss: Interval) -> str:
    place = f"{metres(loss['distance_m'])} from the spot and {metres(loss['height_m'])} up"
    if loss["stage"] == Stage.START:
        return f"The first valid pose came after {loss['seconds']:.1f} s, {place}"
    length = "for good" if loss["regained_m"] is None else f"for {loss['seconds']:.1f} s"
    return f"The pose was lost {length} {WHILE[loss['stage']]}, {place}"


def _blamed(level: Level, text: str, cause: str | None) -> Finding:
    if cause is None:
        return Finding(level, "intervals", text)
    title, remedy = advice_for(cause)
    return Finding(level, "intervals", f"{text}: {title.lower()}", remedy)


def _mounting(summary: dict[str, Any]) -> Iterator[Finding]:
    for fault, count in list(summary.get("faults", {}).get("mounting", {}).items())[:1]:
        yield Finding(Level.FAIL, "sensors", f"Guidance was withheld in {count} frames, as {fault}")


def _sensors(summary: dict[str, Any]) -> Iterator[Finding]:
    for sensor, name in (("laser", "laser"), ("imu", "IMU")):
        faults, counts = summary.get("faults", {}).get(sensor, {}), summary.get("readings", {}).get(sensor)
        if (share := sum(faults.values()) / max(summary["frames"], 1)) > TOLERATED_SHARE:
            text = f"The {name} was left out of {100 * share:.0f} % of the frames, as {next(iter(faults))}"
            yield Finding(Level.CAUTION, "sensors", text)
        elif counts and not counts[USED] and summary["valid_frames"]:
            yield Finding(
                Level.CAUTION, "sensors", f"No {name} reading was used: {max(counts, key=counts.get)}"
            )


def _link(summary: dict[str, Any]) -> Iterator[Finding]:
    link = summary["autopilot"]
    for event in [event for event in link["events"] if TAKE_OVER in event["text"]][:1]:
        yield Finding(
            Level.FAIL, "autopilot", f"At {event['time_s']:.1f} s the pilot was told: {event['text']}"
        )
    if not link["streams"] and summary["valid_frames"]:
        remedy = "Check send_spot and send_set_points, and 'dropped' on /diagnostics."
        remedy += " A ground station's tlog may not show what was sent."
        yield Finding(Level.CAUTION, "autopilot", "The autopilot was sent nothing to steer by", remedy)
    for name, stream in link["streams"].items():
        for gap in [gap for gap in stream["gaps"] if gap["with_pose_s"] > GAP_S][:1]:
            span = f"{gap['seconds']:.1f} s from {gap['start_s']:.1f} s"
            text = f"No {name} went out for {span}, despite a valid pose"
            remedy = "Check the link, the computer's load in flight, and 'dropped' on /diagnostics."
            yield Finding(Level.CAUTION, "autopilot", text, remedy)
        if stream["latency_ms"] and (late_ms := stream["latency_ms"]["p99"]) > MAX_LATENCY_MS:
            text = f"One in a hundred {name} was {late_ms:.0f} ms old when it was sent"
            yield Finding(Level.CAUTION, "autopilot", text, "Lighten the computer's load.")
    times = [touchdown["time_s"] for touchdown in summary["touchdowns"]]
    landings = [event["time_s"] for event in link["events"] if event["text"] == LANDED]
    for time in [time for time in landings if all(abs(time - seen) > COMMITTED_S for seen in times)][:1]:
        text = f"The autopilot landed at {time:.1f} s, but the poses show no touchdown on the deck"
        yield Finding(Level.CAUTION, "touchdown", text)


def _touchdowns(summary: dict[str, Any], settings: WaveOffSettings) -> Iterator[Finding]:
    if (miss := max((each["miss_m"] for each in summary["touchdowns"]), default=0)) > settings.spot_radius:
        text = f"It came down {metres(miss)} from the spot, and spot_radius is {metres(settings.spot_radius)}"
        yield Finding(Level.CAUTION, "touchdown", text)
    if (sink := max((each["sink_m_s"] or 0 for each in summary["touchdowns"]), default=0)) > CRASH_SPEED:
        yield Finding(Level.CAUTION, "touchdown", f"It came down at {sink:.1f} m/s", "Inspect the gear.")
