"""A vector file's layers, with no feature lost, and the field that holds the class."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slipcli.data.formats.labels import as_text
from slipcli.data.formats.marks import OWN_KEY
from slipcli.errors import SlipError, option, suggest
from slipcli.files import read_json
from slipcli.raster.vectors import Layer, read_layers
from slipcli.vocabulary.names import fold

# In order of preference. A Shapefile cuts `category_name` to `category_n`.
CLASS_FIELDS = (
    *("ProtoTag", "category", "class", "class name", "category name", "category n", "label", "type", "name", "prompt"),
    *("class id", "category id", "category i", "label id", "type id", "class value", "cls"),
)
IMAGE_FIELD = "image"
NO_CLASS_FIELD = "none"

_NOT_CLASSES = {"id", "fid", "ogcfid", "objectid", "score", "difficult", "ignore", "area", IMAGE_FIELD, OWN_KEY}


def read_whole_layers(path: Path) -> list[Layer]:
    import shapely

    layers = read_layers(path)
    for layer in layers:
        points, rows = shapely.get_coordinates(layer.geometries, return_index=True)
        if len(bad := rows[~np.isfinite(points).all(axis=1)]):
            raise _bad_feature(path, bad[0], "its coordinates are not all numbers")
    if path.suffix.lower() in (".json", ".geojson"):
        _refuse_lost_features(path, np.concatenate([[], *(layer.geometries for layer in layers)]))
    return layers


def _refuse_lost_features(path: Path, geometries: NDArray[np.object_]) -> None:
    """GDAL passes over malformed GeoJSON without a word. The file is parsed again only if something is missing."""
    drawn = sum(1 for _ in re.finditer(rb'"coordinates"\s*:', path.read_bytes()))
    if drawn == len(geometries) and None not in geometries:
        return
    content = read_json(path)
    features = content.get("features") if isinstance(content, dict) else None
    for row, feature in enumerate(features if isinstance(features, list) else []):
        if not isinstance(feature, dict) or feature.get("type") != "Feature":
            raise _bad_feature(path, row, 'it lacks "type": "Feature"')
        if feature.get("geometry") and (row >= len(geometries) or geometries[row] is None):
            raise _bad_feature(path, row, "its geometry has an unknown type, or coordinates that are not numbers")


def _bad_feature(path: Path, row: int, fault: str) -> SlipError:
    return SlipError(f"{path}, feature {row + 1}: {fault}. Mend that feature.")


def class_field_of(path: Path, layer: Layer, chosen: str | None) -> str | None:
    """None if the layer has nothing to tell classes by."""
    texts = {name: set(map(as_text, values.tolist())) - {""} for name, values in layer.fields.items()}
    names = {fold(name): name for name in texts if texts[name]}
    for candidate in [chosen] if chosen else CLASS_FIELDS:
        if fold(candidate) in names:
            return names[fold(candidate)]
    suspects = [name for key, name in names.items() if key not in _NOT_CLASSES and _may_be_classes(texts[name])]
    if (chosen and fold(chosen) != NO_CLASS_FIELD) or (suspects and not chosen):
        mend = f"Name the right one with {option('class_field')}, or pass {option('class_field', NO_CLASS_FIELD)}."
        hint = suggest(chosen or "", names.values() if chosen else suspects)
        raise SlipError(f"The layer '{layer.name}' of {path} has no field '{chosen or 'class'}'. {mend} {hint}")
    return None


def _may_be_classes(texts: set[str]) -> bool:
    """Words, or whole numbers that differ."""
    if any(character.isalpha() for text in texts for character in text):
        return True
    return len(texts) > 1 and all(map(str.isdecimal, texts))
