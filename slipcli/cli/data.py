"""`slip data`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import print_json, show
from slipcli.errors import SlipError

app = Typer(help="Pack, split and inspect data sets.", no_args_is_help=True)

FORMATS = "coco, yolo, dota, voc, fair1m, hrsc, xview, crops, geojson or images"

Bands = Annotated[str | None, Option(metavar="R,G,B", help="Band numbers from 1, such as 3,2,1; or one band.")]
Nodata = Annotated[float | None, Option(help="The value that marks empty pixels. Default: the file's own.")]


def parse_bands(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise SlipError(f"--bands {text} is not a list of band numbers. Write them as 3,2,1.") from None


@app.command()
def pack(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A data set's folder, or its annotation file.")],
    output: options.OutputFolder,
    format: Annotated[str | None, Option(metavar="F", help=f"{FORMATS}. Default: told by the layout.")] = None,
    images: Annotated[Path | None, Option(metavar="DIR", help="Where the images are, if elsewhere.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Such as val, or val,test. Default: all.")] = None,
    class_map: options.MapName = None,
    dictionary: options.DictionaryName = None,
    tile: Annotated[int | None, Option(min=16, max=8192, help="Cut larger images into tiles of this side.")] = None,
    overlap: Annotated[int | None, Option(min=0, help="Default: 200, or a quarter of the tile if less.")] = None,
    tile_format: Annotated[Literal["png", "jpg"], Option(help="PNG is lossless; JPEG is smaller.")] = "png",
    bands: Bands = None,
    nodata: Nodata = None,
    exif: Annotated[
        Literal["stored", "upright"] | None, Option(help="Which way up boxes were drawn on EXIF-rotated images.")
    ] = None,
    skip_missing: Annotated[bool, Option("--skip-missing", help="Count missing images instead of stopping.")] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Turn a data set, or a folder of images, into shards."""
    from slipcli.workflows import packing

    result = packing.pack(
        source,
        output,
        format=format,
        images=images,
        split=split,
        class_map=class_map,
        dictionary=dictionary,
        tile=tile,
        overlap=overlap,
        tile_format=tile_format,
        bands=parse_bands(bands),
        nodata=nodata,
        exif=exif,
        skip_missing=skip_missing,
        force=force,
    )
    if as_json:
        return print_json(result)
    samples = f"{result.images:,} " + (
        "images" if result.images == result.scenes else f"tiles of {result.scenes:,} images"
    )
    show(f"Packed {samples} and {result.objects:,} objects ({result.format}) into {output}.")
    if len(result.splits) > 1:
        show("Splits: " + ", ".join(f"{name} ({count:,})" for name, count in result.splits.items()) + ".")
    losses = [(f"objects dropped: {reason}", count) for reason, count in result.dropped.items()]
    losses += [(f"images skipped: {reason}", count) for reason, count in result.skipped.items()]
    for what, count in [*losses, *result.notes.items()]:
        show(f"{count:>8,}  {what}")
    return None
