"""A second renderer, for tests only: it shares no shading, paint, sea or texture with the training images.

Embree finds what each ray meets. Light is linear until the last step, which applies a gamma of 2.
"""

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.lens import through_lens
from lbc_pose.simulation.raytraced_paint import Livery, Shadows, View, shade
from lbc_pose.simulation.raytraced_sea import Daylight, draw_sea
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Scene

CELL = 4  # pixels a side that share one ray where nothing changes
SHADOW_CELLS = 1200  # along the ship
NEAR = 0.5  # metres; nearer parts of an edge are cut off before it is projected
BLUR_RADIUS = 3
CENTRE = np.zeros((1, 2))
# Direct3D's standard eight samples, centred on the pixel.
SUBSAMPLES = np.array([(1, -3), (-1, 3), (5, 1), (-3, -5), (-5, 5), (-7, -1), (3, 7), (7, -7)]) / 16


class RayTracedRenderer:
    def __init__(self, ship: Ship, scenario: Scenario) -> None:
        rng = np.random.default_rng([scenario.seed, 20])
        width = rng.uniform(0.6, 1.3)
        self._kernel = _moffat_kernel(width if scenario.blur is None else 1.2 * scenario.blur)
        self._day = Daylight.draw(rng, ship.length, scenario.visibility)
        self._seed = scenario.seed
        self._ships: dict[Ship, _TracedShip] = {}

    def render(self, scene: Scene, camera: Camera) -> np.ndarray:
        return through_lens(lambda pinhole: self._draw(scene, pinhole), camera)

    def _draw(self, scene: Scene, camera: Camera) -> np.ndarray:
        image = draw_sea(scene, camera, self._day)
        for ship, world_from_ship in scene.farthest_first():
            if ship not in self._ships:
                self._ships[ship] = _TracedShip(ship, self._day, np.random.default_rng([self._seed, 21]))
            camera_from_ship = scene.camera_from_world @ world_from_ship
            outline = _project_edges(ship.edges.ends, camera, camera_from_ship)
            left, top, right, bottom = _box(ship, camera, camera_from_ship, outline)
            if left < right and top < bottom:
                window = camera.view(left, top, right - left, bottom - top)
                view = View(
                    camera_from_ship.viewpoint,
                    camera_from_ship.rotation.T @ np.linalg.inv(window.matrix),
                    np.append(world_from_ship.rotation[2], world_from_ship.translation[2]),
                    float(scene.time),
                )
                patch = image[top:bottom, left:right].copy()
                self._ships[ship].draw(patch, view, outline - (left, top))
                image[top:bottom, left:right] = cv2.filter2D(patch, -1, self._kernel)
        return np.sqrt(np.maximum(image, 0, out=image), out=image)


class _TracedShip:
    def __init__(self, ship: Ship, day: Daylight, rng: np.random.Generator) -> None:
        try:
            from embreex.mesh_construction import TriangleMesh
            from embreex.rtcore_scene import EmbreeScene
        except ImportError as error:
            raise InputError("the second renderer needs embreex: pip install embreex") from error
        mesh = ship.mesh
        self._embree = EmbreeScene(robust=True)
        TriangleMesh(self._embree, mesh.vertices.astype(np.float32), mesh.faces)
        offsets = np.einsum("ij,ij->i", mesh.normals, mesh.vertices[mesh.faces[:, 0]])
        self._planes = np.column_stack([mesh.normals, offsets])
        # Faces of one plane and colour have one number. The last entry serves face -1, which is no face.
        alike = np.unique(np.column_stack([self._planes.round(3), mesh.colours]), axis=0, return_inverse=True)
        self._surfaces = np.append(alike[1], -1).astype(np.float32)
        self._day, self._livery = day, Livery.draw(rng, mesh, ship.length)
        self._shadows = self._cast_shadows(ship, day.sun_direction)

    def draw(self, patch: np.ndarray, view: View, outline: np.ndarray) -> None:
        """One ray a cell, then one a pixel where surfaces meet, then eight a pixel on the edges."""
        height, width = patch.shape[:2]
        rows, columns = -(-height // CELL), -(-width // CELL)
        # Paint stripes can be thinner than a pixel, so the mesh says where else to look closely.
        on_edge = np.zeros((rows * CELL, columns * CELL), np.uint8)
        cv2.polylines(on_edge, np.rint(outline * 16).astype(np.int32), False, 255, shift=4)  # type: ignore[call-overload]
        centres = _pixels_of(np.ones((rows, columns), bool)) * CELL + (CELL - 1) / 2
        coarse = self._trace(view, centres, CENTRE).reshape(rows, columns)
        busy = self._borders(coarse, cv2.MORPH_RECT)
        busy |= cv2.resize(on_edge, (columns, rows), interpolation=cv2.INTER_AREA) > 0
        faces, busy = (grid.repeat(CELL, 0).repeat(CELL, 1)[:height, :width] for grid in (coarse, busy))
        faces[busy] = self._trace(view, _pixels_of(busy), CENTRE)[:, 0]
        fine = self._borders(faces, cv2.MORPH_CROSS) | (on_edge[:height, :width] > 0)
        plain, edge_pixels = ~fine & (faces >= 0), _pixels_of(fine)
        for pixels, offsets, seen in (
            (_pixels_of(plain), CENTRE, faces[plain].reshape(-1, 1)),
            (edge_pixels, SUBSAMPLES, self._trace(view, edge_pixels, SUBSAMPLES)),
        ):
            shade(patch, pixels, offsets, seen, self._planes, view, self._livery, self._shadows, self._day)

    def _trace(self, view: View, pixels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The face that each (pixel, offset) sees."""
        across, ahead = view.ray_from_pixel[:, :2].T, view.ray_from_pixel[:, 2]
        centres, spread = np.float32(pixels @ across + ahead), np.float32(offsets @ across)
        directions = (np.tile(centres, len(offsets)) + np.ravel(spread)).reshape(-1, 3)
        origins = np.broadcast_to(view.eye.astype(np.float32), directions.shape)
        return self._embree.run(origins, directions).reshape(-1, len(offsets))

    def _borders(self, faces: np.ndarray, neighbours: int) -> np.ndarray:
        element = cv2.getStructuringElement(neighbours, (3, 3))
        return cv2.morphologyEx(self._surfaces[faces], cv2.MORPH_GRADIENT, element) > 0

    def _cast_shadows(self, ship: Ship, sun: np.ndarray) -> Shadows:
        """Cast once, so shadows do not sway with the deck."""
        cell = ship.length / SHADOW_CELLS
        axes = Pose.looking_at(sun, np.zeros(3)).rotation
        corners = ship.mesh.vertices @ axes.T / cell
        low = corners.min(axis=0) - 3
        columns, rows = np.ptp(corners, axis=0)[:2].astype(int) + 7
        starts = np.float32((_pixels_of(np.ones((rows, columns), bool)) @ axes[:2] + low @ axes) * cell)
        down = np.broadcast_to(axes[2].astype(np.float32), np.shape(starts))
        depths = self._embree.run(starts, down, query="DISTANCE").reshape(rows, columns)
        return Shadows(sun, np.column_stack([axes / cell, -low]), np.minimum(depths, 1e9) / cell, cell)


def _pixels_of(mask: np.ndarray) -> np.ndarray:
    """(n, 2) columns and rows of the set pixels, row by row."""
    found = cv2.findNonZero(mask.astype(np.uint8))
    return np.empty((0, 2), np.int32) if found is None else found.reshape(-1, 2)


def _project_edges(ends: np.ndarray, camera: Camera, camera_from_ship: Pose) -> np.ndarray:
    ends = camera_from_ship.apply(ends)
    ends = ends[ends[:, :, 2].max(axis=1) > NEAR]
    for behind, ahead in ((ends[:, 0], ends[:, 1]), (ends[:, 1], ends[:, 0])):
        cut = behind[:, 2] < NEAR
        along = ahead[cut] - behind[cut]
        behind[cut] += along * (NEAR - behind[cut, 2:]) / along[:, 2:]
    return camera.project(ends.reshape(-1, 3)).reshape(-1, 2, 2)


def _box(ship: Ship, camera: Camera, camera_from_ship: Pose, outline: np.ndarray) -> list[int]:
    """Left, top, right and bottom of the pixels that the ship or its blur can reach."""
    corners = camera.project(camera_from_ship.apply(ship.mesh.vertices))
    if np.isnan(corners).any():
        return [0, 0, camera.width, camera.height] if len(outline) else [0, 0, 0, 0]
    margin = BLUR_RADIUS + 2
    box = np.array([corners.min(axis=0) - margin, corners.max(axis=0) + margin + 1])
    return box.clip(0, (camera.width, camera.height)).astype(int).ravel().tolist()


def _moffat_kernel(width: float) -> np.ndarray:
    """A sharp core with wide wings, as a lens gives through turbulent air."""
    steps = np.arange(-BLUR_RADIUS, BLUR_RADIUS + 1)
    kernel = (1 + (steps**2 + steps[:, None] ** 2) / (1.4 * width + 1e-6) ** 2) ** -2.5
    return (kernel / kernel.sum()).astype(np.float32)
