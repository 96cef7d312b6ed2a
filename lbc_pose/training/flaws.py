"""What a real camera does to a picture."""

import cv2
import numpy as np

Rng = np.random.Generator


def degrade(rng: Rng, image: np.ndarray, cell: float) -> np.ndarray:
    """Occluders, blur, exposure, noise and compression on a grey image of 0 to 1.

    Each of its pixels stands for `cell` x `cell` of the camera's, which shrinks the camera's flaws.
    """
    if rng.uniform() < 0.1:
        corner = rng.integers(0, image.shape[::-1])
        cv2.rectangle(image, corner.tolist(), (corner + rng.integers(2, 22, 2)).tolist(), rng.uniform(), -1)
    if rng.uniform() < 0.06:
        image = _blade(rng, image)
    if rng.uniform() < 0.15:
        _legs(rng, image)
    if rng.uniform() < 0.06:
        image = _drops(rng, image)
    image = _blur(rng, image, max(cell, 0.7))
    gain = rng.uniform(1.0, 2.0) if rng.uniform() < 0.15 else 1.0  # exposed for the ship, the sky burns out
    image = cv2.pow(np.clip(gain * image, 1e-3, 1.1), rng.uniform(0.45, 1.3))
    image += np.float32(rng.uniform() ** 2 * 0.014) * rng.standard_normal(image.shape, np.float32)
    if rng.uniform() < 0.2:
        image.flat[rng.integers(0, image.size, rng.integers(1, 100))] += rng.uniform(0, 0.08)
    if rng.uniform() < 0.4 / max(cell, 1.0):
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))]
        packed = cv2.imencode(".jpg", cv2.convertScaleAbs(image, alpha=230), quality)[1]
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE), np.float32) / 230
    return image


def _blade(rng: Rng, image: np.ndarray) -> np.ndarray:
    """A dark band, smeared by its speed."""
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    (y, x), angle = rng.uniform(0, image.shape), rng.uniform(0, np.pi)
    away = np.abs((columns - x) * np.cos(angle) + (rows - y) * np.sin(angle))
    cover = rng.uniform(0.4, 1) * np.clip((rng.uniform(3, 18) - away) / rng.uniform(1, 6), 0, 1)
    return (image + cover * (rng.uniform(0, 0.2) - image)).astype(np.float32)


def _drops(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Water on the lens, through which nothing sharp shows."""
    cover = np.zeros_like(image)
    for centre in rng.integers(0, image.shape[::-1], (rng.integers(1, 10), 2)).tolist():
        cv2.circle(cover, centre, int(rng.integers(3, 13)), (rng.uniform(0.7, 1.0),), cv2.FILLED)
    return image + cv2.blur(cover, (3, 3)) * (cv2.blur(image, (15, 15)) - image)


def _legs(rng: Rng, image: np.ndarray) -> None:
    """The aircraft's own, reaching in from the border."""
    size, shade = np.array(image.shape[::-1]), rng.uniform(0, 0.3)
    for _ in range(rng.integers(1, 4)):
        way = rng.normal(size=2)
        way /= np.abs(way).max()
        hip, foot = (size * (0.5 + way * out) + rng.normal(0, 4, 2) for out in (0.55, rng.uniform(0.2, 0.4)))
        cv2.line(image, hip.astype(int).tolist(), foot.astype(int).tolist(), shade, int(rng.integers(1, 6)))


def _blur(rng: Rng, image: np.ndarray, cell: float) -> np.ndarray:
    """The lens's blur and the motion's, as one slanted Gaussian."""
    lens = np.hypot(rng.uniform(0.2, 0.55), rng.uniform(0.2, 1.1) / cell) * (1 + (rng.uniform() < 0.06))
    streak = rng.normal(0, 0.5, 2) / cell * rng.choice([0.5, 1.0, 2.0])
    offsets = np.indices((7, 7)).reshape(2, -1) - 3
    spread = lens**2 * np.eye(2) + np.outer(streak, streak)
    kernel = np.exp(-0.5 * (offsets * np.linalg.solve(spread, offsets)).sum(axis=0)).reshape(7, 7)
    return cv2.filter2D(image, -1, np.where(kernel > 2e-3, kernel / kernel.sum(), 0).astype(np.float32))
