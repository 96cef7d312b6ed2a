"""The ship's model drawn over a frame at the estimated pose."""

from functools import lru_cache

import cv2
import numpy as np

from lbc_pose.estimation.results import Estimate
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.ship.model import Ship

VALID_BGR, INVALID_BGR = (90, 255, 60), (0, 170, 255)
MAX_EDGES = 2500
PIECES_PER_SHIP_LENGTH = 50  # short pieces follow lens distortion and can be hidden one by one
MIN_EDGE_PX = 4.0
SUBPIXEL_BITS = 4


def draw_overlay(frame: Frame, ship: Ship, estimate: Estimate) -> np.ndarray:
    """BGR uint8. Green is a valid pose; orange is one that must not be used."""
    canvas = displayable(frame.image)
    colour = VALID_BGR if estimate.valid else INVALID_BGR
    caption = f"{estimate.state.value}: {estimate.reason}"
    if estimate.pose is not None:
        lines = _visible_lines(ship, frame.camera, estimate.pose)
        fixed_point = np.rint(lines * (1 << SUBPIXEL_BITS)).astype(np.int32)
        cv2.polylines(canvas, list(fixed_point), False, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)
        if estimate.valid:
            caption = f"{estimate.state.value}  {estimate.pose.distance:.1f} m"
    scale = max(canvas.shape[1] / 1600, 0.5)
    canvas[: round(36 * scale)] //= 3
    origin = round(10 * scale), round(26 * scale)
    cv2.putText(canvas, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.9 * scale, colour, 1, cv2.LINE_AA)
    return canvas


def displayable(image: np.ndarray) -> np.ndarray:
    """A BGR uint8 copy. 16-bit images are stretched between percentiles, which ignores hot pixels."""
    if image.dtype != np.uint8:
        low, high = np.percentile(image[::4, ::4], (0.05, 99.95))
        gain = 255 / max(high - low, 1.0)
        image = cv2.addWeighted(image, gain, image, 0, -low * gain, dtype=cv2.CV_8U)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()


def close_up(frame: Frame, ship: Ship, pose: Pose | None, width: int) -> Frame:
    """The part of `frame` around the ship (all of it without a pose), resampled to `width` pixels."""
    camera = frame.camera
    size = np.array([camera.width, camera.height], float)
    centre, share = (size - 1) / 2, 1.0
    if pose is not None:
        pixels = camera.project(pose.apply(_pieces(ship)[0].reshape(-1, 3)))
        pixels = pixels[camera.contains(pixels)]
        if len(pixels):
            centre = (pixels.min(axis=0) + pixels.max(axis=0)) / 2
            share = float(np.clip(1.3 * (np.ptp(pixels, axis=0) / size).max(), 0.05, 1.0))
    cut_width, cut_height = np.maximum(size * share, 1).astype(int).tolist()
    cut = np.array([cut_width, cut_height])
    x, y = np.clip(centre - cut / 2, 0, size - cut).astype(int).tolist()
    height = max(round(width * camera.height / camera.width), 1)
    method = cv2.INTER_AREA if cut_width > width else cv2.INTER_CUBIC
    image = cv2.resize(
        frame.image[y : y + cut_height, x : x + cut_width], (width, height), interpolation=method
    )
    return Frame(
        frame.stamp_ns, image, camera.view(x, y, width, height, cut_width / width, cut_height / height)
    )


@lru_cache(maxsize=2)
def _pieces(ship: Ship) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The longest edges cut into pieces: (n, 2, 3) ends, each piece's edge, and how many that edge has."""
    ends = ship.edges.ends
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    longest = np.argsort(-lengths * np.where(ship.edges.sharp, 4, 1))[:MAX_EDGES]
    counts = np.ceil(lengths[longest] * PIECES_PER_SHIP_LENGTH / ship.length).astype(int)
    edge, count = np.repeat(longest, counts), np.repeat(counts, counts)
    place = np.arange(len(edge)) - np.repeat(np.cumsum(counts) - counts, counts)
    fractions = (place[:, None] + [0, 1]) / count[:, None]
    return ends[edge, :1] + fractions[..., None] * (ends[edge, 1:] - ends[edge, :1]), edge, count


def _visible_lines(ship: Ship, camera: Camera, pose: Pose) -> np.ndarray:
    """(n, 2, 2) pixels."""
    pieces, edge, count = _pieces(ship)
    middles = pieces.mean(axis=1)
    facing = np.einsum("nfk,nk->nf", ship.edges.normals[edge], pose.viewpoint - middles)
    lines = camera.project(pose.apply(pieces.reshape(-1, 3))).reshape(-1, 2, 2)
    shown = ship.edges.sharp[edge] | (facing[:, 0] * facing[:, 1] < 0)
    shown &= camera.contains(lines).any(axis=1) & (np.abs(lines) < 1e6).all(axis=(1, 2))
    shown &= np.linalg.norm(lines[:, 1] - lines[:, 0], axis=1) * count >= MIN_EDGE_PX
    return lines[shown][ship.visible(middles[shown], pose.viewpoint)] if shown.any() else lines[shown]
