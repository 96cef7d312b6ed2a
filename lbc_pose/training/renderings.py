"""Renderings in which everything but the ship's shape is random."""

from dataclasses import replace

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.backdrop import Weather, draw_backdrop
from lbc_pose.simulation.deck_texture import SMOOTH, deck_texture
from lbc_pose.simulation.lighting import floodlit_radius
from lbc_pose.simulation.raster import Paint, draw_ship
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Scene
from lbc_pose.simulation.texture import noise_texture
from lbc_pose.training.coats import Coats
from lbc_pose.training.fleet import Fleet, Vessel

Rng = np.random.Generator
NIGHT_SHARE, WET_SHARE, WORN_SHARE = 0.07, 0.12, 0.25


class RandomRenderer:
    def __init__(self, ship: Ship, fleet: Fleet, photos: list[np.ndarray], harsh_light: bool) -> None:
        rng = np.random.default_rng(0)
        self._ship, self._fleet, self._photos, self._harsh_light = ship, fleet, photos, harsh_light
        self._textures = [noise_texture(rng, roughness) for roughness in np.linspace(0.0, 2.2, 8)]
        self._deck = deck_texture(Scenario(deck_texture=harsh_light), rng)

    def render(
        self, rng: Rng, camera: Camera, camera_from_world: Pose, world_from_ship: Pose, ours: Vessel | None
    ) -> np.ndarray:
        """A grey image through a pinhole. Without our ship, its wake or some other vessel may still show."""
        weather = self._weather(rng, (camera_from_world @ world_from_ship).distance)
        night = self._harsh_light and rng.uniform() < NIGHT_SHARE
        if night:
            weather = _darkened(weather, rng.uniform(0.04, 0.25))
        scene = Scene(rng.uniform(0, 99), camera_from_world, ((self._ship, world_from_ship),))
        image = draw_backdrop(scene, camera, weather)
        daylight = self._harsh_light and not night
        backlit = daylight and rng.uniform() < 0.17
        if daylight and rng.uniform() < (0.7 if backlit else 0.2):
            self._break_up_sky(rng, image, camera, camera_from_world)
        self._clutter(rng, image)
        background = image[..., 1].copy()
        for vessel, pose in self._vessels(rng, ours, world_from_ship):
            paint = self._paint(rng, vessel.coats)
            if backlit:
                paint = replace(paint, sun=paint.sun * rng.uniform(0, 0.3), ambient=rng.uniform(0.12, 0.35))
            if night:
                paint = replace(paint, floodlit=floodlit_radius(self._ship.length) * rng.uniform(0.7, 2.5))
            if daylight and rng.uniform() < WET_SHARE:
                paint = replace(paint, wet=rng.uniform(0.3, 1.0))
            draw_ship(image, camera, camera_from_world, pose, vessel.ship.mesh, paint, weather, samples=3)
        bands = rng.dirichlet([1, 1, 1]) if rng.uniform() < 0.5 else np.array([0.25, 0.5, 0.25])
        grey = cv2.transform(image, bands[None])
        if self._harsh_light and rng.uniform() < 0.4:
            _cast_shadows(rng, grey, image[..., 1] != background)
        return grey

    def _vessels(self, rng: Rng, ours: Vessel | None, world_from_ship: Pose) -> list[tuple[Vessel, Pose]]:
        placed = [(ours, world_from_ship)] if ours else []
        if rng.uniform() < (0.1 if ours else 0.8):
            aside = rng.choice([-1, 1]) * rng.uniform(0.35, 1.0) * self._ship.length if ours else 0.0
            turned = Pose(rotation_from_euler(0, 0, rng.normal(0, 0.08)), np.array([0.0, aside, 0.0]))
            placed.insert(0, (self._fleet.other(rng), world_from_ship @ turned))
        return placed

    def _weather(self, rng: Rng, distance: float) -> Weather:
        sea, sky, haze, foam = rng.uniform([0.03, 0.3, 0.3, 0.5], [0.65, 1, 0.9, 1])[:, None] * rng.uniform(
            0.7, 1.1, (4, 3)
        )
        return Weather(
            sea,
            sky,
            haze,
            foam,
            self._textures[rng.integers(len(self._textures))],
            extinction=rng.uniform() ** 2 * 2.0 / (distance + 0.5 * self._ship.length),
            scale=self._ship.length,
            wave_size=np.exp(rng.uniform(np.log(0.0005), np.log(0.015))),
            wave_contrast=rng.uniform(0.0, 0.6) * rng.uniform(0.3, 1),
            whitecaps=max(rng.uniform(-1, 2), 0.0),
            wake=max(rng.uniform(-0.3, 1.5), 0.0),
            clouds=rng.uniform(0, 0.25),
            offset=rng.uniform(0, 256),
        )

    def _paint(self, rng: Rng, coats: Coats) -> Paint:
        sun = rng.normal(size=3)
        sun[2] = abs(sun[2])
        return Paint(
            coats.draw(rng),
            sun / np.linalg.norm(sun) * rng.uniform(0.0, 1.0),
            ambient=rng.uniform(0.15, 0.8),
            stains=rng.uniform() ** 2 * 0.25,
            patches=max(rng.uniform(-1.2, 0.6), 0.0),
            texels_per_metre=np.exp(rng.uniform(np.log(15), np.log(900))) / self._ship.length,
            wave_height=-self._ship.waterline_z * rng.uniform(0, 0.08),
            deck=self._deck if rng.uniform() < WORN_SHARE else SMOOTH,
        )

    def _break_up_sky(self, rng: Rng, image: np.ndarray, camera: Camera, camera_from_world: Pose) -> None:
        """Bright clouds with hard edges, above the horizon."""
        up = camera_from_world.rotation[:, 2] @ np.linalg.inv(camera.matrix)
        rows, columns = np.ogrid[: camera.height, : camera.width]
        texture = self._textures[rng.integers(4)]
        (top, left), (height, width) = rng.integers(0, 190, 2), rng.integers((8, 4), (64, 40))
        noise = cv2.resize(texture[top : top + height, left : left + width], image.shape[1::-1])
        cloud = np.clip(noise * rng.uniform(0.5, 5), -1, 1) * rng.uniform(0.05, 0.3) + rng.uniform(0, 0.25)
        image += (cloud * (up[0] * columns + up[1] * rows + up[2] > 0))[..., None]

    def _clutter(self, rng: Rng, image: np.ndarray) -> None:
        """Coasts, harbours and seas unlike ours, as photos, blotches and polygons."""
        size = image.shape[1::-1]
        if self._photos and rng.uniform() < 0.35:
            photo = self._photos[rng.integers(len(self._photos))]
            height, width = (np.array(photo.shape[:2]) * rng.uniform(0.2, 1)).astype(int) + 1
            top, left = rng.integers(0, np.maximum(np.array(photo.shape[:2]) - (height, width), 1))
            image[:] = cv2.resize(photo[top : top + height, left : left + width], size) / np.float32(255)
        if rng.uniform() < 0.3:
            grain = rng.standard_normal((*rng.integers(3, np.maximum(size[::-1], 4)), 3), np.float32)
            image += rng.uniform(0, 0.1) * cv2.resize(grain, size)
        if rng.uniform() < 0.25:
            centre = rng.uniform(0, size)
            for _ in range(rng.integers(1, 25)):
                corners = rng.normal(centre, 40) + rng.normal(0, rng.uniform(1, 14, 2), (4, 2))
                cv2.fillPoly(image, [corners.astype(np.int32)], rng.uniform(0, 0.9, 3).tolist())


def _darkened(day: Weather, light: float) -> Weather:
    return replace(
        day, sea=light * day.sea, sky=light * day.sky, haze=light * day.haze, foam=light * day.foam
    )


def _cast_shadows(rng: Rng, image: np.ndarray, on_ship: np.ndarray) -> None:
    """Straight-edged shade across the ship, as masts and houses throw it."""
    places = np.flatnonzero(on_ship)
    if not len(places):
        return
    shade, size = np.zeros(image.shape, np.uint8), np.sqrt(len(places))
    for place in rng.choice(places, rng.integers(1, 5)):
        sides = rng.normal(0, size * rng.uniform(0.03, 0.5, (2, 1)), (2, 2)) * (1, rng.uniform(0.2, 1))
        corners = divmod(place, image.shape[1])[::-1] + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ sides
        cv2.fillConvexPoly(shade, (16 * corners).astype(np.int32), (255,), cv2.LINE_AA, shift=4)
    image *= 1 - np.float32(rng.uniform(0.2, 0.7) / 255) * (shade * on_ship)
