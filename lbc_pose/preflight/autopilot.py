"""The autopilot's link, clock and parameters. It is given no estimate, so it sends nothing that steers."""

from collections.abc import Callable, Iterator

from lbc_pose.devices.autopilot.channel import Port
from lbc_pose.devices.autopilot.core import Autopilot
from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.preflight.findings import Finding, Status, Verdict

LINK, CLOCK, PARAMETERS = "autopilot link", "autopilot clock", "autopilot parameters"
CHECK_LINK = "check mavlink_url, mavlink_baud, mavlink_system and the autopilot's port"


class Interview(Autopilot):
    def __init__(
        self, settings: AutopilotSettings, port: Port, now_ns: Callable[[], int], steady_ns: Callable[[], int]
    ) -> None:
        super().__init__(settings, port, now_ns, steady_ns)
        self.stand_by("pre-flight check", wave_off=False)

    @property
    def is_complete(self) -> bool:
        return self._parameters.complete and self._their_clock.synchronised and not self._missing

    def verdicts(self, link_problem: str) -> Iterator[Finding]:
        where = self._settings.mavlink_url
        if link_problem or not self._state.fresh("HEARTBEAT"):
            yield from unheard(f"{where}: {link_problem or self.problem}", CHECK_LINK)
            return
        if self._missing:
            remedy = "wait for its position fix, or speed up the link"
            yield Finding(LINK, Verdict(Status.FAILED, f"it sends no {', '.join(self._missing)}", remedy))
        else:
            yield Finding(LINK, Verdict(Status.OK, f"{self._settings.autopilot} on {where}"))
        if self._their_clock.synchronised:
            yield Finding(CLOCK, Verdict(Status.OK, "known to 20 ms or better"))
        else:
            remedy = "use a direct, faster link that carries both ways"
            yield Finding(CLOCK, Verdict(Status.FAILED, "TIMESYNC is not answered, or too slowly", remedy))
        if not self._parameters.complete:
            yield Finding(
                PARAMETERS, Verdict(Status.UNCHECKED, "they were not all read in time", "check again")
            )
        elif not self.findings:
            yield Finding(PARAMETERS, Verdict(Status.OK, f"{len(self._parameters.values)} read, none unsafe"))
        else:
            for text in self.findings:
                yield Finding(PARAMETERS, Verdict(Status.FAILED, text, "set it up as in docs/autopilot.md"))

    @property
    def _missing(self) -> list[str]:
        """Of the streams that we ask for. An aircraft without a radio receiver has no sticks to report."""
        return [kind for kind in self._state.streams if kind != "RC_CHANNELS" and not self._state.fresh(kind)]


def unheard(why: str, remedy: str) -> list[Finding]:
    unchecked = Verdict(Status.UNCHECKED, "there is no link", "mend that first")
    return [
        Finding(LINK, Verdict(Status.FAILED, why, remedy)),
        *(Finding(item, unchecked) for item in (CLOCK, PARAMETERS)),
    ]
