"""Packing a data set into shards."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from slipcli.data.cutting import TileFormat, Tiling, whole_sample
from slipcli.data.formats.checking import fit_to_raster
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.naming import Naming
from slipcli.data.formats.recognition import read_source
from slipcli.data.formats.source import ExifFrame, Source
from slipcli.data.sample import Sample
from slipcli.data.shards.saving import check_output, numbered, save_data
from slipcli.errors import SlipError, located, option
from slipcli.files import Location, StrPath, claim, location
from slipcli.progress import track
from slipcli.raster.opening import open_raster
from slipcli.vocabulary.classmap import load_vocabulary

DEFAULT_OVERLAP = 200  # or a quarter of the tile, if that is less


@dataclass(frozen=True)
class Packing:
    """What went into the shards, and all that did not go in as it came."""

    output: Location
    format: str
    images: int  # samples, so tiles if the scenes were tiled
    scenes: int
    objects: int  # an object that two tiles show counts twice
    categories: dict[str, int]
    splits: dict[str, int]  # scenes in each
    shards: int
    dropped: dict[str, int]  # objects, by reason
    skipped: dict[str, int]  # images, by reason
    passed_over: dict[str, int]  # values of fields that are no dimension, by the field's name
    notes: dict[str, int]


def pack(
    source: StrPath,
    output: StrPath,
    *,
    format: str | None = None,
    images: StrPath | None = None,
    split: str | None = None,
    class_map: StrPath | None = None,
    dictionary: StrPath | None = None,
    tile: int | None = None,
    overlap: int | None = None,
    tile_format: TileFormat = "png",
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    crs: str | None = None,
    exif: ExifFrame | None = None,
    class_field: str | None = None,
    skip_missing: bool = False,
    force: bool = False,
) -> Packing:
    """Read a folder or an annotation file in any known format, and write it as shards.

    Args:
        source: A data set's folder, an annotation file, or a folder of images.
        output: The shard folder to write, on a disk or in object storage.
        format: By default, it is told from the layout.
        images: The images' folder, if they are kept elsewhere.
        split: The splits to pack, separated by commas. By default, all.
        class_map: A YAML file or a bundled map, which turns classes into categories with attributes.
        dictionary: A YAML file, which the shards then remember. By default, the map's, an export's or the paper's.
        tile: Cut images that are larger than this many pixels.
        overlap: Pixels that neighbouring tiles share.
        tile_format: How tiles are encoded.
        bands: One or three band numbers, from 1.
        nodata: The value of empty pixels, in place of the file's.
        crs: The CRS of rasters that name none.
        exif: Which way up boxes were drawn on pictures with an EXIF rotation.
        class_field: The field of a vector layer that holds the class.
        skip_missing: Count annotations whose image is missing, instead of stopping.
        force: Replace a folder that holds shards.

    Returns:
        The counts of what was packed, dropped, skipped and passed over.
    """
    path, folder, image_folder = _on_disk(source), location(output), _on_disk(images) if images else None
    tiling = _tiling(tile, overlap, tile_format)
    with claim(folder):
        check_output(folder, filter(None, [path, image_folder]), force=force)
        format, found = read_source(Layout(path, image_folder, class_field, crs), format)
        vocabulary = load_vocabulary(dictionary, class_map, found.provenance.dictionary)
        with located(path):
            if split:
                found.keep_splits(split)
            found.keep_found_images(skip_missing=skip_missing)
        naming = Naming(found.categories, found.class_counts(), vocabulary.dictionary, vocabulary.class_map)
        naming.rename(found)
        job: dict[str, Any] = {"job": "pack", "source": path.resolve().name, "format": format, "split": split}
        job |= {"map": vocabulary.class_map and vocabulary.class_map.path.name, "tiling": tiling and asdict(tiling)}
        job |= {"category_ids": naming.categories_by_id(found.class_ids), **vars(found.tally)}
        total = sum(tiling.count(entry.image) if tiling and entry.image else 1 for entry in found.entries)
        reading = {"bands": bands, "nodata": nodata, "crs": crs}
        samples = track(_samples(found, tiling, reading, exif or found.exif), "Packing", total)
        identifiers = {str(entry.scene.image_id) for entry in found.entries} - {""}
        if tiling or len(identifiers) < len(found.entries):
            samples = numbered(samples)
        remembered = None if vocabulary.is_default else vocabulary.dictionary
        manifest = save_data(folder, samples, naming.categories, [*found.provenance.history, job], remembered)
    return Packing(
        output=folder,
        format=format,
        images=manifest.images,
        scenes=len(found.entries),
        objects=manifest.objects.total(),
        categories=dict(manifest.objects.most_common()),
        splits=dict(Counter(entry.scene.split for entry in found.entries if entry.scene.split)),
        shards=len(manifest.shards),
        **{kind: dict(counts) for kind, counts in vars(found.tally).items()},
    )


def _on_disk(source: StrPath) -> Path:
    if not isinstance(path := location(source), Path):
        raise SlipError(f"{path} is an address, and a source is read from a disk. Copy it there, or mount its bucket.")
    return path


def _tiling(tile: int | None, overlap: int | None, tile_format: TileFormat) -> Tiling | None:
    if tile is not None:
        return Tiling(tile, min(DEFAULT_OVERLAP, tile // 4) if overlap is None else overlap, tile_format)
    if overlap:
        raise SlipError(f"{option('overlap')} is between tiles. Give {option('tile')} too, or leave it out.")
    return None


def _samples(
    source: Source, tiling: Tiling | None, reading: dict[str, Any], exif: ExifFrame | None
) -> Iterator[Sample]:
    is_empty = True
    for entry in source.entries:
        assert entry.image
        with open_raster(entry.image, stretch=entry.scene.pending_stretch, **reading) as raster:
            scene = fit_to_raster(entry, raster, source.tally, exact_size=source.exact_sizes, exif=exif)
            if tiling and max(scene.width, scene.height) > tiling.tile:
                samples = tiling.samples(scene, raster, entry.image, source.tally)
            else:
                samples = iter([whole_sample(scene, raster, entry.image)])
            for sample in samples:
                is_empty = False
                yield sample
    if is_empty:
        mend = f"Check {option('nodata')}."
        raise SlipError(f"{source.entries[0].image} is all nodata, so there is nothing to pack. {mend}")
    source.tally.forget_zeros()
