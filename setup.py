from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "lbc_pose"
NODES = sorted(
    path.stem for path in Path(PACKAGE, "nodes").glob("*.py") if b"\ndef main(" in path.read_bytes()
)
ROS_MESSAGES = ["sensor", "geometry", "nav", "visualization", "diagnostic"]


def shared(folder: str) -> tuple[str, list[str]]:
    files = sorted(str(path) for path in Path(folder).iterdir() if path.is_file())
    return f"share/{PACKAGE}/{folder}", files


setup(
    name=PACKAGE,
    version="0.1.0",
    description="A ship deck's 6D pose from one camera, one laser range finder and the ship's mesh",
    python_requires=">=3.12",  # ROS 2 Jazzy's own packages are built for 3.12
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        shared("launch"),
        shared("config"),
        *map(shared, ("models/demo_ship", "models/small_ship")),
        *map(shared, ("firmware", "firmware/gimbal", "firmware/native")),  # the simulated bench compiles it
    ],
    # Beside a system's packages pip keeps any that fits, so the lower bounds shut out builds for NumPy 1.
    install_requires=[
        "apsw>=3.45",
        "backports.zstd; python_version<'3.14'",
        "contourpy>=1.2.1",  # matplotlib's, which would accept an older one
        "matplotlib>=3.9",
        "mcap>=1.7",
        "numba>=0.68",
        "numpy>=2",
        "onnxruntime>=1.19",
        "opencv-python-headless>=4.11",
        "pillow>=10.2",
        "pycollada>=0.9",
        "pymavlink>=2.4.50",
        "pyserial>=3.5",
        "pyulog>=1.3",
        "pyyaml>=6",
        "rosbags==0.11.11",
        "scipy>=1.15",
        "shapely>=2.1",
        "tqdm>=4.66",
        "trimesh>=4.6",
    ],
    extras_require={
        "standalone": [
            "ros-rclpy[fastrtps]==7.1.6",
            "ros-jazzy-std-srvs==5.3.6",
            *(f"ros-jazzy-{name}-msgs==5.3.6" for name in ROS_MESSAGES),
        ],
        "benchmark": ["embreex"],
        "cad": ["cascadio>=0.1.1", "DracoPy>=2"],
        "genicam": ["harvesters>=1.4.3", "genicam==1.6.0"],
        "gpu": ["onnxruntime-gpu"],
        "train": ["torch", "onnx", "onnxscript"],
        "video": ["av>=14"],
        "dev": [
            "evo",
            "filterpy",
            "import-linter",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ruff",
            "selenium",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            f"lbc-pose = {PACKAGE}.cli.main:main",
            *(f"{node} = {PACKAGE}.nodes.{node}:main" for node in NODES),
        ]
    },
)
