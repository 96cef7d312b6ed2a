"""Builds the meshes of the ships that we draw ourselves."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lbc_pose.ship.mesh import Mesh

Colour = tuple[int, int, int]
Point = Sequence[float] | np.ndarray
Marking = tuple[float, float, float, float, Colour]  # x from, x to, y from, y to

WHITE, YELLOW, DARK = (232, 232, 226), (226, 190, 62), (34, 38, 44)


class Shipyard:
    """Collects flat quadrilaterals, each with its own corners so that no loader blends their colours."""

    def __init__(self) -> None:
        self._quads: list[Sequence[Point] | np.ndarray] = []
        self._colours: list[Colour] = []

    def quad(self, corners: Sequence[Point] | np.ndarray, colour: Colour) -> None:
        self._quads.append(corners)
        self._colours.append(colour)

    def loft(self, rings: Sequence[Sequence[Point]], colour: Colour, capped: bool = True) -> None:
        for lower, upper in pairwise(rings):
            for i in range(len(lower)):
                self.quad([lower[i - 1], lower[i], upper[i], upper[i - 1]], colour)
        for cap in (rings[0][::-1], rings[-1]) if capped else ():
            for i in range(len(cap) // 2 - 1):
                self.quad([cap[i], cap[i + 1], cap[-i - 2], cap[-i - 1]], colour)

    def block(self, x: Point, y: Point, z: Point, colour: Colour, taper: float = 0.0) -> None:
        rings = [
            [
                (x[0] + d, y[0] + d, h),
                (x[1] - d, y[0] + d, h),
                (x[1] - d, y[1] - d, h),
                (x[0] + d, y[1] - d, h),
            ]
            for h, d in ((z[0], 0.0), (z[1], taper))
        ]
        self.loft(rings, colour)

    def dome(self, x: float, y: float, z: float, radius: float) -> None:
        around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        rings = [
            [
                (
                    x + radius * np.cos(up) * np.cos(a),
                    y + radius * np.cos(up) * np.sin(a),
                    z + radius * np.sin(up),
                )
                for a in around
            ]
            for up in np.radians([-60, -36, -12, 12, 36, 58, 80])
        ]
        self.loft(rings, WHITE)

    def deck(
        self, outline: np.ndarray, markings: Sequence[Marking], thickness: float, top: Colour, sides: Colour
    ) -> None:
        """A slab under z = 0, from rows of x, starboard y and port y. Later markings cover earlier ones.

        One grid holds deck and paint, so that markings are part of the surface and not layers above it.
        """
        xs = sorted({*outline[:, 0], *(x for marking in markings for x in marking[:2])})
        inner = sorted({y for marking in markings for y in marking[2:4]})
        ys = {x: [np.interp(x, outline[:, 0], outline[:, side]) for side in (1, 2)] for x in xs}
        for aft, fore in pairwise(xs):
            cuts = zip(*([ys[x][0], *inner, ys[x][1]] for x in (aft, fore)), strict=True)
            for right, left in pairwise(cuts):
                x, y = (aft + fore) / 2, (right[0] + left[0]) / 2
                coats = [top, *(paint for x0, x1, y0, y1, paint in markings if x0 < x < x1 and y0 < y < y1)]
                self.quad(
                    [(aft, right[0], 0), (fore, right[1], 0), (fore, left[1], 0), (aft, left[0], 0)],
                    coats[-1],
                )
        rim = [(x, ys[x][0]) for x in xs] + [(x, ys[x][1]) for x in xs[::-1]]
        self.loft([[(x, y, z) for x, y in rim] for z in (-thickness, 0)], sides, capped=False)
        for aft, fore in pairwise(xs):
            under = [(aft, ys[aft][1]), (fore, ys[fore][1]), (fore, ys[fore][0]), (aft, ys[aft][0])]
            self.quad([(x, y, -thickness) for x, y in under], sides)

    def mesh(self) -> Mesh:
        faces = (4 * np.arange(len(self._quads))[:, None, None] + [[0, 1, 2], [0, 2, 3]]).reshape(-1, 3)
        colours = np.repeat(np.array(self._colours, np.uint8), 2, axis=0)
        return Mesh(np.array(self._quads, float).reshape(-1, 3), faces.astype(np.int32), colours)
