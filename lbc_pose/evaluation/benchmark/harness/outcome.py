"""A benchmark's tables, as Markdown and as JSON."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lbc_pose.files import atomic_path, written_together

FORMAT_VERSION = 1
PRINTED_FAILURES = 40


@dataclass
class Table:
    title: str
    rows: list[dict[str, Any]]

    def markdown(self) -> str:
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        body = [[_cell(row.get(name)) for name in columns] for row in self.rows]
        lines = [f"| {' | '.join(cells)} |" for cells in (columns, ["---"] * len(columns), *body)]
        return "\n".join([f"**{self.title}**", "", *lines])


@dataclass
class Outcome:
    tables: list[Table]
    frames: int = 0  # that the full estimator was scored on
    renderings: int = 0  # distinct images from a renderer; several cases may share one
    misleading: int = 0
    failures: list[str] = field(default_factory=list)  # misleading poses, exceptions and malformed output
    notes: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        parts = [table.markdown() for table in self.tables if table.rows] + self.notes
        if self.frames:
            parts.append(
                f"{self.misleading} misleading poses in {self.frames:,} frames, "
                f"made from {self.renderings:,} distinct renderings."
            )
        if self.failures:
            shown = [f"- {failure}" for failure in self.failures[:PRINTED_FAILURES]]
            parts.append("\n".join([f"Failures ({len(self.failures)}; the JSON file has all):", *shown]))
        return "\n\n".join(parts)

    @written_together()
    def save(self, stem: Path, settings: dict[str, Any]) -> None:
        content = {"format_version": FORMAT_VERSION, "settings": settings, **asdict(self)}
        # JSON has no NaN or infinity; reading them back as null removes them at any depth.
        strict = json.loads(json.dumps(content, default=str), parse_constant=lambda _: None)
        texts = {".json": json.dumps(strict, indent=1, ensure_ascii=False), ".md": self.markdown()}
        for suffix, text in texts.items():
            with atomic_path(stem.with_suffix(suffix)) as scratch:
                scratch.write_text(text + "\n", "utf-8")


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return " ".join(str(value or "–").replace("|", "\\|").split())
    if not math.isfinite(value):
        return "never" if value == math.inf else "–"
    size = abs(value)
    return f"{value:.{0 if size >= 100 or not size else 1 if size >= 10 else 2 if size >= 1 else 3}f}"
