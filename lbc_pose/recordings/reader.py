"""Opens a recording of any kind."""

from dataclasses import replace
from pathlib import Path

from lbc_pose.errors import InputError
from lbc_pose.recordings.footage import Footage
from lbc_pose.recordings.recording import LOG_SUFFIXES, Recording, RecordingOptions
from lbc_pose.recordings.rig import RigRecording
from lbc_pose.recordings.sequence import CAMERA, FRAMES, SequenceRecording, find_file
from lbc_pose.recordings.stills import StillsRecording, stills_in
from lbc_pose.recordings.video import SUFFIXES, VideoRecording


def open_recording(path: Path, options: RecordingOptions | None = None) -> Recording:
    """`path` is a sequence folder, a bag folder, one bag file, a video or a folder of stills."""
    options = options or RecordingOptions()
    if not options.log and (options.use_imu or options.use_laser):
        options = replace(options, log=_log_beside(path))
    if not options.log:
        for name in ("time_offset", "log_system", "range_id"):
            if getattr(options, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} needs --log")
        return _cameras(path, options)

    from lbc_pose.recordings.logs.joined import LoggedRecording  # pymavlink is slow to import

    return LoggedRecording(_cameras(path, options), options.log, options)


def _log_beside(path: Path) -> Path | None:
    """One with a video's name, so that each of several videos can have its own. Any program writes .log."""
    if not (path.is_file() and path.suffix.lower() in SUFFIXES):
        return None
    logs = (find_file(path.parent, path.stem.lower() + suffix) for suffix in LOG_SUFFIXES if suffix != ".log")
    return next(filter(None, logs), None)


def _cameras(path: Path, options: RecordingOptions) -> Recording:
    first = _first_camera(path, options)
    if not isinstance(first, Footage):
        if options.frame_rate is not None or (options.start_time_ns is not None and not options.log):
            raise InputError(
                f"{path} has its own stamps: --frame-rate and --start-time are for videos and stills"
            )
    elif options.laser and options.use_laser and not options.log:
        first.notes.append("--laser is not used, as there are no ranges without --log")
    if not options.use_further_cameras:
        return first
    further = first.open_further(options)
    for source, given in options.further_cameras.items():
        if source not in further:
            first.notes.append(f"the recording holds no frames of the camera {source!r}")
        elif given.time_offset is not None:
            further[source].time_offset = given.time_offset
    return RigRecording(first, further) if further else first


def _first_camera(path: Path, options: RecordingOptions) -> Recording:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.name.lower() == FRAMES or path.name == "metadata.yaml":
        path = path.parent
    if path.is_file() and path.suffix.lower() in SUFFIXES:
        return VideoRecording(path, options)
    if path.is_dir() and find_file(path, FRAMES):
        return SequenceRecording(path, options)

    from lbc_pose.recordings.bags.bag import BagRecording  # rosbags is slow to import
    from lbc_pose.recordings.bags.storage import is_bag

    if is_bag(path):
        return BagRecording(path, options)
    if path.is_dir() and stills_in(path):
        return StillsRecording(path, options)
    if path.suffix.lower() in LOG_SUFFIXES:
        raise InputError(f"{path}: a log holds no frames: give the video, and this file with --log")
    if path.is_dir() and find_file(path, CAMERA):
        raise InputError(f"{path / FRAMES}: no such file")
    raise InputError(
        f"{path}: neither a sequence folder (with {FRAMES}) nor a bag (.mcap, .db3 or .bag), "
        "a video or a folder of stills"
    )
