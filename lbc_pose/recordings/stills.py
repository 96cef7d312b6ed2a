"""A folder of images with no table of their stamps."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from itertools import pairwise
from pathlib import Path

from PIL import ExifTags, Image

from lbc_pose.errors import InputError
from lbc_pose.formats.images import read_image
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.footage import Footage
from lbc_pose.recordings.recording import RecordingOptions, Stored, StoredFrame
from lbc_pose.recordings.sequence import CAMERA, FRAMES, find_file

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".pnm")
# Seconds since the epoch have ten digits. Milli-, micro- and nanoseconds have three, six and nine more.
STAMP_IN_NAME = re.compile(r"(?<!\d)([12]\d{9})(?:[._](\d{1,9})|((?:\d{3}){0,3}))$")


def stills_in(folder: Path) -> list[Path]:
    """In the order of their names, with 9 before 10."""
    paths = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and path.name[0] != ".")
    return sorted(
        paths, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), path.name.lower())
    )


class StillsRecording(Footage):
    def __init__(self, folder: Path, options: RecordingOptions) -> None:
        super().__init__(folder, options, find_file(folder, CAMERA))
        paths = stills_in(folder)
        named = [stamp for path in paths if (stamp := _named_stamp(path))]
        if self._period_ns:
            stamps = [round(index * self._period_ns) for index in range(len(paths))]
            numbers = [int(found[-1]) for path in paths if (found := re.findall(r"\d+", path.stem))]
            if not named and len({b - a for a, b in pairwise(numbers)}) > 1:
                self.notes.append("the stills are not evenly numbered, yet --frame-rate spaces them evenly")
        else:
            stamps = named if len(named) == len(paths) else [_exif_stamp(path) for path in paths]
        if len(set(stamps)) < len(stamps):
            raise InputError(f"{folder}: several stills have the same time: give --frame-rate")
        if stamps is not named or options.start_time_ns is not None:  # EXIF's time zone is unknown
            shift_ns = self._start_ns - min(stamps)
            stamps = [stamp + shift_ns for stamp in stamps]
        self._frames, self.frame_count = sorted(zip(stamps, paths, strict=True)), len(paths)

    def _stored(self) -> Iterator[Stored]:
        for stamp_ns, path in self._frames:
            yield StoredFrame(stamp_ns, self.camera, str(path), partial(read_image, path))


def _named_stamp(path: Path) -> int | None:
    found = STAMP_IN_NAME.search(path.stem)
    return int(found[1] + (found[2] or found[3]).ljust(9, "0")) if found else None


def _exif_stamp(path: Path) -> int:
    try:
        with Image.open(path) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        taken = datetime.strptime(tags[ExifTags.Base.DateTimeOriginal], "%Y:%m:%d %H:%M:%S").replace(
            tzinfo=UTC
        )
        fraction = Decimal("0." + tags[ExifTags.Base.SubsecTimeOriginal].strip("\0 "))
    except (OSError, KeyError, ValueError, ArithmeticError, Image.DecompressionBombError):
        raise InputError(
            f"{path}: neither its name nor its EXIF tells its time to a part of a second: "
            f"give --frame-rate, or list the stills in a {FRAMES}"
        ) from None
    return round((int(taken.timestamp()) + fraction) * NS_PER_S)
