import os
import subprocess
import sys

import pytest

WATCHER = """
import importlib, os, sys

def report(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(report)
importlib.import_module(sys.argv[1])
"""


@pytest.mark.parametrize("module", ["perception.network", "estimation.estimator", "cli.replay"])
def test_telemetry_is_off_by_the_time_onnxruntime_loads(module):
    """The watcher ends the process before the library itself starts."""
    command = [sys.executable, "-c", WATCHER, f"lbc_pose.{module}"]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.run(command, env=environment, capture_output=True, text=True).stdout == "1\n"
