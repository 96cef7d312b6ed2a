"""A ship from the side and from above, to scale, on the grid that the options of `ship new` use."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import AutoMinorLocator, MaxNLocator

from lbc_pose.files import atomic_path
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


def draw_grid(axes: Axes, most_lines: int, colour: str) -> None:
    """Squares of a round size, each divided in five."""
    step = np.diff(MaxNLocator(most_lines, steps=[1, 5, 10]).tick_values(0, np.ptp(axes.get_xlim())))[0]
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        axis.set_ticks(step * np.arange(np.ceil(low / step), high / step))
        axis.set_minor_locator(AutoMinorLocator(5))
    axes.grid(which="major", color=colour, linewidth=0.7, alpha=0.8)
    axes.grid(which="minor", color=colour, linewidth=0.3, alpha=0.4)


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=100)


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
        axes.imshow(self.image(), origin="lower", extent=(left, right, bottom, top))
        axes.set(autoscale_on=False, xlabel=AXIS_LABELS[0], ylabel=AXIS_LABELS[self.upward])
        draw_grid(axes, self.pixels // 50, "deepskyblue")

    def mark(self, axes: Axes, spot: np.ndarray, radius: float) -> None:
        axes.plot(*self.project(spot), "+", color="magenta", markersize=10, zorder=4)
        if self.upward == 1:
            axes.add_patch(Circle(tuple(self.project(spot)), radius, color="magenta", fill=False, zorder=4))

    def places(self, shape: tuple[int, int]) -> np.ndarray:
        """The centres of a grid's cells, row by row from the bottom."""
        rows, columns = np.indices(shape).reshape(2, -1) + 0.5
        shares = np.zeros((len(rows), 3))
        shares[:, 0], shares[:, self.upward] = columns / shape[1], rows / shape[0]
        return self.low + shares * (self.high - self.low)

    def image(self) -> np.ndarray:
        mesh, shape = self.ship.mesh, (int(np.clip(self.aspect * self.pixels, 1, self.pixels)), self.pixels)
        starts = self.places(shape) + 2 * self.ship.length * self.towards_viewer
        depths, faces = self.ship.rays.cast(starts, np.broadcast_to(-self.towards_viewer, starts.shape))
        heights = starts[:, 2] - self.towards_viewer[2] * np.where(faces >= 0, depths, np.nan)
        normals = mesh.normals[faces]
        normals *= np.sign(normals @ self.towards_viewer)[:, None]
        colours = mesh.colours[faces].reshape(*shape, 3)
        return shaded(heights.reshape(shape), normals.reshape(*shape, 3), colours, self.ship.waterline_z)
