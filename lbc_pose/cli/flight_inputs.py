"""The options that say where a recorded flight's measurements are."""

import argparse
from pathlib import Path

from lbc_pose.recordings.recording import BODY_FRAME

INPUT_HELP = "a sequence folder, a bag folder or one bag file"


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
