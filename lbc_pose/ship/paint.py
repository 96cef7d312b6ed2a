"""The colours of a mesh file's parts, reduced to what the tracker can rely on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

PLAIN_GREY = (150, 150, 150)


@dataclass(frozen=True, eq=False)
class Texture:
    faces: np.ndarray  # which of the whole mesh's it covers
    uv: np.ndarray  # (faces, 3, 2), with v upward; the picture repeats outside 0 to 1
    picture: Any  # a PIL image


def face_colours(part: Any) -> np.ndarray:
    """(faces, 3) RGB of a trimesh part.

    A change of colour between faces counts as a painted edge. Textures and blended vertex colours change
    inside faces, so sampling them would invent edges: such parts are plain grey, until `inlay`
    cuts a texture's markings into them.
    """
    visual = part.visual
    colours = PLAIN_GREY
    if visual.kind == "face":
        colours = visual.face_colors[:, :3]
    elif visual.kind == "vertex":
        corners = visual.vertex_colors[part.faces, :3]
        if (corners == corners[:, :1]).all():
            colours = corners[:, 0]
    elif visual.kind == "texture" and _picture(visual) is None:
        colours = visual.material.main_color[:3]
    return np.broadcast_to(np.asarray(colours, np.uint8), (len(part.faces), 3))


def texture_of(part: Any, first_face: int) -> Texture | None:
    visual = part.visual
    picture = _picture(visual) if visual.kind == "texture" else None
    if picture is None or visual.uv is None or len(visual.uv) != len(part.vertices):
        return None
    uv = np.array(visual.uv[part.faces], float)
    if not np.isfinite(uv).all():
        return None
    # Exporters round: a face that is meant to end at the picture's frame often ends just beyond it.
    uv = np.where(np.abs(uv - uv.round()) < 1e-4, uv.round(), uv)
    return Texture(first_face + np.arange(len(uv)), uv, picture)


def _picture(visual: Any) -> Any:
    picture = getattr(visual.material, "image", None) or getattr(visual.material, "baseColorTexture", None)
    # trimesh gives a material without a picture a one-colour placeholder of 2x2 pixels.
    return picture if picture is not None and max(picture.size) > 2 else None
