"""A recording of several cameras: each is read as a recording of its own, and they are merged by stamp."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, pairwise
from operator import itemgetter

from lbc_pose.measurements import NS_PER_S, LinkMessage
from lbc_pose.recordings.recording import BadFrame, Recording, Stored, StoredFrame


class RigRecording(Recording):
    """All but the further cameras' frames comes from `first`."""

    def __init__(self, first: Recording, further: Mapping[str, Recording]) -> None:
        super().__init__()
        self._first, self.further = first, further
        self.laser, self.frame_id, self._truth = first.laser, first.frame_id, first._truth
        self.mounting, self.mounting_file, self.notes = first.mounting, first.mounting_file, first.notes
        self.frame_count = first.frame_count + sum(each.frame_count for each in further.values())
        self._gather()

    def link_traffic(self) -> Iterator[LinkMessage]:
        return self._first.link_traffic()

    def _stored(self) -> Iterator[Stored]:
        streams = self._first._stored(), *(_named(name, each) for name, each in self.further.items())
        yield from map(itemgetter(1), heapq.merge(*map(_with_turns, streams), key=itemgetter(0)))
        self._gather()

    def _gather(self) -> None:
        for each in self.further.values():
            self.notes += [note for note in each.notes if note not in self.notes]
        self.faults = self._first.faults


def _named(source: str, recording: Recording) -> Iterator[Stored]:
    shift_ns = round(recording.time_offset * NS_PER_S)
    for entry in recording._stored():
        if isinstance(entry, StoredFrame | BadFrame):
            yield replace(entry, stamp_ns=entry.stamp_ns + shift_ns, source=source)


def _with_turns(entries: Iterator[Stored]) -> Iterator[tuple[int, Stored]]:
    """When each entry is due: at its stamp, but never after the frames that follow it.

    So one wild stamp, or a sensor on another clock, does not hold a camera back behind all the others.
    """
    for run, following in pairwise(chain(_runs(entries), [[]])):
        frames = (
            each[-1] for each in (run, following) if each and isinstance(each[-1], StoredFrame | BadFrame)
        )
        limits = [frame.stamp_ns for frame in frames]
        yield from ((min([entry.stamp_ns, *limits]), entry) for entry in run)


def _runs(entries: Iterator[Stored]) -> Iterator[list[Stored]]:
    """Each frame after its readings, and then the readings that are left."""
    run: list[Stored] = []
    for entry in entries:
        run.append(entry)
        if isinstance(entry, StoredFrame | BadFrame):
            yield run
            run = []
    yield run
