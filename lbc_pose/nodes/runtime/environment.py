"""How every node's process is set up: discovery range, DDS profile, logs, threads, allocator and lifetime."""

import ctypes
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from lbc_pose.resources import share_directory

EXIT_BAD_INPUT = 2  # starting the node again would not help
WATCH_PERIOD_S = 0.05
LAUNCHER = "LBC_POSE_LAUNCHER"  # the process id of what started the graph
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def node_environment(network: bool = False) -> dict[str, str]:
    """Discovery follows `network` alone, as sourcing ROS opens it. The user's other variables are kept."""
    defaults = {
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(share_directory() / "config" / "fastdds_large_images.xml"),
        "OPENBLAS_NUM_THREADS": "1",  # the matrices are tiny, and idle workers spin
    }
    environment = {name: os.environ.get(name, value) for name, value in defaults.items()}
    if os.environ.get("ROS_DISTRO") == "humble":
        return {**environment, "ROS_LOCALHOST_ONLY": "0" if network else "1"}
    return {**environment, "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET" if network else "LOCALHOST"}


def prepare_process() -> None:
    """Call before ROS starts. Variables that are already set stay."""
    for name, value in node_environment().items():
        os.environ.setdefault(name, value)
    keep_freed_memory()


def log_arguments() -> list[str]:
    """ROS does not start without its log folder. Where that is read-only, the console and /rosout must do."""
    ros_home = os.environ.get("ROS_HOME") or "~/.ros"
    try:
        folder = Path(os.environ.get("ROS_LOG_DIR") or f"{ros_home}/log").expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # the second for a user without a home
        return ["--ros-args", "--disable-external-lib-logs"]
    os.environ["ROS_LOG_DIR"] = str(folder)  # ROS finds "~" only through HOME, which a service may lack
    return []


def _is_running(process_id: int) -> bool:
    """A killed process stays listed, as a zombie, until its own parent notices."""
    with suppress(OSError):
        return Path(f"/proc/{process_id}/stat").read_bytes().rpartition(b")")[2].split()[0] not in b"ZX"
    return False


def end_with_launcher() -> None:
    """A launcher that is killed cannot stop its nodes, which would go on steering the aircraft.

    Its terminal's signals stop a node in order too, so that the laser is told to stop.
    """

    def stop(*_: object) -> None:
        os.kill(os.getpid(), signal.SIGTERM)

    def watch(process_id: int) -> None:
        while _is_running(process_id):  # not every Python has pidfd_open
            time.sleep(WATCH_PERIOD_S)
        stop()

    for number in (signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) != signal.SIG_IGN:  # as `nohup` leaves it
            signal.signal(number, stop)
    if LAUNCHER in os.environ:
        threading.Thread(target=watch, args=[int(os.environ[LAUNCHER])], daemon=True).start()


def lower_own_session(nice: int) -> None:
    """Linux may share the processor between sessions first, whatever the priorities of their threads."""
    if os.getsid(0) == os.getpid():
        with suppress(OSError):  # on kernels that do not
            Path("/proc/self/autogroup").write_text(str(nice))


def keep_freed_memory() -> None:
    """rclpy copies an image several times a hop. If glibc returns each copy to the kernel, the page faults
    of the next one take longer than all the rest of the hop."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(M_TRIM_THRESHOLD, 128 << 20)
