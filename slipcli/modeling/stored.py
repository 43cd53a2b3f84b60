"""What the two models share: a configuration, and being saved to a folder and loaded from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from slipcli.errors import SlipError
from slipcli.files import StrPath, read_artefact, write_artefact
from slipcli.modeling.cpu_kernels import use_cpu_kernels
from slipcli.modeling.devices import Device, choose_device, upload
from slipcli.modeling.model_folder import (
    DESCRIPTION,
    WEIGHTS,
    description_path,
    model_identity,
    reading_safetensors,
    writing_safetensors,
)
from slipcli.settings import Settings
from slipcli.vocabulary.dictionary import NONE, Dictionary
from slipcli.vocabulary.prompts import Prompt

Rgb = tuple[float, float, float]


class ModelConfig(Settings):
    dictionary: Dictionary
    categories: list[str]  # those that it was trained on
    mean: Rgb
    deviation: Rgb
    keep_order: bool = False  # an imported model encodes values in the order typed
    trained_on: tuple[str, ...] = ()  # scene fingerprints
    untaught: tuple[str, ...] = ()  # the prompts `Category + Value` that no training object had
    taught_nones: tuple[str, ...] = ()  # `Category + no Dimension`, where a training object had none of the values


Config = TypeVar("Config", bound=ModelConfig)


class StoredModel(nn.Module, Generic[Config]):
    kind: ClassVar[str]
    config_type: type[Config]
    folder: Path  # where it was loaded from
    identity: str  # of what that folder held at the time

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.dictionary = config.dictionary
        self.categories = config.categories
        self.keep_order = config.keep_order
        self.trained_on = set(config.trained_on)

    @classmethod
    def read_config(cls, folder: StrPath) -> Config:
        path = description_path(folder)
        return cls.config_type.checked(read_artefact(path, cls.kind), path)

    @classmethod
    def load(cls, folder: StrPath, device: Device = "auto") -> Self:
        """Ready for inference, by default on CUDA if there is any."""
        with _WithoutRandomWeights():
            model = cls(cls.read_config(folder))
        model.folder = Path(folder)
        try:
            model.load_weights(read_weights(model.folder / WEIGHTS))
        except RuntimeError:
            raise SlipError(f"{model.folder / WEIGHTS} does not fit {DESCRIPTION}. Restore the folder.") from None
        use_cpu_kernels(model)
        model.identity = model_identity(folder)
        return model.to(choose_device(device)).eval()

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(weights)

    def save(self, folder: Path) -> None:
        write_weights(folder / WEIGHTS, self.state_dict())
        write_artefact(folder / DESCRIPTION, self.kind, self.config.model_dump(mode="json"))

    def knows_none(self, category: str, dimension: str) -> bool:
        """Whether it was taught that an object may have none of this dimension's values."""
        return str(Prompt(category, ((dimension, NONE),))) in self.config.taught_nones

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


def write_weights(path: Path, weights: Mapping[str, Tensor]) -> None:
    with writing_safetensors(path) as scratch:
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}, scratch)


def read_weights(path: Path) -> dict[str, Tensor]:
    with reading_safetensors(path):
        return load_file(path)
