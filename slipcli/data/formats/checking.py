"""Fitting annotations to their image."""

from dataclasses import replace

import numpy as np

from slipcli.data.formats.source import Entry, ExifFrame, ReadCounts
from slipcli.data.formats.tidying import without_upright_corners
from slipcli.errors import SlipError, option
from slipcli.raster.base import Raster
from slipcli.structures.objects import Objects
from slipcli.structures.poses import Pose
from slipcli.structures.scene import Scene

# What a viewer does to the stored picture for each EXIF orientation.
_SHOWN_AS = {
    2: Pose((0,)),
    3: Pose((0, 1)),
    4: Pose((1,)),
    5: Pose((), True),
    6: Pose((1,), True),
    7: Pose((0, 1), True),
    8: Pose((0,), True),
}


def fit_to_raster(
    entry: Entry, raster: Raster, tally: ReadCounts, *, exact_size: bool, exif: ExifFrame | None
) -> Scene:
    """The scene in the stored image's pixels, with what the image says of itself."""
    scene, objects = entry.scene, entry.scene.objects
    is_upright = _drawn_upright(scene, raster, exif)
    size = (raster.width, raster.height)
    drawn_size = size[::-1] if is_upright and _SHOWN_AS[raster.orientation].is_transposed else size
    if scene.width and scene.height and (scene.width, scene.height) != drawn_size and len(objects):
        if exact_size:
            sizes = f"{scene.width} x {scene.height}, but {raster.name} is {raster.width} x {raster.height}"
            mend = "Use the image that was annotated, or mend the size."
            raise SlipError(f"{entry.annotation} gives '{scene.name}' as {sizes}, so its boxes would be off. {mend}")
        tally.notes["images trusted over the different size in their annotation"] += 1
    if entry.in_fractions:
        objects = objects.scaled(*drawn_size)
    if is_upright:
        objects = objects.transformed(_SHOWN_AS[raster.orientation].inverse_affine(*size))
    if entry.restates_boxes:
        is_inside = np.asarray(((objects.corners >= 0) & (objects.corners <= size)).all(axis=(1, 2)))
        objects = without_upright_corners(objects, is_inside)
    return replace(
        scene,
        width=raster.width,
        height=raster.height,
        objects=inside_image(objects.rounded(), *size, tally),
        gsd=scene.gsd or raster.gsd,
        georeference=scene.georeference or (raster.georeference.to_json() if raster.georeference else None),
        stretch=scene.stretch if scene.offset else raster.stretch,
    )


def inside_image(objects: Objects, width: float, height: float, tally: ReadCounts) -> Objects:
    """Clip boxes to the image, and drop and count those of which nothing is left."""
    boxes = objects.boxes
    has_area = (boxes[:, :2] < boxes[:, 2:]).all(axis=1)
    fits = ((boxes >= 0) & (boxes <= (width, height, width, height))).all(axis=1)
    if (has_area & fits).all():
        return objects
    clipped = objects.clipped(width, height)
    kept = has_area & (clipped.sizes > 0).all(axis=1)
    moved = np.abs(clipped.boxes - boxes).max(axis=1) > 0.01
    tally.dropped["zero or negative width or height"] += int((~has_area).sum())
    tally.dropped["wholly outside the image"] += int((has_area & ~kept).sum())
    tally.notes["boxes clipped to the image"] += int((kept & moved).sum())
    return clipped[np.flatnonzero(kept)]


def _drawn_upright(scene: Scene, raster: Raster, exif: ExifFrame | None) -> bool:
    """Labelling tools differ on whether they show a picture turned by its EXIF tag. A fingerprint means slip's own."""
    if raster.orientation not in _SHOWN_AS or scene.fingerprint or not len(scene.objects):
        return False
    stated, stored = (scene.width, scene.height), (raster.width, raster.height)
    if _SHOWN_AS[raster.orientation].is_transposed and stored != stored[::-1] and stated in (stored, stored[::-1]):
        return stated != stored
    if exif is None:
        cause = f"{raster.name} has an EXIF rotation (orientation {raster.orientation})"
        upright, as_stored = option("exif", "upright"), option("exif", "stored")
        mend = f"Pack with {upright} if the labelling tool showed it turned, or {as_stored} if not."
        raise SlipError(f"{cause}, and its annotation does not tell which way up the boxes were drawn. {mend}")
    return exif == "upright"
