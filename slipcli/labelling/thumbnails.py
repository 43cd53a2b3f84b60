"""Small pictures of objects, for the calibration and audit reports."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from slipcli.care.report import Cropper
from slipcli.data.dataset import Dataset
from slipcli.structures.instances import Instances
from slipcli.teacher.crops import CropSettings

THUMBNAIL = CropSettings(size=112, context=0.3, margin=4)


def cropper_for(data: Dataset) -> Cropper:
    """Thumbnails with the object's outline drawn in."""

    @lru_cache(maxsize=2)
    def image(position: int) -> Image.Image:
        return data[position].image()

    def crop(position: int, one: Instances) -> bytes:
        centre, outline = one.centres[0], one.outlines[0]
        length = max(one.sides[0, 0], np.ptp(outline, axis=0).max(), 1)
        square = np.concatenate([centre - length / 2, centre + length / 2])
        thumbnail, file = Image.fromarray(THUMBNAIL.cut(image(position), square[None])[0]), io.BytesIO()
        shown = length * (1 + THUMBNAIL.context) + THUMBNAIL.margin
        corners = ((outline - centre) / shown + 0.5) * THUMBNAIL.size
        ImageDraw.Draw(thumbnail).polygon(corners.ravel().tolist(), outline="yellow")
        thumbnail.save(file, "JPEG", quality=80)
        return file.getvalue()

    return crop
