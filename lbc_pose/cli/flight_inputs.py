"""The options that say where a recorded flight's measurements are."""

import argparse
from datetime import UTC, datetime
from pathlib import Path

from lbc_pose.errors import InputError
from lbc_pose.formats.tables import parse_stamp
from lbc_pose.recordings.recording import BODY_FRAME

INPUT_HELP = "a bag, a sequence folder, a video or a folder of stills"
TIME_HELP = "seconds since the epoch, or a time like 2026-05-04T09:30:12.5Z"


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Each is named as its field of `RecordingOptions`."""
    inputs = parser.add_argument_group("instead of what the recording holds")
    inputs.add_argument("--camera", type=Path, help="a ROS, OpenCV or Kalibr calibration file")
    inputs.add_argument("--laser", type=Path, help="a laser.yaml")
    inputs.add_argument("--truth", type=Path, help="a TUM file")
    inputs.add_argument("--no-laser", dest="use_laser", action="store_false", help="leave out the ranges")
    inputs.add_argument("--no-imu", dest="use_imu", action="store_false", help="leave out the IMU")
    inputs.add_argument(
        "--no-further-cameras", dest="use_further_cameras", action="store_false", help="use the first alone"
    )
    topics = parser.add_argument_group("where a bag offers a choice")
    for role in ("image", "info", "range", "imu", "truth"):
        topics.add_argument(f"--{role}-topic", metavar="TOPIC")
    topics.add_argument(
        "--body-frame", metavar="FRAME", help=f"the aircraft's in /tf_static (default: {BODY_FRAME})"
    )
    footage = parser.add_argument_group("for a video or stills")
    footage.add_argument("--frame-rate", type=float, metavar="HZ", help="in place of their own times")
    footage.add_argument(
        "--start-time",
        dest="start_time_ns",
        type=_time_ns,
        metavar="TIME",
        help=f"of the first frame: {TIME_HELP}",
    )
    log = parser.add_argument_group("an autopilot's log, for the IMU and the range finder")
    log.add_argument("--log", type=Path, help="a MAVLink tlog, an ArduPilot DataFlash log or a PX4 ULog")
    log.add_argument(
        "--time-offset",
        type=float,
        metavar="SECONDS",
        help="from the log's first IMU sample to the first frame (default: found by the gyro)",
    )
    log.add_argument("--range-id", type=int, metavar="N", help="where it holds several range finders")
    log.add_argument("--log-system", type=int, metavar="ID", help="where a tlog holds several vehicles")


def _time_ns(text: str) -> int:
    try:
        if ":" not in text:
            return parse_stamp(text)
        moment = datetime.fromisoformat(text)
        return parse_stamp(str(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))
    except (InputError, ValueError):
        raise argparse.ArgumentTypeError(f"give {TIME_HELP}") from None
