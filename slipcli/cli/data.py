"""`slip data`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import print_json, show, show_table
from slipcli.errors import SlipError

app = Typer(help="Pack, split and inspect data sets.", no_args_is_help=True)

FORMATS = "coco, cvat, labelme, label-studio, vector, yolo, dota, voc, fair1m, hrsc, xview, crops or images"

# Text, since a Path would alter an address such as s3://bucket/data.
Data = Annotated[str, Argument(metavar="DATA", help="A shard folder or a COCO JSON file.")]
OutputFolder = Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder to write.")]


@app.command()
def pack(
    source: Annotated[str, Argument(metavar="SOURCE", help="A data set's folder, or its annotation file.")],
    output: OutputFolder,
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
    crs: Annotated[str | None, Option("--crs", metavar="CRS", help="Of rasters that name none, as EPSG:32631.")] = None,
    exif: Annotated[
        Literal["stored", "upright"] | None, Option(help="Which way up boxes were drawn on EXIF-rotated images.")
    ] = None,
    class_field: Annotated[str | None, Option(metavar="NAME", help="A vector layer's field with the class.")] = None,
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
        crs=crs,
        exif=exif,
        class_field=class_field,
        skip_missing=skip_missing,
        force=force,
    )
    if as_json:
        return print_json(result)
    tiles = "" if result.images == result.scenes else f" as {_some(result.images, 'tile')}"
    packed = f"{_some(result.scenes, 'image')}{tiles} with {_some(result.objects, 'object')}"
    show(f"Packed {packed} ({result.format}) into {result.output}.")
    if len(result.splits) > 1:
        show(f"Splits: {_listed(result.splits)}.")
    losses = [(f"objects dropped: {reason}", count) for reason, count in result.dropped.items()]
    losses += [(f"images skipped: {reason}", count) for reason, count in result.skipped.items()]
    losses += [(f"values passed over: {name}", count) for name, count in result.passed_over.items()]
    _show_counts([*losses, *result.notes.items()])
    if result.passed_over:
        show("To keep a field as an attribute, make it a dimension of your own --dictionary.")
    return None


@app.command()
def split(
    data: Data,
    output: OutputFolder,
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
    data: Annotated[list[str], Argument(metavar="DATA...", help="Shard folders or COCO JSON files.")],
    output: OutputFolder,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Join data sets into one, with the categories that all of them annotate."""
    from slipcli.workflows import splitting

    result = splitting.merge(data, output, force=force)
    if as_json:
        return print_json(result)
    show(f"Merged {result.images:,} images and {result.objects:,} objects into {options.location(output)}.")
    for category, count in result.dropped.items():
        show(f"{count:>8,}  objects dropped: not every input annotates {category}")
    return None


@app.command()
def render(
    output: OutputFolder,
    count: Annotated[int, Option(min=1, help="How many images.")] = 2000,
    seed: options.Seed = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Render lifelike aircraft in every combination of wings and engines, as shards to train on."""
    from slipcli.workflows import rendering

    result = rendering.render(output, count=count, seed=seed, force=force)
    return print_json(result) if as_json else show(f"Rendered {result.images:,} aircraft into {result.output}.")


@app.command()
def stats(data: Data, as_json: options.Json = False) -> None:
    """Count images, objects and attribute values, like the paper's Tables 1 and 7."""
    from slipcli.workflows.inspecting import statistics

    result = statistics(data)
    if as_json:
        return print_json(result)
    described = sum(row.with_attributes for row in result.rows.values())
    totals = [(name, *vars(row).values()) for name, row in result.rows.items()]
    totals.append(("All", result.images, result.objects, described))
    rows = [(name, *(f"{count:,}" for count in counts)) for name, *counts in totals]
    lengths = [" / ".join(f"{length:,.0f}" for length in result.lengths.get(name, [])) for name in result.rows]
    columns = ["Category", "Images", "Instances", "With attributes", "Length, px (10%, median, 90%)"]
    show_table(
        str(options.location(data)), columns, [(*row, own) for row, own in zip(rows, [*lengths, ""], strict=True)]
    )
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


def _show_counts(counts: list[tuple[str, int]]) -> None:
    for what, count in counts:
        show(f"{count:>8,}  {what}")


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _listed(counts: dict[str, int]) -> str:
    return "; ".join(f"{name} ({count:,})" for name, count in counts.items())


@app.command("show")
def show_sheet(
    data: Data,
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
def verify(data: Data, as_json: options.Json = False) -> None:
    """Check every shard against the hash in its manifest."""
    from slipcli.workflows import inspecting

    result = inspecting.verify(data)
    shards = f" in {_some(result.shards, 'shard')}" if result.shards else ""
    summary = f"{options.location(data)} is intact: {_some(result.images, 'image')}{shards}."
    return print_json(result) if as_json else show(summary)


@app.command()
def export(
    data: Data,
    output: Annotated[
        str, Option("--output", "-o", metavar="PATH", help="A .json, .gpkg or .xml file, or else a folder.")
    ],
    format: Annotated[
        str | None, Option(metavar="F", help="coco, yolo, yolo-obb, dota, cvat or gpkg. Default: by the suffix.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="DIMENSION", help="For YOLO and DOTA: its values divide categories into classes. Repeatable."),
    ] = None,
    dictionary: options.DictionaryName = None,
    no_images: Annotated[bool, Option("--no-images", help="Write the annotations alone.")] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write the labels and images as COCO, YOLO, DOTA, CVAT or a GeoPackage."""
    from slipcli.workflows import exporting

    result = exporting.export(
        data, output, format=format, by=by or (), dictionary=dictionary, with_images=not no_images, force=force
    )
    if as_json:
        return print_json(result)
    summary = f"Wrote {_some(result.annotations, 'annotation')} of {_some(result.images, 'image')} to {result.output}"
    show(summary + ("." if no_images else f", with {result.image_folder}."))
    return _show_counts(list(result.notes.items()))
