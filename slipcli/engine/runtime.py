"""OpenVINO, which runs a graph on a CPU. It is imported here alone, and without its telemetry."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@contextmanager
def _hiding(module: str) -> Iterator[None]:
    modules: dict[str, Any] = sys.modules
    is_hidden = modules.setdefault(module, None) is None
    try:
        yield
    finally:
        if is_hidden:
            del modules[module]


# The package imports its converter if it can, and importing that reports to Intel. slip has no use for it.
with _hiding("openvino.tools.ovc"):
    import openvino
    from openvino import opset13

VERSION: str = openvino.__version__
TYPES = {"fp32": "f32", "bf16": "bf16", "int8": "bf16"}  # of the layers that are not in integers
GRAPHS_IN_MEMORY = 6  # so that a program which calls `detect` again and again compiles once

operations: Any = opset13
# The bindings set up their tables of NumPy's types on first use, and deadlock if two threads do that at once.
_first_call = threading.Lock()


@cache
def _core() -> Any:
    return openvino.Core()


def best_precision() -> str:
    """Of floats: bf16 on a CPU that has instructions for it. Every such CPU has them for int8, too."""
    return "bf16" if _core().get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16 else "fp32"


def read_graph(path: Path) -> Any:
    return _core().read_model(path)


def save_graph(graph: Any, path: Path) -> None:
    """In OpenVINO's own format, whose weights are mapped instead of parsed: `path`, and a .bin beside it."""
    openvino.save_model(graph, path, compress_to_fp16=False)


def with_outputs(graph: Any, outputs: list[Any]) -> Any:
    return openvino.Model(list(map(operations.result, outputs)), graph.get_parameters())


def value_of(output: Any) -> NDArray[Any]:
    """Of a node that depends on constants alone."""
    result = openvino.Tensor(output.get_element_type(), output.get_shape())
    openvino.Model([operations.result(output)], []).evaluate([result], [])
    return np.array(result.data)


def run_once(path: Path, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
    """In float32, and keeping nothing in memory."""
    return list(compiled_graph(read_graph(path), "fp32")(list(inputs)).to_tuple())


class Graph:
    """A function of arrays, for any number of threads."""

    def __init__(self, path: Path, precision: str, streams: int = 1) -> None:
        """So many calls can run at once, each on its own share of the cores."""
        self._compiled, self._own = _compiled(path, precision, streams), threading.local()
        self._has_run = False

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """The results lie in the graph's own memory, which this thread's next call writes over."""
        with nullcontext() if self._has_run else _first_call:
            results = self._run(list(inputs))
            self._has_run = True
        return results

    def _run(self, inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        if not hasattr(self._own, "request"):
            self._own.request = self._compiled.create_infer_request()
        return list(self._own.request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple())


def compiled_graph(graph: Any, precision: str, streams: int = 1) -> Any:
    threads = os.environ.get("OMP_NUM_THREADS", "")  # as for PyTorch, which matters under torchrun
    settings = {
        "INFERENCE_PRECISION_HINT": TYPES[precision],
        "INFERENCE_NUM_THREADS": int(threads) if threads.isdecimal() else 0,
        "NUM_STREAMS": streams,
        "ENABLE_CPU_PINNING": False,  # several jobs would all take the same cores
    }
    return _core().compile_model(graph, "CPU", settings)


@lru_cache(maxsize=GRAPHS_IN_MEMORY)
def _compiled(path: Path, precision: str, streams: int) -> Any:
    return compiled_graph(read_graph(path), precision, streams)
