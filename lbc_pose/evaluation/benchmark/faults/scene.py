"""Faults of what is in view: no ship, the wrong ship, and awkward viewpoints."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from lbc_pose.evaluation.benchmark.harness.clips import SceneEdit, Step
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.trial import Staging, Trial, faulty, indices_of
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.ship.convert import Placement, place_ship
from lbc_pose.ship.mesh import load_mesh
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.as_built import built_for_seed
from lbc_pose.simulation.scene import Scene

ELSEWHERE_PX = 250.0
OtherShip = Callable[[Ship], Ship]


def cases(plan: Plan) -> dict[str, Staging]:
    others: dict[str, OtherShip] = {
        "ours mirrored": partial(_reshaped, (1.0, -1.0, 1.0)),
        "ours at 80 % size": partial(_reshaped, (0.8, 0.8, 0.8)),
        **{path.stem: partial(_outside_ship, path) for path in plan.meshes},
    }
    stagings: dict[str, Staging] = {
        "Empty sea": lambda trial: trial.spliced(_without_ours(trial, "empty")),
        "Empty sea, from the start": lambda trial: faulty(_without_ours(trial, "empty")),
        "Ship gone, then back elsewhere": _back_elsewhere,
    }
    for name, other in others.items():
        stagings[f"Other ship: {name}"] = partial(_other_ship, name, other, False)
        stagings[f"Other ship: {name}, from the start"] = partial(_other_ship, name, other, True)
    return stagings | {
        "Other ship beside ours": partial(_beside, list(others.values())),
        "Exactly astern": partial(_in_plane, 1, {"off_centreline": 0.0, "deck_roll": 0.0}),
        "Camera in the deck's plane": partial(_in_plane, 2, {"slope": 0.0, "deck_pitch": 0.0}),
    }


def turned(trial: Trial, pixels: float) -> SceneEdit:
    """Point the camera away by this many pixels, in a random direction."""
    direction, angle = trial.rng.uniform(0, 2 * np.pi), np.arctan(pixels / trial.clip.scenario.camera.fx)
    turn = Pose(exp_rotation(angle * np.array([np.cos(direction), np.sin(direction), 0.0])), np.zeros(3))
    return lambda scene: replace(scene, camera_from_world=turn @ scene.camera_from_world)


def _without_ours(trial: Trial, name: str, other: Ship | None = None) -> list[Step]:
    """The laser reads the other ship, or the sea."""

    def edit(scene: Scene) -> Scene:
        return replace(scene, ships=() if other is None else (_afloat(other, scene, 0.0),))

    return [replace(step, in_view=False) for step in trial.staged(name, indices_of(trial.during), edit=edit)]


def _back_elsewhere(trial: Trial) -> Iterator[Step]:
    gone = _without_ours(trial, "empty")
    back = trial.staged("elsewhere", indices_of(trial.after), edit=turned(trial, ELSEWHERE_PX))
    return trial.spliced(gone, back)


def _other_ship(name: str, other: OtherShip, from_start: bool, trial: Trial) -> Iterator[Step]:
    steps = _without_ours(trial, name, _built(other, trial))
    return faulty(steps) if from_start else trial.spliced(steps)


def _beside(others: list[OtherShip], trial: Trial) -> Iterator[Step]:
    other = _built(others[trial.seed // 2 % len(others)], trial)
    abeam = trial.rng.choice([-0.35, 0.35]) * trial.ship.length

    def edit(scene: Scene) -> Scene:
        return replace(scene, ships=(*scene.ships, _afloat(other, scene, abeam)))

    return faulty(trial.staged("beside", indices_of(trial.before + trial.during), edit=edit))


def _built(other: OtherShip, trial: Trial) -> Ship:
    return built_for_seed(other(trial.ship), trial.clip.scenario.world, trial.seed)


def _afloat(other: Ship, scene: Scene, abeam: float) -> tuple[Ship, Pose]:
    ours, world_from_ours = scene.ships[0]
    return other, world_from_ours @ Pose(
        np.eye(3), np.array([0, abeam, ours.waterline_z - other.waterline_z])
    )


def _in_plane(axis: int, changes: dict, trial: Trial) -> Iterator[Step]:
    """Hold one of the camera's coordinates in the ship frame at exactly zero."""

    def edit(scene: Scene) -> Scene:
        world_from_ship = scene.ships[0][1]
        offset = (scene.camera_from_world @ world_from_ship).viewpoint[axis]
        shift = Pose(np.eye(3), offset * world_from_ship.rotation[:, axis])
        return replace(scene, camera_from_world=scene.camera_from_world @ shift)

    scenario = replace(trial.clip.scenario, **changes)
    return faulty(trial.staged(f"plane {axis}", indices_of(trial.during), edit=edit, scenario=scenario))


@cache
def _reshaped(scales: tuple[float, float, float], ours: Ship) -> Ship:
    return Ship(replace(ours.mesh, vertices=ours.mesh.vertices * scales), ours.waterline_z * scales[2])


@cache
def _outside_ship(path: Path, ours: Ship) -> Ship:
    """A mesh with y up and the bow along x, stretched to our length and put where our stern would be."""
    spot_from_stern = -ours.stern[0][0]
    placement = Placement("y", "x", length=ours.length, draught=0.0, spot_from_stern=spot_from_stern)
    ship = place_ship(load_mesh(path), placement)
    return Ship(ship.mesh, 0.8 * ship.waterline_z)
