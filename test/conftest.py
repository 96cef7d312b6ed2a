import os
from pathlib import Path

import pytest

from lbc_pose.ship.model import Ship

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # as Humble always does


@pytest.fixture(scope="session")
def ship():
    return Ship.load()


@pytest.fixture(scope="session")
def outside_data():
    if "LBC_POSE_DATA" not in os.environ:
        pytest.skip("set LBC_POSE_DATA to the folder of outside test data")
    return Path(os.environ["LBC_POSE_DATA"])
