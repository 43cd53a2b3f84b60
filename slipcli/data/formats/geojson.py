"""Georeferenced rasters with a GeoJSON of polygons: one for each raster, or one for all."""

from pathlib import Path

import numpy as np

from slipcli.data.formats import xview
from slipcli.data.formats.folders import is_image
from slipcli.data.formats.geojson_file import Features, read_geojson
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.source import Entry, Source
from slipcli.errors import SlipError
from slipcli.raster.opening import open_raster
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene


def recognise(layout: Layout) -> bool:
    return bool(_files(layout))


def read(layout: Layout) -> Source:
    source, files = Source([]), _files(layout)
    for path in files:
        image = layout.source if is_image(layout.source) else layout.image_for(path)
        if not image and (len(files) > 1 or not layout.images):
            raise SlipError(f"No raster is named like {path}. Give it alone as SOURCE, and its rasters with --images.")
        features = read_geojson(path, layout.class_field, layout.dimensions, source.tally)
        placed = np.zeros(len(features.objects), np.bool_)
        for raster in [image] if image else layout.images:
            objects = _objects_on(raster, features, path)
            placed[objects.ids] = True
            if image or len(objects):
                scene = Scene(layout.name(raster), "", 0, 0, objects, split=layout.split_of(raster))
                source.entries.append(Entry(scene, raster, path))
        if len(placed) and not placed.any():
            mend = "GeoJSON holds longitude, then latitude; for any other CRS, name it in a 'crs' member."
            raise SlipError(f"No polygon of {path} lies on {image or 'any of the rasters'}. {mend}")
        source.tally.dropped["wholly outside the image"] += int((~placed).sum())
    return source


def _files(layout: Layout) -> list[Path]:
    if layout.source.is_file() and is_image(layout.source):
        return list(filter(None, [layout.locator.find(layout.root, f"{layout.source.stem}.geojson")]))
    others = layout.json_files(xview.PROPERTY)
    return [path for path in layout.json_files(r'"FeatureCollection"|"features"\s*:') if path not in others]


def _objects_on(image: Path, features: Features, path: Path) -> Objects:
    with open_raster(image) as raster:
        place, size = raster.georeference, (raster.width, raster.height)
    if place is None:
        raise SlipError(f"{image} has no georeference, so the polygons of {path} cannot be placed on it. Add one.")
    try:
        objects = features.in_pixels(place)
    except ValueError as error:
        raise SlipError(f"The coordinates of {path} cannot be put into the CRS of {image} ({error}).") from None
    return objects[np.flatnonzero(((objects.boxes[:, 2:] > 0) & (objects.boxes[:, :2] < size)).all(axis=1))]
