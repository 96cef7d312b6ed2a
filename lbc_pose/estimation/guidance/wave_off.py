"""When a landing must be given up: the rules for a glide path and for a vertical descent."""

import math
from dataclasses import dataclass

import numpy as np

from lbc_pose.estimation.results import Estimate
from lbc_pose.measurements import NS_PER_S
from lbc_pose.settings import setting

CLEAR_S = 1.0  # by which good poses must outlast bad ones before a wave-off ends
MIN_DEVIATION = 3.0  # metres; the limits are angles, which would shrink to nothing at the spot
COMMITTED_S = 10.0  # to touch down and settle without a pose


@dataclass(frozen=True)
class WaveOffSettings:
    wave_off_distance: float = setting(
        300.0, "Glide path: metres from the spot within which a wave-off can be called", 0.0, 1e4
    )
    wave_off_sigma: float = setting(
        1.0, "Glide path: sigma of either deviation that calls a wave-off, metres", 1e-3, 100.0
    )
    wave_off_glide_deg: float = setting(
        3.5, "Glide path: angle above or below it that calls a wave-off, degrees", 0.1, 90.0
    )
    wave_off_centreline_deg: float = setting(
        10.0, "Glide path: angle off the centreline that calls a wave-off, degrees", 0.1, 90.0
    )
    wave_off_delay_s: float = setting(
        0.5, "Vertical landing: seconds for which a fault must last to call a wave-off", 0.0, 1.5
    )
    spot_radius: float = setting(2.5, "Vertical landing: metres of clear deck around the spot", 0.1, 100.0)
    commit_height: float = setting(
        0.75, "Vertical landing: height over the spot below which it is not waved off, metres", 0.0, 10.0
    )


class Alert:
    """Turns each pose's objection into a wave-off that neither one bad frame starts nor one good frame ends.

    Bad time counts up and good time counts down, so a fault that is there most of the time is caught too.
    """

    def __init__(self, delay_s: float) -> None:
        self.raised = False
        self._delay_ns = round(delay_s * NS_PER_S)
        self._last: tuple[int, bool] | None = None
        self._contrary_ns = 0  # by how long the poses that speak for a change outlast the others

    def update(self, now_ns: int, bad: bool) -> None:
        if self._last is None:  # before the first good pose, there is no landing to protect
            self.raised = bad
            if bad:
                return
        else:
            then_ns, was_bad = self._last
            needed_ns = round(CLEAR_S * NS_PER_S) if self.raised else self._delay_ns
            step_ns = max(now_ns - then_ns, 0) * (-1 if was_bad == self.raised else 1)
            self._contrary_ns = min(max(self._contrary_ns + step_ns, 0), needed_ns)
            if bad != self.raised and self._contrary_ns == needed_ns:
                self.raised, self._contrary_ns = bad, 0
        self._last = now_ns, bad


def unfit_to_fly(estimate: Estimate) -> str:
    """Why no aircraft may be flown by this estimate, in any kind of landing. Empty if one may."""
    if estimate.mounting_fault:
        return estimate.mounting_fault
    return "" if estimate.valid else estimate.reason or estimate.state.value


def glide_objection(settings: WaveOffSettings, slope: float, values: dict[str, float]) -> str:
    """`values` are the guidance's."""
    height = values["glide_deviation"] + values["distance_to_go"] * math.tan(slope)
    distance = math.hypot(values["distance_to_go"], values["centreline_deviation"], height)
    if distance >= settings.wave_off_distance:
        return ""
    sigma = max(values["glide_deviation_sigma"], values["centreline_deviation_sigma"])
    if sigma > settings.wave_off_sigma:
        return f"the position is too uncertain this near the deck: {_beyond(sigma, settings.wave_off_sigma)}"
    if values["distance_to_go"] < MIN_DEVIATION:  # touching down, or rolling out
        return ""
    if height < 0:
        return "below the deck"
    for deviation, limit_deg, positive, negative in (
        (values["glide_deviation"] * math.cos(slope), settings.wave_off_glide_deg, "above", "below"),
        (values["centreline_deviation"], settings.wave_off_centreline_deg, "to port of", "to starboard of"),
    ):
        if abs(deviation) > (limit := max(MIN_DEVIATION, distance * math.sin(math.radians(limit_deg)))):
            side = positive if deviation > 0 else negative
            return f"too far {side} the glide path: {_beyond(abs(deviation), limit)}"
    return ""


def _beyond(metres: float, limit: float) -> str:
    return f"{metres:.1f} m, and the limit is {limit:.1f} m"


def vertical_objection(settings: WaveOffSettings, position: np.ndarray) -> str:
    return "below the deck" if position[2] < 0 and not _is_over_spot(settings, position) else ""


def is_committed(settings: WaveOffSettings, position: np.ndarray) -> bool:
    """So low over the spot that a hover would be worse than the touchdown."""
    return _is_over_spot(settings, position) and bool(position[2] < settings.commit_height)


def _is_over_spot(settings: WaveOffSettings, position: np.ndarray) -> bool:
    return math.hypot(*position[:2]) <= settings.spot_radius
