"""What the recorder's files say of the aircraft, in an MCAP metadata record ahead of the messages."""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from mcap.records import Metadata
from mcap.stream_reader import StreamReader

from lbc_pose.errors import InputError
from lbc_pose.files import MAX_YAML_BYTES
from lbc_pose.formats.calibration import laser_from, laser_values
from lbc_pose.formats.mounting import FurtherMounting
from lbc_pose.measurements import Laser
from lbc_pose.recordings.recording import FurtherInput, check_camera_name
from lbc_pose.settings import checked_values, limits_of, make_settings, setting

RECORD_NAME, FORMAT_VERSION = "lbc_pose", "1"


@dataclass(frozen=True)
class RecordedCamera(FurtherMounting):
    image_topic: str = setting("", "Its images, as they are named in the file")
    info_topic: str = setting("", "Its CameraInfo")


@dataclass(frozen=True)
class FlightSetup:
    """Time offsets are those that the recorded stamps still lack."""

    ship_name: str
    ship_fingerprint: str
    laser: Laser | None
    cameras: dict[str, RecordedCamera]  # by `Frame.source`
    configuration: dict[str, dict[str, Any]]  # as given to each node

    @property
    def further_inputs(self) -> dict[str, FurtherInput]:
        cameras = self.cameras.items()
        return {source: FurtherInput(each.image_topic, each.info_topic) for source, each in cameras if source}

    def source_on(self, topic: str) -> str | None:
        return next((source for source, each in self.cameras.items() if each.image_topic == topic), None)

    def numbers_for(self, node: str, kind: type) -> dict[str, Any]:
        """That node's settings of `kind`. Never text: a file must not choose what is opened."""
        given = self.configuration.get(node, {})
        names = (name for name in limits_of(kind) if isinstance(getattr(kind, name), int | float))
        try:
            return checked_values(kind, {name: given[name] for name in names if name in given})
        except InputError as error:
            raise InputError(f"the recorded configuration of {node}: {error}") from error

    def metadata(self) -> dict[str, str]:
        return {
            "format_version": FORMAT_VERSION,
            "ship_name": self.ship_name,
            "ship_fingerprint": self.ship_fingerprint,
            "laser": json.dumps(self.laser and laser_values(self.laser)),
            "cameras": json.dumps({source: vars(camera) for source, camera in self.cameras.items()}),
            "configuration": json.dumps(self.configuration),
        }


def read_setup(path: Path) -> FlightSetup | None:
    """Of one of the recorder's files, or of a folder that holds just one. None for any other recording."""
    files = [*path.glob("*.mcap")] if path.is_dir() else [path]
    metadata = _leading_metadata(files[0]) if len(files) == 1 else None
    if metadata is None:
        return None
    if (version := metadata.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{path}: format_version {version!r} is unknown; this release reads {FORMAT_VERSION}"
        )
    try:
        laser, cameras, nodes = (json.loads(metadata[key]) for key in ("laser", "cameras", "configuration"))
        for source in filter(None, cameras):
            check_camera_name(source)
        return FlightSetup(
            metadata["ship_name"],
            metadata["ship_fingerprint"],
            None if laser is None else laser_from(laser, "laser"),
            {source: make_settings(RecordedCamera, values) for source, values in cameras.items()},
            {node: {**values} for node, values in nodes.items()},
        )
    except (InputError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its recorded configuration is damaged: {error}") from error


def _leading_metadata(path: Path) -> dict[str, str] | None:
    try:
        with path.open("rb") as file:
            records = StreamReader(file, emit_chunks=True, record_size_limit=MAX_YAML_BYTES).records
            _, record = islice(records, 2)
    except Exception:  # whoever reads the messages says what is wrong with the file
        return None
    return record.metadata if isinstance(record, Metadata) and record.name == RECORD_NAME else None
