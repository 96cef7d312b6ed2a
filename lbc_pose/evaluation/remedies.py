"""What each cause of an invalid pose means to the people who fly, and what they can do about it."""

from typing import NamedTuple

from lbc_pose.estimation.states import Cause


class Advice(NamedTuple):
    title: str
    remedy: str


ADVICE: dict[str, Advice] = {
    Cause.INPUT: Advice(
        "Unusable frames", "Check the recording, and that the calibration is for this image size and crop."
    ),
    Cause.STAMP: Advice(
        "Bad stamps", "Stamp each frame at its exposure, on a clock that nothing steps during the flight."
    ),
    Cause.FROZEN: Advice("Frozen picture", "Check the camera's driver, its cable and any video link."),
    Cause.SILENT: Advice(
        "No frames",
        "Check the camera's power and cable, and the computer's load. If a note says that the recorder "
        "dropped them, the flight itself may have had them.",
    ),
    Cause.NO_SHIP: Advice(
        "Ship not seen",
        "If the ship is out of view or tiny, change the path, mounting or lens: 'lbc-pose ship coverage' "
        "shows where it can be seen. If it is plain to see, check focus and exposure, then retrain.",
    ),
    Cause.OBSCURED: Advice(
        "Edges hidden or blurred",
        "Look for rotor, gear, spray or glare in the picture. If it is blurred, shorten the exposure or "
        "damp the mount.",
    ),
    Cause.DETECTOR: Advice(
        "Waiting for the networks",
        "If the networks take more than a moment, give them more threads or a free core.",
    ),
    Cause.IDENTITY: Advice(
        "Ship not confirmed",
        "If confirming takes over a second, keep more of the ship in view, or train its networks for this "
        "bearing and height. Check that the ship folder is this ship's.",
    ),
    Cause.LASER_WAIT: Advice(
        "Waiting for the laser", "If the laser takes more than a moment, check its rate and its max_range."
    ),
    Cause.LASER_SILENT: Advice(
        "Laser silent", "Check the laser's power, its port, and the clock of its stamps."
    ),
    Cause.LASER_BLIND: Advice(
        "No laser return", "Clean the laser's window, and check its max_range and calibration."
    ),
    Cause.LASER_DISAGREES: Advice(
        "Laser and camera disagree",
        "Calibrate the lens and the laser again, and check the mesh's scale. Do not land on it until then.",
    ),
    Cause.CAMERAS: Advice("Cameras disagree", "Check each camera's mounting, calibration and time_offset."),
    Cause.JUMP: Advice(
        "Pose jumped", "Check the frames' stamps. If the aircraft did move so, raise acceleration_sigma."
    ),
    Cause.PROTECTION: Advice(
        "Too uncertain",
        "Show the camera more of the ship, and larger. A better calibration or mesh lowers the levels too.",
    ),
}
UNKNOWN = Advice("Cause not recorded", "Replay the flight with this release.")


def advice_for(cause: str) -> Advice:
    return ADVICE.get(cause, UNKNOWN)
