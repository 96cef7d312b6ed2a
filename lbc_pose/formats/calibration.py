"""Camera files (ROS, OpenCV, Kalibr) and the laser's file."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.files import MAX_YAML_BYTES, finite_numbers, read_yaml, write_yaml
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Laser

LASER_FORMAT_VERSION = 1
LASER_KEYS = ("format_version", "origin", "direction", "sigma", "direction_sigma", "time_offset", "max_range")
MAX_TIME_OFFSET_S = 3600.0
MAX_SKEW = 0.05  # of the focal length; a fit leaves a tenth of that at most
MODEL_NAMES = {
    "none": "plumb_bob",
    "radtan": "plumb_bob",
    "radial-tangential": "plumb_bob",
    "equi": "equidistant",
    "fisheye": "equidistant",
}


def read_camera(path: Path, name: str | None = None, rectified: bool = False) -> Camera:
    """`name` picks one camera, such as cam1, from a Kalibr chain of several.

    `rectified` gives the camera of images whose distortion has been taken out.
    """
    content = _read_opencv(path) if _is_opencv(path) else read_yaml(path)
    try:
        fields = _plain_keys(content)
        chain = {key: _plain_keys(value) for key, value in fields.items() if key.startswith("cam")}
        chain = {key: value for key, value in chain.items() if "intrinsics" in value}
        if chain:
            if name not in chain and (name or len(chain) > 1):
                raise InputError(f"choose one of the cameras {', '.join(chain)}")
            fields = chain[name or next(iter(chain))]
        camera = _kalibr_camera(fields) if "resolution" in fields else _matrix_camera(fields)
        return _rectified(camera, fields) if rectified and not camera.is_pinhole else camera
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def write_camera(path: Path, camera: Camera) -> None:
    """In the layout of ROS's camera_calibration."""

    def matrix(values: np.ndarray) -> dict[str, Any]:
        return {"rows": values.shape[0], "cols": values.shape[1], "data": values.ravel().tolist()}

    content = {
        "image_width": int(camera.width),
        "image_height": int(camera.height),
        "camera_name": "camera",
        "camera_matrix": matrix(camera.matrix),
        "distortion_model": camera.model,
        "distortion_coefficients": matrix(np.array([camera.distortion or (0.0,) * 5])),
        "rectification_matrix": matrix(np.eye(3)),
        "projection_matrix": matrix(camera.matrix @ np.eye(3, 4)),
    }
    write_yaml(path, content)


def camera_from_matrix(width: int, height: int, matrix: np.ndarray, model: str, distortion: Any) -> Camera:
    """A checked camera from the 3x3 matrix that ROS and OpenCV share."""
    (fx, skew, cx), (_, fy, cy), last_row = matrix.tolist()
    coefficients = tuple(map(float, distortion))
    model = model.strip().lower() or "plumb_bob"
    model = MODEL_NAMES.get(model, model)
    if not any(coefficients) and model in ("plumb_bob", "rational_polynomial"):
        model, coefficients = "plumb_bob", ()
    camera = Camera(int(width), int(height), fx, fy, cx, cy, model, coefficients)
    if any(last_row[:2]):
        raise InputError("the camera matrix is transposed: its last row must be 0, 0, 1")
    if not abs(skew) < MAX_SKEW * fx:
        raise InputError(f"the camera matrix has a skew of {skew:g}, which no sensor has: calibrate again")
    return replace(camera, skew=skew / fx)


def read_laser(path: Path) -> Laser:
    return laser_from(read_yaml(path), path)


def laser_from(content: dict[str, Any], path: Path | str) -> Laser:
    for key in content.keys() - LASER_KEYS:
        for meant in set(get_close_matches(key, LASER_KEYS, n=1, cutoff=0.75)) - content.keys():
            raise InputError(f"{path}: unknown key {key!r}; did you mean {meant!r}?")
    if str(version := content.get("format_version", LASER_FORMAT_VERSION)) != str(LASER_FORMAT_VERSION):
        raise InputError(f"{path}: format_version is {version!r}; this release reads {LASER_FORMAT_VERSION}")
    origin, direction = (_vector(content.get(key), f"{path}: {key!r}") for key in ("origin", "direction"))
    if max(direction[1:]) <= 0:
        raise InputError(f"{path}: 'direction' must point ahead of the camera (+z in its frame) or down (+y)")
    sigma, direction_sigma, time_offset, max_range = (
        float(finite_numbers(content.get(key, getattr(Laser, key)), 1, f"{path}: {key!r}")[0])
        for key in LASER_KEYS[3:]
    )
    if sigma <= 0 or max_range <= 0 or direction_sigma < 0:
        raise InputError(
            f"{path}: 'sigma' and 'max_range' must be positive, and 'direction_sigma' not negative"
        )
    if abs(time_offset) > MAX_TIME_OFFSET_S:
        raise InputError(f"{path}: 'time_offset' is in seconds and at most {MAX_TIME_OFFSET_S:g} either way")
    return Laser(
        origin, direction / np.linalg.norm(direction), sigma, direction_sigma, time_offset, max_range
    )


def write_laser(path: Path, laser: Laser) -> None:
    write_yaml(path, laser_values(laser))


def laser_values(laser: Laser) -> dict[str, Any]:
    values = (np.asarray(getattr(laser, key), float).tolist() for key in LASER_KEYS[1:])
    return dict(zip(LASER_KEYS, (LASER_FORMAT_VERSION, *values), strict=True))


def _vector(value: Any, what: str) -> np.ndarray:
    if isinstance(value, dict):
        value = [_plain_keys(value).get(axis) for axis in "xyz"]
    return finite_numbers(value, 3, what)


def _plain_keys(content: Any) -> dict[str, Any]:
    """camera_matrix, cameraMatrix and Camera_Matrix are one key."""
    items = content.items() if isinstance(content, dict) else ()
    return {str(key).lower().replace("_", ""): value for key, value in items}


def _first(fields: dict[str, Any], *keys: str) -> Any:
    value = next((fields[key] for key in keys if key in fields), None)
    return _plain_keys(value).get("data") if isinstance(value, dict) else value


def _coefficients(fields: dict[str, Any]) -> np.ndarray:
    values = _first(fields, "distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "d")
    if not isinstance(values, list):
        raise InputError("'distortion_coefficients' must be a list; use [] for a lens without distortion")
    count = np.array(values, dtype=object).size
    return finite_numbers(values, count, "'distortion_coefficients'")


def _matrix_camera(fields: dict[str, Any]) -> Camera:
    matrix = finite_numbers(_first(fields, "cameramatrix", "k"), 9, "'camera_matrix'").reshape(3, 3)
    width, height = (
        finite_numbers(_first(fields, f"image{side}", side), 1, f"'image_{side}'")[0]
        for side in ("width", "height")
    )
    distortion, model = _coefficients(fields), fields.get("distortionmodel")
    if not model and fields.get("fisheyemodel"):
        model = "equidistant"
    if not model and "fisheyemodel" not in fields and len(distortion) == 4 and distortion.any():
        raise InputError("4 coefficients fit two lenses: add 'distortion_model: plumb_bob' or 'equidistant'")
    model = model or ("rational_polynomial" if len(distortion) > 5 else "plumb_bob")
    return camera_from_matrix(width, height, matrix, str(model), distortion)


def _rectified(lens: Camera, fields: dict[str, Any]) -> Camera:
    what = "the images are rectified, and their 'projection_matrix'"
    projection = finite_numbers(_first(fields, "projectionmatrix", "p"), 12, what).reshape(3, 4)
    return camera_from_matrix(lens.width, lens.height, projection[:, :3], "plumb_bob", ())


def _kalibr_camera(fields: dict[str, Any]) -> Camera:
    if (projection := fields.get("cameramodel", "pinhole")) != "pinhole":
        raise InputError(f"camera_model {projection!r} is not supported: calibrate with a pinhole model")
    fx, fy, cx, cy = finite_numbers(fields.get("intrinsics"), 4, "'intrinsics'")
    width, height = finite_numbers(fields["resolution"], 2, "'resolution'")
    if "distortionmodel" not in fields:
        raise InputError("'distortion_model' is missing")
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return camera_from_matrix(width, height, matrix, str(fields["distortionmodel"]), _coefficients(fields))


def _is_opencv(path: Path) -> bool:
    """cv::FileStorage writes XML, or a dialect that YAML parsers refuse."""
    if not path.is_file() or path.stat().st_size > MAX_YAML_BYTES:
        return False
    return any(mark in path.read_bytes() for mark in (b"%YAML:", b"!!opencv-matrix", b"<opencv_storage>"))


def _read_opencv(path: Path) -> dict[str, Any]:
    def value_of(node: cv2.FileNode) -> Any:
        if node.isMap():
            return {key: value_of(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
        if node.isSeq():
            return [value_of(node.at(index)) for index in range(node.size())]
        return node.string() if node.isString() else None if node.isNone() else node.real()

    text = path.read_text("utf-8-sig", "replace").lstrip()
    header = "" if text.startswith(("%YAML", "<")) else "%YAML:1.0\n"
    try:
        storage = cv2.FileStorage(header + text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return value_of(storage.root())
    except (cv2.error, SystemError) as error:  # the binding wraps a constructor's error in SystemError
        cause = " ".join(str(error.__cause__ or error).split("error:")[-1].split())
        raise InputError(f"{path}: not a valid OpenCV file: {cause}") from error
