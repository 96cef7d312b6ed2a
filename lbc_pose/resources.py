"""Finds the bundled `models/`, `config/` and `launch/` folders."""

from pathlib import Path

from lbc_pose.errors import InputError


def share_directory() -> Path:
    """The checkout's root, or `share/lbc_pose` of the prefix that pip or colcon installed into."""
    package = Path(__file__).resolve().parent
    for candidate in (package.parent, *(prefix / "share" / "lbc_pose" for prefix in package.parents)):
        if (candidate / "models" / "demo_ship" / "ship.yaml").is_file():
            return candidate
    raise InputError(f"the bundled ship is missing from the installation at {package}")


def bundled_ship(name: str = "demo_ship") -> Path:
    return share_directory() / "models" / name
