"""Opens a recording of either kind."""

from pathlib import Path

from lbc_pose.errors import InputError
from lbc_pose.recordings.recording import Recording, RecordingOptions
from lbc_pose.recordings.rig import RigRecording
from lbc_pose.recordings.sequence import CAMERA, FRAMES, SequenceRecording, find_file


def open_recording(path: Path, options: RecordingOptions | None = None) -> Recording:
    """`path` is a sequence folder, a bag folder, or one bag file."""
    options = options or RecordingOptions()
    first = _first_camera(path, options)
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
    if path.is_dir() and find_file(path, FRAMES):
        return SequenceRecording(path, options)

    from lbc_pose.recordings.bag import BagRecording  # rosbags is slow to import
    from lbc_pose.recordings.bag_storage import is_bag

    if is_bag(path):
        return BagRecording(path, options)
    if path.is_dir() and find_file(path, CAMERA):
        raise InputError(f"{path / FRAMES}: no such file")
    raise InputError(f"{path}: neither a sequence folder (with {FRAMES}) nor a bag (.mcap, .db3 or .bag)")
