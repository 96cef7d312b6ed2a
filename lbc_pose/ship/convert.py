"""From a CAD file's units and axes to the ship frame, with checks for the usual mistakes."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from lbc_pose.errors import InputError
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.rays import RayCaster

METRES_PER_UNIT = {"m": 1.0, "mm": 0.001, "cm": 0.01, "ft": 0.3048, "in": 0.0254}
UNIT_NAMES = {"m": "metres", "mm": "millimetres", "cm": "centimetres", "ft": "feet", "in": "inches"}
AXES = {sign + name: np.eye(3)[i] * float(sign + "1") for sign in ("", "-") for i, name in enumerate("xyz")}
SHORTEST_SHIP, LONGEST_SHIP = 3.0, 500.0  # metres
SPOT_TOLERANCE = 0.5  # metres between a given landing spot and the deck
OVERRIDE = "(--trust-axes skips this check)"


@dataclass(frozen=True)
class Placement:
    """How the mesh file lies. Of each pair of alternatives, one is given."""

    up: str
    bow: str
    metres_per_unit: float = 1.0
    length: float | None = None  # metres overall, instead of `metres_per_unit`
    waterline: float | None = None  # the file's coordinate on the up axis
    draught: float | None = None  # metres from the lowest point up to the waterline
    spot: tuple[float, float, float] | None = None  # in the file's coordinates
    spot_from_stern: float | None = None  # metres; the spot is on the highest surface there
    spot_to_port: float = 0.0  # metres from the middle of the beam
    trust_axes: bool = False


@dataclass(frozen=True, eq=False)
class Upright:
    """The ship in metres and its own axes, with the low corner of its bounding box at the origin."""

    mesh: Mesh
    draught: float
    spot: np.ndarray | None  # as it was asked for
    on_top: bool  # whether its height is that of the top surface there

    def at_spot(self) -> Ship:
        """The ship in its own frame, still without landmarks."""
        if self.spot is None:
            raise InputError("the landing spot is missing: give --spot-from-stern or --spot")
        spot = (_drop_on_deck if self.on_top else _snap_to_deck)(self.mesh, self.spot)
        if not -0.1 * spot[2] <= self.draught < spot[2]:
            raise InputError(
                f"the waterline is {self.draught:.1f} m above the mesh's lowest point and the landing spot "
                f"{spot[2]:.1f} m: the waterline must lie between the two"
            )
        mesh = Mesh(self.mesh.vertices - spot, self.mesh.faces, self.mesh.colours)
        return Ship(mesh, round(float(self.draught - spot[2]), 3))


def place_ship(mesh: Mesh, placement: Placement) -> Ship:
    return set_upright(mesh, placement).at_spot()


def set_upright(mesh: Mesh, placement: Placement) -> Upright:
    up, bow = AXES[placement.up], AXES[placement.bow]
    if up @ bow:
        raise InputError("--up and --bow must be different axes")
    rotation = np.stack([bow, np.cross(up, bow), up])
    used = mesh.selection(np.arange(len(mesh.faces)))  # stray vertices would spoil the extents
    turned = Mesh(used.vertices @ rotation.T, used.faces, used.colours)
    if not turned.normals.any() or not np.ptp(turned.vertices, axis=0).all():
        raise InputError("the mesh is flat: it has no length, beam or height")
    if not placement.trust_axes:
        _check_axes(turned, rotation)
    scale = _metres_per_unit(float(np.ptp(turned.vertices[:, 0])), placement)

    # PLY files use float32, and CAD files may lie kilometres from their origin.
    corner = turned.vertices.min(axis=0)
    boxed = Mesh((turned.vertices - corner) * scale, turned.faces, turned.colours)
    spot = None
    if placement.spot is not None:
        spot = (rotation @ placement.spot - corner) * scale
    elif placement.spot_from_stern is not None:
        _, beam, height = boxed.vertices.max(axis=0)
        spot = np.array([placement.spot_from_stern, beam / 2 + placement.spot_to_port, height + 1.0])
    if placement.waterline is not None:
        draught = (placement.waterline * up.sum() - corner[2]) * scale
    else:
        draught = placement.draught
    return Upright(boxed, draught, spot, on_top=placement.spot is None)


def looks_reversed(mesh: Mesh) -> bool:
    """Whether the forward end is much blunter than the aft end."""
    along, across, _ = _surface_points(mesh).T
    end = 0.08 * np.ptp(along)
    return bool(np.ptp(across[along > along.max() - end]) > 1.5 * np.ptp(across[along < along.min() + end]))


def _metres_per_unit(extent: float, placement: Placement) -> float:
    length = extent * placement.metres_per_unit if placement.length is None else placement.length
    if SHORTEST_SHIP <= length <= LONGEST_SHIP:
        return length / extent
    if placement.length is not None:
        raise InputError(f"--length must be {SHORTEST_SHIP:g} to {LONGEST_SHIP:g} metres, at full scale")
    guesses = [
        f"{UNIT_NAMES[unit]} (--units {unit} makes it {extent * metres:.1f} m)"
        for unit, metres in METRES_PER_UNIT.items()
        if SHORTEST_SHIP <= extent * metres <= LONGEST_SHIP
    ]
    advice = f"the mesh is probably in {' or '.join(guesses)}" if guesses else "give its real --length"
    raise InputError(f"the ship would be {length:.6g} m long: {advice}")


def _check_axes(mesh: Mesh, rotation: np.ndarray) -> None:
    """A ship is longest fore and aft, nearly its own mirror image to port, and bulkier below than aloft."""
    names = ["xyz"[np.argmax(np.abs(row))] for row in rotation]
    longest = int(np.argmax(np.ptp(mesh.vertices, axis=0)))
    if longest != 0:
        raise InputError(
            f"the mesh is longest along {names[longest]}, not along --bow: "
            f"try --bow={names[longest]} or --bow=-{names[longest]} {OVERRIDE}"
        )
    points = _surface_points(mesh)
    if _asymmetry(points, 1) > 1.5 * _asymmetry(points, 2):
        upward = rotation[1] * (1 if _bulk_height(points[:, 1]) < 0.5 else -1)
        raise InputError(f"the ship lies on its side: try --up={_axis_name(upward)} {OVERRIDE}")
    if _bulk_height(points[:, 2]) > 0.62:
        raise InputError(f"the ship is upside down: try --up={_axis_name(-rotation[2])} {OVERRIDE}")


def _axis_name(direction: np.ndarray) -> str:
    return max(AXES, key=lambda name: AXES[name] @ direction)


def _surface_points(mesh: Mesh, count: int = 20_000) -> np.ndarray:
    import trimesh

    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    return trimesh.sample.sample_surface(surface, count, seed=0)[0]


def _asymmetry(points: np.ndarray, axis: int) -> float:
    mirrored = points[::10].copy()
    mirrored[:, axis] = np.percentile(points[:, axis], [2, 98]).sum() - mirrored[:, axis]
    return float(KDTree(points).query(mirrored)[0].mean())


def _bulk_height(heights: np.ndarray) -> float:
    return float((heights.mean() - heights.min()) / np.ptp(heights))


def _surface_below(mesh: Mesh, point: np.ndarray) -> float:
    """Its height; -inf where there is none."""
    # Indexing the whole mesh for one ray would take seconds.
    abreast = np.ptp(np.sign(mesh.vertices[:, 0] - point[0])[mesh.faces], axis=1) > 0
    if not abreast.any():
        return -np.inf
    section = Mesh(mesh.vertices, mesh.faces[abreast], mesh.colours[abreast])
    return float(point[2] - RayCaster(section).cast(point, np.array([[0.0, 0.0, -1.0]]))[0][0])


def _snap_to_deck(mesh: Mesh, spot: np.ndarray) -> np.ndarray:
    deck = _surface_below(mesh, spot + np.array([0.0, 0.0, SPOT_TOLERANCE]))
    if abs(deck - spot[2]) <= SPOT_TOLERANCE:
        return np.array([spot[0], spot[1], deck])
    top = _surface_below(mesh, np.array([spot[0], spot[1], mesh.vertices[:, 2].max() + 1.0]))
    if not np.isfinite(top):
        raise InputError("--spot is not over the ship: give it in the mesh file's own axes and units")
    side = "above" if spot[2] > top else "below"
    raise InputError(
        f"--spot is not on a deck: it is {abs(spot[2] - top):.1f} m {side} the top surface there"
    )


def _drop_on_deck(mesh: Mesh, above: np.ndarray) -> np.ndarray:
    deck = _surface_below(mesh, above)
    if not np.isfinite(deck):
        length, beam, _ = mesh.vertices.max(axis=0)
        raise InputError(f"the landing spot is not over the ship, which is {length:.1f} m by {beam:.1f} m")
    return np.array([above[0], above[1], deck])
