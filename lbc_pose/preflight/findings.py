"""What the check says of one item, and of them all."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

GO, NO_GO, INCOMPLETE = 0, 1, 3  # exit statuses; 2 is a wrong command line


class Status(StrEnum):
    OK = "ok"
    CAUTION = "CAUTION"
    FAILED = "FAILED"
    UNCHECKED = "UNCHECKED"
    UNUSED = "unused"  # the configuration does without it


class Verdict(NamedTuple):
    status: Status
    text: str
    remedy: str = ""


class Finding(NamedTuple):
    item: str
    verdict: Verdict

    def __str__(self) -> str:
        status, text, remedy = self.verdict
        return f"{status:<10} {self.item:<20} {text}{remedy and f' -> {remedy}'}"


def conclusion(findings: Sequence[Finding]) -> tuple[int, str]:
    """The exit status and the last line."""
    failed, unchecked, cautions = (
        ", ".join(dict.fromkeys(item for item, verdict in findings if verdict.status is status))
        for status in (Status.FAILED, Status.UNCHECKED, Status.CAUTION)
    )
    if failed:
        return NO_GO, f"NO-GO: {failed}"
    caution = cautions and f". Caution: {cautions}"
    if unchecked:
        return INCOMPLETE, f"INCOMPLETE: nothing failed, but not checked: {unchecked}{caution}"
    return GO, f"GO{caution}"
