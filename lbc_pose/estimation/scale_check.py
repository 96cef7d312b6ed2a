"""A wrong focal length, or a smaller ship of the same shape, looks right to the camera. The laser tells."""

from collections import deque
from statistics import median_low

from lbc_pose.measurements import NS_PER_S

# As shares of the distance: the difference at which camera and laser disagree; the error that readings must
# rule out to vouch for the camera; and the difference that, once they have, can only be sea or spray.
DISAGREEMENT, VOUCHING, OTHER_ECHO = 0.008, 0.016, 0.06
MISLEADING = 0.02  # the least error that two readings in a row must rule out to lift a disagreement
QUORUM, COMPARISONS = 3, 9
# How long a pose waits for the laser: if it gives nothing to compare, and if what it gives is not yet enough.
SILENT_NS, UNDECIDED_NS = NS_PER_S * 2 // 5, NS_PER_S * 3 // 2
HOPELESS_POINTING = 7e-4  # radians of shake between frames, at which waiting would not help

Comparison = tuple[float, float]  # the share by which the laser's distance is the longer, and its sigma


class ScaleCheck:
    def __init__(self, witnesses: int = 1, suspected: float = 0.0) -> None:
        """`witnesses` readings must agree before the camera is believed."""
        self._witnesses, self._established = witnesses, False
        # The least disagreement so far. It stands until readings rule it out, however vague or rare they get.
        self.suspected = suspected
        self._comparisons: deque[Comparison] = deque(maxlen=COMPARISONS)
        self._since_ns: int | None = None
        self._vouched = self._hopeless = False
        self._disagreement, self._shaky, self._streak = 0.0, 0, 0

    def compare(self, excess: float, sigma: float, camera_sigma: float, pointing_sigma: float) -> bool:
        """Take in one reading, and say whether it agrees with the camera."""
        tolerance = min(max(DISAGREEMENT, 2.5 * camera_sigma), VOUCHING)
        self._comparisons.append((excess, sigma))
        near = [each for each in self._comparisons if abs(each[0]) < max(tolerance, 3 * each[1])]
        far = [each for each in self._comparisons if each not in near]
        self._streak = self._streak + 1 if (excess, sigma) in near else 0

        # A wrong scale repeats itself from reading to reading; spray does not. Either side can be a chance
        # echo, so readings that tell the two apart have one vote each.
        typical = median_low(each for each, _ in far) if far else 0.0
        against = sum(abs(each - typical) < 3 * spread + 0.15 * abs(typical) for each, spread in far)
        backing = sum(abs(each - typical) > 3 * spread for each, spread in near)
        outvoted = against >= backing and against > 0
        explained = self._established and abs(typical) > OTHER_ECHO
        quorate = against >= QUORUM or bool(self._disagreement)
        self._disagreement = typical if outvoted and quorate and not explained else 0.0

        if near and not outvoted:  # readings too vague to speak alone may do so together
            weight = sum(spread**-2 for _, spread in near)
            mean, doubt = sum(each * spread**-2 for each, spread in near) / weight, weight**-0.5
            if self._streak > 1 and abs(mean) + 4 * doubt < max(abs(self.suspected), MISLEADING):
                self.suspected = 0.0
            if abs(mean) < tolerance and abs(mean) + 2 * doubt < VOUCHING:
                self._vouched |= len(near) >= self._witnesses
                self._established |= len(near) >= QUORUM
            self._disagreement = mean if abs(mean) > tolerance + 2 * doubt else 0.0
        if self._disagreement:
            self.suspected = min(self._disagreement, self.suspected or self._disagreement, key=abs)
        self._shaky = self._shaky + 1 if pointing_sigma > HOPELESS_POINTING else 0
        self._hopeless |= self._shaky >= 2 and not outvoted
        return self._streak > 0

    def objection(self, stamp_ns: int) -> str:
        if disagreement := self._disagreement or self.suspected:
            return f"laser and camera disagree on range by {disagreement:+.1%}: check both calibrations"
        if self._vouched or self._hopeless:
            return ""
        if self._since_ns is None:
            self._since_ns = stamp_ns
        if abs(stamp_ns - self._since_ns) < (UNDECIDED_NS if self._comparisons else SILENT_NS):
            return "waiting for the laser to confirm the camera's range"
        return ""
