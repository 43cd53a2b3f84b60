"""From PyTorch modules to ONNX graphs. No network is restated here: a graph is whatever its modules compute."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import ir, opset20, rewriter
from torch import Tensor, nn

from slipcli.engine.channels_first import RULES
from slipcli.engine.compiled import NotCompilableError
from slipcli.engine.runtime import read_graph, run_once, save_graph

OPSET = 20
TOLERANCE = 1e-3

Function = Callable[..., list[Tensor]]
Example = tuple[Tensor, Sequence[int]]  # an input, and those of its axes that may have any length


class _Method(nn.Module):
    def __init__(self, model: nn.Module, function: Function) -> None:
        super().__init__()
        self.model, self._function = model, function

    def forward(self, inputs: list[Tensor]) -> Any:
        return self._function(self.model, *inputs)


def example_pixels(*shape: int) -> Tensor:
    """(..., 3) noise."""
    return torch.randint(256, (*shape, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def trace(model: nn.Module, function: Function, examples: Sequence[Example], **names: Any) -> ir.Model:
    """The graph of `function(model, *inputs)`, with only the weights that it uses."""
    inputs = [tensor for tensor, _ in examples]
    free_axes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _, axes in examples]
    translations: Any = {torch.ops.aten.sort.stable: _stable_sort, round: _round}
    with _quietly(), torch.no_grad():
        method = _Method(model, function).eval()
        exported = torch.export.export(method, (inputs,), dynamic_shapes=(free_axes,))
        program = torch.onnx.export(
            exported, opset_version=OPSET, custom_translation_table=translations, verbose=False, **names
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # which has the paths of the source files
    return program.model


def write_graph(
    model: nn.Module, function: Function, examples: Sequence[Example], path: Path, *, check_on: Sequence[Tensor] = ()
) -> None:
    """For the engine. Code that branches on a size is traced one way only, so the graph is checked at another size."""
    with refusing(), TemporaryDirectory(dir=path.parent) as scratch:
        graph = rewriter.rewrite(trace(model, function, examples), RULES)
        ir.save(graph, Path(scratch) / "graph.onnx", external_data="graph.data")
        del graph
        save_graph(read_graph(Path(scratch) / "graph.onnx"), path)
        found = run_once(path, *(tensor.contiguous().numpy() for tensor in check_on or [own for own, _ in examples]))
    with torch.no_grad():
        for own, wanted in zip(found, function(model, *check_on) if check_on else (), strict=False):
            if own.shape != wanted.shape or np.linalg.norm(own - wanted.numpy()) > TOLERANCE * wanted.norm():
                raise NotCompilableError("Its graph does not give the same results.")


@contextmanager
def refusing() -> Iterator[None]:
    """The exporter and OpenVINO raise many kinds of error, over many lines."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise NotCompilableError(f"It cannot be exported ({' '.join(str(cause).split())[:200]}).") from error


def _stable_sort(self: Any, stable: bool = True, dim: int = -1, descending: bool = False) -> Any:
    """The exporter lacks this and the next. ONNX's TopK keeps ties in order."""
    return opset20.TopK(self, opset20.Shape(self, start=dim, end=dim + 1 or None), axis=dim, largest=descending)


def _round(number: Any, _digits: Any = None) -> Any:
    return opset20.Cast(opset20.Round(number), to=ir.DataType.INT64)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's remarks are for those who write networks."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)
