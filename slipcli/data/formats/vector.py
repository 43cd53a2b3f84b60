"""Georeferenced rasters with a vector layer of polygons: one for each raster, or one for all."""

from pathlib import Path

import numpy as np

from slipcli.data.formats import xview
from slipcli.data.formats.fields import Record
from slipcli.data.formats.folders import is_image, loose
from slipcli.data.formats.layout import Layout, head
from slipcli.data.formats.source import Entry, Source
from slipcli.data.formats.vector_features import Features, read_features
from slipcli.errors import SlipError, option
from slipcli.raster.georeference import require_georeference
from slipcli.raster.opening import open_raster
from slipcli.raster.vectors import VECTOR_SUFFIXES
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene

# In a folder, files with these suffixes are more often something else. They are read if they are the source.
_AMBIGUOUS = {".json", ".geojson", ".csv", ".zip", ".tab", ".sqlite", ".gpx"}
_JSON_OPENINGS = r'"FeatureCollection"|"features"\s*:|"type"\s*:\s*"(Feature|Topology)"'


def recognise(layout: Layout) -> bool:
    return bool(_files(layout))


def read(layout: Layout) -> Source:
    source, described_by = Source([]), dict[Path, Path]()
    files = _files(layout) or layout.files(*sorted(VECTOR_SUFFIXES))
    for path in files:
        image = layout.source if is_image(layout.source) else layout.image_for(path)
        if not image and (len(files) > 1 or not layout.images):
            mend = f"Give it alone as SOURCE, and its rasters with {option('images')}."
            raise SlipError(f"No raster is named like {path}. {mend}")
        if image and described_by.setdefault(image, path) != path:
            raise SlipError(f"Both {described_by[image]} and {path} describe {image}. Give one of them as SOURCE.")
        _read_file(path, image, layout, source)
        source.variant = path.suffix.lower().replace(".json", ".geojson").removeprefix(".")
    source.leave_out_misread()
    return source


def _files(layout: Layout) -> list[Path]:
    if layout.source.is_file() and is_image(layout.source):
        beside = [path for path in sorted(layout.root.iterdir()) if loose(path.stem) == loose(layout.source.stem)]
        return [path for path in beside if _is_layer(path)]
    if layout.source.suffix.lower() == ".gdb":
        return [layout.source]
    databases = sorted({path.parent for path in layout.files(".gdbtable")})
    files = layout.files(*sorted(VECTOR_SUFFIXES))
    return databases + [path for path in files if _is_layer(path, is_source=path == layout.source)]


def _is_layer(path: Path, *, is_source: bool = False) -> bool:
    suffix = path.suffix.lower()
    if suffix in (".json", ".geojson"):
        return head(path, _JSON_OPENINGS) and not head(path, xview.PROPERTY)
    if suffix == ".csv":
        return head(path, r"(?i)POLYGON\s*Z?\s*\(")
    if suffix == ".zip":
        return head(path, r"(?i)\.(shp|dbf|gpkg|gdb)") and (is_source or not head(path, r"(?i)\.(jpe?g|png|tiff?)"))
    return suffix in VECTOR_SUFFIXES and (is_source or suffix not in _AMBIGUOUS)


def _read_file(path: Path, image: Path | None, layout: Layout, source: Source) -> None:
    """With no `image` of its own, the file describes the rasters that it has objects on."""
    rasters = {raster: _known_as(raster, layout) for raster in ([image] if image else layout.images)}
    layers, has_unread = read_features(path, layout.class_field, set(rasters.values()), source.tally)
    placed = np.zeros(sum(len(layer.objects) for layer in layers), np.bool_)
    for raster, name in rasters.items():
        exported = layout.companion.row_of(raster) if layout.companion else {}
        objects = _objects_on(raster, name, layers, path, layout)
        if "offset" in exported:
            objects = _as_tile_shows_them(objects, exported)
        placed[objects.ids] = True
        if image or exported or len(objects):
            scene = Scene(layout.name(raster), "", 0, 0, objects, split=layout.split_of(raster))
            source.entries.append(Entry(scene, raster, path, has_unread=has_unread and not len(placed)))
    if len(placed) and not placed.any():
        mend = "Check the layer's CRS. GeoJSON holds longitude, then latitude, unless a 'crs' member names another."
        raise SlipError(f"No polygon of {path} lies on {image or 'any of the rasters'}. {mend}")
    if has_unread and not len(placed) and not image:
        raise SlipError(f"{path} has only points or lines, which give no box. Draw polygons, or buffer them.")
    source.tally.dropped["wholly outside the image"] += int((~placed).sum())


def _known_as(raster: Path, layout: Layout) -> str:
    """What a feature's `image` field calls it. An exported tile goes by its whole image's name."""
    exported = layout.companion.row_of(raster) if layout.companion else {}
    return str(exported.get("name")) if "offset" in exported else layout.name(raster)


def _objects_on(image: Path, name: str, layers: list[Features], path: Path, layout: Layout) -> Objects:
    with open_raster(image, crs=layout.crs) as raster:
        place, size = raster.georeference, (raster.width, raster.height)
    parts = []
    for layer in layers:
        if layer.crs or place is None:
            place = require_georeference(str(image), place, f"the polygons of {path} cannot be placed on it")
        try:
            parts.append(layer.on_raster(place, size, name))
        except ValueError as error:
            raise SlipError(f"The coordinates of {path} cannot be put into the CRS of {image} ({error}).") from None
    return Objects.concatenate(parts)


def _as_tile_shows_them(objects: Objects, tile: Record) -> Objects:
    x, y = tile["offset"]
    return objects.moved(x, y).clipped(*tile["whole_size"]).in_window(x, y, tile["width"], tile["height"])
