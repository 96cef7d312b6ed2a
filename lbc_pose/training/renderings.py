"""Renderings in which everything but the ship's shape is random."""

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.shipyard import Shipyard
from lbc_pose.simulation.backdrop import Weather, draw_backdrop
from lbc_pose.simulation.raster import Paint, draw_ship
from lbc_pose.simulation.scene import Scene
from lbc_pose.simulation.texture import noise_texture

Rng = np.random.Generator


class RandomRenderer:
    def __init__(self, ship: Ship, photos: list[np.ndarray]) -> None:
        rng = np.random.default_rng(0)
        self._ship, self._photos = ship, photos
        self._textures = [noise_texture(rng, roughness) for roughness in np.linspace(0.0, 2.2, 8)]
        self._strangers = [Coats(_stranger(rng, ship)) for _ in range(200)]
        self._coats = Coats(ship.mesh)
        if _is_lopsided(ship):  # then its mirror image is the hardest of all other ships to tell from it
            mirrored = Mesh(ship.mesh.vertices * (1, -1, 1), ship.mesh.faces, ship.mesh.colours)
            self._strangers += [Coats(mirrored)] * 70

    def render(
        self, rng: Rng, camera: Camera, camera_from_world: Pose, world_from_ship: Pose, shown: bool
    ) -> np.ndarray:
        """A grey image. When the ship is not `shown`, its wake or some other vessel may still be."""
        ship = self._ship
        camera_from_ship = camera_from_world @ world_from_ship
        weather = self._weather(rng, camera_from_ship.distance)
        image = draw_backdrop(
            Scene(rng.uniform(0, 99), camera_from_world, ((ship, world_from_ship),)), camera, weather
        )
        self._clutter(rng, image)
        placed = [(self._coats, world_from_ship)] if shown else []
        if rng.uniform() < (0.15 if shown else 0.5):
            aside = rng.choice([-1, 1]) * rng.uniform(0.35, 1.0) * ship.length * shown
            turned = Pose(rotation_from_euler(0, 0, rng.normal(0, 0.15)), np.array([0.0, aside, 0.0]))
            placed.insert(0, (self._strangers[rng.integers(len(self._strangers))], world_from_ship @ turned))
        for coats, pose in placed:
            draw_ship(
                image,
                camera,
                camera_from_world,
                pose,
                coats.mesh,
                self._paint(rng, coats),
                weather,
                samples=3,
            )
        bands = rng.dirichlet([1, 1, 1]) if rng.uniform() < 0.5 else np.array([0.25, 0.5, 0.25])
        return degrade(rng, cv2.transform(image, bands[None]))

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

    def _paint(self, rng: Rng, coats: "Coats") -> Paint:
        sun = rng.normal(size=3)
        sun[2] = abs(sun[2])
        return Paint(
            coats.draw(rng),
            sun / np.linalg.norm(sun) * rng.uniform(0.0, 1.0),
            ambient=rng.uniform(0.15, 0.8),
            stains=rng.uniform() ** 2 * 0.25,
            patches=max(rng.uniform(-1.2, 0.6), 0.0),
            texels_per_metre=np.exp(rng.uniform(np.log(15), np.log(400))) / self._ship.length,
            wave_height=-self._ship.waterline_z * rng.uniform(0, 0.08),
        )

    def _clutter(self, rng: Rng, image: np.ndarray) -> None:
        """Coasts, harbours and seas unlike ours, as photos, blotches and polygons."""
        size = image.shape[1::-1]
        if self._photos and rng.uniform() < 0.35:
            photo = self._photos[rng.integers(len(self._photos))]
            height, width = (np.array(photo.shape[:2]) * rng.uniform(0.2, 1)).astype(int) + 1
            top, left = rng.integers(0, np.maximum(np.array(photo.shape[:2]) - (height, width), 1))
            image[:] = cv2.resize(photo[top : top + height, left : left + width], size) / np.float32(255)
        if rng.uniform() < 0.3:
            grain = rng.standard_normal((*rng.integers(3, size[::-1]), 3), np.float32)
            image += rng.uniform(0, 0.1) * cv2.resize(grain, size)
        if rng.uniform() < 0.25:
            centre = rng.uniform(0, size)
            for _ in range(rng.integers(1, 25)):
                corners = rng.normal(centre, 40) + rng.normal(0, rng.uniform(1, 14, 2), (4, 2))
                cv2.fillPoly(image, [corners.astype(np.int32)], rng.uniform(0, 0.9, 3).tolist())


class Coats:
    """Repaints a mesh: its own scheme retouched, the same areas in any colours, or patchwork."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        palette, self._area = np.unique(mesh.colours // 8, axis=0, return_inverse=True)
        self._palette = (palette[:, ::-1] + 0.5) / 32
        level = np.abs(mesh.normals[:, 2]) > 0.7
        storey = mesh.vertices[mesh.faces, 2].max(axis=1) / np.ptp(mesh.vertices[:, 2])
        self._panel = (self._area * 7 + level * 31 + np.floor(storey * 6).astype(int) * 3) % 64

    def draw(self, rng: Rng) -> np.ndarray:
        style = rng.uniform()
        tints = rng.uniform(0.8, 1.2, self._palette.shape)
        if style < 0.5:
            shades = self._palette ** rng.uniform(0.5, 2.0) * rng.uniform(0.65, 1.35, (len(tints), 1))
            return (shades * tints)[self._area]
        if style < 0.75:
            return (rng.uniform(0.05, 0.9, (len(tints), 1)) * tints)[self._area]
        panels = rng.uniform(0.15, 0.8) * np.exp(rng.normal(0, rng.uniform(0, 0.6), (64, 1))) * tints[0]
        return panels[self._panel]


def degrade(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Occluders, blur, gamma, noise and hot pixels on a grey image of 0 to 1."""
    if rng.uniform() < 0.12:
        corner = rng.integers(0, image.shape[::-1])
        cv2.rectangle(image, corner.tolist(), (corner + rng.integers(2, 22, 2)).tolist(), rng.uniform(), -1)
    blur = rng.uniform(0.2, 0.8) * (2.0 if rng.uniform() < 0.12 else 1.0) * rng.uniform(0.8, 1.2, 2)
    image = cv2.GaussianBlur(image, (0, 0), blur[0], sigmaY=blur[1])
    image = np.clip(image, 1e-3, 1.1) ** rng.uniform(0.45, 1.3)
    grainy = (image + rng.uniform() ** 2 * 0.012 * rng.standard_normal(image.shape, np.float32)).astype(
        np.float32
    )
    if rng.uniform() < 0.25:
        grainy.flat[rng.integers(0, image.size, rng.integers(1, 100))] += rng.uniform(0, 0.08)
    return grainy


def _is_lopsided(ship: Ship) -> bool:
    """Whether, from astern, much of the ship has nothing opposite it across the landing spot."""
    high = ship.mesh.vertices.max(axis=0)
    rays = np.random.default_rng(0).uniform((0, 0, ship.waterline_z), (0, high[1], high[2]), (2000, 3))
    rays[:, 0] = 9 * ship.length
    astern = np.array([-9 * ship.length, 0.0, 0.0])
    port, starboard = (ship.rays.cast(astern, rays * (1, side, 1))[1] >= 0 for side in (1, -1))
    return bool((port != starboard).sum() > 0.25 * (port | starboard).sum())


def _stranger(rng: Rng, ship: Ship) -> Mesh:
    """Some other vessel of about the ship's size."""
    length, beam = ship.length * rng.uniform(0.3, 1.1), ship.stern[1] * rng.uniform(0.5, 1.6)
    stern, deck = ship.stern[0][0], ship.waterline_z * rng.uniform(-0.2, 0.7)
    yard = Shipyard()
    yard.block((stern, stern + length), (-beam, beam), (2 * ship.waterline_z, deck), (120, 120, 120))
    for _ in range(rng.integers(2, 14)):
        x, y = stern + rng.uniform(0, 0.8) * length, rng.normal(0, 0.3) * beam
        half, tall = beam * rng.uniform(0.03, 1), beam * rng.uniform(0.1, 1.2)
        shade = int(rng.integers(30, 240))
        top = deck + tall * (1.8 if half < 0.3 * beam else 1.0)
        yard.block((x, x + rng.uniform(0.01, 0.2) * length), (y - half, y + half), (deck, top), (shade,) * 3)
    return yard.mesh()
