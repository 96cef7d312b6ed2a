"""A wrong focal length, or a smaller ship of the same shape, looks right to the camera. The laser tells."""

from collections import deque

from lbc_pose.measurements import NS_PER_S

# As shares of the distance: the difference at which camera and laser disagree; the error that readings must
# rule out to vouch for the camera; and the difference that, once they have, can only be sea or spray.
DISAGREEMENT, VOUCHING, OTHER_ECHO = 0.008, 0.016, 0.06
BEST_SIGMA = 0.002  # no single reading counts for more than one this good
QUORUM, COMPARISONS = 3, 9
# How long a pose waits for the laser: if it gives nothing to compare, and if what it gives is not yet enough.
SILENT_NS, UNDECIDED_NS = NS_PER_S * 2 // 5, NS_PER_S * 3 // 2
HOPELESS_POINTING = 7e-4  # radians of shake between frames, at which waiting would not help


class ScaleCheck:
    def __init__(self) -> None:
        self._comparisons: deque[tuple[float, float]] = deque(maxlen=COMPARISONS)
        self._since_ns: int | None = None
        self._vouched = False
        self._disagreement, self._suspicious, self._shaky = 0.0, False, 0

    def compare(self, excess: float, sigma: float, camera_sigma: float, pointing_sigma: float) -> bool:
        """Whether the laser's distance, `excess` longer than the camera's, agrees with it. All are shares."""
        tolerance = min(max(DISAGREEMENT, 2.5 * camera_sigma), VOUCHING)
        self._comparisons.append((excess, max(sigma, BEST_SIGMA)))
        self._shaky = self._shaky + 1 if pointing_sigma > HOPELESS_POINTING else 0
        # A wrong scale repeats itself from reading to reading; spray does not.
        alike = self._like(self._median())
        weight = sum(spread**-2 for _, spread in alike)
        typical, doubt = sum(each * spread**-2 for each, spread in alike) / weight, weight**-0.5
        steady = len(alike) >= QUORUM and weight > 0.6 * sum(spread**-2 for _, spread in self._comparisons)
        self._suspicious = abs(typical) > max(tolerance, 3 * doubt)
        explained = self._vouched and abs(typical) > OTHER_ECHO
        objects = self._suspicious and not explained and (steady or bool(self._disagreement))
        self._disagreement = typical if objects else 0.0
        self._vouched |= abs(typical) < tolerance and abs(typical) + 2 * doubt < VOUCHING
        return abs(excess) < max(tolerance, 3 * sigma)

    def objection(self, stamp_ns: int) -> str:
        if self._disagreement:
            return f"laser and camera disagree on range by {self._disagreement:+.1%}: check both calibrations"
        if self._vouched:
            return ""
        if self._since_ns is None:
            self._since_ns = stamp_ns
        patience_ns = UNDECIDED_NS if self._comparisons else SILENT_NS
        if self._shaky >= 2 and not self._suspicious:
            self._since_ns = stamp_ns - UNDECIDED_NS
        if abs(stamp_ns - self._since_ns) < patience_ns:
            return "waiting for the laser to confirm the camera's range"
        return ""

    def _median(self) -> float:
        rest = sum(sigma**-2 for _, sigma in self._comparisons) / 2
        for excess, sigma in sorted(self._comparisons):
            rest -= sigma**-2
            if rest <= 0:
                return excess
        raise AssertionError("the weights add up to more than their half")

    def _like(self, typical: float) -> list[tuple[float, float]]:
        slack = 0.15 * abs(typical)
        return [(each, sigma) for each, sigma in self._comparisons if abs(each - typical) < 3 * sigma + slack]
