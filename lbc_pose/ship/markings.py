"""Finds the painted markings in a texture: areas of one colour whose borders are crisp and straight."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from scipy import ndimage

from lbc_pose.errors import InputError

MAX_SIDE = 4096  # larger pictures are shrunk
MAX_COLOURS = 8
MIN_CONTRAST = 56  # of 255, in any channel
# The rest are in texels.
TOLERANCE = 1.0  # of a border's straight pieces
MIN_AREA, MIN_GROUND_AREA = 40, 400
MIN_STRAIGHT = 7.0  # rust has no straight pieces this long; a circle of 9 texels' radius has
MIN_CLEAN_SHARE = 0.7  # of a marking's outline must be straight, and as much crisp


@dataclass(frozen=True, eq=False)
class Marking:
    outline: shapely.Geometry  # in texture coordinates
    colour: np.ndarray


def find_markings(picture: Any) -> tuple[np.ndarray, list[Marking]]:
    """The RGB of a PIL image's ground, and the markings on it."""
    pixels, opaque = _pixels(picture)
    palette = _palette(pixels[opaque])
    misfits = np.stack([_difference(pixels, colour) for colour in palette])
    paints = np.where(opaque, misfits.argmin(axis=0), 0)
    areas, paint_of_area = _connected_areas(paints, len(palette))
    kept = _are_painted(areas, paint_of_area, pixels)
    paints = _absorb(areas, paint_of_area, kept, palette)
    markings = [
        Marking(outline, palette[paint])
        for paint in range(1, len(palette))
        for outline in _outlines(paints == paint)
    ]
    return palette[0], markings


def _pixels(picture: Any) -> tuple[np.ndarray, np.ndarray]:
    try:
        rgba = picture.convert("RGBA")
    except (OSError, ValueError) as error:
        raise InputError(f"a texture cannot be read ({error}): mend it, or give --plain") from error
    rgba.thumbnail((MAX_SIDE, MAX_SIDE))
    values = np.asarray(rgba)
    return np.ascontiguousarray(values[..., :3]), values[..., 3] >= min(128, values[..., 3].max())


def _difference(colours: np.ndarray, other: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(np.maximum(colours, other) - np.minimum(colours, other), -1, 0)
    return np.maximum(np.maximum(red, green), blue)


def _palette(colours: np.ndarray) -> np.ndarray:
    """Colours that differ clearly from each other, the commonest first."""
    colours = colours[:: len(colours) // 500_000 | 1]
    palette: list[np.ndarray] = []
    while len(colours) and len(palette) < MAX_COLOURS:
        bins = (colours // 32) @ (64, 8, 1)
        commonest = np.median(colours[bins == np.bincount(bins).argmax()], axis=0).astype(np.uint8)
        alike = colours[_difference(colours, commonest) <= MIN_CONTRAST // 2]
        palette.append(np.median(alike, axis=0).astype(np.uint8))
        colours = colours[_difference(colours, palette[-1]) >= MIN_CONTRAST]
    return np.array(palette)


def _connected_areas(paints: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    areas, paint_of_area = np.zeros(paints.shape, np.int32), [0]
    for paint in range(count):
        labels, found = ndimage.label(paints == paint)
        areas += np.where(labels, labels + len(paint_of_area) - 1, 0)
        paint_of_area += [paint] * found
    return areas, np.array(paint_of_area)


def _are_painted(areas: np.ndarray, paint_of_area: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    sizes = np.bincount(areas.ravel())
    kept = (paint_of_area == 0) & (sizes >= MIN_GROUND_AREA)
    crisp = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(axis=2) >= MIN_CONTRAST
    crisp[[0, -1]] = crisp[:, [0, -1]] = True
    boxes = ndimage.find_objects(areas)
    for area in np.flatnonzero(~kept & (sizes >= MIN_AREA)):
        mask = (areas[boxes[area - 1]] == area).astype(np.uint8)
        border = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0]
        corners = cv2.approxPolyDP(border, TOLERANCE, closed=True)[:, 0]
        pieces = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
        # The blend along a marking's border is as straight as the marking, but only a texel wide.
        solid = mask[1:, 1:] & mask[:-1, 1:] & mask[1:, :-1] & mask[:-1, :-1]
        kept[area] = (
            solid.sum() >= 0.3 * sizes[area]
            and pieces[pieces >= MIN_STRAIGHT].sum() >= MIN_CLEAN_SHARE * pieces.sum()
            and crisp[boxes[area - 1]][border[:, 0, 1], border[:, 0, 0]].mean() >= MIN_CLEAN_SHARE
        )
    return kept


def _absorb(
    areas: np.ndarray, paint_of_area: np.ndarray, kept: np.ndarray, palette: np.ndarray
) -> np.ndarray:
    """Each texel's paint, once every area that is not kept has joined its most similar neighbour."""
    pairs = [
        np.stack([a[a != b], b[a != b]]) for a, b in ((areas[1:], areas[:-1]), (areas.T[1:], areas.T[:-1]))
    ]
    both_ways = np.hstack([*pairs, *(pair[::-1] for pair in pairs)])
    one, other = np.divmod(np.unique((len(kept), 1) @ both_ways.astype(np.int64)), len(kept))
    paints, settled = np.where(kept, paint_of_area, 0), kept.copy()
    while (joining := ~settled[one] & settled[other]).any():
        area, paint = one[joining], paints[other[joining]]
        differences = _difference(palette[paint_of_area[area]], palette[paint])
        best = differences == differences.min()  # the others may yet meet a closer colour
        paints[area[best]], settled[area[best]] = paint[best], True
    return paints[areas]


def _outlines(mask: np.ndarray) -> list[shapely.Geometry]:
    """Polygons, with holes, around the set texels."""
    # The texels' corners, whose contour runs along the true border and not half a texel inside it.
    height, width = mask.shape
    fine = np.zeros((2 * height + 1, 2 * width + 1), np.uint8)
    fine[1::2, 1::2] = mask
    contours, family = cv2.findContours(
        cv2.dilate(fine, np.ones((3, 3))), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    outlines = []
    for index in np.flatnonzero(family[0, :, 3] < 0).tolist() if contours else ():
        holes = [contours[hole][:, 0] / 2 for hole in np.flatnonzero(family[0, :, 3] == index).tolist()]
        polygon = shapely.Polygon(contours[index][:, 0] / 2, [hole for hole in holes if len(hole) > 2])
        straight = shapely.make_valid(polygon.simplify(TOLERANCE), method="structure", keep_collapsed=False)
        outlines.append(shapely.transform(straight, lambda xy: xy / (width, -height) + (0, 1)))
    return outlines
