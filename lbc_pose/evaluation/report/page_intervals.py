"""The report's account of each stretch without a valid pose."""

from typing import Any

from lbc_pose.evaluation.intervals import WHILE, Interval, Stage, by_cause, gravest_first
from lbc_pose.evaluation.remedies import advice_for
from lbc_pose.evaluation.report.charts import grid
from lbc_pose.evaluation.report.markup import Html, bullets, folded, joined, photo, table, tag
from lbc_pose.evaluation.report.pictures import MAX_INTERVALS, Picture
from lbc_pose.evaluation.summary import metres

OPEN_CARDS, MAX_ROWS = 2, 300


def invalid_intervals(summary: dict[str, Any], pictures: dict[int, Picture]) -> Html:
    if not (intervals := gravest_first(summary["invalid_intervals"])):
        return tag("p", "There are none.")
    causes = [
        (advice_for(cause).title, len(lengths), f"{sum(lengths):.2f} s", f"{max(lengths):.2f} s")
        for cause, lengths in by_cause(intervals).items()
    ]
    cards = [_card(each, pictures.get(each["number"])) for each in intervals[:MAX_INTERVALS]]
    rest = intervals[MAX_INTERVALS:]
    rows = [
        (each["number"], _when(each), _where(each), "; ".join(each["reasons"]), each["remedy"])
        for each in sorted(rest[:MAX_ROWS], key=lambda each: each["number"])
    ]
    return joined(
        table(("Cause", "Intervals", "In all", "Longest"), causes) if len(intervals) > OPEN_CARDS else "",
        grid(*cards[:OPEN_CARDS], kind="cards wide"),
        folded(f"The next {len(cards) - OPEN_CARDS}", grid(*cards[OPEN_CARDS:], kind="cards wide")),
        folded(
            f"{len(rows)} more, without pictures; summary.json has all {len(intervals)}",
            table(("", "When", "Where", "Why", "Remedy"), rows),
        ),
    )


def bearing_text(degrees: float) -> str:
    """From astern, and positive to port."""
    side, angle = "port" if degrees > 0 else "starboard", round(abs(degrees))
    end, angle = ("astern", angle) if angle <= 90 else ("ahead", 180 - angle)
    return f"{angle}° to {side} of {end}" if angle else f"dead {end}"


def _card(interval: Interval, picture: Picture | None) -> Html:
    missing = "No picture of it was kept." if interval["frames"] else "No frame came, so there is no picture."
    account = tag(
        "div",
        tag("h3", f"{interval['number']}. {interval['title'].capitalize()}: {_when(interval)}"),
        tag("p", _where(interval)),
        bullets(interval["reasons"]),
        tag("p", tag("b", "Remedy: "), interval["remedy"], kind="remedy"),
        "" if picture else tag("p", missing),
    )
    return tag("article", photo(*picture) if picture else "", account)


def _when(interval: Interval) -> str:
    return f"{interval['seconds']:.2f}\u00a0s from {interval['start_s']:.1f}\u00a0s"


def _where(interval: Interval) -> str:
    if interval["distance_m"] is None:
        return "No pose was ever valid, so the place is not known."
    place = f"{metres(interval['height_m'])} up, {metres(interval['distance_m'])} from the spot"
    event = "First pose" if interval["stage"] == Stage.START else f"Lost {WHILE[interval['stage']]}"
    return f"{event}: {place}, {bearing_text(interval['bearing_deg'])}."
