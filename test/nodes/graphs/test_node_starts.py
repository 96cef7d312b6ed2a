"""Nodes on a computer where they cannot log, cannot start, or lose their terminal."""

import os
import pwd
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from range_emulators import NoptelEmulator
from ros_support import wait_until

from lbc_pose.nodes.graphs import supervisor
from lbc_pose.nodes.graphs.graph import Graph, GraphOptions
from lbc_pose.nodes.graphs.supervisor import Lives, Supervisor
from lbc_pose.nodes.runtime.environment import log_arguments


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT], ids=["hangup", "quit"])
def test_a_node_runs_without_a_writable_home_and_stops_its_laser(tmp_path, monkeypatch, number):
    (home := tmp_path / "home").touch()  # no folder can be made in it, even by root
    monkeypatch.setenv("HOME", str(home))
    for name in ("ROS_HOME", "ROS_LOG_DIR"):
        monkeypatch.delenv(name, raising=False)
    before = signal.signal(number, signal.SIG_DFL)  # the tests themselves may run under nohup
    graph = Graph(GraphOptions(), {"range_finder": {"port": str(tmp_path / "port")}})
    with NoptelEmulator(tmp_path / "port") as laser, Supervisor(graph) as running:
        signal.signal(number, before)
        [node] = running.children.values()
        wait_until(lambda: laser.streaming or node.poll(), lambda: time.sleep(0.05))
        node.send_signal(number)
        assert node.wait(20) == 0
        wait_until(lambda: not laser.streaming, lambda: time.sleep(0.05))


def test_the_log_folder_is_found_without_the_home_variable(tmp_path, monkeypatch):
    for name in ("HOME", "ROS_HOME", "ROS_LOG_DIR"):
        monkeypatch.setenv(name, "")  # so that it is restored
        monkeypatch.delenv(name)
    monkeypatch.setattr(pwd, "getpwuid", lambda _: SimpleNamespace(pw_dir=str(tmp_path)))
    assert log_arguments() == [] and os.environ.get("ROS_LOG_DIR") == f"{tmp_path}/.ros/log"


def test_a_node_that_always_crashes_stops_the_graph(monkeypatch, capsys):
    start = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: start([sys.executable, "-Sc", "exit(1)"]))
    with Supervisor(Graph(GraphOptions(), {"camera": {}})) as running:
        wait_until(lambda: running.poll() == 1, lambda: time.sleep(0.01))
    said = capsys.readouterr().err
    assert said.count("starting it again") == 4 and "camera died soon after each of 5 starts" in said


@pytest.mark.parametrize(("spare_lives", "one_process"), [(True, False), (True, True), (False, False)])
def test_a_killed_node_is_replaced_by_the_spare_or_else_anew(tmp_path, monkeypatch, spare_lives, one_process):
    monkeypatch.setattr(supervisor, "SPARE_AFTER_S", 0.0)
    graph = Graph(GraphOptions(one_process=one_process), {"range_finder": {"port": str(tmp_path / "port")}})
    with NoptelEmulator(tmp_path / "port") as laser, Supervisor(graph) as running:
        running.poll()
        spare = running.spare
        for process in (*running.children.values(), spare)[: 2 - spare_lives]:
            process.kill()
            process.wait()
        assert running.poll() is None
        [node], next_spare = running.children.values(), running.spare
        assert (node is spare) == spare_lives and next_spare is not spare
        wait_until(lambda: laser.streaming or node.poll(), lambda: time.sleep(0.05))
    assert node.returncode == 0 and next_spare.returncode is not None


def test_a_node_that_has_run_is_never_given_up(monkeypatch):
    lives = Lives("camera")
    with monkeypatch.context() as patch:
        patch.setattr(supervisor, "PROVEN_S", 0.0)
        assert not lives.lose_one()
    assert not any(lives.lose_one() for _ in range(20))
