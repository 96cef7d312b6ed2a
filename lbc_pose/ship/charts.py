"""A ship from the side and from above, to scale, on the grid that the options of `ship new` use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import AutoMinorLocator, MaxNLocator

from lbc_pose.ship.model import Ship

SEA, SKY = np.array([0.25, 0.45, 0.65]), np.array([0.87, 0.92, 0.97])
LIGHT = np.array([-0.45, -0.35, 0.82])
MARGIN = 0.03  # of the ship's length
AXIS_LABELS = (
    "metres from the stern (--spot-from-stern)",
    "metres to port\n(--spot-to-port)",
    "metres above the lowest\npoint (--draught)",
)


def shaded(heights: np.ndarray, normals: np.ndarray, colours: np.ndarray, waterline_z: float) -> np.ndarray:
    """An image of what `Sighting.surfaces` gives."""
    image = colours / 255 * (0.9 + 0.5 * normals @ LIGHT)[:, :, None]
    submerged = heights <= waterline_z
    image[submerged] = 0.25 * image[submerged] + 0.75 * SEA
    image[np.isnan(heights)] = SKY
    return image.clip(0, 1)


@dataclass(frozen=True, eq=False)
class Chart:
    """A parallel projection, with the bow to the right."""

    ship: Ship
    upward: int  # the ship's axis that points up the page: 1 from above, 2 from starboard
    low: np.ndarray  # the corners of the box that is shown, in the ship's frame
    high: np.ndarray
    pixels: int = 1300  # across

    @staticmethod
    def whole(ship: Ship, upward: int) -> "Chart":
        vertices, margin = ship.mesh.vertices, MARGIN * ship.length
        return Chart(ship, upward, vertices.min(axis=0) - margin, vertices.max(axis=0) + margin)

    @staticmethod
    def around(ship: Ship, spot: np.ndarray, reach: float) -> "Chart":
        return Chart(ship, 1, spot - reach, spot + reach, 500)

    @property
    def aspect(self) -> float:
        size = self.high - self.low
        return float(size[self.upward] / size[0])

    @cached_property
    def towards_viewer(self) -> np.ndarray:
        return np.cross([1.0, 0.0, 0.0], np.eye(3)[self.upward])

    @cached_property
    def _zero(self) -> np.ndarray:
        """The stern, the middle of the beam and the lowest point."""
        vertices = self.ship.mesh.vertices
        return vertices.min(axis=0) + np.array([0.0, np.ptp(vertices[:, 1]) / 2, 0.0])

    def project(self, points: np.ndarray) -> np.ndarray:
        return (points - self._zero)[..., [0, self.upward]]

    def draw(self, axes: Axes) -> None:
        (left, bottom), (right, top) = self.project(np.stack([self.low, self.high]))
        axes.imshow(self._image(), origin="lower", extent=(left, right, bottom, top))
        axes.set(autoscale_on=False, xlabel=AXIS_LABELS[0], ylabel=AXIS_LABELS[self.upward])
        step = np.diff(MaxNLocator(self.pixels // 50, steps=[1, 5, 10]).tick_values(0, right - left))[0]
        for axis, low, high in ((axes.xaxis, left, right), (axes.yaxis, bottom, top)):
            axis.set_ticks(step * np.arange(np.ceil(low / step), high / step))
            axis.set_minor_locator(AutoMinorLocator(5))
        axes.grid(which="major", color="deepskyblue", linewidth=0.7, alpha=0.8)
        axes.grid(which="minor", color="deepskyblue", linewidth=0.3, alpha=0.4)

    def mark(self, axes: Axes, spot: np.ndarray, radius: float) -> None:
        axes.plot(*self.project(spot), "+", color="magenta", markersize=10, zorder=4)
        if self.upward == 1:
            axes.add_patch(Circle(tuple(self.project(spot)), radius, color="magenta", fill=False, zorder=4))

    def _image(self) -> np.ndarray:
        mesh, size = self.ship.mesh, self.high - self.low
        shape = (int(np.clip(self.aspect * self.pixels, 1, self.pixels)), self.pixels)
        rows, columns = np.indices(shape).reshape(2, -1) + 0.5
        starts = np.tile(self.low + 2 * self.ship.length * self.towards_viewer, (len(rows), 1))
        starts[:, 0] += columns / shape[1] * size[0]
        starts[:, self.upward] += rows / shape[0] * size[self.upward]
        depths, faces = self.ship.rays.cast(starts, np.broadcast_to(-self.towards_viewer, starts.shape))
        heights = starts[:, 2] - self.towards_viewer[2] * np.where(faces >= 0, depths, np.nan)
        normals = mesh.normals[faces]
        normals *= np.sign(normals @ self.towards_viewer)[:, None]
        colours = mesh.colours[faces].reshape(*shape, 3)
        return shaded(heights.reshape(shape), normals.reshape(*shape, 3), colours, self.ship.waterline_z)
