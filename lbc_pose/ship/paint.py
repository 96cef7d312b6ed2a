"""The colours of a mesh file's parts, reduced to what the tracker can rely on."""

from typing import Any

import numpy as np

PLAIN_GREY = (150, 150, 150)


def face_colours(part: Any) -> np.ndarray:
    """(faces, 3) RGB of a trimesh part.

    A change of colour between faces counts as a painted edge. Textures and blended vertex colours change
    inside faces, so sampling them would invent edges: such parts are plain grey.
    """
    visual = part.visual
    colours = PLAIN_GREY
    if visual.kind == "face":
        colours = visual.face_colors[:, :3]
    elif visual.kind == "vertex":
        corners = visual.vertex_colors[part.faces, :3]
        if (corners == corners[:, :1]).all():
            colours = corners[:, 0]
    elif visual.kind == "texture":
        # trimesh gives a material without a picture a one-colour placeholder of 2x2 pixels.
        picture = getattr(visual.material, "image", None) or getattr(
            visual.material, "baseColorTexture", None
        )
        if picture is None or max(picture.size) <= 2:
            colours = visual.material.main_color[:3]
    return np.broadcast_to(np.asarray(colours, np.uint8), (len(part.faces), 3))
