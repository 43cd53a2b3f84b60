"""What the two models share: being saved to a folder and loaded from it."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from slipcli.errors import SlipError
from slipcli.files import Location, StrPath, local_copy, location, sha256, write_artefact
from slipcli.modeling.config import ModelConfig
from slipcli.modeling.described import Config, DescribedModel
from slipcli.modeling.devices import Device, choose_device, precision_on, upload
from slipcli.modeling.model_folder import (
    DESCRIPTION,
    WEIGHTS,
    WEIGHTS_DIGEST,
    local_model,
    model_identity,
    reading_safetensors,
    writing_safetensors,
)
from slipcli.structures.scene import read_key

__all__ = ["ModelConfig", "StoredModel", "read_weights", "write_weights"]


class StoredModel(DescribedModel[Config], nn.Module):
    """A model that describes itself in full, so that its folder needs neither the network nor a recipe."""

    def __init__(self, config: Config) -> None:
        nn.Module.__init__(self)
        super().__init__(config)
        self._state_on_loading: object = None

    def remember_scenes(self, keys: set[str]) -> None:
        """Each key takes the place of its bare fingerprint."""
        self.trained_on = (self.trained_on - {read_key(key)[0] for key in keys}) | keys
        self.config = self.config.model_copy(update={"trained_on": tuple(sorted(self.trained_on))})

    @classmethod
    def load(cls, folder: StrPath, device: Device = "auto") -> Self:
        """Read a model folder.

        Args:
            folder: A path or an address, written by `slip teacher tune`, `slip train` or `slip model import`.
            device: auto, cpu, cuda, cuda:N or mps.

        Returns:
            The model in evaluation mode, made of plain modules.
        """
        chosen = choose_device(device)
        with local_model(folder) as path:
            config, identity = cls.read_config(path), model_identity(path)
            try:
                with _WithoutRandomWeights():
                    model = cls(config)
                model.load_weights(read_weights(path / WEIGHTS))
            except (RuntimeError, MemoryError, ArithmeticError, AssertionError, TypeError, ValueError):
                raise SlipError(f"{path / DESCRIPTION} does not fit {WEIGHTS}. Restore the folder.") from None
        model.folder, model.identity = location(folder), identity
        model._state_on_loading = model.eval()._state()
        return model.to(chosen)

    def is_as_stored(self) -> bool:
        """Whether it still is what `load` read. If so, a graph that was made from its folder computes the same."""
        return self._state_on_loading is not None and self._state() == self._state_on_loading

    def _state(self) -> object:
        """Changes with the settings, the layers, their hooks and their weights."""
        layers = [(type(own), own.training, *own._forward_hooks, *own._forward_pre_hooks) for own in self.modules()]
        sums = [tensor.detach().sum().item() for tensor in self.compiled_weights()]
        return self.config, layers, sums

    def compiled_weights(self) -> Iterable[Tensor]:
        """Those that a compiled twin takes from the folder."""
        return chain(self.parameters(), self.buffers())

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(weights)

    def save(self, folder: StrPath) -> None:
        # An empty list would claim that a model with no record of it was taught every value.
        unrecorded = {"untaught"} - self.config.model_fields_set
        description = self.config.model_dump(mode="json", exclude=unrecorded)
        description[WEIGHTS_DIGEST] = write_weights(location(folder) / WEIGHTS, self.state_dict())
        write_artefact(location(folder) / DESCRIPTION, self.kind, description)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def device_type(self) -> str:
        return self.device.type

    @property
    def precision(self) -> str:
        return precision_on(self.device)

    def normalised(self, pixels: Tensor) -> Tensor:
        """(..., H, W, 3) uint8 as floats on the model's device."""
        mean, deviation = upload([self.config.mean, self.config.deviation], self.device) * 255
        return torch.sub(upload(pixels, self.device), mean).div_(deviation)


class _WithoutRandomWeights(TorchFunctionMode):
    """Drawing a new model's weights takes several times longer than reading the stored ones that replace them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ in ("uniform_", "normal_", "kaiming_uniform_", "erfinv_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


def write_weights(path: Location, weights: Mapping[str, Tensor]) -> str:
    """Returns the file's SHA-256."""
    with writing_safetensors(path) as scratch:
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}, scratch)
        return sha256(scratch)


def read_weights(path: Location) -> dict[str, Tensor]:
    with reading_safetensors(path), local_copy(path) as file:
        return load_file(file)
