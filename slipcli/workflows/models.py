"""Describing, importing and exporting models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slipcli.errors import SlipError
from slipcli.files import FORMAT_VERSION, StrPath, read_artefact, read_json, refuse_overwrite
from slipcli.training.run import RunFolder
from slipcli.training.stored import WEIGHTS, description_path, model_identity, read_weights, write_weights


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
    return ModelInfo(
        kind=kind,
        format_version=stored["format_version"],
        parameters=sum(tensor.numel() for tensor in read_weights(folder / WEIGHTS).values()),
        identity=model_identity(folder),
        finished=RunFolder(folder).is_finished,
        categories=settings.pop("categories"),
        trained_scenes=len(settings.pop("trained_on")),
        settings=settings,
    )


def import_model(file: StrPath, output: StrPath, *, teacher: StrPath | None = None, force: bool = False) -> ModelInfo:
    """Convert one of the SLIP-RS authors' checkpoints. Their detectors also need their `teacher` file."""
    from slipcli.released.models import released_model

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
    from slipcli.detector.model import Detector

    path, name = Path(output), Detector.read_config(model).network.backbone
    if path.suffix != ".safetensors":
        raise SlipError(f"{output}: timm recognises the format by its extension. End the name in .safetensors.")
    refuse_overwrite(path, force=force, inputs=[Path(model) / WEIGHTS])
    weights, prefix = read_weights(Path(model) / WEIGHTS), "backbone.timm."
    backbone = {key.removeprefix(prefix): tensor for key, tensor in weights.items() if key.startswith(prefix)}
    write_weights(path, backbone, {"kind": "backbone", "format_version": str(FORMAT_VERSION), "timm_name": name})
    return name
