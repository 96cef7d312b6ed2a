"""Finds a bag's topics by their types."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from lbc_pose.errors import InputError
from lbc_pose.recordings.bag_files import Topic
from lbc_pose.recordings.bag_storage import typestore
from lbc_pose.recordings.recording import RecordingOptions

MAX_LISTED = 12
NOT_CAMERAS = ("overlay", "detector/image", "compressedDepth")  # the first two are our own graph's
TRANSPORTS = ("/compressed", "/ffmpeg", "/foxglove")  # image_transport's copies of a topic, the best first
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

    def is_original(name: str) -> bool:
        base = _without_transport(name)
        best = next(base + transport for transport in ("", *TRANSPORTS) if base + transport in names)
        return name == best and not base.endswith(NOT_CAMERAS)

    image = _choose(topics, IMAGE_TYPES, "image", options.image_topic, is_original)
    if image is None:
        raise InputError(f"the bag has no images; its topics are: {_listed(topics)}")
    info = None
    if not options.camera:
        beside_image = f"{_without_transport(image.name).rpartition('/')[0]}/camera_info"
        info_name = options.info_topic or (beside_image if beside_image in names else None)
        info = _choose(topics, ("CameraInfo",), "info", info_name)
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


def _without_transport(name: str) -> str:
    return name.rpartition("/")[0] if name.endswith(TRANSPORTS) else name


def _choose(
    topics: Collection[Topic],
    kinds: tuple[str, ...],
    role: str,
    name: str | None,
    is_candidate: Callable[[str], bool] = lambda name: True,
) -> Topic | None:
    typed = [
        topic
        for topic in topics
        if topic.kind in typestore().types and topic.kind.rpartition("/")[2] in kinds
    ]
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
