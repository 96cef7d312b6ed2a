"""The checks that stand between a fitted pose and the word "valid". Each gives its objection, or ""."""

import math

import numpy as np

from lbc_pose.estimation.edge_fit import Fit
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.perception.detector import MIN_LANDMARKS, confident

# The fewest lines that must agree, and their least share. Far out, haze hides many edges. Close in it
# does not, and one chance match on a near edge would make a wrong pose look precise.
LEAST_FAR, LEAST_CLOSE = (30, 0.3), (40, 0.5)
MIN_SIZE_PX = 30  # on a smaller ship the lines share a few pixels, and any speck fits them
MIN_PRECISION = 0.78  # of the lines that found an edge, those that found it in the right place
# With a smaller share of the lines in place a fit can be luck, or a look-alike. To start a track it must
# hold for some frames in a row, and the landmarks must agree some times in a row.
STRONG_SUPPORT, WEAK_FRAMES, WEAK_AGREEMENTS = 0.78, 5, 3
RESUME_NS = NS_PER_S // 4  # for this long after a valid pose, a weak fit continues that track and starts none

MAX_REFUSALS = 5
LANDMARK_SIGMAS = 4.0
MIN_LANDMARK_SHARE, MIN_SEEN_SHARE = 0.7, 0.55  # in their place: of those reported, and of those in view
CHECK_EVERY_NS, RETRY_EVERY_NS, CHECK_EXPIRES_NS = NS_PER_S, NS_PER_S // 5, 3 * NS_PER_S

# A fifth of the error that would mislead: 2 degrees, or 2 % of the range.
MAX_ROTATION_SIGMA, MAX_TRANSLATION_SIGMA = math.radians(0.4), 0.004
# For one frame's own fit. Vaguer ones can be many sigmas wrong, and alike, so no filter may average them.
MAX_FIT_ROTATION_SIGMA, MAX_FIT_TRANSLATION_SIGMA = math.radians(0.3), 0.004

JUMPED = "the pose jumped further than the aircraft can move"
EARLIER_STAMP = "the frame's stamp is earlier than the last one's"


def is_worth_following(fit: Fit) -> bool:
    return fit.view.size >= MIN_SIZE_PX and fit.agreeing >= max(15, 0.15 * fit.looked, 0.45 * fit.found)


def edge_objection(fit: Fit, precision: float) -> str:
    lines, share = LEAST_CLOSE if fit.view.close else LEAST_FAR
    if fit.agreeing < max(lines, share * fit.looked):
        return f"only {fit.agreeing} of {fit.looked} edges are seen"
    if fit.agreeing < precision * fit.found:
        return f"{fit.found - fit.agreeing} of {fit.found} edges are out of place"
    if not fit.all_round:
        return "the edges of one part of the ship are out of place"
    if not (
        fit.rotation_sigma < MAX_FIT_ROTATION_SIGMA and fit.translation_sigma < MAX_FIT_TRANSLATION_SIGMA
    ):
        return "the edges are too faint or too few to fix the pose"
    return ""


def uncertainty_objection(pose: Pose, covariance: np.ndarray) -> str:
    x, y, z, about_x, about_y, about_z = covariance.diagonal().tolist()
    if not about_x + about_y + about_z < MAX_ROTATION_SIGMA**2:
        return "the attitude is too uncertain"
    # Across the line of sight the sigma is the camera's own shake, which is well known and needs less margin.
    if not (x + y) / 3 + z < (MAX_TRANSLATION_SIGMA * pose.distance) ** 2:
        return "the position is too uncertain"
    return ""


class RunCheck:
    """Believes a new track at once if its fit is strong, and otherwise once it has lasted."""

    def __init__(self) -> None:
        self._frames, self._stamp_ns = 0, 0
        self._trusted_ns: int | None = None

    def trust(self, stamp_ns: int) -> None:
        self._trusted_ns = stamp_ns

    def interrupt(self) -> None:
        self._frames = 0

    def revoke(self) -> None:
        self._frames, self._trusted_ns = 0, None

    def is_credible(self, stamp_ns: int, fit: Fit) -> bool:
        resumes = self._trusted_ns is not None and abs(stamp_ns - self._trusted_ns) <= RESUME_NS
        return resumes or fit.agreeing >= STRONG_SUPPORT * fit.looked

    def objection(self, stamp_ns: int, fit: Fit) -> str:
        """Ask for every frame whose edges fit."""
        if self._frames < WEAK_FRAMES:
            is_new, self._stamp_ns = stamp_ns != self._stamp_ns or not self._frames, stamp_ns
            self._frames = WEAK_FRAMES if self.is_credible(stamp_ns, fit) else self._frames + is_new
        return "" if self._frames >= WEAK_FRAMES else "few edges are seen, and not yet for long enough"


class LandmarkCheck:
    """The networks look at the frame afresh, so their agreement is evidence that the tracker cannot forge."""

    def __init__(self, landmarks: np.ndarray) -> None:
        self._landmarks = landmarks
        self._agreed_ns: int | None = None
        self._asked_ns = 0
        self._refusals = self._agreements = 0

    def revoke(self) -> None:
        self._agreed_ns, self._agreements = None, 0

    def is_due(self, stamp_ns: int) -> bool:
        if self._agreed_ns is None:
            return True
        return stamp_ns - self._agreed_ns >= CHECK_EVERY_NS and stamp_ns - self._asked_ns >= RETRY_EVERY_NS

    def compare(self, stamp_ns: int, points: np.ndarray, camera: Camera, pose: Pose, credible: bool) -> bool:
        """Whether they agree with a pose. `credible` is of the fit that it came from."""
        self._asked_ns = stamp_ns
        usable = confident(points)
        expected = camera.project(pose.apply(self._landmarks))
        in_view = camera.contains(expected).sum()
        if len(points) == len(expected) and usable.sum() >= MIN_LANDMARKS:
            misses = np.linalg.norm(points[usable, :2] - expected[usable], axis=1)
            needed = max(MIN_LANDMARKS, MIN_LANDMARK_SHARE * len(misses), MIN_SEEN_SHARE * in_view)
            agrees = (misses < LANDMARK_SIGMAS * points[usable, 3]).sum() >= needed
        else:
            agrees = False
        # Over the deck too few landmarks remain to ask; an unbroken track keeps its standing.
        out_of_view = self._agreed_ns is not None and in_view < MIN_LANDMARKS + 2
        # Asked often enough, the networks will once agree with a look-alike, so refusals must be made up for.
        self._refusals = max(self._refusals - 1, 0) if agrees else min(self._refusals + 1, MAX_REFUSALS)
        self._agreements = self._agreements + 1 if agrees else 0
        enough = credible or self._agreed_ns is not None or self._agreements >= WEAK_AGREEMENTS
        if (agrees and enough and not self._refusals) or out_of_view:
            self._agreed_ns = stamp_ns
        return bool(agrees or out_of_view)

    def objection(self, stamp_ns: int) -> str:
        if self._agreed_ns is None:
            return "the landmarks have not confirmed the pose"
        if stamp_ns - self._agreed_ns > CHECK_EXPIRES_NS:
            return "the landmarks have stopped confirming the pose"
        return ""


class FrameCheck:
    """Refuses frames that cannot show the present."""

    def __init__(self) -> None:
        self._last: Frame | None = None
        self._glimpse = b""

    def objection(self, frame: Frame) -> str:
        last, self._last = self._last, frame
        height, width = frame.image.shape[:2]
        glimpse = self._glimpse
        self._glimpse = frame.image[height // 2, width // 2 : width // 2 + 64].tobytes()
        if last is None:
            return ""
        if frame.stamp_ns == last.stamp_ns:
            return "the frame repeats the last one's stamp"
        if frame.stamp_ns < last.stamp_ns:
            return EARLIER_STAMP
        # A working sensor's noise changes every frame.
        if glimpse == self._glimpse and np.array_equal(frame.image, last.image):
            return "the image is frozen"
        return ""
