"""What the nodes are told of an aircraft with several cameras."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.estimation.sensors.rig import FIRST, laser_seen_from
from lbc_pose.formats.mounting import FurtherMounting
from lbc_pose.measurements import Laser
from lbc_pose.recordings.recording import FurtherInput
from lbc_pose.settings import limits_of, make_settings, setting


@dataclass(frozen=True)
class RigCamera(FurtherMounting):
    camera_frame: str = setting("", "Frame of its images; empty for NAME_optical_frame")
    image_topic: str = setting("", "Another driver's image topic, in place of a camera node")
    info_topic: str = setting("", "That driver's CameraInfo, if it is not camera_info beside the images")
    bag_image_topic: str = setting("", "Its image topic in a bag, if that is not the live one")


@dataclass(frozen=True)
class RigSettings:
    rig: str = setting("", "All the cameras, as JSON; the graphs make it from further_cameras")
    source: str = setting("", "The further camera that this node serves; empty for the first")

    @property
    def rig_cameras(self) -> dict[str, RigCamera]:
        """By `Frame.source`. Empty for a lone camera."""
        return self._parsed()[0] if self.rig else {}

    @property
    def further(self) -> dict[str, RigCamera]:
        return {source: camera for source, camera in self.rig_cameras.items() if source != FIRST}

    def laser_of_source(self, laser: Laser | None) -> Laser | None:
        """`laser` is in the first camera's frame."""
        if not (laser and self.source):
            return laser
        cameras, sigma_deg = self._parsed()
        return laser_seen_from(
            laser, cameras[self.source].mounting.inverse() @ cameras[FIRST].mounting, sigma_deg
        )

    def _parsed(self) -> tuple[dict[str, RigCamera], float]:
        try:
            content = json.loads(self.rig)
            cameras = {name: make_settings(RigCamera, values) for name, values in content["cameras"].items()}
            if {FIRST, self.source} <= cameras.keys():
                return cameras, float(content["mounting_sigma_deg"])
        except (AttributeError, KeyError, TypeError, ValueError):
            pass
        raise InputError("'rig' does not describe this camera: start several cameras as a graph")


def rig_text(cameras: Mapping[str, Mapping[str, Any]], mounting_sigma_deg: float) -> str:
    """The value of `rig`. Other settings among a camera's values are left out."""
    told = {
        source: {name: values[name] for name in limits_of(RigCamera) if name in values}
        for source, values in cameras.items()
    }
    return json.dumps({"cameras": told, "mounting_sigma_deg": mounting_sigma_deg})


def further_inputs(cameras: Mapping[str, Mapping[str, Any]]) -> dict[str, FurtherInput]:
    """Where a recording holds the cameras that have these `RigCamera` values."""
    return {
        source: FurtherInput(
            values.get("bag_image_topic") or values.get("image_topic", ""),
            values.get("info_topic", ""),
            values.get("time_offset"),
        )
        for source, values in cameras.items()
    }
