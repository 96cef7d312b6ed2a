"""Finds a bag's topics by their types."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from lbc_pose.errors import InputError
from lbc_pose.recordings.bags.files import Topic
from lbc_pose.recordings.bags.storage import typestore
from lbc_pose.recordings.recording import FurtherInput, RecordingOptions

MAX_LISTED = 12
NOT_CAMERAS = ("overlay", "detector/image", "compressedDepth")  # the first two are our own graph's
TRANSPORTS = ("/compressed", "/ffmpeg", "/foxglove")  # image_transport's copies of a topic, the best first
OUR_IMAGES = "camera/image_raw"  # a further camera's are in a namespace of its name
IMAGE_TYPES = ("Image", "CompressedImage", "FFMPEGPacket", "CompressedVideo")


class Topics(NamedTuple):
    image: Topic
    info: Topic | None
    range: Topic | None
    imu: Topic | None
    truth: Topic | None


def choose_topics(topics: Collection[Topic], options: RecordingOptions) -> Topics:
    """`topics` are those that hold messages."""
    names = {topic.name for topic in topics}
    further = further_topics(topics, options)
    firsts = _cameras(topics) - {image for image, _ in further.values()}
    image = _choose(topics, IMAGE_TYPES, "image", options.image_topic, firsts.__contains__)
    if image is None and further:
        raise InputError(
            "the bag has images of further cameras only: replay one alone, without their configuration"
        )
    if image is None:
        raise InputError(f"the bag has no images; its topics are: {_listed(topics)}")
    info = None
    if not options.camera:
        beside_image = _info_beside(image.name)
        info_name = options.info_topic or (beside_image if beside_image in names else None)
        theirs = {info for _, info in further.values()}
        info = _choose(topics, ("CameraInfo",), "info", info_name, lambda name: name not in theirs)
        if info is None:
            raise InputError(f"the bag has no CameraInfo for {image.name}: give a calibration with --camera")
    return Topics(
        image,
        info,
        _choose(topics, ("Range",), "range", options.range_topic) if options.use_laser else None,
        _choose(topics, ("Imu",), "imu", options.imu_topic) if options.use_imu else None,
        None
        if options.truth
        else _choose(
            topics, ("PoseStamped",), "truth", options.truth_topic, lambda name: name.endswith("truth")
        ),
    )


def further_topics(topics: Collection[Topic], options: RecordingOptions) -> dict[str, tuple[str, str]]:
    """Each further camera's image and info topics: of those in `options`, and those that our graph named."""
    cameras, images = _cameras(topics), {}
    names = {topic.name for topic in topics}
    for source, given in options.further_cameras.items():
        wanted = given.image_topic or f"{source}/{OUR_IMAGES}"
        found = _matching(names, wanted) or [
            name for name in cameras if _matching([_without_transport(name)], wanted)
        ]
        if len(found) > 1:
            raise InputError(f"give the camera {source!r} a bag_image_topic: {', '.join(sorted(found))}")
        if found:
            images[source] = found[0]
    unnamed = cameras - {*images.values()}
    for first in () if options.image_topic else map(_without_transport, unnamed):
        if not first.endswith(f"/{OUR_IMAGES}"):
            continue
        pattern = rf"{re.escape(first.removesuffix(OUR_IMAGES))}([a-z][a-z0-9_]*)/{OUR_IMAGES}"
        for name in sorted(unnamed):
            if match := re.fullmatch(pattern, _without_transport(name)):
                images.setdefault(match[1], name)
    further = {}
    for source, image in images.items():
        info = options.further_cameras.get(source, FurtherInput()).info_topic
        further[source] = image, min(_matching(names, info), default=info) if info else _info_beside(image)
    return further


def _cameras(topics: Collection[Topic]) -> set[str]:
    """The image topics, without their copies."""
    names = {topic.name for topic in topics}

    def is_original(name: str) -> bool:
        base = _without_transport(name)
        best = next(base + transport for transport in ("", *TRANSPORTS) if base + transport in names)
        return name == best and not base.endswith(NOT_CAMERAS)

    return {topic.name for topic in _typed(topics, IMAGE_TYPES) if is_original(topic.name)}


def _matching(names: Collection[str], wanted: str) -> list[str]:
    return [name for name in names if name == wanted or name.endswith(f"/{wanted}")]


def _info_beside(image: str) -> str:
    return f"{_without_transport(image).rpartition('/')[0]}/camera_info"


def _typed(topics: Collection[Topic], kinds: tuple[str, ...]) -> list[Topic]:
    return [
        topic
        for topic in topics
        if topic.kind in typestore().types and topic.kind.rpartition("/")[2] in kinds
    ]


def _without_transport(name: str) -> str:
    return name.rpartition("/")[0] if name.endswith(TRANSPORTS) else name


def _choose(
    topics: Collection[Topic],
    kinds: tuple[str, ...],
    role: str,
    name: str | None,
    is_candidate: Callable[[str], bool] = lambda name: True,
) -> Topic | None:
    typed = _typed(topics, kinds)
    if name:
        for topic in typed:
            if topic.name.lstrip("/") == name.lstrip("/"):
                return topic
        raise InputError(f"no {' or '.join(kinds)} messages on {name}; the choices are: {_listed(typed)}")
    candidates = [topic for topic in typed if is_candidate(topic.name)]
    if len(candidates) > 1:
        raise InputError(f"several {role} topics; choose one with --{role}-topic: {_listed(candidates)}")
    return candidates[0] if candidates else None


def _listed(topics: Collection[Topic]) -> str:
    names = sorted(f"{topic.name} ({topic.kind.rpartition('/')[2]})" for topic in topics)
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return (", ".join(names[:MAX_LISTED]) or "none") + more
