"""How a ship as built may differ from its mesh: in parts that each have an offset, and along single lines."""

from dataclasses import dataclass

import numpy as np

from lbc_pose.ship.edges import MeshEdges

PARTS = 16
SAMPLES, ROUNDS = 1500, 12
# A part is long and low, as hulls, decks and storeys are.
AXIS_WEIGHTS = np.array([0.4, 1.0, 1.5])


@dataclass(frozen=True, eq=False)
class Parts:
    """CAD files split a ship in every possible way, so the parts are found by place and not by name."""

    centres: np.ndarray  # (PARTS, 3), times AXIS_WEIGHTS
    lines: np.ndarray  # for each edge, a number that it shares with the edges on the same straight line

    def of(self, points: np.ndarray) -> np.ndarray:
        return _nearest(points * AXIS_WEIGHTS, self.centres)


def find_parts(edges: MeshEdges, length: float) -> Parts:
    if not len(edges.ends):
        return Parts(np.zeros((PARTS, 3)), np.empty(0, np.int64))
    starts, along = edges.ends[:, 0], edges.ends[:, 1] - edges.ends[:, 0]
    lengths = np.linalg.norm(along, axis=1) + 1e-12
    # Edges near the spot get more of the parts, as they fill the view when it matters most.
    worth = lengths * np.where(edges.sharp, 1.0, 0.1) / (np.linalg.norm(starts, axis=1) + 0.3 * length)
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(worth), SAMPLES, p=worth / worth.sum())
    samples = (starts[drawn] + rng.random((SAMPLES, 1)) * along[drawn]) * AXIS_WEIGHTS
    centres = samples[:PARTS].copy()
    for _ in range(ROUNDS):
        members = _nearest(samples, centres)[:, None] == np.arange(PARTS)
        centres = (members.T @ samples + centres) / (members.sum(axis=0) + 1)[:, None]

    ways = along / lengths[:, None]
    ways *= np.sign(ways @ (1.0, 0.317, 0.113))[:, None]
    keys = np.rint(np.hstack([20 * ways, np.cross(starts, ways) * (500 / length)])).astype(np.int64)
    return Parts(centres, np.unique(keys @ 1021 ** np.arange(6), return_inverse=True)[1])


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)
