"""`slip data`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import print_json, show, show_table
from slipcli.errors import SlipError

app = Typer(help="Pack, split and inspect data sets.", no_args_is_help=True)

FORMATS = "coco, yolo, dota, voc, fair1m, hrsc, xview, crops, geojson or images"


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
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    exif: Annotated[
        Literal["stored", "upright"] | None, Option(help="Which way up boxes were drawn on EXIF-rotated images.")
    ] = None,
    class_field: Annotated[str | None, Option(metavar="NAME", help="The GeoJSON property with the class.")] = None,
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
        bands=options.parse_bands(bands),
        nodata=nodata,
        exif=exif,
        class_field=class_field,
        skip_missing=skip_missing,
        force=force,
    )
    if as_json:
        return print_json(result)
    tiles = "" if result.images == result.scenes else f" as {_some(result.images, 'tile')}"
    packed = f"{_some(result.scenes, 'image')}{tiles} with {_some(result.objects, 'object')}"
    show(f"Packed {packed} ({result.format}) into {output}.")
    if len(result.splits) > 1:
        show(f"Splits: {_listed(result.splits)}.")
    losses = [(f"objects dropped: {reason}", count) for reason, count in result.dropped.items()]
    losses += [(f"images skipped: {reason}", count) for reason, count in result.skipped.items()]
    for what, count in [*losses, *result.notes.items()]:
        show(f"{count:>8,}  {what}")
    return None


@app.command()
def split(
    data: options.DataArgument,
    output: options.OutputFolder,
    parts: Annotated[str, Option(help="Names and shares.")] = "train=0.7,calibration=0.15,val=0.15",
    group: Annotated[
        str | None, Option(metavar="REGEX", help="Images with the same match in their name are one scene.")
    ] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Split by whole scenes, balanced over attribute values, into a shard folder for each part."""
    from slipcli.workflows import splitting

    result = splitting.split(data, output, parts=_parse_parts(parts), seed=seed, group=group, force=force)
    if as_json:
        return print_json({"parts": result})
    rows = [
        [total, *(f"{vars(part)[total]:,}" for part in result.values())] for total in ("scenes", "images", "objects")
    ]
    for label in sorted({label for part in result.values() for label in part.labels}):
        rows.append([label, *(f"{part.labels.get(label, 0):,}" for part in result.values())])
    return show_table(f"Wrote {', '.join(str(part.path) for part in result.values())}.", ["", *result], rows)


def _parse_parts(text: str) -> dict[str, float]:
    try:
        parts = {name.strip(): float(share) for name, share in (part.split("=") for part in text.split(","))}
    except ValueError:
        parts = {}
    if len(parts) != len(text.split(",")):
        raise SlipError(f"--parts {text} is not a list of distinct names with shares. Write train=0.8,val=0.2.")
    return parts


@app.command()
def merge(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Shard folders or COCO JSON files.")],
    output: options.OutputFolder,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Join data sets into one, with the categories that all of them annotate."""
    from slipcli.workflows import splitting

    result = splitting.merge(data, output, force=force)
    if as_json:
        return print_json(result)
    show(f"Merged {result.images:,} images and {result.objects:,} objects into {output}.")
    for category, count in result.dropped.items():
        show(f"{count:>8,}  objects dropped: not every input annotates {category}")
    return None


@app.command()
def stats(data: options.DataArgument, as_json: options.Json = False) -> None:
    """Count images, objects and attribute values, like the paper's Tables 1 and 7."""
    from slipcli.workflows.inspecting import statistics

    result = statistics(data)
    if as_json:
        return print_json(result)
    described = sum(row.with_attributes for row in result.rows.values())
    totals = [(name, *vars(row).values()) for name, row in result.rows.items()]
    totals.append(("All", result.images, result.objects, described))
    rows = [(name, *(f"{count:,}" for count in counts)) for name, *counts in totals]
    show_table(str(data), ["Category", "Images", "Instances", "With attributes"], rows)
    values = [
        (category, dimension, _listed(counts))
        for category, dimensions in result.attributes.items()
        for dimension, counts in dimensions.items()
    ]
    if values:
        show_table("Attributes", ["Category", "Dimension", "Values"], values, labels=3)
    if result.scenes != result.images:
        show(f"They are tiles of {_some(result.scenes, 'scene')} with {result.distinct_objects:,} distinct objects.")
    others = {"Label origins": result.origins, "Ignored": result.ignored, "Splits": result.splits}
    for title, counts_by_name in others.items():
        if counts_by_name:
            show(f"{title}: {_listed(counts_by_name)}.")
    return None


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _listed(counts: dict[str, int]) -> str:
    return "; ".join(f"{name} ({count:,})" for name, count in counts.items())


@app.command("show")
def show_sheet(
    data: options.DataArgument,
    output: options.OutputFile = Path("contact-sheet.png"),
    count: Annotated[int, Option(min=1, max=100, help="How many images.")] = 9,
    seed: options.Seed = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Draw a contact sheet of boxes with their attributes."""
    from slipcli.workflows.inspecting import draw_sheet

    sheet = draw_sheet(data, output, count=count, seed=seed, force=force)
    return print_json(sheet) if as_json else show(f"Drew {_some(len(sheet.images), 'image')} in {output}.")


@app.command()
def verify(data: options.DataArgument, as_json: options.Json = False) -> None:
    """Check every shard against the hash in its manifest."""
    from slipcli.workflows import inspecting

    result = inspecting.verify(data)
    shards = f" in {_some(result.shards, 'shard')}" if result.shards else ""
    summary = f"{data} is intact: {_some(result.images, 'image')}{shards}."
    return print_json(result) if as_json else show(summary)


@app.command()
def export(
    data: options.DataArgument,
    output: options.OutputFile,
    no_images: Annotated[bool, Option("--no-images", help="Write the annotations alone.")] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write COCO JSON with attributes, and the images into images/ beside it."""
    from slipcli.workflows import exporting

    result = exporting.export(data, output, with_images=not no_images, force=force)
    summary = f"Wrote {result.annotations:,} annotations of {_some(result.images, 'image')} to {output}"
    return print_json(result) if as_json else show(summary + ("." if no_images else f", with {result.image_folder}."))
