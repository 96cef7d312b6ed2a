"""A comparison as a page, as JSON and as text. Results go by letters, so that no name gets into a chart."""

from collections.abc import Callable
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from lbc_pose.estimation.tally import USED
from lbc_pose.evaluation.comparison import Result, difference_figures, differences
from lbc_pose.evaluation.intervals import by_cause
from lbc_pose.evaluation.remedies import advice_for
from lbc_pose.evaluation.report.charts import COLOURS, DEGREES, Panel, charts
from lbc_pose.evaluation.report.markup import Html, badge, document, joined, number, section, table, tag
from lbc_pose.evaluation.report.page import RESIDUAL_PANELS
from lbc_pose.evaluation.report.track_charts import timeline, tracks
from lbc_pose.evaluation.summary import FORMAT_VERSION, longest_gap_s, longest_loss_s, rounded

Summary = dict[str, Any]


class Figure(NamedTuple):
    label: str
    of: Callable[[Summary], float | None]
    digits: int
    best: Callable | None = min


def _at(*path: Any, scale: float = 1.0) -> Callable[[Summary], float | None]:
    def value(found: Any) -> float | None:
        for key in path:
            found = None if not found else found[key] if isinstance(key, int) else found.get(key)
        return None if found is None else scale * found

    return value


FIGURES = {
    "duration_s": Figure("Duration (s)", _at("duration_s"), 1, None),
    "valid_percent": Figure("Valid frames (%)", _at("valid_share", scale=100), 1, max),
    "first_valid_s": Figure("First valid pose (s)", _at("first_valid_s"), 2),
    "farthest_m": Figure("Farthest valid pose (m)", _at("farthest_m"), 0, max),
    "intervals": Figure("Invalid intervals", lambda summary: len(summary["invalid_intervals"]), 0, None),
    "longest_loss_s": Figure("Longest loss on approach (s)", longest_loss_s, 2),
    "protection_percent": Figure(
        "Median protection (% of limit)", _at("share_of_alert_limit", "median", scale=100), 0
    ),
    "edge_residual_px": Figure("Median edge residual (px)", _at("residuals", "edges", "median"), 2),
    "laser_residual_m": Figure("Median laser residual (m)", _at("residuals", "laser", "median"), 2),
    "imu_residual_deg": Figure(
        "Median IMU residual (°)", _at("residuals", "imu", "median", scale=DEGREES), 3
    ),
    "laser_used": Figure("Laser readings used", _at("readings", "laser", USED), 0, None),
    "imu_used": Figure("IMU readings used", _at("readings", "imu", USED), 0, None),
    "touchdown_miss_m": Figure("Touchdown from the spot (m)", _at("touchdowns", -1, "miss_m"), 2, None),
    "touchdown_sink_m_s": Figure("Touchdown's sink rate (m/s)", _at("touchdowns", -1, "sink_m_s"), 2, None),
    "longest_gap_s": Figure("Longest gap to autopilot (s)", longest_gap_s, 2),
    "misleading_frames": Figure("Misleading poses", _at("misleading_frames"), 0),
    "rotation_deg": Figure("Mean rotation error (°)", _at("rotation_deg", "mean"), 3),
    "translation_percent": Figure("Mean translation error (%)", _at("translation_percent", "mean"), 3),
    "ms": Figure("Median time a frame (ms)", _at("ms", "median"), 2),
}
PANELS = (
    Panel("Protection level: position (m)", "protection_translation", log=True),
    Panel("Protection level: attitude (°)", "protection_rotation", DEGREES),
    *RESIDUAL_PANELS,
)
DIFFERENCE_PANELS = (
    Panel("Position, from A's (m)", "translation_m"),
    Panel("Attitude, from A's (°)", "rotation_deg"),
)


class Comparison:
    def __init__(self, results: list[Result]) -> None:
        self._results, first = results, results[0]
        self._apart = [differences(first, each) if first.is_same_flight(each) else None for each in results]
        self._one_flight = all(self._apart)
        self.entries = {letter: self._entry(index) for index, letter in enumerate(LETTERS[: len(results)])}

    def figures(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "one_flight": self._one_flight, "results": self.entries}

    def text(self) -> str:
        lines = [
            f"{letter}  {each['folder']}  {each['verdict']['level'].upper()}: {each['verdict']['headline']}"
            for letter, each in self.entries.items()
        ]
        rows = [("", list(self.entries)), *((figure.label, cells) for figure, cells in self._rows())]
        return "\n".join(
            lines + [f"{label:<32}{''.join(f'{cell:>10}' for cell in cells)}" for label, cells in rows]
        )

    def page(self) -> str:
        results, keys = self._results, [_key(index) for index in range(len(self._results))]
        title = f"{len(results)} results of {'one flight' if self._one_flight else 'different flights'}"
        verdicts = [
            (key, each["folder"], badge(each["verdict"]["level"]), each["verdict"]["headline"])
            for key, each in zip(keys, self.entries.values(), strict=True)
        ]
        figures = [(figure.label, *_with_best(figure, cells)) for figure, cells in self._rows()]
        runs, along = [each.records for each in results], "time" if self._one_flight else "distance"
        timelines = [
            timeline(
                f"{letter}: distance from the spot (m). Red: no valid pose.",
                each.records,
                each.summary,
                colour,
            )
            for letter, each, colour in zip(LETTERS, results, COLOURS, strict=False)
        ]
        outline = max((each.summary["ship_outline"] for each in results), key=len)
        return document(
            title,
            tag("h1", title),
            table(("", "Results", "Verdict", ""), verdicts),
            table(("Settings that differ", *keys), self._settings()),
            section("figures", "Figures", table(("Bold is best", *keys), figures)),
            self._differences(keys),
            section(
                "intervals", "Invalid intervals", table(("Seconds lost", *keys), self._causes()), *timelines
            ),
            section("track", "Tracks around the ship", tracks(runs, outline, [])),
            section(
                "charts",
                "Protection levels and residuals",
                charts(runs, (p._replace(x=along) for p in PANELS)),
            ),
        )

    def _entry(self, index: int) -> dict[str, Any]:
        result, apart = self._results[index], self._apart[index]
        values = {name: figure.of(result.summary) for name, figure in FIGURES.items()}
        return {
            "folder": str(result.folder),
            **{name: result.summary.get(name) for name in ("source", "verdict", "settings")},
            "figures": {name: None if value is None else rounded(value) for name, value in values.items()},
            "against_first": difference_figures(apart) if index and apart else None,
        }

    def _rows(self) -> list[tuple[Figure, list[str]]]:
        columns = [entry["figures"] for entry in self.entries.values()]
        return [
            (figure, [number(column[name], figure.digits) for column in columns])
            for name, figure in FIGURES.items()
            if any(column[name] is not None for column in columns)
        ]

    def _settings(self) -> list[tuple[str, ...]]:
        given = [entry["settings"] for entry in self.entries.values()]
        known = [each for each in given if each is not None]
        return [
            (name, *("not recorded" if each is None else str(each.get(name, "default")) for each in given))
            for name in sorted(set().union(*known))
            if any(each.get(name) != known[0].get(name) for each in known)
        ]

    def _causes(self) -> list[tuple[str, ...]]:
        lost = [by_cause(result.summary["invalid_intervals"]) for result in self._results]
        causes = dict.fromkeys(cause for each in lost for cause in each)
        return [
            (advice_for(cause).title, *(f"{sum(each.get(cause, ())):.2f}" for each in lost))
            for cause in causes
        ]

    def _differences(self, keys: list[Html]) -> Html:
        rows = [
            (
                *(key, apart["frames_gained"], apart["frames_lost"]),
                *(
                    number(apart[name] and apart[name][which], 3, unit)
                    for name, unit in (("translation_m", " m"), ("rotation_deg", "°"))
                    for which in ("median", "max")
                ),
            )
            for key, entry in zip(keys, self.entries.values(), strict=True)
            if (apart := entry["against_first"])
        ]
        header = "", "Valid only here", "Valid only in A", "Median shift", "Largest", "Median turn", "Largest"
        drawn = charts([None, *self._apart[1:]], DIFFERENCE_PANELS)
        return (
            section("differences", "The same frames, against A", table(header, rows), drawn)
            if rows
            else Html()
        )


def _key(index: int) -> Html:
    return tag("mark", LETTERS[index], style=f"--ink: {COLOURS[index]}")


def _with_best(figure: Figure, cells: list[str]) -> list[str]:
    values = {cell: float(cell) for cell in cells if cell[-1].isdigit()}
    best = figure.best(values, key=values.get) if figure.best and len(values) > 1 else None
    return [tag("b", cell) if cell == best else joined(cell) for cell in cells]
