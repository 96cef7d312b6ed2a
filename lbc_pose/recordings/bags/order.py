"""Puts a bag's messages in the order of their stamps, as they were not recorded in it."""

from collections import deque
from collections.abc import Iterator

from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.bags.files import BagItem, Topic

# A frame waits this long, in the recorder's time, for messages that were stamped before it but came later.
LOOK_AHEAD_NS = NS_PER_S // 4
MAX_WAITING_FRAMES, MAX_WAITING_BYTES = 64, 1 << 28
# A message recorded this long before a frame is due, whatever its stamp: it must be on another clock.
OVERDUE_NS = 2 * NS_PER_S
MAX_WAITING_MESSAGES = 10_000


def in_stamp_order(items: Iterator[BagItem], image: Topic) -> Iterator[BagItem]:
    frames: deque[BagItem] = deque()
    others: list[BagItem] = []

    def release_frame() -> list[BagItem]:
        frame = frames.popleft()
        due: list[BagItem] = []
        waiting: list[BagItem] = []
        for item in others:
            is_due = item.stamp_ns <= frame.stamp_ns or abs(frame.logged_ns - item.logged_ns) > OVERDUE_NS
            (due if is_due else waiting).append(item)
        others[:] = waiting
        return [*sorted(due, key=lambda item: item.stamp_ns), frame]

    for item in items:
        while frames and (
            abs(item.logged_ns - frames[0].logged_ns) > LOOK_AHEAD_NS
            or len(frames) > min(MAX_WAITING_FRAMES, MAX_WAITING_BYTES / (frames[0].size + 1))
        ):
            yield from release_frame()
        (frames if item.topic == image else others).append(item)
        if len(others) > MAX_WAITING_MESSAGES:
            yield others.pop(0)
    while frames:
        yield from release_frame()
    yield from others
