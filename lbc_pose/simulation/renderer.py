"""The simulator's renderer: a plausible day at sea, drawn from the seed."""

from dataclasses import replace

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.as_built import mesh_at
from lbc_pose.simulation.backdrop import Weather, draw_backdrop
from lbc_pose.simulation.deck_texture import deck_texture
from lbc_pose.simulation.lighting import Lighting, floodlit_radius
from lbc_pose.simulation.raster import Paint, draw_ship
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import KOSCHMIEDER, Scene
from lbc_pose.simulation.shadows import NO_SHADOWS, cast_shadows
from lbc_pose.simulation.silhouette import silhouette_of
from lbc_pose.simulation.texture import noise_texture

BLUR_MARGIN = 6


class RasterRenderer:
    def __init__(self, ship: Ship, scenario: Scenario) -> None:
        rng = np.random.default_rng([scenario.seed, 2])
        visibility, blur = rng.uniform([12e3, 0.5], [40e3, 1.0])
        self._blur = blur if scenario.blur is None else scenario.blur
        self._lighting, self._weathered = Lighting.of(scenario), scenario.world.weathered
        daylight = Weather(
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
        self._weather = _in_light(daylight, self._lighting)
        bearing, height = rng.uniform([0, 0.3], [2 * np.pi, 1.2])
        if self._lighting.sun_ahead:
            bearing, height = (bearing - np.pi) / 5, height / 2
        self._sun = rng.uniform(0.3, 0.65) * np.array(
            [np.cos(height) * np.cos(bearing), np.cos(height) * np.sin(bearing), np.sin(height)]
        )
        self._ambient = rng.uniform(0.35, 0.55)
        self._deck, self._draft = deck_texture(scenario, rng), scenario.draft
        self._paints: dict[Ship, Paint] = {}

    def render(self, scene: Scene, camera: Camera) -> np.ndarray:
        # Sea and sky hold no sharp detail, and at half size they cost a quarter.
        width, height = camera.width // 2, camera.height // 2
        half = camera.view(0, 0, width, height, camera.width / width, camera.height / height)
        backdrop, size = draw_backdrop(scene, half, self._weather), (camera.width, camera.height)
        if self._draft:  # enlarging blurs as much as the softest lens does
            return cv2.resize(self._with_ships(backdrop, scene, half, blur=0.0), size)
        return self._with_ships(cv2.resize(backdrop, size), scene, camera, self._blur)

    def _with_ships(self, image: np.ndarray, scene: Scene, camera: Camera, blur: float) -> np.ndarray:
        for ship, world_from_ship in scene.farthest_first():
            if ship not in self._paints:
                self._paints[ship] = self._paint(ship)
            paint = self._paints[ship]
            aircraft = silhouette_of(scene.aircraft, world_from_ship, paint.sun @ world_from_ship.rotation)
            touched = draw_ship(
                image,
                camera,
                scene.camera_from_world,
                world_from_ship,
                mesh_at(ship, scene.time),
                replace(paint, aircraft=aircraft),
                self._weather,
                sweep=scene.sweep,
            )
            around = tuple(
                slice(max(span.start - BLUR_MARGIN, 0), span.stop + BLUR_MARGIN) for span in touched
            )
            if blur:
                image[around] = cv2.GaussianBlur(image[around], (0, 0), blur)
        return image

    def _paint(self, ship: Ship) -> Paint:
        colours, level = ship.mesh.colours[:, ::-1] / 255.0, np.abs(ship.mesh.normals[:, 2:]) > 0.9
        sunny = self._weathered and self._lighting is not Lighting.NIGHT
        paint = Paint(
            colours,
            self._sun,
            self._ambient,
            texels_per_metre=130 / ship.length,
            wave_height=-0.03 * ship.waterline_z,
            shadows=cast_shadows(ship, self._sun) if sunny else NO_SHADOWS,
            deck=self._deck,
        )
        if self._lighting is Lighting.BACKLIT:
            return replace(paint, colours=colours * np.where(level, 0.8, 0.5))
        if self._lighting is Lighting.WET:
            return replace(paint, colours=0.85 * colours, wet=0.85)
        if self._lighting is Lighting.NIGHT:
            return replace(paint, sun=np.array([0.0, 0.0, 0.4]), floodlit=floodlit_radius(ship.length))
        if self._lighting is Lighting.THERMAL:
            return replace(paint, colours=np.where(level, 0.75, np.full(3, 0.9)))
        return paint


def _in_light(day: Weather, lighting: Lighting) -> Weather:
    if lighting is Lighting.BACKLIT:
        return replace(day, sea=0.8 * day.sea + 0.15, haze=1.1 * day.haze, broken=1.0)
    if lighting is Lighting.WET:
        return replace(day, sea=day.sea + 0.1, whitecaps=day.whitecaps + 0.8)
    if lighting is Lighting.NIGHT:
        return replace(
            day, sea=0.08 * day.sea, sky=0.05 * day.sky, haze=0.07 * day.haze, foam=0.08 * day.foam
        )
    if lighting is Lighting.THERMAL:
        sea, sky, haze, foam = np.outer([0.25, 0.1, 0.35, 0.33], np.ones(3))
        return replace(day, sea=sea, sky=sky, haze=haze, foam=foam)
    return day
