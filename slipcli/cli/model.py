"""`slip model`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.detect import Poses
from slipcli.cli.output import print_json, show, show_table

if TYPE_CHECKING:
    from slipcli.workflows.models import ModelInfo

app = Typer(help="Describe, import and export models.", no_args_is_help=True)

ModelFolder = Annotated[str, Argument(metavar="DIR", help="A model folder, or its address.")]


@app.command()
def info(model: ModelFolder, as_json: options.Json = False) -> None:
    """Say what a model is, and what it was trained on."""
    from slipcli.workflows.models import model_info

    (print_json if as_json else _show_info)(model_info(model))


@app.command("import")
def import_(
    file: Annotated[str, Argument(help="A teacher or detector checkpoint from the SLIP-RS authors.")],
    output: options.OutputFolder,
    teacher: Annotated[str | None, Option(metavar="FILE", help="Their teacher, which their detectors need.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Turn a released SLIP-RS checkpoint into a slip model. No pickled code is run."""
    from slipcli.workflows.models import import_model

    (print_json if as_json else _show_info)(import_model(file, output, teacher=teacher, force=force))


@app.command()
def export(
    model: ModelFolder,
    output: options.OutputFile,
    prompts: Annotated[
        list[str] | None, Option("--prompt", "-p", help="What to find. May be repeated. Default: each category.")
    ] = None,
    min_score: Annotated[float | None, Option(help="Default: 0.5.")] = None,
    scale: Annotated[float | None, Option(help="Resize the input by this. Default: as in training.")] = None,
    poses: Poses = None,
    free_text: Annotated[bool, Option("--free-text", help="Try words and values that it was never taught.")] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a detector as an .onnx file: pixels in, and boxes and scores out."""
    from slipcli.workflows.models import export_model

    labels = export_model(
        model,
        output,
        prompts=prompts or (),
        min_score=min_score,
        scale=scale,
        poses=poses,
        free_text=free_text,
        force=force,
    )
    if as_json:
        print_json({"file": output, "prompts": labels})
    else:
        show_table(f"Wrote {output}", ["Number", "Prompt"], enumerate(labels), labels=2)


@app.command()
def export_backbone(
    model: ModelFolder, output: options.OutputFile, force: options.Force = False, as_json: options.Json = False
) -> None:
    """Write a detector's backbone as a .safetensors file that timm loads."""
    from slipcli.workflows import models

    name = models.export_backbone(model, output, force=force)
    depths = models.model_info(model).settings["network"].get("depths")
    if as_json:
        print_json({"file": output, "timm_name": name, "depths": depths})
    else:
        shape = f"depths={depths}, " if depths else ""
        show(f"Load it with timm.create_model({name!r}, {shape}num_classes=0, checkpoint_path={str(output)!r}).")


def _show_info(info: "ModelInfo") -> None:
    rows = [
        ("identity", info.identity[:16]),
        ("format version", info.format_version),
        ("parameters", f"{info.parameters:,}"),
        ("training", "finished" if info.finished else "unfinished"),
        ("scenes trained on", f"{info.trained_scenes:,}" if info.trained_scenes else "not recorded"),
        ("categories", ", ".join(info.categories)),
        ("boxes" if info.kind == "detector" else "crops", "oriented" if info.oriented else "upright"),
    ]
    for own in info.ran_on:
        hardware = f"{own['name'] or own['device']}, {own['precision']}, {own['ranks']} rank(s)"
        rows.append((f"from step {own['from_step']}", hardware))
    show_table(f"A {info.kind}", ["Property", "Value"], [*rows, *_flattened(info.settings)], labels=2)
    if info.taught is None:
        show("The values that it was taught are not recorded, as in every imported model and version 1 teacher.")
    elif any(info.taught.values()):
        taught = [
            (category, dimension, "; ".join(values) or "-")
            for category, dimensions in info.taught.items()
            for dimension, values in dimensions.items()
        ]
        show_table("Taught values", ["Category", "Dimension", "Values"], taught, labels=3)


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if key == "object_sizes":  # too long for the table; --json has it
            continue
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value
