"""Bakes textures into face colours, for renderers that give each face one colour."""

import numpy as np

from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.paint import Texture

EVEN_COLOUR = 32  # of 255: a face whose texels differ by less is left whole
SAMPLES = np.array([(a, b, 7 - a - b) for a in range(8) for b in range(8 - a)]) / 7 * 0.94 + 0.02


def bake_textures(mesh: Mesh, textures: list[Texture], wanted: np.ndarray, finest: float) -> Mesh:
    """The `wanted` faces, halved until each is of one colour or `finest` long. Transparent ones go."""
    plain, pieces = wanted.copy(), []
    for texture in textures:
        plain[texture.faces] = False
        own = wanted[texture.faces]
        corners = np.dstack([mesh.vertices[mesh.faces[texture.faces[own]]], texture.uv[own]])
        pieces += _bake(corners, np.asarray(texture.picture.convert("RGBA")), finest)
    pieces.append((mesh.vertices[mesh.faces[plain]], mesh.colours[plain]))
    corners, colours = map(np.concatenate, zip(*pieces, strict=True))
    vertices, faces = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    return Mesh(vertices, faces.reshape(-1, 3).astype(np.int32), colours)


def _bake(corners: np.ndarray, picture: np.ndarray, finest: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """`corners` is (faces, 3, 5): x, y, z, u and v."""
    pieces, (height, width) = [], picture.shape[:2]
    while len(corners):
        u, v = np.moveaxis(SAMPLES @ corners[..., 3:], -1, 0)
        texels = picture[np.floor(-v * height).astype(int) % height, np.floor(u * width).astype(int) % width]
        sides = np.linalg.norm(np.roll(corners, -1, axis=1)[..., :3] - corners[..., :3], axis=2)
        done = (np.ptp(texels, axis=1).max(axis=1) < EVEN_COLOUR) | (sides.max(axis=1) < finest)
        colours = texels.mean(axis=1).round().astype(np.uint8)
        solid = done & (colours[:, 3] >= 128)
        pieces.append((corners[solid, :, :3], colours[solid, :3]))
        longest_first = (sides[~done].argmax(axis=1)[:, None] + range(3)) % 3
        a, b, c = np.take_along_axis(corners[~done], longest_first[..., None], axis=1).swapaxes(0, 1)
        corners = np.vstack([np.stack(half, axis=1) for half in ((a, (a + b) / 2, c), ((a + b) / 2, b, c))])
    return pieces
