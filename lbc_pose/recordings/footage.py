"""Videos and folders of stills: frames alone, whose calibration comes from elsewhere."""

from pathlib import Path

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_camera
from lbc_pose.formats.trajectory import read_tum
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.recording import Recording, RecordingOptions

FRAME_RATES = (0.01, 1000.0)


class Footage(Recording):
    def __init__(self, path: Path, options: RecordingOptions, own_calibration: Path | None = None) -> None:
        super().__init__()
        if not (calibration := options.camera or own_calibration):
            raise InputError(f"{path} holds no calibration: give one with --camera")
        if options.frame_rate is not None and not FRAME_RATES[0] <= options.frame_rate <= FRAME_RATES[1]:
            raise InputError(f"--frame-rate must be from {FRAME_RATES[0]:g} to {FRAME_RATES[1]:g}")
        self.camera, self._path = read_camera(calibration), path
        self._start_ns = options.start_time_ns or 0
        self._period_ns = NS_PER_S / options.frame_rate if options.frame_rate else None
        if options.truth:
            self._truth = read_tum(options.truth)
