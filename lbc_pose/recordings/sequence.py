"""Sequence folders: one image file a frame, with CSV and YAML files beside them."""

import sys
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.files import atomic_path, drop_unfinished_line
from lbc_pose.formats.calibration import read_camera, read_laser, write_camera, write_laser
from lbc_pose.formats.images import read_image
from lbc_pose.formats.mounting import read_mounting, write_mounting
from lbc_pose.formats.tables import format_stamp, read_table
from lbc_pose.formats.trajectory import read_tum, tum_line
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import quaternion_of
from lbc_pose.measurements import Frame, Laser, Measurement, RangeReading
from lbc_pose.recordings.output import Output
from lbc_pose.recordings.readings import MakeReading, SensorTable, imu_sample, range_reading, with_readings
from lbc_pose.recordings.recording import Recording, RecordingOptions, Stored, StoredFrame, check_camera_name

CAMERA, LASER, TRUTH = "camera.yaml", "laser.yaml", "truth.tum"
MOUNTING, FURTHER = "mounting.yaml", "cameras"  # the second holds a folder for each further camera
FRAMES, RANGES, IMU = "frames.csv", "ranges.csv", "imu.csv"
COLUMNS: dict[str, dict[str, type]] = {
    FRAMES: {"stamp": int, "file": str},
    RANGES: {"stamp": int, "range": float},
    IMU: {"stamp": int, **dict.fromkeys(("wx", "wy", "wz", "ax", "ay", "az", "qx", "qy", "qz", "qw"), float)},
}
# Sensor noise barely compresses, and inflating it would be most of a replay's time. 19 and 8 are
# IMWRITE_PNG_FILTER and its NONE, which older OpenCV releases do not name.
UNCOMPRESSED_PNG = (cv2.IMWRITE_PNG_COMPRESSION, 0, 19, 8)


def find_file(folder: Path, name: str) -> Path | None:
    """In any letter case, as on the file systems that such folders come from."""
    return min((path for path in folder.iterdir() if path.name.lower() == name), default=None)


class SequenceRecording(Recording):
    def __init__(self, folder: Path, options: RecordingOptions, is_further: bool = False) -> None:
        super().__init__()
        self._folder = folder
        self._frames_path = find_file(folder, FRAMES) or folder / FRAMES
        self.camera = read_camera(options.camera or find_file(folder, CAMERA) or folder / CAMERA)
        self.frame_count = sum(1 for _ in read_table(self._frames_path, COLUMNS[FRAMES]))
        if not (self.frame_count or is_further):
            raise InputError(f"{self._frames_path}: lists no frames")
        self._sensors: list[SensorTable] = []
        if options.use_laser and (path := find_file(folder, RANGES)):
            laser_path = options.laser or find_file(folder, LASER)
            self.laser = read_laser(laser_path) if laser_path else Laser()
            self._sensors.append(_read_sensor(path, COLUMNS[RANGES], range_reading, self._range_shift_ns()))
            if not laser_path:
                self.notes.append(f"there is no {LASER}: the beam is taken to lie on the optical axis")
        if options.use_imu and (path := find_file(folder, IMU)):
            self._sensors.append(_read_sensor(path, COLUMNS[IMU], imu_sample))
        if path := options.truth or find_file(folder, TRUTH):
            self._truth = read_tum(path)
        self.mounting_file = str(folder / MOUNTING)
        if path := find_file(folder, MOUNTING):
            stated = read_mounting(path)
            self.mounting, self.time_offset = stated.mounting, stated.time_offset
            if self.time_offset and not is_further and folder.resolve().parent.name.lower() != FURTHER:
                raise InputError(
                    f"{path}: the first camera has no time_offset, as the others follow its clock"
                )

    def open_further(self, options: RecordingOptions) -> dict[str, Recording]:
        parent, further = find_file(self._folder, FURTHER), dict[str, Recording]()
        for folder in sorted(parent.iterdir()) if parent and parent.is_dir() else ():
            if not (folder.is_dir() and find_file(folder, FRAMES)):
                continue
            try:
                check_camera_name(source := folder.name.lower())
            except InputError as error:
                raise InputError(f"{folder}: {error}") from error
            recording = SequenceRecording(folder, RecordingOptions(use_laser=False, use_imu=False), True)
            if recording.frame_count:
                further[source] = recording
            else:
                self.notes.append(f"{folder / FRAMES} lists no frames")
        for sensor in self._sensors if further else ():
            sensor.backlog = sys.maxsize  # the other cameras go on through a gap in ours
        return further

    def _stored(self) -> Iterator[Stored]:
        return with_readings(self._frames(), self._sensors)

    def _frames(self) -> Iterator[StoredFrame]:
        for stamp_ns, name in read_table(self._frames_path, COLUMNS[FRAMES]):
            path = self._folder / name.replace("\\", "/")
            yield StoredFrame(stamp_ns, self.camera, str(path), partial(read_image, path))


class SequenceWriter(Output):
    """Every row is flushed and follows its image, so an interrupted run leaves a shorter, valid sequence.

    With `resume`, rows are added to what the folder holds; `frame_count` says how far that got.
    `mountings` are body_from_camera by `Frame.source`; each further camera needs one.
    """

    def __init__(
        self,
        folder: Path,
        camera: Camera,
        laser: Laser | None,
        resume: bool = False,
        compress: bool = False,
        mountings: Mapping[str, Pose] | None = None,
    ) -> None:
        taken = [
            name
            for name in (CAMERA, LASER, TRUTH, "images", *COLUMNS, MOUNTING, FURTHER)
            if (folder / name).exists()
        ]
        if taken and not resume:
            raise InputError(f"{folder / taken[0]} exists already: choose a new folder")
        self._folder, self._camera = folder, camera
        self._png_options = () if compress else UNCOMPRESSED_PNG
        self._files: dict[str, TextIO] = {}
        self._mountings, self._further = mountings or {}, dict[str, SequenceWriter]()
        super().__init__()
        for name in set(taken) & {TRUTH, *COLUMNS}:
            drop_unfinished_line(folder / name)
        write_camera(folder / CAMERA, camera)
        if laser is not None:
            write_laser(folder / LASER, laser)
        if "" in self._mountings:
            write_mounting(folder / MOUNTING, self._mountings[""])
        self._append(FRAMES, "")
        self.frame_count = sum(1 for _ in read_table(folder / FRAMES, COLUMNS[FRAMES]))

    def add(self, measurement: Measurement) -> None:
        if isinstance(measurement, Frame) and measurement.source:
            self._writer_of(measurement).add(replace(measurement, source=""))
            return
        if isinstance(measurement, Frame):
            table, cells = FRAMES, [self._write_image(measurement)]
        elif isinstance(measurement, RangeReading):
            table, cells = RANGES, [repr(float(measurement.range))]
        else:
            attitude = measurement.world_from_body
            quaternion = np.full(4, np.nan) if attitude is None else quaternion_of(attitude)
            values = np.concatenate((measurement.angular_velocity, measurement.specific_force, quaternion))
            table, cells = IMU, [f"{value:.9g}" for value in values]
        self._append(table, ",".join([format_stamp(measurement.stamp_ns), *cells]) + "\n")

    def add_truth(self, stamp_ns: int, pose: Pose) -> None:
        self._append(TRUTH, tum_line(stamp_ns, pose))

    def _writer_of(self, frame: Frame) -> "SequenceWriter":
        if (source := frame.source) not in self._further:
            folder, mountings = self._folder / FURTHER / source, {"": self._mountings[source]}
            writer = SequenceWriter(folder, frame.camera, None, True, not self._png_options, mountings)
            self._further[source] = self._stack.enter_context(writer)
        return self._further[source]

    def _write_image(self, frame: Frame) -> str:
        if frame.camera != self._camera:
            raise InputError("the calibration changed, and a sequence folder holds only one")
        name = f"images/{self.frame_count:06d}.png"
        with atomic_path(self._folder / name) as scratch:
            scratch.write_bytes(cv2.imencode(".png", frame.image, self._png_options)[1].data)
        self.frame_count += 1
        return name

    def _append(self, name: str, line: str) -> None:
        if name not in self._files:
            self._files[name] = self._stack.enter_context((self._folder / name).open("a", encoding="utf-8"))
            if name in COLUMNS and not self._files[name].tell():
                line = ",".join(COLUMNS[name]) + "\n" + line
        self._files[name].write(line)
        self._files[name].flush()


def _read_sensor(path: Path, columns: dict[str, type], make: MakeReading, shift_ns: int = 0) -> SensorTable:
    stamps, values = array("q"), array("d")
    for stamp_ns, *numbers in read_table(path, columns):
        try:
            make(stamp_ns, np.array(numbers))
        except InputError as error:
            raise InputError(f"{path}, stamp {format_stamp(stamp_ns)}: {error}") from error
        stamps.append(stamp_ns + shift_ns)
        values.extend(numbers)
    return SensorTable(np.asarray(stamps), np.reshape(values, (len(stamps), len(columns) - 1)), make)
