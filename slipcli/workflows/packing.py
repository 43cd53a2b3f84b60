"""Packing a data set into shards."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from slipcli.data.cutting import TileFormat, Tiling, whole_sample
from slipcli.data.formats.checking import ExifFrame, fit_to_raster
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.naming import Naming
from slipcli.data.formats.recognition import read_source
from slipcli.data.formats.source import Source
from slipcli.data.sample import Sample
from slipcli.data.shards.saving import check_output, numbered, save_data
from slipcli.errors import SlipError, located
from slipcli.files import StrPath
from slipcli.progress import track
from slipcli.raster.opening import open_raster
from slipcli.vocabulary.classmap import load_vocabulary

DEFAULT_OVERLAP = 200  # or a quarter of the tile, if that is less


@dataclass(frozen=True)
class Packing:
    output: Path
    format: str
    images: int  # samples, so tiles if the scenes were tiled
    scenes: int
    objects: int  # an object that two tiles show counts twice
    categories: dict[str, int]
    splits: dict[str, int]  # scenes in each
    shards: int
    dropped: dict[str, int]  # objects, by reason
    skipped: dict[str, int]  # images, by reason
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
    exif: ExifFrame | None = None,
    class_field: str | None = None,
    skip_missing: bool = False,
    force: bool = False,
) -> Packing:
    """Read a folder or an annotation file in any known format. `split` may name several, with commas."""
    path, folder, image_folder = Path(source), Path(output), Path(images) if images else None
    check_output(folder, filter(None, [path, image_folder]), force=force)
    tiling = _tiling(tile, overlap, tile_format)
    vocabulary, mapping = load_vocabulary(dictionary, class_map)
    format, found = read_source(Layout(path, image_folder, class_field, vocabulary.dimension_spellings()), format)
    with located(path):
        if split:
            found.keep_splits(split)
        found.keep_found_images(skip_missing=skip_missing)
    naming = Naming(found.categories, found.class_counts(), vocabulary, mapping)
    naming.rename(found)
    job: dict[str, Any] = {"job": "pack", "source": path.resolve().name, "format": format, "split": split}
    job |= {"map": mapping and mapping.path.name, "tiling": tiling and asdict(tiling), **vars(found.tally)}
    total = sum(tiling.count(entry.image) if tiling and entry.image else 1 for entry in found.entries)
    samples = track(_samples(found, tiling, bands, nodata, exif), "Packing", total)
    identifiers = {str(entry.scene.image_id) for entry in found.entries} - {""}
    if tiling or len(identifiers) < len(found.entries):
        samples = numbered(samples)
    manifest = save_data(folder, samples, naming.categories, [*found.history, job])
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


def _tiling(tile: int | None, overlap: int | None, tile_format: TileFormat) -> Tiling | None:
    if tile is not None:
        return Tiling(tile, min(DEFAULT_OVERLAP, tile // 4) if overlap is None else overlap, tile_format)
    if overlap:
        raise SlipError("--overlap is between tiles. Give --tile too, or leave it out.")
    return None


def _samples(
    source: Source, tiling: Tiling | None, bands: Sequence[int] | None, nodata: float | None, exif: ExifFrame | None
) -> Iterator[Sample]:
    is_empty = True
    for entry in source.entries:
        assert entry.image
        with open_raster(entry.image, bands=bands, nodata=nodata, stretch=entry.scene.pending_stretch) as raster:
            scene = fit_to_raster(entry, raster, source.tally, exact_size=source.exact_sizes, exif=exif)
            if tiling and max(scene.width, scene.height) > tiling.tile:
                samples = tiling.samples(scene, raster, entry.image, source.tally)
            else:
                samples = iter([whole_sample(scene, raster, entry.image)])
            for sample in samples:
                is_empty = False
                yield sample
    if is_empty:
        raise SlipError(f"{source.entries[0].image} is all nodata, so there is nothing to pack. Check --nodata.")
    source.tally.forget_zeros()
