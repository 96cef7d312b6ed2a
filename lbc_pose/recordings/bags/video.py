"""A bag's H.264 topic, with pictures in place of its packets."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.formats.h264 import H264Decoder, is_h264
from lbc_pose.recordings.bags.files import BagItem, Topic
from lbc_pose.recordings.bags.storage import FFMPEG_PACKET, FOXGLOVE_VIDEO

BROKEN = "an H.264 packet since the last key frame is lost or damaged"


def is_video(topic: Topic, message: Any) -> bool:
    name = getattr(message, "format", "")
    if is_h264(name):
        return True
    if topic.kind in (FFMPEG_PACKET, FOXGLOVE_VIDEO) or re.search("265|hevc", name.lower()):
        raise InputError(f"{topic.name} holds {name!r} video, and only H.264 is read")
    return False


def with_pictures(items: Iterator[BagItem], video: Topic, notes: list[str]) -> Iterator[BagItem]:
    """A recorder starts anywhere in a stream, so packets before the first picture are no fault."""
    first_ns, skipped = None, 0
    for item, picture in _decoded(items, video):
        if not _is_packet(item, video):
            yield item
        elif picture is not None:
            first_ns = item.stamp_ns if first_ns is None else first_ns
            yield replace(item, message=picture, size=3 * picture.width * picture.height)
        elif first_ns is None or item.stamp_ns < first_ns:
            skipped += 1
        else:
            yield replace(item, message=InputError(BROKEN))
    if first_ns is None:
        raise InputError(f"no H.264 key frame on {video.name} can be decoded")
    if skipped:
        notes.append(f"H.264 frames before the first key frame, left out: {skipped}")


def _decoded(items: Iterator[BagItem], video: Topic) -> Iterator[tuple[BagItem, Any]]:
    decoder = H264Decoder[BagItem]()
    for item in items:
        if _is_packet(item, video):
            yield from decoder.decode(bytes(item.message.data), item.stamp_ns, replace(item, message=None))
        else:
            yield item, None
    yield from decoder.flush()


def _is_packet(item: BagItem, video: Topic) -> bool:
    return item.topic == video and not isinstance(item.message, InputError)
