"""What the training loop needs to know of a model and its data."""

from abc import ABC, abstractmethod
from random import Random
from typing import Generic, Protocol, TypeVar

from torch import nn

from slipcli.files import Location
from slipcli.modeling.stored import StoredModel
from slipcli.training.order import Order


class NamedBatch(Protocol):
    @property
    def names(self) -> list[str]:
        """Of its samples, for error messages."""

    @property
    def scene_keys(self) -> list[str]:
        """Of those of its samples that came with no perceptual hash."""


Batch = TypeVar("Batch", bound=NamedBatch, covariant=True)


class Batches(ABC, Generic[Batch]):
    """Makes batches, perhaps in a loader worker, and so holds no model."""

    order: Order

    @abstractmethod
    def make(self, items: list[tuple[int, int]], random: Random) -> Batch:
        """From (source, item) pairs, with no other randomness than `random`."""

    def prefetch(self, items: list[tuple[int, int]]) -> None:
        """Start fetching the samples that `make` will soon be asked for, if they are in a store."""


class Objective(nn.Module, ABC):
    """A model in training. `forward` takes a batch and returns named losses: DDP has to see the whole step."""

    @property
    def model(self) -> nn.Module:
        """The network inside."""
        return next(self.children(), self)

    def rate_factor(self, parameter_name: str) -> float:
        """The parameter's learning rate, relative to the schedule's."""
        return 1.0

    def remember_scenes(self, keys: set[str]) -> None:
        """Add to the training scenes of the model inside."""
        if isinstance(self.model, StoredModel):
            self.model.remember_scenes(keys)

    @abstractmethod
    def compile_towers(self) -> None:
        """Apply `torch.compile` to the parts whose shapes are steady."""

    @abstractmethod
    def export(self, folder: Location) -> None:
        """Write a usable model."""
