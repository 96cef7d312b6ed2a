"""The recorder's settings, apart so that reading them imports no bag library."""

from dataclasses import dataclass
from pathlib import Path

from lbc_pose.settings import setting


@dataclass(frozen=True)
class RecorderSettings:
    record: Path | None = setting(None, "Folder that gets a new MCAP file for each flight; empty for none")
    record_on_arming: bool = setting(False, "Record only while the autopilot is armed, a file each time")
    record_images: str = setting(
        "png", "How images are stored; only jpeg loses anything", choices=("png", "raw", "jpeg")
    )
    record_reserve_mb: int = setting(200, "Free megabytes at which recording stops", 10, 10**9)
