"""What a survey changed, in words and in a picture."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lbc_pose.perception.pixels import with_channel_axis
from lbc_pose.ship.charts import Chart, save_figure
from lbc_pose.ship.model import Ship
from lbc_pose.ship.survey import Survey
from lbc_pose.survey.keyframes import Keyframe

PICTURE = "survey.png"
KINDS = {"not seen": "dimgrey", "dropped": "red", "added": "lime"}


def summary(survey: Survey) -> str:
    lengths, kinds = np.linalg.norm(survey.ends[:, 1] - survey.ends[:, 0], axis=1), _kinds(survey)
    metres = {kind: lengths[pieces].sum() for kind, pieces in kinds.items()}
    placed = survey.selection(kinds["placed"])
    moves = np.percentile(np.linalg.norm(placed.offsets, axis=1), (50, 95)) if len(placed.ends) else (0, 0)
    turn = np.degrees(survey.frame[:3, :3].trace() ** 0.5)
    return (
        f"Edges: {metres['placed']:.0f} m placed, {metres['dropped']:.0f} m dropped, {metres['added']:.0f} m "
        f"added; {metres['not seen']:.0f} m not seen, which keep their sigma of {survey.shape_sigma:.2f} m.\n"
        f"They lie a median of {moves[0]:.2f} m from the mesh, and 95 % within {moves[1]:.2f} m.\n"
        f"The whole ship's turn against its spot is known to {turn:.2f}°."
    )


def draw_changes(ship: Ship, keyframes: list[Keyframe], path: Path) -> None:
    """On the frame that shows most of the ship, and from starboard and above."""
    survey = ship.survey
    assert survey
    charts = {"From starboard": Chart.whole(ship, 2), "From above": Chart.whole(ship, 1)}
    heights = [0.6, *(min(chart.aspect, 0.45) for chart in charts.values())]
    figure = Figure(figsize=(14, 12 * sum(heights) + 2.5), layout="constrained")
    photo, *panels = figure.subplots(3, height_ratios=heights)
    for axes, (title, chart) in zip(panels, charts.items(), strict=True):
        axes.imshow(
            chart.image(), origin="lower", extent=chart.project(np.stack([chart.low, chart.high])).T.ravel()
        )
        axes.set(title=title, xlabel="metres from the stern", ylabel="metres")
        _draw_edges(axes, ship, survey, chart.project, 50 * ship.length * chart.towards_viewer)
    best = max(keyframes, key=lambda each: _worth(each, survey))
    pixels = with_channel_axis(best.pixels)[..., ::-1] / max(best.pixels.max(), 1)
    photo.imshow(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
    photo.set(title=f"As flown, from {best.pose.distance:.0f} m", xticks=[], yticks=[])
    placed = _draw_edges(
        photo, ship, survey, lambda points: best.project(points) - best.corner, best.pose.viewpoint
    )
    figure.colorbar(placed, cax=photo.inset_axes((1.02, 0, 0.03, 1)), label="metres from the mesh")
    photo.legend([Line2D([], [], color=colour) for colour in KINDS.values()], KINDS, loc="upper left")
    figure.suptitle(summary(survey))
    save_figure(figure, path)


def _kinds(survey: Survey) -> dict[str, np.ndarray]:
    drawn = survey.kept & ~survey.added
    return {
        "placed": drawn & survey.seen,
        "not seen": drawn & ~survey.seen & survey.sharp,
        "dropped": ~survey.kept,
        "added": survey.added,
    }


def _worth(keyframe: Keyframe, survey: Survey) -> float:
    pixels = keyframe.project(survey.middles)
    inside = pixels[keyframe.camera.contains(pixels)]
    return float(len(inside) ** 2 * inside.std(axis=0).sum()) if len(inside) else 0.0


def _draw_edges(
    axes: Axes, ship: Ship, survey: Survey, project: Callable[[np.ndarray], np.ndarray], eye: np.ndarray
) -> LineCollection:
    """Gives the placed ones, whose colours tell their offsets."""
    ends, kinds = project(survey.built_ends.reshape(-1, 3)).reshape(-1, 2, 2), _kinds(survey)
    visible, moves = ship.visible(survey.middles, eye), np.linalg.norm(survey.offsets, axis=1)
    shown, scale = kinds["placed"] & visible, Normalize(0, 3 * survey.shape_sigma)
    placed = LineCollection(list(ends[shown]), array=moves[shown], cmap="cool", norm=scale, linewidths=1.5)
    axes.set_autoscale_on(False)
    axes.add_collection(placed)
    for kind, colour in KINDS.items():
        width = 0.5 if kind == "not seen" else 2.0
        axes.add_collection(
            LineCollection(list(ends[kinds[kind] & visible]), colors=colour, linewidths=width)
        )
    return placed
