"""Runs one of a ship's ONNX networks, and reads its heatmaps."""

import numpy as np
import onnxruntime

from lbc_pose.compiled import compiled
from lbc_pose.errors import InputError
from lbc_pose.perception.patches import normalise
from lbc_pose.ship.model import Ship

PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


class Network:
    def __init__(self, ship: Ship, name: str, threads: int) -> None:
        path = ship.folder and ship.folder / f"{name}.onnx"
        advice = f"run 'lbc-pose ship train {ship.folder}'"
        if not path or not path.is_file():
            raise InputError(f"{path}: this ship has no trained networks: {advice}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry(
            "session.force_spinning_stop", "1"
        )  # leave the cores idle between runs
        providers = [provider for provider in PROVIDERS if provider in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, providers)
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{path}: not a usable ONNX network: {' '.join(str(error).split())}") from error
        if self._session.get_modelmeta().custom_metadata_map.get("fingerprint") != ship.fingerprint:
            raise InputError(f"{path} was trained for another mesh or other landmarks: {advice} --restart")
        self.provider: str = self._session.get_providers()[0]

    def __call__(self, patch: np.ndarray, turns: int = 0) -> np.ndarray:
        """The network sees the patch after these quarter turns, and its maps are turned back."""
        maps = self._session.run(None, {"patch": normalise(np.rot90(patch, turns))[None, None]})[0][0]
        return np.ascontiguousarray(np.rot90(maps, -turns, axes=(1, 2)))


@compiled(["float64[:, ::1](float32[:, :, ::1], int64)"], fastmath=True)
def decode_peaks(logits: np.ndarray, stride: int) -> np.ndarray:
    """For each map: x and y of its peak in input pixels, the probability near it, and its spread in pixels.

    A map is a softmax over its cells and one more class, "absent", whose logit is 0.
    """
    peaks = np.empty((len(logits), 4))
    rows, columns = logits.shape[1:]
    for i, heat in enumerate(logits):
        row, column = divmod(np.argmax(heat), columns)
        top = heat[row, column]
        total = np.exp(min(-top, 50.0)) + np.exp(np.maximum(heat - top, np.float32(-30))).sum()
        mass = mean_x = mean_y = square = 0.0
        for y in range(max(row - 2, 0), min(row + 3, rows)):
            for x in range(max(column - 2, 0), min(column + 3, columns)):
                weight = np.exp(heat[y, x] - top)
                mass += weight
                mean_x += weight * x
                mean_y += weight * y
                square += weight * (x * x + y * y)
        mean_x, mean_y = mean_x / mass, mean_y / mass
        peaks[i, 0], peaks[i, 1] = (mean_x + 0.5) * stride - 0.5, (mean_y + 0.5) * stride - 0.5
        peaks[i, 2], peaks[i, 3] = (
            mass / total,
            stride * np.sqrt(max(square / mass - mean_x**2 - mean_y**2, 0.0) / 2),
        )
    return peaks
