"""A second renderer, for tests only: it shares no shading, paint, sea or texture with the training images.

Embree finds what each ray meets. Light is linear until the last step, which applies a gamma of 2.
"""

import cv2
import numpy as np

from lbc_pose.compiled import compiled
from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.as_built import mesh_at
from lbc_pose.simulation.deck_texture import deck_texture
from lbc_pose.simulation.lighting import Lighting
from lbc_pose.simulation.multisampling import faces_in_view
from lbc_pose.simulation.parts import Parts
from lbc_pose.simulation.raytraced_outline import mark_edges
from lbc_pose.simulation.raytraced_paint import Livery, View, shade
from lbc_pose.simulation.raytraced_sea import Daylight, draw_sea
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Scene
from lbc_pose.simulation.shadows import cast_shadows
from lbc_pose.simulation.sightlines import ray_of, sightlines
from lbc_pose.simulation.silhouette import silhouette_of

CELL = 4  # pixels a side that share one ray where nothing changes
BLUR_RADIUS = 3
FLAT_COSINE = 0.995  # plating that bends by less has no edge worth a closer look
CENTRE = np.zeros((1, 2))
# Direct3D's standard eight samples, centred on the pixel.
SUBSAMPLES = np.array([(1, -3), (-1, 3), (5, 1), (-3, -5), (-5, 5), (-7, -1), (3, 7), (7, -7)]) / 16


class RayTracedRenderer:
    def __init__(self, ship: Ship, scenario: Scenario) -> None:
        rng = np.random.default_rng([scenario.seed, 20])
        width = rng.uniform(0.6, 1.3)
        self._kernel = _moffat_kernel(width if scenario.blur is None else 1.2 * scenario.blur)
        self._seed, self._lighting = scenario.seed, Lighting.of(scenario)
        self._day = Daylight.draw(rng, ship.length, scenario.visibility, self._lighting)
        self._deck = deck_texture(scenario, rng)
        self._ships: dict[Ship, _TracedShip] = {}

    def render(self, scene: Scene, camera: Camera) -> np.ndarray:
        image = draw_sea(scene, camera, self._day)
        for ship, world_from_ship in scene.farthest_first():
            if ship not in self._ships:
                livery = Livery.draw(np.random.default_rng([self._seed, 21]), ship, self._lighting)
                self._ships[ship] = _TracedShip(ship, self._day, livery._replace(deck=self._deck))
            mesh = mesh_at(ship, scene.time)
            lines = sightlines(camera, scene.camera_from_world, scene.sweep, world_from_ship)
            bounds = faces_in_view(mesh.vertices, mesh.faces, lines, camera.width)[1]
            if len(bounds):
                margin = BLUR_RADIUS + 2
                left, top = np.maximum(bounds[:, :2].min(axis=0) - margin, 0).tolist()
                right, bottom = bounds[:, 2:].max(axis=0) + margin + 1
                sea_plane = np.append(world_from_ship.rotation[2], world_from_ship.translation[2])
                patch = image[top:bottom, left:right].copy()
                aircraft = silhouette_of(scene.aircraft, world_from_ship, self._day.sun_direction)
                view = View(lines, left, top, sea_plane, float(scene.time), aircraft)
                self._ships[ship].draw(patch, mesh, view)
                image[top:bottom, left:right] = cv2.filter2D(patch, -1, self._kernel)
        _apply_gamma(image.reshape(-1))
        return image


class _TracedShip:
    def __init__(self, ship: Ship, day: Daylight, livery: Livery) -> None:
        mesh, edges = ship.mesh, ship.edges
        self._load(mesh)
        bent = np.einsum("ij,ij->i", edges.normals[:, 0], edges.normals[:, 1]) < FLAT_COSINE
        self._edges = edges.ends[edges.sharp | bent]
        # Faces of one part, colour and rough direction have one number. The last serves face -1, no face.
        looks = Parts.of(mesh).of_vertex[mesh.faces[:, 0]], np.rint(4 * mesh.normals), mesh.colours
        alike = np.unique(np.column_stack(looks).astype(int), axis=0, return_inverse=True)
        self._surfaces = np.append(alike[1], -1).astype(np.float32)
        self._day, self._livery = day, livery
        self._shadows = cast_shadows(ship, day.sun_direction)

    def draw(self, patch: np.ndarray, mesh: Mesh, view: View) -> None:
        """One ray a cell, then one a pixel where surfaces meet, then eight a pixel on the edges."""
        if mesh is not self._mesh:
            self._load(mesh)
        height, width = patch.shape[:2]
        rows, columns = -(-height // CELL), -(-width // CELL)
        centres = _pixels_of(np.ones((rows, columns), bool)) * CELL + CELL // 2
        centres = np.minimum(centres, np.array([width - 1, height - 1], np.int32))
        coarse = self._trace(view, centres, CENTRE).reshape(rows, columns)
        faces = np.ascontiguousarray(coarse.repeat(CELL, 1).repeat(CELL, 0)[:height, :width])
        busy = self._borders(coarse, cv2.MORPH_RECT)
        self._trace_cells(view, busy, faces)
        # Paint stripes can be thinner than a pixel, so the mesh says where else to look closely.
        on_edge = np.zeros((rows * CELL, columns * CELL), np.uint8)
        mark_edges(on_edge, view.left, view.top, self._edges, view.lines, faces, self._planes)
        crossed = cv2.resize(on_edge, (columns, rows), interpolation=cv2.INTER_AREA) > 0
        self._trace_cells(view, crossed & ~busy, faces)
        fine = self._borders(faces, cv2.MORPH_CROSS) | (on_edge[:height, :width] > 0)
        plain, edge_pixels = ~fine & (faces >= 0), _pixels_of(fine)
        for pixels, offsets, seen in (
            (_pixels_of(plain), CENTRE, faces[plain].reshape(-1, 1)),
            (edge_pixels, SUBSAMPLES, self._trace(view, edge_pixels, SUBSAMPLES)),
        ):
            shade(patch, pixels, offsets, seen, self._planes, view, self._livery, self._shadows, self._day)

    def _load(self, mesh: Mesh) -> None:
        try:
            from embreex.mesh_construction import TriangleMesh
            from embreex.rtcore_scene import EmbreeScene
        except ImportError as error:
            raise InputError("the second renderer needs embreex: pip install embreex") from error
        self._mesh, self._embree = mesh, EmbreeScene(robust=True)
        TriangleMesh(self._embree, mesh.vertices.astype(np.float32), mesh.faces)
        offsets = np.einsum("ij,ij->i", mesh.normals, mesh.vertices[mesh.faces[:, 0]])
        self._planes = np.column_stack([mesh.normals, offsets])

    def _trace(self, view: View, pixels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The face that each (pixel, offset) sees."""
        return self._embree.run(*_rays_through(view, pixels, offsets)).reshape(-1, len(offsets))

    def _trace_cells(self, view: View, cells: np.ndarray, faces: np.ndarray) -> None:
        pixels = _pixels_of(cells.repeat(CELL, 1).repeat(CELL, 0)[: faces.shape[0], : faces.shape[1]])
        faces[pixels[:, 1], pixels[:, 0]] = self._trace(view, pixels, CENTRE)[:, 0]

    def _borders(self, faces: np.ndarray, neighbours: int) -> np.ndarray:
        element = cv2.getStructuringElement(neighbours, (3, 3))
        return cv2.morphologyEx(self._surfaces.take(faces), cv2.MORPH_GRADIENT, element) > 0


@compiled(fastmath=True)
def _rays_through(view: View, pixels: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rays, eyes, tile_bits = view.lines.rays, view.lines.eyes, view.lines.tile_bits
    origins, directions = np.empty((2, len(pixels) * len(offsets), 3), np.float32)
    for i in range(len(pixels)):
        column, row = view.left + pixels[i, 0], view.top + pixels[i, 1]
        for sample in range(len(offsets)):
            ray = ray_of(rays, row, column >> tile_bits, column + offsets[sample, 0], offsets[sample, 1])
            for axis in range(3):
                origins[i * len(offsets) + sample, axis] = eyes[row, axis]
                directions[i * len(offsets) + sample, axis] = ray[axis]
    return origins, directions


@compiled(fastmath=True)
def _apply_gamma(levels: np.ndarray) -> None:
    for i in range(len(levels)):
        levels[i] = np.sqrt(max(levels[i], np.float32(0)))


def _pixels_of(mask: np.ndarray) -> np.ndarray:
    """(n, 2) columns and rows of the set pixels, row by row."""
    found = cv2.findNonZero(mask.astype(np.uint8))
    return np.empty((0, 2), np.int32) if found is None else found.reshape(-1, 2)


def _moffat_kernel(width: float) -> np.ndarray:
    """A sharp core with wide wings, as a lens gives through turbulent air."""
    steps = np.arange(-BLUR_RADIUS, BLUR_RADIUS + 1)
    kernel = (1 + (steps**2 + steps[:, None] ** 2) / (1.4 * width + 1e-6) ** 2) ** -2.5
    return (kernel / kernel.sum()).astype(np.float32)
