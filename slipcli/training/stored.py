"""A model folder: `model.json`, which describes the model in full, and float32 `weights.safetensors`."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from slipcli.errors import SlipError
from slipcli.files import StrPath, atomic, flush_to_disk, read_artefact, sha256, write_artefact
from slipcli.settings import Settings
from slipcli.training.cpu_kernels import use_cpu_kernels
from slipcli.training.ranks import default_device
from slipcli.vocabulary.dictionary import Dictionary

DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"

Rgb = tuple[float, float, float]


class ModelConfig(Settings):
    dictionary: Dictionary
    categories: list[str]  # those that it was trained on
    mean: Rgb
    deviation: Rgb
    keep_order: bool = False  # an imported model encodes values in the order typed
    trained_on: tuple[str, ...] = ()  # scene fingerprints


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
    def load(cls, folder: StrPath, device: torch.device | str | None = None) -> Self:
        """Ready for inference, by default on CUDA if there is any."""
        model = cls(cls.read_config(folder))
        model.folder = Path(folder)
        try:
            model.take(read_weights(model.folder / WEIGHTS))
        except RuntimeError:
            raise SlipError(f"{model.folder / WEIGHTS} does not fit {DESCRIPTION}. Restore the folder.") from None
        use_cpu_kernels(model)
        model.identity = model_identity(folder)
        return model.to(device or default_device()).eval()

    def take(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(weights)

    def save(self, folder: Path) -> None:
        write_weights(folder / WEIGHTS, self.state_dict())
        write_artefact(folder / DESCRIPTION, self.kind, self.config.model_dump(mode="json"))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def normalised(self, pixels: Tensor) -> Tensor:
        """(..., H, W, 3) uint8 as floats on the model's device."""
        mean, deviation = torch.tensor([self.config.mean, self.config.deviation], device=self.device) * 255
        return torch.sub(pixels.to(self.device), mean).div_(deviation)


def description_path(folder: StrPath) -> Path:
    path = Path(folder) / DESCRIPTION
    if not path.is_file():
        state = f"has no {DESCRIPTION}" if Path(folder).exists() else "does not exist"
        mend = "Give a folder written by `slip teacher tune`, `slip train` or `slip model import`."
        raise SlipError(f"The model folder {folder} {state}. {mend}")
    return path


def model_identity(folder: StrPath) -> str:
    """Changes with the weights, the dictionary and the preprocessing."""
    return hashlib.sha256((sha256(description_path(folder)) + sha256(Path(folder) / WEIGHTS)).encode()).hexdigest()


def write_weights(path: Path, weights: dict[str, Any], metadata: dict[str, str] | None = None) -> None:
    with atomic(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        try:
            save_file({name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}, scratch, metadata)
        except SafetensorError as error:
            raise SlipError(f"{path} could not be written ({error}). Check the disk's free space.") from None
        scratch.chmod(usual_mode)  # safetensors leaves the file readable by its owner alone
        flush_to_disk(scratch)


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (SafetensorError, FileNotFoundError) as error:
        raise SlipError(f"{path} is missing or damaged ({error}). Restore it.") from None
