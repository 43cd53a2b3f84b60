"""A GeoPackage of polygons, with a field for each dimension, for QGIS and the like."""

import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from xml.sax.saxutils import escape

import numpy as np

from slipcli.data.formats.export.images import file_name_of, in_images, save_image
from slipcli.data.formats.export.job import ExportJob
from slipcli.data.formats.fields import Record
from slipcli.data.formats.folders import Locator
from slipcli.data.formats.marks import OWN_KEY, mark_labels, mark_shape
from slipcli.data.formats.vector_layers import IMAGE_FIELD
from slipcli.data.sample import Sample
from slipcli.errors import SlipError, option
from slipcli.progress import track
from slipcli.raster.georeference import Georeference
from slipcli.structures.boxes import Floats, envelope
from slipcli.structures.scene import Scene

_OWN_FIELDS = ("class", "score", "ignore", IMAGE_FIELD, OWN_KEY)


def place_of(scene: Scene, data: object) -> Georeference:
    place = Georeference(**scene.georeference) if scene.georeference else None
    if place is None or place.crs is None:
        mend = (
            f"Pack georeferenced rasters, with `slip data pack --crs` if need be, or choose another {option('format')}."
        )
        raise SlipError(f"{data}: '{scene.name}' has no georeference with a CRS, so it cannot go on a map. {mend}")
    return place


def placed_scenes(job: ExportJob, folder: Path) -> Iterator[Scene]:
    """Saves the images. Each scene is named as its features name it, and a tile has its whole image's place."""
    locator = Locator()
    for index in track(range(len(job.data)), "Exporting", len(job.data)) if job.with_images else ():
        sample = job.data[index]
        scene, place = sample.scene, place_of(sample.scene, job.data.path)
        path = in_images(save_image(folder, _file_name(sample, place, folder), sample.encoded, locator))
        _write_sidecar(folder / path, sample, place)
        job.remember(path, scene, sample.encoded)
        yield _on_whole(job, scene if scene.offset else replace(scene, name=path))
    if not job.with_images:
        yield from (_on_whole(job, scene) for scene in job.data.scenes())


def write_geopackage(job: ExportJob, path: Path, scenes: Iterable[Scene]) -> None:
    """One layer for each CRS. `scenes` are whole images."""
    import shapely
    from pyogrio.raw import write

    dimensions = list(dict.fromkeys(name for own in job.labels.dimensions.values() for name in own))
    folded = [name.lower() for name in (*dimensions, *_OWN_FIELDS, "fid", "geom")]
    if clash := next((name for name in dimensions if folded.count(name.lower()) > 1), None):
        raise SlipError(f"The dimension '{clash}' is named like another field of the GeoPackage. Rename it.")
    layers: dict[str | None, list[tuple[Floats, Record]]] = {}
    for scene in scenes:
        place = place_of(scene, job.data.path)
        layers.setdefault(place.crs, []).extend(_features(scene, place))
    # Written under a plain name, because pyogrio reads "!" and the like in a path as syntax.
    with TemporaryDirectory() as folder:
        for number, (crs, features) in enumerate(layers.items(), start=1):
            names = [_OWN_FIELDS[0], *dimensions, *_OWN_FIELDS[1:]]
            types = [np.float64 if name == "score" else np.object_ for name in names]
            columns = [
                np.array([row.get(name) for _, row in features], kind) for name, kind in zip(names, types, strict=True)
            ]
            polygons = shapely.to_wkb(shapely.polygons(np.reshape([ring for ring, _ in features], (-1, 4, 2))))
            layer = "objects" if number == 1 else f"objects_{number}"
            options = {"geometry_type": "Polygon", "crs": crs, "dataset_options": {"VERSION": "1.2"}}
            write(Path(folder) / "objects.gpkg", polygons, columns, names, layer=layer, **options)
            job.annotations += len(features)
        shutil.copyfile(Path(folder) / "objects.gpkg", path)


def _features(scene: Scene, place: Georeference) -> Iterator[tuple[Floats, Record]]:
    rings = place.to_map(scene.objects.outlines)
    for record, ring, drawn in zip(scene.objects.records(), rings, envelope(rings).tolist(), strict=True):
        mark = mark_labels(record) | mark_shape(record, drawn)
        fields = {"class": record["category"], "score": record.get("score"), "ignore": record.get("ignore")}
        fields |= {IMAGE_FIELD: scene.name, OWN_KEY: json.dumps(mark) if mark else None}
        yield ring, record.get("attributes", {}) | fields


def _on_whole(job: ExportJob, scene: Scene) -> Scene:
    x, y = scene.offset or (0, 0)
    return replace(job.labels.spelled(scene), georeference=place_of(scene, job.data.path).moved(-x, -y).to_json())


def _file_name(sample: Sample, place: Georeference, folder: Path) -> str:
    """Two tiles with the same pixels are different images if they lie in different places."""
    name = PurePosixPath(file_name_of(sample.scene, sample.extension))
    sidecar = folder / f"{in_images(str(name))}.aux.xml"
    is_taken = sidecar.exists() and sidecar.read_bytes() != _sidecar(place)
    return str(name.with_stem(f"{name.stem}_{place.transform[2]:f}_{place.transform[5]:f}") if is_taken else name)


def _write_sidecar(image: Path, sample: Sample, place: Georeference) -> None:
    """For an image whose own bytes do not say where it lies, such as a tile."""
    with sample.raster() as raster:
        own = raster.georeference
    if not (own and own.to_json() == place.to_json()):
        image.with_name(f"{image.name}.aux.xml").write_bytes(_sidecar(place))


def _sidecar(place: Georeference) -> bytes:
    a, b, c, d, e, f = place.transform
    transform = ", ".join(map(repr, map(float, (c, a, b, f, d, e))))
    content = f"<SRS>{escape(place.crs or '')}</SRS><GeoTransform>{transform}</GeoTransform>"
    return f"<PAMDataset>{content}</PAMDataset>\n".encode()
