"""Detections as the types of other libraries, which slip does not depend on."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from slipcli.errors import SlipError
from slipcli.outputs.maps import polygons_of
from slipcli.outputs.tables import columns_of

if TYPE_CHECKING:
    from slipcli.outputs.results import ImageDetections


def to_geodataframe(images: Sequence["ImageDetections"]) -> Any:
    geopandas, pandas = _optional("geopandas"), _optional("pandas")
    systems = [image.georeference and image.georeference.crs for image in images]
    if not any(systems):
        frames = [geopandas.GeoDataFrame(columns_of(own), geometry=shapely.polygons(own.outlines)) for own in images]
        return pandas.concat(frames, ignore_index=True)
    frames = [
        geopandas.GeoDataFrame(columns_of(image), geometry=polygons_of(image), crs=crs)
        for image, crs in zip(images, systems, strict=True)
    ]
    return pandas.concat([frame.to_crs(frames[0].crs) for frame in frames], ignore_index=True)


def to_supervision(image: "ImageDetections") -> Any:
    data = {name: column for name, column in columns_of(image).items() if name in image.dimensions}
    data["class_name"] = image.prompts.astype(str)
    if image.is_oriented:
        data["xyxyxyxy"] = image.outlines
    class_ids = {label: number for number, label in enumerate(image.labels)}
    numbers = np.array([class_ids[prompt] for prompt in image.prompts], np.int64)
    return _optional("supervision").Detections(image.boxes.copy(), confidence=image.scores, class_id=numbers, data=data)


def _optional(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise SlipError(f"This needs {name}. Install it with `pip install {name}`.") from None
