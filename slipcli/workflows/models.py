"""Describing, importing and exporting models."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from safetensors import safe_open
from safetensors.numpy import save_file

from slipcli.errors import SlipError, option
from slipcli.files import (
    StrPath,
    atomic,
    claim,
    format_version,
    local_copy,
    location,
    read_artefact,
    read_json,
    refuse_overwrite,
)
from slipcli.modeling.config import ModelConfig
from slipcli.modeling.model_folder import (
    RUN,
    WEIGHTS,
    WEIGHTS_DIGEST,
    description_path,
    is_finished,
    local_model,
    model_files,
    model_identity,
    model_kind,
    reading_safetensors,
    writing_safetensors,
)
from slipcli.structures.scene import read_key
from slipcli.vocabulary.dictionary import Dimensions


@dataclass(frozen=True)
class ModelInfo:
    """What a model is, and what it was trained on."""

    kind: str
    format_version: int
    identity: str
    parameters: int
    finished: bool  # false while its run can still be resumed
    categories: list[str]
    taught: dict[str, Dimensions] | None  # by category and dimension, the values that training showed; None: unknown
    oriented: bool  # a detector finds oriented boxes; a teacher crops along them
    trained_scenes: int
    ran_on: list[dict[str, Any]]  # the hardware of each stretch of its training
    settings: dict[str, Any]  # architecture and preprocessing


def model_info(model: StrPath) -> ModelInfo:
    """Describe a model without loading it, and check its weights against their digest.

    Args:
        model: A teacher's or a detector's folder.
    """
    folder, path = location(model), description_path(model)
    kind = model_kind(folder)
    settings = read_artefact(path, kind)
    settings.pop(WEIGHTS_DIGEST, None)
    common = ModelConfig.checked({key: settings[key] for key in settings.keys() & ModelConfig.model_fields}, path)
    for key in ("dictionary", "categories", "trained_on", "untaught", "taught_nones"):
        settings.pop(key, None)
    with _checked_weights(folder) as (weights, identity):
        parameters = sum(math.prod(weights.get_slice(name).get_shape()) for name in weights.offset_keys())
    run = read_artefact(folder / RUN, "run") if (folder / RUN).exists() else {}
    shaping = settings.get("crop" if kind == "teacher" else "network")
    return ModelInfo(
        kind=kind,
        format_version=read_json(path)["format_version"],
        parameters=parameters,
        identity=identity,
        finished=is_finished(folder),
        categories=common.categories,
        taught=common.taught_values(),
        oriented=isinstance(shaping, dict) and bool(shaping.get("oriented")),
        trained_scenes=len({read_key(key)[0] for key in common.trained_on}),
        ran_on=run.get("replaces", run).get("ran_on", []),
        settings=settings,
    )


def import_model(file: StrPath, output: StrPath, *, teacher: StrPath | None = None, force: bool = False) -> ModelInfo:
    """Convert one of the SLIP-RS authors' checkpoints. No pickled code is run.

    Args:
        file: Their teacher or detector file.
        output: The model folder to write.
        teacher: Their teacher file, which their detectors need.
        force: Replace a finished model or an unfinished run.
    """
    from slipcli.released.models import released_model
    from slipcli.training.run import RunFolder

    run = RunFolder(location(output))
    with run.held(force=force):
        if run.unfinished_plan() and not force:
            mend = f"Choose another {option('output')}, or pass {option('force', True)} to replace it."
            raise SlipError(f"{run.path} holds an unfinished run. {mend}")
        with local_copy(location(file)) as own, local_copy(location(teacher)) if teacher else nullcontext() as lender:
            model = released_model(own, lender)
        run.begin({"imported from": location(file).name}, force=force)
        model.save(run.path)
        run.record_model(finished=True)
        return model_info(output)


def export_backbone(model: StrPath, output: StrPath, *, force: bool = False) -> str:
    """Write a detector's backbone as safetensors that timm loads.

    Args:
        model: A detector's folder.
        output: A file name that ends in `.safetensors`.
        force: Replace that file.

    Returns:
        The backbone's name in timm.
    """
    path, prefix = location(output), "backbone.timm."
    description = description_path(model)
    try:
        name: str = read_artefact(description, "detector")["network"]["backbone"]
    except (KeyError, TypeError):
        raise SlipError(f"{description} names no backbone under 'network'. Restore it.") from None
    if path.suffix != ".safetensors":
        raise SlipError(f"{path}: timm recognises the format by its extension. End the name in .safetensors.")
    with claim(path):
        refuse_overwrite(path, force=force, inputs=model_files(model))
        with _checked_weights(model) as (weights, _):
            keys = [key for key in weights.offset_keys() if key.startswith(prefix)]
            backbone = {key.removeprefix(prefix): weights.get_tensor(key) for key in keys}
        metadata = {"kind": "backbone", "format_version": str(format_version("backbone")), "timm_name": name}
        with writing_safetensors(path) as scratch:
            save_file(backbone, scratch, metadata)
    return name


def export_model(
    model: StrPath,
    output: StrPath,
    *,
    prompts: str | Sequence[str] = (),
    min_score: float | None = None,
    scale: float | None = None,
    poses: int | None = None,
    free_text: bool = False,
    force: bool = False,
) -> list[str]:
    """Write a detector as an ONNX file that goes from an image of any size to its detections, and needs no slip.

    The input `image` is (H, W, 3) uint8 RGB. The outputs, best first, are `boxes` (N, 4), `scores` (N,), `prompts`
    (N,) and, from an oriented detector, `corners` (N, 4, 2).

    Args:
        model: A detector's folder.
        output: A file name that ends in `.onnx`.
        prompts: What to find. By default, each category that it trained on.
        min_score: By default 0.5.
        scale: What the graph resizes its input by. By default, what training did.
        poses: How many flips and turns to average over. By default, the model's own number.
        free_text: Try words and values that the model was never taught.
        force: Replace that file.

    Returns:
        The prompts, in the order that the output `prompts` numbers them.
    """
    from slipcli.detector.model import Detector
    from slipcli.inference.onnx_file import write_onnx
    from slipcli.inference.queries import Search, check_score
    from slipcli.inference.sliding_window import SlidingWindow

    path = location(output)
    if path.suffix.lower() != ".onnx":
        raise SlipError(f"{path} does not end in .onnx. Give {option('output')} a name such as detector.onnx.")
    check_score(min_score)
    with claim(path):
        refuse_overwrite(path, force=force, inputs=model_files(model))
        detector = Detector.load(model, "cpu")
        window = SlidingWindow(detector, scale=scale, poses=poses)
        texts = [prompts] if isinstance(prompts, str) else list(prompts) or detector.categories
        search = Search(detector, texts, min_score, free_text=free_text)
        with atomic(path) as scratch:
            write_onnx(detector, search, scale or detector.scale, window.pose_count, scratch)
    return search.labels


@contextmanager
def _checked_weights(model: StrPath) -> Iterator[tuple[Any, str]]:
    """The open file, and the model's identity."""
    with local_model(model) as folder, reading_safetensors(folder / WEIGHTS):
        yield safe_open(folder / WEIGHTS, "numpy"), model_identity(folder)
