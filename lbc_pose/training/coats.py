"""Random paint schemes."""

import numpy as np

from lbc_pose.ship.mesh import Mesh

HULL, DECK, HOUSE = range(3)


class Coats:
    """Repaints a mesh: its own scheme retouched, another livery, its areas in any colours, or patchwork."""

    def __init__(self, mesh: Mesh) -> None:
        level = np.abs(mesh.normals[:, 2]) > 0.7
        tops = mesh.vertices[mesh.faces, 2].max(axis=1) / np.ptp(mesh.vertices[:, 2])
        roles = np.where(level, DECK, np.where(tops < 0.01, HULL, HOUSE))
        storeys = np.floor(tops * 6).astype(int)
        # Faces that are always painted alike make a group, so a scheme costs little on a fine mesh.
        keys = np.column_stack([mesh.colours // 8, roles, storeys])
        _, first, self._group = np.unique(keys @ 32 ** np.arange(5), return_index=True, return_inverse=True)
        palette, self._area = np.unique(keys[first, :3], axis=0, return_inverse=True)
        self._own = (palette[self._area, ::-1] + 0.5) / 32
        self._role = roles[first]
        self._panel = (self._area * 7 + self._role * 31 + storeys[first] * 3) % 64

        cover = np.zeros((3, len(palette)))
        np.add.at(cover, (roles, self._area[self._group]), mesh.areas)
        main_colours = (palette[cover.argmax(axis=1)] + 0.5) / 32
        self._marking = self._own / main_colours[self._role, ::-1]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(faces, 3) BGR."""
        style, areas = rng.uniform(), self._area.max() + 1
        tints = rng.uniform(0.8, 1.2, (areas, 3))[self._area]
        if style < 0.4:
            shades = self._own ** rng.uniform(0.5, 2.0) * rng.uniform(0.65, 1.35, (areas, 1))[self._area]
        elif style < 0.75:
            livery = np.exp(rng.uniform(np.log([0.05, 0.08, 0.25]), np.log([0.8, 0.5, 0.9])))
            boldness = max(rng.uniform(-0.4, 2.2), 0.0)  # at 0 no marking shows
            shades = np.minimum(livery[self._role, None] * self._marking**boldness, 0.95)
            tints = tints[0]
        elif style < 0.87:
            shades = rng.uniform(0.05, 0.9, (areas, 1))[self._area]
        else:
            panels = rng.uniform(0.15, 0.8) * np.exp(rng.normal(0, rng.uniform(0, 0.6), (64, 1)))
            shades, tints = panels[self._panel], tints[0]
        return (shades * tints).take(self._group, axis=0)
