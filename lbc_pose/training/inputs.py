"""The user's own pictures: backgrounds, and images of the ship with known poses."""

from pathlib import Path

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.images import decode_image, read_image_bytes
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.recordings.reader import open_recording

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp")
MAX_PHOTOS, MAX_REAL_FRAMES = 2000, 300
PHOTO_SIDE = 480


def read_backgrounds(folder: Path) -> list[np.ndarray]:
    """Small 8-bit BGR copies of every photo in and below `folder`."""
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in PHOTO_SUFFIXES)
    if not 0 < len(paths) <= MAX_PHOTOS:
        raise InputError(
            f"{folder}: expected 1 to {MAX_PHOTOS} photos ({', '.join(PHOTO_SUFFIXES)}), found {len(paths)}"
        )
    photos = []
    for path in paths:
        try:
            photo = decode_image(read_image_bytes(path))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        photo = cv2.resize(np.atleast_3d(photo), (PHOTO_SIDE, PHOTO_SIDE), interpolation=cv2.INTER_AREA)
        photo = cv2.convertScaleAbs(photo, alpha=255 / max(float(photo.max()), 1.0))
        photos.append(photo if photo.ndim == 3 else cv2.cvtColor(photo, cv2.COLOR_GRAY2BGR))
    return photos


def read_posed_frames(path: Path) -> list[tuple[Frame, Pose]]:
    """Frames spread evenly over a recording that has truth."""
    recording, posed = open_recording(path), []
    stride = recording.frame_count // MAX_REAL_FRAMES + 1
    frames = (measurement for measurement in recording.measurements() if isinstance(measurement, Frame))
    for index, frame in enumerate(frames):
        if index % stride == 0 and (pose := recording.truth(frame.stamp_ns)):
            posed.append((frame, pose))
    if not posed:
        raise InputError(f"{path}: no frame has a true pose; add truth.tum")
    return posed
