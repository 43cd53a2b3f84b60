"""What the two models share: being saved to a folder and loaded from it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from slipcli.errors import SlipError
from slipcli.files import Location, StrPath, local_copy, location, read_artefact, sha256, write_artefact
from slipcli.modeling.config import ModelConfig
from slipcli.modeling.devices import Device, choose_device, upload
from slipcli.modeling.model_folder import (
    DESCRIPTION,
    WEIGHTS,
    WEIGHTS_DIGEST,
    description_path,
    local_model,
    model_identity,
    reading_safetensors,
    writing_safetensors,
)

__all__ = ["ModelConfig", "StoredModel", "read_weights", "write_weights"]
from slipcli.structures.scene import read_key

Config = TypeVar("Config", bound=ModelConfig)


class StoredModel(nn.Module, Generic[Config]):
    """A model that describes itself in full, so that its folder needs neither the network nor a recipe."""

    kind: ClassVar[str]
    config_type: type[Config]
    folder: Location  # where it was loaded from
    identity: str  # of what that folder held at the time

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.dictionary = config.dictionary
        self.categories = config.categories
        self.keep_order = config.keep_order

    @cached_property
    def trained_on(self) -> set[str]:
        """The keys of its training scenes, for `KnownScenes`."""
        return set(self.config.trained_on)

    def remember_scenes(self, keys: set[str]) -> None:
        """Each key takes the place of its bare fingerprint."""
        self.trained_on = (self.trained_on - {read_key(key)[0] for key in keys}) | keys
        self.config = self.config.model_copy(update={"trained_on": tuple(sorted(self.trained_on))})

    @classmethod
    def read_config(cls, folder: StrPath) -> Config:
        path = description_path(folder)
        content = read_artefact(path, cls.kind)
        content.pop(WEIGHTS_DIGEST, None)
        return cls.config_type.checked(content, path)

    @classmethod
    def load(cls, folder: StrPath, device: Device = "auto") -> Self:
        """Read a model folder.

        Args:
            folder: A path or an address, written by `slip teacher tune`, `slip train` or `slip model import`.
            device: auto, cpu, cuda, cuda:N or mps.

        Returns:
            The model in evaluation mode, made of plain modules. `cpu_kernels.sped_up` gives a faster twin on a CPU.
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
        return model.to(chosen).eval()

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(weights)

    def save(self, folder: StrPath) -> None:
        # An empty list would claim that a model with no record of it was taught every value.
        unrecorded = {"untaught"} - self.config.model_fields_set
        description = self.config.model_dump(mode="json", exclude=unrecorded)
        description[WEIGHTS_DIGEST] = write_weights(location(folder) / WEIGHTS, self.state_dict())
        write_artefact(location(folder) / DESCRIPTION, self.kind, description)

    def knows_none(self, category: str, dimension: str) -> bool:
        """Whether it was taught that an object may have none of this dimension's values."""
        return self.config.knows_none(category, dimension)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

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
