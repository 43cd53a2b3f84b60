"""What is known of a model from its description alone, whichever library computes it."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

from slipcli.files import Location, StrPath, read_artefact
from slipcli.modeling.config import ModelConfig
from slipcli.modeling.model_folder import WEIGHTS_DIGEST, description_path

Config = TypeVar("Config", bound=ModelConfig)


class DescribedModel(ABC, Generic[Config]):
    kind: ClassVar[str]
    config_type: type[Config]
    folder: Location  # where it was loaded from
    identity: str  # of what that folder held at the time

    def __init__(self, config: Config) -> None:
        self.config = config
        self.dictionary = config.dictionary
        self.categories = config.categories
        self.keep_order = config.keep_order

    @classmethod
    def read_config(cls, folder: StrPath) -> Config:
        path = description_path(folder)
        content = read_artefact(path, cls.kind)
        content.pop(WEIGHTS_DIGEST, None)
        return cls.config_type.checked(content, path)

    @property
    @abstractmethod
    def device_type(self) -> str:
        """cpu, cuda or mps."""

    @property
    @abstractmethod
    def precision(self) -> str:
        """Of inference: fp32, bf16 or fp16."""

    @cached_property
    def trained_on(self) -> set[str]:
        """The keys of its training scenes, for `KnownScenes`."""
        return set(self.config.trained_on)

    def knows_none(self, category: str, dimension: str) -> bool:
        """Whether it was taught that an object may have none of this dimension's values."""
        return self.config.knows_none(category, dimension)
