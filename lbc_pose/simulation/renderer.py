"""The simulator's renderer: a plausible day at sea, drawn from the seed."""

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.backdrop import Weather, draw_backdrop
from lbc_pose.simulation.lens import through_lens
from lbc_pose.simulation.raster import Paint, draw_ship
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import KOSCHMIEDER, Scene
from lbc_pose.simulation.texture import noise_texture

BLUR_MARGIN = 6


class RasterRenderer:
    def __init__(self, ship: Ship, scenario: Scenario) -> None:
        rng = np.random.default_rng([scenario.seed, 2])
        visibility, blur = rng.uniform([12e3, 0.5], [40e3, 1.0])
        self._blur = blur if scenario.blur is None else scenario.blur
        self._weather = Weather(
            sea=np.array([0.36, 0.27, 0.14]) * rng.uniform(0.6, 1.3) * rng.uniform(0.88, 1.12, 3),
            sky=np.array([0.88, 0.70, 0.52]) * rng.uniform(0.8, 1.05),
            haze=np.array([0.78, 0.73, 0.68]) * rng.uniform(0.8, 1.05),
            foam=np.full(3, rng.uniform(0.7, 0.9)),
            texture=noise_texture(rng),
            extinction=KOSCHMIEDER / (scenario.visibility or visibility),
            scale=ship.length,
            wave_size=rng.uniform(0.002, 0.005),
            wave_contrast=rng.uniform(0.1, 0.25),
            whitecaps=rng.uniform(0.0, 0.8),
            wake=rng.uniform(0.4, 0.9),
            clouds=rng.uniform(0.02, 0.1),
        )
        bearing, height = rng.uniform([0, 0.3], [2 * np.pi, 1.2])
        self._sun = rng.uniform(0.3, 0.65) * np.array(
            [np.cos(height) * np.cos(bearing), np.cos(height) * np.sin(bearing), np.sin(height)]
        )
        self._ambient = rng.uniform(0.35, 0.55)

    def render(self, scene: Scene, camera: Camera) -> np.ndarray:
        return through_lens(lambda pinhole: self._draw(scene, pinhole), camera)

    def _draw(self, scene: Scene, camera: Camera) -> np.ndarray:
        # Sea and sky hold no sharp detail, and at half size they cost a quarter.
        width, height = camera.width // 2, camera.height // 2
        half = camera.view(0, 0, width, height, camera.width / width, camera.height / height)
        image = cv2.resize(draw_backdrop(scene, half, self._weather), (camera.width, camera.height))
        for ship, world_from_ship in scene.farthest_first():
            colours = ship.mesh.colours[:, ::-1] / 255.0
            paint = Paint(
                colours,
                self._sun,
                self._ambient,
                texels_per_metre=130 / ship.length,
                wave_height=-0.03 * ship.waterline_z,
            )
            touched = draw_ship(
                image, camera, scene.camera_from_world, world_from_ship, ship.mesh, paint, self._weather
            )
            around = tuple(
                slice(max(span.start - BLUR_MARGIN, 0), span.stop + BLUR_MARGIN) for span in touched
            )
            if self._blur:
                image[around] = cv2.GaussianBlur(image[around], (0, 0), self._blur)
        return image
