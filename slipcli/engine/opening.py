"""Opening a model for inference, in the fastest way that its device allows."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import safe_open

from slipcli.detector.interface import AnyDetector
from slipcli.engine.cache import cached
from slipcli.engine.compiled import CompiledModel, NotCompilableError
from slipcli.engine.detector import CompiledDetector
from slipcli.engine.teacher import CompiledTeacher
from slipcli.errors import SlipError
from slipcli.files import StrPath, location
from slipcli.modeling.described import DescribedModel
from slipcli.modeling.hardware import Device, device_name
from slipcli.modeling.model_folder import DESCRIPTION, WEIGHTS, local_model, model_identity, reading_safetensors
from slipcli.modeling.ranks import Ranks, join_ranks
from slipcli.progress import note
from slipcli.teacher.interface import AnyTeacher

MIN_PARAMETERS = 10**6  # a smaller image tower runs a long job in the time that compiling it would take
ENGINES = ("auto", "openvino", "pytorch")  # of the variable SLIP_ENGINE


@contextmanager
def running_detector(
    model: StrPath | AnyDetector, device: Device = "auto", *, precision: str | None = None, **job: Any
) -> Iterator[tuple[AnyDetector, Ranks]]:
    """`join_ranks`, with the model. A loaded one stays on its device. On a CPU, `precision` may ask for more."""
    with _running(CompiledDetector, model, device, precision, job) as running:
        yield running


@contextmanager
def running_teacher(
    model: StrPath | AnyTeacher, device: Device = "auto", **job: Any
) -> Iterator[tuple[AnyTeacher, Ranks]]:
    """`join_ranks`, with the model. A loaded one stays on its device."""
    with _running(CompiledTeacher, model, device, None, job) as running:
        yield running


def compile_ahead(folder: StrPath, kind: str, device: Device) -> None:
    """For the end of training, where the wait is least felt. It does nothing for a GPU."""
    if device_name(device) == "cpu":
        compiled = _compiled(CompiledDetector if kind == "detector" else CompiledTeacher, folder, None)
        if isinstance(compiled, CompiledDetector):
            compiled.graphs(compiled.config.poses)


@contextmanager
def _running(
    twin: type[CompiledModel[Any]], model: Any, device: Device, precision: str | None, job: dict[str, Any]
) -> Iterator[tuple[Any, Ranks]]:
    device = device_name(getattr(model, "device", "cpu") if isinstance(model, DescribedModel) else device)
    compiled = _compiled(twin, model, precision) if device == "cpu" else None
    with join_ranks(device, compiled=compiled.precision if compiled else None, **job) as ranks:
        yield compiled or _in_pytorch(twin, model, device), ranks


def _compiled(twin: type[CompiledModel[Any]], model: Any, precision: str | None) -> CompiledModel[Any] | None:
    """None where PyTorch is to run the model."""
    if (engine := os.environ.get("SLIP_ENGINE", "").strip().lower() or "auto") not in ENGINES:
        raise SlipError(f"SLIP_ENGINE is '{engine}'. Unset it, or choose from: {'; '.join(ENGINES)}.")
    if isinstance(model, CompiledModel):
        return model
    if engine == "pytorch":
        return None
    least = MIN_PARAMETERS if engine == "auto" else 0
    loaded: Any = model if isinstance(model, DescribedModel) else None
    if loaded:
        size = sum(own.numel() for name, own in loaded.named_parameters() if name.startswith(twin.image_weights))
        if size < least or not loaded.is_as_stored():
            return None
        config, folder, identity = loaded.config, loaded.folder, loaded.identity
    else:
        with local_model(model) as local, reading_safetensors(local / WEIGHTS):
            config, weights = twin.read_config(local), safe_open(local / WEIGHTS, "numpy")
            names = [name for name in weights.offset_keys() if name.startswith(twin.image_weights)]
            if sum(math.prod(weights.get_slice(name).get_shape()) for name in names) < least:
                return None
            folder = location(model)
            identity = _remembered_identity(local) if local == folder else model_identity(local)
    try:
        compiled = twin(config, folder, identity, precision, loaded)
    except NotCompilableError as error:
        note(f"PyTorch runs this {twin.kind}, which is slower. {error}")
        return None
    if isinstance(loaded, AnyDetector) and isinstance(compiled, AnyDetector):
        compiled.min_objectness = loaded.min_objectness
    return compiled


def _remembered_identity(folder: Path) -> str:
    """Hashing the weights would be much of a short job, so it is done again only once a file has been touched."""
    statuses = [(folder / name).stat() for name in (DESCRIPTION, WEIGHTS)]
    states = [(own.st_ino, own.st_size, own.st_mtime_ns, own.st_ctime_ns) for own in statuses]
    entry = cached([str(folder.resolve()), states], lambda new: (new / "identity").write_text(model_identity(folder)))
    return (entry / "identity").read_text()


def _in_pytorch(twin: type[CompiledModel[Any]], model: Any, device: str) -> Any:
    from slipcli.modeling.cpu_kernels import sped_up

    loaded: Any = model if isinstance(model, DescribedModel) else twin.load_original(model, device)
    return sped_up(loaded)
