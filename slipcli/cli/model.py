"""`slip model`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import print_json, show, show_table

if TYPE_CHECKING:
    from slipcli.workflows.models import ModelInfo

app = Typer(help="Describe, import and export models.", no_args_is_help=True)

ModelFolder = Annotated[Path, Argument(metavar="DIR", help="A model folder.")]


@app.command()
def info(model: ModelFolder, as_json: options.Json = False) -> None:
    """Say what a model is, and what it was trained on."""
    from slipcli.workflows.models import model_info

    (print_json if as_json else _show_info)(model_info(model))


@app.command("import")
def import_(
    file: Annotated[Path, Argument(help="A teacher or detector checkpoint from the SLIP-RS authors.")],
    output: options.OutputFolder,
    teacher: Annotated[Path | None, Option(metavar="FILE", help="Their teacher, which their detectors need.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Turn a released SLIP-RS checkpoint into a slip model. No pickled code is run."""
    from slipcli.workflows.models import import_model

    (print_json if as_json else _show_info)(import_model(file, output, teacher=teacher, force=force))


@app.command()
def export_backbone(
    model: ModelFolder, output: options.OutputFile, force: options.Force = False, as_json: options.Json = False
) -> None:
    """Write a detector's backbone as a .safetensors file that timm loads."""
    from slipcli.workflows import models

    name = models.export_backbone(model, output, force=force)
    if as_json:
        print_json({"file": output, "timm_name": name})
    else:
        show(f"Load it with timm.create_model({name!r}, num_classes=0, checkpoint_path={str(output)!r}).")


def _show_info(info: "ModelInfo") -> None:
    rows = [
        ("identity", info.identity[:16]),
        ("format version", info.format_version),
        ("parameters", f"{info.parameters:,}"),
        ("training", "finished" if info.finished else "unfinished"),
        ("scenes trained on", f"{info.trained_scenes:,}" if info.trained_scenes else "not recorded"),
        ("categories", ", ".join(info.categories)),
    ]
    show_table(f"A {info.kind}", ["Property", "Value"], [*rows, *_flattened(info.settings)], labels=2)


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value
