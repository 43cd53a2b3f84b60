"""Small pictures of objects, for the calibration and audit reports."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from slipcli.care.report import Cropper
from slipcli.care.rules import Floats
from slipcli.data.dataset import Dataset
from slipcli.teacher.crops import CropSettings

THUMBNAIL = CropSettings(size=112, context=0.3, margin=4)


def cropper_for(data: Dataset) -> Cropper:
    """Thumbnails with the box drawn in."""

    @lru_cache(maxsize=2)
    def image(position: int) -> Image.Image:
        return data[position].image()

    def crop(position: int, box: Floats) -> bytes:
        thumbnail, file = Image.fromarray(THUMBNAIL.cut(image(position), box[None])[0]), io.BytesIO()
        size = box[2:] - box[:2]
        reach = size / (max(size.max(), 1) * (1 + THUMBNAIL.context) + THUMBNAIL.margin)
        corners = np.concatenate([1 - reach, 1 + reach]) * THUMBNAIL.size / 2
        ImageDraw.Draw(thumbnail).rectangle(corners.tolist(), outline="yellow")
        thumbnail.save(file, "JPEG", quality=80)
        return file.getvalue()

    return crop
