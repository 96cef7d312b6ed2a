"""The shape of a quadcopter 1.5 m across its rotors, in the body frame, and how its cameras see it."""

from typing import Any

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.rays import RayCaster
from lbc_pose.ship.shipyard import DARK, Shipyard
from lbc_pose.simulation.scene import Solid
from lbc_pose.simulation.site import SQUARE, UP

STANDING_HEIGHT = 0.47  # of the body's origin, which is the IMU's
ROTOR_RADIUS, ROTOR_OPACITY = 0.25, 0.15
DEFOCUS = 1.5  # pixels; the lens is focused far beyond the legs
DARKNESS = 0.3  # of the scene's mean brightness, which stands for the light on the legs

_CORNERS = np.column_stack([2 * SQUARE, np.zeros(4)])
FEET = _CORNERS * (0.36, 0.3, 0) - STANDING_HEIGHT * UP
HUBS = 0.36 * _CORNERS + 0.08 * UP


def _ring(middle: np.ndarray, radius: float, count: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return middle + radius * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])


RIM = _ring(HUBS[0, 2] * UP, np.hypot(*HUBS[0, :2]) + ROTOR_RADIUS, 8)  # round the rotors' tips
DIMENSIONS: dict[str, Any] = {  # as its user would give them to the guidance
    "aircraft_radius": round(float(np.hypot(*RIM[0, :2])), 2),
    "gear_height": STANDING_HEIGHT,
}
DECK_LIMITS: dict[str, Any] = {"max_heave_rate": 2.0}  # half of the speed at which it can climb and sink
_LEGS = [np.stack([_ring(foot, 0.012, 6), _ring(foot * (0.3, 0.4, 0), 0.012, 6)]) for foot in FEET]
_PADS = [np.stack([_ring(foot, 0.03, 8), _ring(foot + 0.03 * UP, 0.02, 8)]) for foot in FEET]
_ARMS = [np.stack([_ring(np.zeros(3), 0.025, 6), _ring(hub, 0.035, 6)]) for hub in HUBS]
_BODY = np.stack([_CORNERS * (0.17, 0.11, 0) + height * UP for height in (-0.05, 0.08)])
SOLIDS: tuple[Solid, ...] = (
    *((_ring(hub, ROTOR_RADIUS, 20), ROTOR_OPACITY) for hub in HUBS),
    *((rings.reshape(-1, 3), 1.0) for rings in (*_LEGS, *_PADS, *_ARMS, _BODY)),
)


class Legs:
    """They are fixed to the camera, so they cover the same pixels in every frame."""

    def __init__(self, camera: Camera, body_from_camera: Pose) -> None:
        yard = Shipyard()
        for rings in (*_LEGS, *_PADS):
            yard.loft(rings.tolist(), DARK)
        mesh, width, height = yard.mesh(), camera.width // 2, camera.height // 2
        half = camera.view(0, 0, width, height, camera.width / width, camera.height / height)
        rays = (
            half.unproject(np.indices((height, width))[::-1].reshape(2, -1).T) @ body_from_camera.rotation.T
        )
        faces = RayCaster(mesh).cast(body_from_camera.translation, np.nan_to_num(rays, nan=1.0))[1]
        sharp = (faces >= 0) * np.stack([np.ones(len(faces)), 0.5 + np.abs(mesh.normals[faces, 1])])
        layers = cv2.resize(
            sharp.T.reshape(height, width, 2).astype(np.float32), (camera.width, camera.height)
        )
        layers = cv2.GaussianBlur(layers, (0, 0), DEFOCUS)
        self._pixels = np.flatnonzero(layers[..., 0].repeat(3) > 0.01)
        self.cover = layers[..., 0]
        self._clear, self._shade = (
            1 - self.cover.take(self._pixels // 3),
            layers[..., 1].take(self._pixels // 3),
        )

    def draw(self, rendering: np.ndarray) -> None:
        light = DARKNESS * rendering[::16, ::16].mean()
        rendering.put(self._pixels, rendering.take(self._pixels) * self._clear + light * self._shade)
