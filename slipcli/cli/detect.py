"""`slip detect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.options import Bands, Nodata, parse_bands
from slipcli.cli.output import print_json, show, show_table

if TYPE_CHECKING:
    from slipcli.outputs.findings import Findings

app = Typer()

Scale = Annotated[float | None, Option(help="Resize images by this. Default: worked out from the imagery.")]
Poses = Annotated[int | None, Option(help="Average over 1 to 8 flips and turns, a pass each. Default: the model's.")]


@app.command()
def detect(
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Images, rasters of any size, or folders.")],
    model: Annotated[str, Option(metavar="DIR", help="A detector from `slip train` or `slip model import`.")],
    prompts: Annotated[
        list[str] | None, Option("--prompt", "-p", help="Such as 'Plane + Four-engine'. Repeat it to ask for more.")
    ] = None,
    output: Annotated[
        list[str] | None,
        Option("--output", "-o", metavar="FILE", help="A .json, .geojson, .gpkg, .csv, .png or .jpg. May be repeated."),
    ] = None,
    min_score: Annotated[float | None, Option(help="Default: 0.5. To score the output, use 0.05.")] = None,
    max_detections: Annotated[int | None, Option(help="Keep only the best of each prompt in each image.")] = None,
    thresholds: Annotated[
        Path | None, Option(metavar="FILE", help="From `slip care calibrate --detector`: write certified boxes only.")
    ] = None,
    free_text: Annotated[bool, Option("--free-text", help="Try words and values that it was never taught.")] = False,
    index: Annotated[
        Path | None, Option(metavar="DIR", help="Keep each image's regions here, so that later prompts are instant.")
    ] = None,
    aoi: Annotated[
        str | None, Option(metavar="FILE", help="A vector file: scan only its polygons, and count for each.")
    ] = None,
    mosaic: Annotated[bool, Option("--mosaic", help="Take neighbouring and overlapping rasters as one scene.")] = False,
    full_scan: Annotated[bool, Option("--full-scan", help="Scan even the ground that looks empty at first.")] = False,
    gsd: Annotated[float | None, Option(help="Metres per pixel. Default: from the georeference.")] = None,
    scale: Scale = None,
    poses: Poses = None,
    tile: Annotated[int, Option(min=32, max=8192, help="The longest side of a tile, after resizing.")] = 1024,
    overlap: Annotated[int, Option(min=0, help="Between tiles, after resizing. Best above the largest object.")] = 200,
    batch_size: Annotated[int | None, Option(help="Tiles at once. Default: 8 on a GPU, else 1.")] = None,
    bands: Bands = None,
    nodata: Nodata = None,
    crs: Annotated[
        str | None, Option("--crs", metavar="CRS", help="Such as EPSG:32631, if a raster names none.")
    ] = None,
    ignore_exif: Annotated[bool, Option("--ignore-exif", help="Take EXIF-rotated images as stored.")] = False,
    device: options.Device = "auto",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find what the prompts name. With no prompt, describe every object."""
    from slipcli.outputs.findings import IncompleteError
    from slipcli.workflows import detecting

    try:
        findings = detecting.detect(
            images,
            model=model,
            prompts=prompts or (),
            output=output or (),
            min_score=min_score,
            max_detections=max_detections,
            thresholds=thresholds,
            free_text=free_text,
            index=index,
            gsd=gsd,
            scale=scale,
            poses=poses,
            tile=tile,
            overlap=overlap,
            batch_size=batch_size,
            bands=parse_bands(bands),
            nodata=nodata,
            ignore_exif=ignore_exif,
            aoi=aoi,
            mosaic=mosaic,
            full_scan=full_scan,
            crs=crs,
            device=device,
            force=force,
        )
    except IncompleteError as error:
        show_findings(error.findings, error.problems, as_json=as_json)
        raise
    show_findings(findings, as_json=as_json)


def show_findings(findings: "Findings", problems: dict[str, str] | None = None, *, as_json: bool = False) -> None:
    counts = findings.counts
    if as_json:
        keys = ("name", "width", "height", "scale", "from_index", "counts", "area_counts")
        images = [{key: getattr(image, key) for key in keys} | {"detections": len(image)} for image in findings.images]
        totals = {"counts": counts, "area_counts": findings.area_counts, "detections": counts and sum(counts.values())}
        print_json(vars(findings) | totals | {"images": images, "passed_over": problems or {}})
        return
    _show_counts(findings)
    if findings.min_score > 0 and counts and not all(counts.values()):
        show(f"Only scores from {findings.min_score:g} are kept. A lower --min-score shows fainter detections.")
    for note in findings.notes:
        show(f"Note: {note}")
    if outputs := findings.outputs:
        show(f"Wrote {', '.join(map(str, outputs[:5]))}" + (f" and {len(outputs) - 5:,} more." if outputs[5:] else "."))
    else:
        show("Nothing was written. Add -o FILE to keep the detections.")


def _show_counts(findings: "Findings") -> None:
    images, heading = findings.images, "Category" if findings.described else "Prompt"
    reused = sum(image.from_index for image in images)
    scanned = f"{len(images):,} image(s)" + (f", {reused:,} from the index" if reused else "")
    if counts := findings.counts:
        show_table(f"{sum(counts.values()):,} detection(s) in {scanned}", [heading, "Detections"], counts.items())
        areas = findings.area_counts or {}
    else:
        rows = [(image.name, *row) for image in images for row in image.counts.items()]
        show_table(scanned, ["Image", heading, "Detections"], rows, labels=2)
        overlap = " and ".join(findings.overlaps[0])
        show(f"{overlap} overlap on the ground, so there is no total. To count each object once, pass --mosaic.")
        areas = {f"{name} in {image.name}": own for image in images for name, own in image.area_counts.items()}
    if areas:
        rows = [(name, *row) for name, own in areas.items() for row in own.items()]
        show_table("Areas of interest", ["Area", heading, "Detections"], rows, labels=2)
