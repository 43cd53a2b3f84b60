"""A GPU's rules with no GPU: tensors stay on the CPU, and are marked as being on cuda:0.

    with mock_gpu() as gpu:
        model.to(gpu.device)
        with gpu.counting() as waits:  # by the line of slip that would wait for the GPU
            model(...)

Mixing marked and unmarked tensors raises, as does `.numpy()` on a marked one. CUDA's autocast becomes the CPU's.
Backward passes and optimisers run, but only what Python calls is watched, not what a kernel does inside.
It patches torch, so run it through `tests.processes.in_own_process`.
"""

import traceback
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU, HOST = torch.device("cuda", 0), torch.device("cpu")
READ_VALUES = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__contains__", "equal", "allclose"}
SIZED_BY_VALUES = {"nonzero", "argwhere", "unique", "unique_consecutive", "masked_select", "bincount", "nms"}
TAKE_ANY_DEVICE = {"_has_compatible_shallow_copy_type", "__set__", "expand_as", "view_as", "reshape_as", "_parse_to"}


@contextmanager
def mock_gpu():
    start_autocast, group_by_device = torch.autocast.__init__, torch._C._group_tensors_by_device_and_dtype

    def on_the_cpu(self, device_type, *arguments, **options):
        start_autocast(self, "cpu", *arguments, **options)

    def group_for_optimisers(lists, *arguments):
        groups = group_by_device(lists, *arguments).items()
        return {(own[0][0][0].device, dtype): own for (_, dtype), own in groups}

    with (
        mock.patch.object(torch._C, "_group_tensors_by_device_and_dtype", group_for_optimisers),
        mock.patch.object(torch.autocast, "__init__", on_the_cpu),
        mock.patch("torch.cuda.is_bf16_supported", return_value=True),
        MockGpu() as gpu,
    ):
        yield gpu


class MockGpu(TorchFunctionMode):
    device = GPU

    def __init__(self):
        super().__init__()
        self._waits = Counter()

    @contextmanager
    def counting(self):
        self._waits = Counter()
        yield self._waits
        self._waits = Counter()

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = dict(options or {}), function.__name__.partition(".")[0]
        tensors = list(_tensors([arguments, list(options.values())]))
        on_gpu = any(map(_is_marked, tensors))
        if name == "__get__" and on_gpu:
            answers = {"device": GPU, "is_cuda": True, "is_cpu": False}
            if (attribute := getattr(function.__self__, "__name__", "")) in answers:
                return answers[attribute]
        if name in TAKE_ANY_DEVICE:
            return function(*arguments, **options)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, *arguments, **options)
        if name == "copy_":
            if _is_marked(arguments[0]) != _is_marked(arguments[1]) and not options.get("non_blocking"):
                self._wait()
            return function(*arguments, **options)
        if on_gpu:
            self._check(name, tensors, arguments, options)
        to_gpu = on_gpu
        if options.get("device") is not None and torch.device(options["device"]).type != "meta":
            to_gpu, options["device"] = torch.device(options["device"]).type == "cuda", HOST
        is_from_data = name in ("tensor", "as_tensor", "asarray", "new_tensor")
        if is_from_data and to_gpu != _is_marked(arguments[-1]):
            self._wait()
            return _marked(function(*arguments, **options).clone(), to_gpu)
        result = function(*arguments, **options)
        return _marked(result) if to_gpu else result

    def _move(self, name, tensor, *arguments, **options):
        device, dtype, non_blocking, layout = {"cpu": HOST, "cuda": GPU}.get(name), None, False, None
        if arguments and isinstance(arguments[0], Tensor):
            device, dtype = GPU if _is_marked(arguments[0]) else HOST, arguments[0].dtype
        elif name == "to":
            copy = options.pop("copy", False)
            device, dtype, non_blocking, layout = torch._C._nn._parse_to(*arguments, **options)
            options["copy"] = copy
        to_gpu = device.type == "cuda" if device else _is_marked(tensor)
        crosses = to_gpu != _is_marked(tensor)
        if crosses and not non_blocking:
            self._wait()
        settings = {"copy": crosses or options.get("copy", False), "memory_format": layout or torch.preserve_format}
        return _marked(tensor.to(dtype or tensor.dtype, **settings), to_gpu)

    def _check(self, name, tensors, arguments, options):
        if name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU cannot become an array.")
        if name in ("__getitem__", "__setitem__"):
            indices = arguments[1] if isinstance(arguments[1], tuple) else (arguments[1],)
            if not _is_marked(arguments[0]):
                if any(index.dim() for index in _tensors(indices) if _is_marked(index)):
                    raise RuntimeError("A tensor on the CPU is indexed by one on the GPU.")
                raise RuntimeError("A tensor on the CPU takes values from the GPU.")
            is_filling = name == "__setitem__" and not isinstance(arguments[2], Tensor)
            is_upload = any(not _is_marked(value) and value.dim() for value in _tensors(arguments[2:]))
            if is_upload or any(_index_waits(index, is_filling) for index in indices):
                self._wait()
            return
        if any(not _is_marked(tensor) and tensor.dim() for tensor in tensors):
            raise RuntimeError(f"{name} was given tensors on both the CPU and the GPU.")
        repeats_by_tensor = name == "repeat_interleave" and isinstance(arguments[:2][-1], Tensor)
        finds_true = name == "where" and len(arguments) == 1
        if name in READ_VALUES | SIZED_BY_VALUES or finds_true or (repeats_by_tensor and "output_size" not in options):
            self._wait()

    def _wait(self):
        frames = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
        own = (f"{file.rpartition('/slipcli/')[2]}:{line}" for file, line in frames if "/slipcli/" in file)
        self._waits[next(own, "elsewhere")] += 1


def _index_waits(index, is_filling):
    """A mask's count and a lone number have to be read, and a list has to be copied over."""
    if isinstance(index, slice):
        return any(map(_is_marked, (index.start, index.stop)))
    if not isinstance(index, Tensor):
        return hasattr(index, "__len__")
    if not _is_marked(index):
        return index.dim() > 0
    return index.dim() == 0 or (index.dtype == torch.bool and not is_filling)


def _tensors(nested):
    if isinstance(nested, Tensor):
        yield nested
    elif isinstance(nested, list | tuple):
        for part in nested:
            yield from _tensors(part)


def _is_marked(tensor):
    return isinstance(tensor, Tensor) and getattr(tensor.untyped_storage(), "is_on_gpu", False)


def _marked(result, is_on_gpu=True):
    """On the storage, so that views and `.data` share the mark."""
    for tensor in _tensors(result):
        tensor.untyped_storage().is_on_gpu = is_on_gpu
    return result
