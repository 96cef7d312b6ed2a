"""Cuts the markings of textures into a mesh, so that they become faces with painted edges."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from shapely.affinity import translate

from lbc_pose.ship.markings import Marking, find_markings
from lbc_pose.ship.mesh import Mesh, triangle_areas
from lbc_pose.ship.paint import Texture

MAX_CORNERS = 6000  # of all markings together; each adds about three triangles
MAX_TILES = 16  # a picture that repeats more often is a material, such as planking
MIN_OUTLINE = 0.01  # of the ship's length
CLOSE = 1e-7  # of a face's size
# A face's own coordinates, in which it is cut, put its corners here.
CORNERS = np.array([(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)])
TRIANGLE = shapely.Polygon(CORNERS)


@dataclass(frozen=True, eq=False)
class _Livery:
    """A texture's ground and its markings, repeated as far as its faces reach."""

    texture: Texture
    ground: np.ndarray
    markings: list[Marking]

    def colours_at(self, uv: np.ndarray) -> np.ndarray:
        colours = np.tile(self.ground, (len(uv), 1))
        for marking in self.markings:
            colours[shapely.contains_xy(marking.outline, *(uv % 1).T)] = marking.colour
        return colours

    def borders(self) -> list[shapely.Geometry]:
        shifts = product(*(range(low, high) for low, high in zip(*_tile_span(self.texture), strict=True)))
        return [translate(marking.outline.boundary, *shift) for shift in shifts for marking in self.markings]


def inlay_markings(mesh: Mesh, textures: list[Texture]) -> Mesh:
    """Textured faces take their ground's or marking's colour, and are cut where a border crosses them."""
    colours, liveries = mesh.colours.copy(), _liveries(mesh, textures)
    cuts: dict[int, list[np.ndarray]] = {}
    for livery in liveries:
        colours[livery.texture.faces] = livery.colours_at(livery.texture.uv.mean(axis=1))
        cuts |= _cuts(livery)
    if not cuts:
        return Mesh(mesh.vertices, mesh.faces, colours)

    # A side is split in every face that has it. Otherwise it would count as an open border, which is an edge.
    points, welded = np.unique(mesh.vertices, axis=0, return_inverse=True)
    faces = welded.ravel()[mesh.faces]
    splits = _Splits()
    for face, lines in cuts.items():
        splits.join(faces[face], lines)
    changed = np.union1d(list(cuts), splits.faces_with(faces))
    pieces = {face: _triangulate(splits.rim(faces[face]), cuts.get(face, [])) for face in changed}
    parents = np.repeat(changed, [len(triangles) for triangles in pieces.values()])
    weights = _weights(np.concatenate(list(pieces.values())))
    piece_colours = colours[parents]
    for livery in liveries:
        own = np.isin(parents, livery.texture.faces)
        uv = weights[own] @ livery.texture.uv[np.searchsorted(livery.texture.faces, parents[own])]
        piece_colours[own] = livery.colours_at(uv.mean(axis=1))

    corners = (weights @ points[faces[parents]]).reshape(-1, 3)
    # Neighbours work a shared corner out to different last digits.
    keys = np.rint((corners - points.min(axis=0)) / np.ptp(points, axis=0).max() / CLOSE)
    _, first, index = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return Mesh(
        np.vstack([points, corners[first]]),
        np.vstack([np.delete(faces, changed, axis=0), len(points) + index.reshape(-1, 3)]).astype(np.int32),
        np.vstack([np.delete(colours, changed, axis=0), piece_colours]),
    )


def _liveries(mesh: Mesh, textures: list[Texture]) -> list[_Livery]:
    """The markings that are longest on the ship, as many as the budget of corners allows."""
    pictures = {id(texture.picture): texture.picture for texture in textures}
    found = {key: find_markings(picture) for key, picture in pictures.items()}
    liveries, candidates = [], []
    for texture in textures:
        ground, markings = found[id(texture.picture)]
        liveries.append(_Livery(texture, ground, []))
        if np.prod(np.ptp(_tile_span(texture), axis=0), dtype=float) > MAX_TILES:
            continue
        drawn = triangle_areas(np.pad(texture.uv, ((0, 0), (0, 0), (0, 1)))).sum()
        scale = np.sqrt(triangle_areas(mesh.vertices[mesh.faces[texture.faces]]).sum() / max(drawn, 1e-12))
        candidates += [(m.outline.length * scale, max(drawn, 1.0), m, liveries[-1]) for m in markings]
    budget, shortest = MAX_CORNERS, MIN_OUTLINE * np.ptp(mesh.vertices, axis=0).max()
    for length, repeats, marking, livery in sorted(candidates, key=lambda candidate: -candidate[0]):
        cost = repeats * shapely.get_num_coordinates(marking.outline)
        if length >= shortest and cost <= budget:
            budget -= cost
            livery.markings.append(marking)
    return liveries


def _tile_span(texture: Texture) -> np.ndarray:
    """The first repeat of the picture along u and v, and the one after the last."""
    low, high = texture.uv.min(axis=(0, 1)), texture.uv.max(axis=(0, 1))
    return np.clip([np.floor(low), np.ceil(high)], -1e9, 1e9).astype(int)


def _cuts(livery: _Livery) -> dict[int, list[np.ndarray]]:
    """For each face that borders cross, their (2, 2) straight pieces in its own coordinates."""
    if not livery.markings:
        return {}
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_parts(livery.borders())]
    if not rings:
        return {}
    segments = np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])
    uv = _opened(livery.texture.uv)
    axes = uv[:, 1:] - uv[:, :1]
    proper = np.flatnonzero(np.abs(np.linalg.det(axes)) > 1e-14)
    tree = shapely.STRtree(shapely.linestrings(segments))
    triangles, crossing = tree.query(shapely.polygons(uv[proper]), "intersects")
    triangles = proper[triangles]
    own = (segments[crossing] - uv[triangles, :1]) @ np.linalg.inv(axes[triangles])
    cuts = defaultdict(list)
    for triangle, line in zip(
        triangles, shapely.intersection(shapely.linestrings(own), TRIANGLE), strict=True
    ):
        ends = shapely.get_coordinates(line)
        if line.length > CLOSE and not (_weights(ends) < CLOSE).all(axis=0).any():  # not along a side
            cuts[int(livery.texture.faces[triangle])].append(ends)
    return cuts


def _opened(uv: np.ndarray) -> np.ndarray:
    """Gives a little width to the triangles that are lines, as on faces square to a projected texture."""
    flat = np.flatnonzero(np.abs(np.linalg.det(uv[:, 1:] - uv[:, :1])) <= 1e-14)
    opposite_sides = np.roll(uv[flat], 1, axis=1) - np.roll(uv[flat], -1, axis=1)
    middle = np.linalg.norm(opposite_sides, axis=2).argmax(axis=1)
    across = opposite_sides[np.arange(len(flat)), middle, ::-1] * (1, -1)
    inward = np.where(((0.5 - uv[flat, middle]) * across).sum(axis=1, keepdims=True) < 0, -1, 1)
    uv = uv.copy()
    uv[flat, middle] += 1e-6 * inward * across
    return uv


def _weights(points: np.ndarray) -> np.ndarray:
    """The shares of a face's three corners in points given in its own coordinates."""
    return np.concatenate([1 - points.sum(axis=-1, keepdims=True), points], axis=-1)


class _Splits:
    """Where the mesh's sides are split, as shares of the way from their lower-numbered vertex."""

    def __init__(self) -> None:
        self._shares: dict[tuple[int, int], list[float]] = defaultdict(list)

    def join(self, face: np.ndarray, lines: list[np.ndarray]) -> None:
        """Split the sides on which lines end, and move those ends exactly onto the face's rim."""
        for end in (end for line in lines for end in line):
            weights = _weights(end)
            if weights.max() > 1 - 2 * CLOSE:
                end[:] = CORNERS[weights.argmax()]
            elif weights.min() < CLOSE:
                low, high = sorted(np.delete(range(3), weights.argmin()), key=face.__getitem__)
                known = self._shares[face[low], face[high]]
                share = next((share for share in known if abs(share - weights[high]) < CLOSE), None)
                if share is None:
                    known.append(share := weights[high])
                end[:] = CORNERS[low] + share * (CORNERS[high] - CORNERS[low])

    def faces_with(self, faces: np.ndarray) -> np.ndarray:
        sides = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=2), axis=2) @ (1 << 32, 1)
        return np.flatnonzero(np.isin(sides, [int(a) << 32 | int(b) for a, b in self._shares]).any(axis=1))

    def rim(self, face: np.ndarray) -> np.ndarray:
        points = []
        for start, stop in ((0, 1), (1, 2), (2, 0)):
            low, high = sorted((start, stop), key=face.__getitem__)
            shares = sorted(self._shares.get((face[low], face[high]), ()), reverse=low != start)
            points += [CORNERS[start], *(CORNERS[low] + s * (CORNERS[high] - CORNERS[low]) for s in shares)]
        return np.array(points)


def _triangulate(rim: np.ndarray, lines: list[np.ndarray]) -> np.ndarray:
    """(n, 3, 2) triangles that fill the rim, cross no line, and are wound as the face is."""
    network = shapely.union_all([shapely.LinearRing(rim), *map(shapely.LineString, lines)], grid_size=1e-12)
    cells = shapely.get_parts(shapely.polygonize([network]))
    triangles = shapely.orient_polygons(shapely.get_parts(shapely.constrained_delaunay_triangles(cells)))
    return shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
