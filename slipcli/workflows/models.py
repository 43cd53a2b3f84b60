"""Describing, importing and exporting models."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.numpy import save_file

from slipcli.errors import SlipError
from slipcli.files import StrPath, format_version, read_artefact, read_json, refuse_overwrite
from slipcli.modeling.model_folder import (
    WEIGHTS,
    description_path,
    is_finished,
    model_identity,
    reading_safetensors,
    writing_safetensors,
)


@dataclass(frozen=True)
class ModelInfo:
    kind: str
    format_version: int
    identity: str
    parameters: int
    finished: bool  # false while its run can still be resumed
    categories: list[str]
    trained_scenes: int
    settings: dict[str, Any]  # architecture and preprocessing


def model_info(model: StrPath) -> ModelInfo:
    folder, path = Path(model), description_path(model)
    stored = read_json(path)
    kind = "teacher" if isinstance(stored, dict) and stored.get("kind") == "teacher" else "detector"
    settings = read_artefact(path, kind)
    del settings["dictionary"]
    settings.pop("untaught", None)
    with reading_safetensors(folder / WEIGHTS), safe_open(folder / WEIGHTS, "numpy") as weights:
        parameters = sum(math.prod(weights.get_slice(name).get_shape()) for name in weights.offset_keys())
    return ModelInfo(
        kind=kind,
        format_version=stored["format_version"],
        parameters=parameters,
        identity=model_identity(folder),
        finished=is_finished(folder),
        categories=settings.pop("categories"),
        trained_scenes=len(settings.pop("trained_on")),
        settings=settings,
    )


def import_model(file: StrPath, output: StrPath, *, teacher: StrPath | None = None, force: bool = False) -> ModelInfo:
    """Convert one of the SLIP-RS authors' checkpoints. Their detectors also need their `teacher` file."""
    from slipcli.released.models import released_model
    from slipcli.training.run import RunFolder

    run = RunFolder(Path(output))
    run.refuse_overwrite(force=force)
    if run.latest_checkpoint() and not force:
        raise SlipError(f"{output} holds an unfinished run. Choose another -o, or pass --force to replace it.")
    model = released_model(Path(file), Path(teacher) if teacher else None)
    run.begin({"imported from": Path(file).name}, force=force)
    model.save(run.path)
    run.finish()
    return model_info(output)


def export_backbone(model: StrPath, output: StrPath, *, force: bool = False) -> str:
    """Write a detector's backbone as safetensors that timm loads. Returns its timm name."""
    path, source, prefix = Path(output), Path(model) / WEIGHTS, "backbone.timm."
    description = description_path(model)
    try:
        name: str = read_artefact(description, "detector")["network"]["backbone"]
    except (KeyError, TypeError):
        raise SlipError(f"{description} names no backbone under 'network'. Restore it.") from None
    if path.suffix != ".safetensors":
        raise SlipError(f"{output}: timm recognises the format by its extension. End the name in .safetensors.")
    refuse_overwrite(path, force=force, inputs=[source])
    with reading_safetensors(source), safe_open(source, "numpy") as weights:
        keys = [key for key in weights.offset_keys() if key.startswith(prefix)]
        backbone = {key.removeprefix(prefix): weights.get_tensor(key) for key in keys}
    with writing_safetensors(path) as scratch:
        save_file(
            backbone,
            scratch,
            {"kind": "backbone", "format_version": str(format_version("backbone")), "timm_name": name},
        )
    return name
