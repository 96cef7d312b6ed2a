"""Asks the networks about a frame without waiting, and keeps the frames that their answer will need."""

from collections import deque

from lbc_pose.estimation.results import Candidates
from lbc_pose.measurements import NS_PER_S, Frame

PATIENCE_NS = NS_PER_S // 5  # for an answer, before asking again
MAX_DELAY_NS = NS_PER_S
MAX_KEPT_BYTES = 128 << 20


class Acquisition:
    def __init__(self) -> None:
        self.request: Frame | None = None  # the newest frame, if the networks should look at it
        self.answer: Candidates | None = None
        self.has_answered = False
        self.late_s = 0.0  # the delay of the last answer, if that was too long to use it
        self._frames: deque[Frame] = deque()  # from the oldest unanswered request on
        self._asked: deque[int] = deque()
        self._last_asked_ns: int | None = None
        self._unanswered_ns: int | None = None

    def add(self, frame: Frame) -> None:
        while self._asked and frame.stamp_ns - self._asked[0] > MAX_DELAY_NS:
            self._asked.popleft()
        while self._frames and (not self._asked or self._frames[0].stamp_ns < self._asked[0]):
            self._frames.popleft()
        self._frames.append(frame)
        if len(self._frames) * frame.image.nbytes > MAX_KEPT_BYTES:  # every other one will do to catch up
            spare = [kept for kept in self._frames if kept.stamp_ns not in self._asked]
            for kept in spare[-2::-2]:
                self._frames.remove(kept)

    def ask(self, frame: Frame, every_s: float) -> None:
        """About the newest frame, if it is time to."""
        wait_ns = PATIENCE_NS if self._asked else every_s * NS_PER_S
        if self._last_asked_ns is None or frame.stamp_ns - self._last_asked_ns >= wait_ns:
            self.request, self._last_asked_ns = frame, frame.stamp_ns
            self._asked.append(frame.stamp_ns)
            self._unanswered_ns = frame.stamp_ns if self._unanswered_ns is None else self._unanswered_ns

    def offer(self, candidates: Candidates) -> None:
        """Only an answer to an open request counts, so none counts twice."""
        if candidates.stamp_ns in self._asked:
            self.answer, self.late_s, self.has_answered = candidates, 0.0, True
        elif self._frames and (age_ns := self._frames[-1].stamp_ns - candidates.stamp_ns) > MAX_DELAY_NS:
            self.late_s = age_ns / NS_PER_S

    def take(self) -> tuple[Candidates, list[Frame]] | None:
        """The waiting answer, with the frame that it is of and all the later ones."""
        answer, self.answer = self.answer, None
        if answer is None or answer.stamp_ns not in self._asked:
            return None
        while self._asked and self._asked[0] <= answer.stamp_ns:
            self._asked.popleft()
        self._unanswered_ns = self._asked[0] if self._asked else None
        return answer, [frame for frame in self._frames if frame.stamp_ns >= answer.stamp_ns]

    def silence_s(self, stamp_ns: int) -> float:
        """For how long the networks have left a request unanswered."""
        return 0.0 if self._unanswered_ns is None else (stamp_ns - self._unanswered_ns) / NS_PER_S
