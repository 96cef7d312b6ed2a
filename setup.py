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
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        shared("launch"),
        shared("config"),
        *map(shared, ("models/demo_ship", "models/small_ship")),
        *map(shared, ("firmware", "firmware/gimbal", "firmware/native")),  # the simulated bench compiles it
    ],
    install_requires=[
        "apsw",
        "backports.zstd; python_version<'3.14'",
        "matplotlib",
        "numba>=0.61,<0.69",  # compiled.py uses its internals
        "numpy",
        "onnxruntime",
        "opencv-python-headless",
        "pillow",
        "pycollada",
        "pymavlink",
        "pyserial",
        "pyyaml",
        "rosbags==0.11.9",
        "scipy",
        "shapely>=2.1",
        "tqdm",
        "trimesh",
    ],
    extras_require={
        "standalone": [
            "ros-rclpy[fastrtps]==7.1.6",
            "ros-jazzy-std-srvs==5.3.6",
            *(f"ros-jazzy-{name}-msgs==5.3.6" for name in ROS_MESSAGES),
        ],
        "benchmark": ["embreex"],
        "genicam": ["harvesters", "genicam==1.6.0"],
        "gpu": ["onnxruntime-gpu"],
        "train": ["torch", "onnx", "onnxscript"],
        "dev": ["evo", "filterpy", "mypy", "pytest", "ruff", "types-PyYAML"],
    },
    entry_points={
        "console_scripts": [
            f"lbc-pose = {PACKAGE}.cli.main:main",
            *(f"{node} = {PACKAGE}.nodes.{node}:main" for node in NODES),
        ]
    },
)
