"""H.264 packets as pictures, in the order of their exposure."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.h264_headers import Continuity

MAX_PIXELS = 8192 * 8192


def is_h264(format_name: str) -> bool:
    """The codec's name or an encoder's, such as libx264 and h264_nvenc."""
    return bool(re.search(r"[hx]\.?264|\bavc", format_name, re.IGNORECASE))


def image_of_picture(picture: Any) -> np.ndarray:
    return picture.to_ndarray(format="gray" if len(picture.format.components) == 1 else "bgr24")


class H264Decoder[Label]:
    """Gives each packet's label back once, with its picture, or with None if it has none that can be trusted.

    After a lost or refused packet nothing is trusted until the next key frame, as the pictures between would
    be built on the wrong ones, and show the ship where it is not. Damage that still decodes goes unseen.
    """

    def __init__(self) -> None:
        try:
            import av
        except ModuleNotFoundError as error:
            raise InputError(
                "reading H.264 needs PyAV: install lbc_pose's 'video' extra, or pip install av"
            ) from error
        self._av = av
        self._codec = av.CodecContext.create("h264", "r")
        self._codec.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
        self._codec.thread_count = 1  # so that an error comes with its own packet
        self._continuity = Continuity()
        self._pending: dict[int, tuple[int, Label]] = {}  # stamps and labels, by the packets' numbers
        self._count = 0
        self._headers = b""

    def decode(self, data: bytes, stamp_ns: int, label: Label) -> Iterator[tuple[Label, Any]]:
        follows = self._continuity.follows(data)
        if follows is None:  # some encoders send their parameter sets on their own
            self._headers = self._headers[-4096:] + data
            return
        if not follows:
            yield from self.flush()
        packet = self._av.Packet(self._headers + data)
        packet.pts, self._count, self._headers = self._count, self._count + 1, b""
        try:
            pictures = self._codec.decode(packet)
        except self._av.FFmpegError:
            yield from self.flush()
            yield label, None
            return
        self._pending[self._count - 1] = stamp_ns, label
        for picture in pictures:
            yield from self._labelled(picture)

    def flush(self) -> Iterator[tuple[Label, Any]]:
        """What is held back for reordering. Decoding then waits for a key frame."""
        for picture in self._codec.decode(None):
            if picture.pts in self._pending:
                yield from self._labelled(picture)
        self._codec.flush_buffers()
        yield from ((label, None) for _, label in self._pending.values())
        self._pending.clear()

    def _labelled(self, picture: Any) -> Iterator[tuple[Label, Any]]:
        if picture.pts not in self._pending:
            raise InputError(
                "the H.264 stream has B-frames, and is stamped in the order of sending, not of exposure"
            )
        stamp_ns, label = self._pending.pop(picture.pts)
        for number, (earlier_ns, earlier) in list(self._pending.items()):
            if number < picture.pts and earlier_ns < stamp_ns:  # its turn has passed
                del self._pending[number]
                yield earlier, None
        yield label, None if picture.is_corrupt else picture
