"""`slip explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import print_json, show, show_table
from slipcli.errors import SlipError

if TYPE_CHECKING:
    from slipcli.explaining.results import Explanation

app = Typer()


@app.command()
def explain(
    image: Annotated[str, Argument(metavar="IMAGE", help="An image, or a raster of any size.")],
    model: Annotated[str, Option(metavar="DIR", help="A detector or a teacher.")],
    prompt: Annotated[
        str, Option("--prompt", "-p", help="Such as 'Plane + Four-engine'. A bare category explains its best values.")
    ],
    output: options.OutputFile = Path("explanation.png"),
    boxes: Annotated[
        list[str] | None,
        Option("--box", metavar="XMIN,YMIN,XMAX,YMAX", help="Explain this object, whatever it scores. Repeatable."),
    ] = None,
    detector: Annotated[
        str | None, Option(metavar="DIR", help="Finds the objects for a teacher. Default: the image is one object.")
    ] = None,
    max_objects: Annotated[int, Option(help="How many of the best objects to explain, up to 50.")] = 6,
    min_score: Annotated[float | None, Option(help="For finding objects. Default: 0.5.")] = None,
    gsd: Annotated[float | None, Option(help="Metres per pixel. Default: from the georeference.")] = None,
    scale: Annotated[float | None, Option(help="A detector resizes the image by this. Default: as in detect.")] = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    ignore_exif: Annotated[bool, Option("--ignore-exif", help="Take an EXIF-rotated image as stored.")] = False,
    device: options.Device = "auto",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Draw heat maps of where a model sees each value of a prompt."""
    from slipcli.workflows import explaining

    explanation = explaining.explain(
        image,
        model=model,
        prompt=prompt,
        output=output,
        boxes=list(map(_parse_box, boxes)) if boxes else None,
        detector=detector,
        max_objects=max_objects,
        min_score=min_score,
        gsd=gsd,
        scale=scale,
        bands=options.parse_bands(bands),
        nodata=nodata,
        ignore_exif=ignore_exif,
        device=device,
        force=force,
    )
    if as_json:
        return print_json(_as_json(explanation) | {"output": output})
    _show_values(explanation)
    return show(f"Wrote {output}.")


def _parse_box(text: str) -> list[float]:
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise SlipError(f"--box {text} is not four numbers. Write xmin,ymin,xmax,ymax, as in 40,60,120,150.") from None
    return [left, top, right, bottom]


def _as_json(explanation: "Explanation") -> dict[str, object]:
    """All but the arrays."""
    objects = []
    for own in explanation:
        evidence = {
            dimension: {"value": value, "score": score, "rivals": dict(rivals)}
            for dimension, (value, score, rivals, _) in own.evidence.items()
        }
        objects.append({"box": own.box, "score": own.score, "evidence": evidence})
    return vars(explanation) | {"objects": objects}


def _show_values(explanation: "Explanation") -> None:
    if not explanation:
        return show(f"No object answers '{explanation.prompt}'. Lower --min-score, or point at one with --box.")
    rows = [
        (number, dimension, f"{score:.2f} {value}", "; ".join(f"{own.score:.2f} {own.value}" for own in rivals[:2]))
        for number, explained in enumerate(explanation, 1)
        for dimension, (value, score, rivals, _) in explained.evidence.items()
    ]
    title = f"{explanation.prompt}: {len(explanation)} of {explanation.found:,} object(s)"
    return show_table(title, ["Object", "Dimension", "Value", "Rivals"], rows, labels=4)
