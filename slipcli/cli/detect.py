"""`slip detect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.options import Bands, Nodata, parse_bands
from slipcli.cli.output import print_json, show, show_table

if TYPE_CHECKING:
    from slipcli.workflows.detecting import Findings

app = Typer()

Scale = Annotated[float | None, Option(help="Resize images by this. Default: as the model was trained.")]
Poses = Annotated[int | None, Option(help="Average over 1 to 8 flips and turns, a pass each. Default: the model's.")]


@app.command()
def detect(
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Images, rasters of any size, or folders.")],
    model: Annotated[Path, Option(metavar="DIR", help="A detector from `slip train` or `slip model import`.")],
    prompts: Annotated[
        list[str] | None, Option("--prompt", "-p", help="Such as 'Plane + Four-engine'. Repeat it to ask for more.")
    ] = None,
    output: Annotated[
        list[Path] | None,
        Option("--output", "-o", metavar="FILE", help="A .json, .geojson, .gpkg, .csv, .png or .jpg. May be repeated."),
    ] = None,
    min_score: Annotated[float | None, Option(help="Default: 0.5. To score the output, use 0.05.")] = None,
    max_detections: Annotated[int | None, Option(help="Keep only the best of each prompt in each image.")] = None,
    thresholds: Annotated[
        Path | None, Option(metavar="FILE", help="From `slip care calibrate --detector`: write certified boxes only.")
    ] = None,
    free_text: Annotated[bool, Option("--free-text", help="Allow words that the model never learned.")] = False,
    index: Annotated[
        Path | None, Option(metavar="DIR", help="Keep each image's regions here, so that later prompts are instant.")
    ] = None,
    gsd: Annotated[float | None, Option(help="Metres per pixel. Default: from the georeference.")] = None,
    scale: Scale = None,
    poses: Poses = None,
    tile: Annotated[int, Option(min=32, max=8192, help="The longest side of a tile, after resizing.")] = 1024,
    overlap: Annotated[int, Option(min=0, help="Between tiles, after resizing. Best above the largest object.")] = 200,
    batch_size: Annotated[int | None, Option(help="Tiles at once. Default: 8 on a GPU, else 1.")] = None,
    bands: Bands = None,
    nodata: Nodata = None,
    ignore_exif: Annotated[bool, Option("--ignore-exif", help="Take EXIF-rotated images as stored.")] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find what the prompts name. With no prompt, describe every object."""
    from slipcli.workflows import detecting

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
        force=force,
    )
    show_findings(findings, as_json=as_json)


def show_findings(findings: "Findings", *, as_json: bool = False) -> None:
    images, total = findings.images, sum(findings.counts.values())
    if as_json:
        keys = ("name", "width", "height", "scale", "from_index")
        summaries = [{key: getattr(image, key) for key in keys} | {"detections": len(image)} for image in images]
        print_json(vars(findings) | {"images": summaries, "detections": total})
        return
    reused = sum(image.from_index for image in images)
    title = f"{total:,} detection(s) in {len(images):,} image(s)" + (f", {reused:,} from the index" if reused else "")
    show_table(title, ["Category" if findings.described else "Prompt", "Detections"], findings.counts.items())
    if findings.min_score > 0 and not all(findings.counts.values()):
        show(f"Only scores from {findings.min_score:g} are kept. A lower --min-score shows fainter detections.")
    for note in findings.notes:
        show(f"Note: {note}")
    if outputs := findings.outputs:
        show(f"Wrote {', '.join(map(str, outputs[:5]))}" + (f" and {len(outputs) - 5:,} more." if outputs[5:] else "."))
    else:
        show("Nothing was written. Add -o FILE to keep the detections.")
