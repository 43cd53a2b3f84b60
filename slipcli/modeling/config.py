"""What the descriptions of both models hold."""

from typing import Annotated

from pydantic import Field

from slipcli.settings import Settings
from slipcli.vocabulary.dictionary import NONE, Dictionary, Dimensions
from slipcli.vocabulary.prompts import Prompt

Rgb = tuple[float, float, float]
Level = Annotated[float, Field(ge=0, le=1)]
Spread = Annotated[float, Field(ge=1 / 255, le=1)]
# Far beyond any real network, and small enough that a damaged description is refused before it is built.
Width = Annotated[int, Field(ge=1, le=16384)]
Depth = Annotated[int, Field(ge=1, le=256)]


class ModelConfig(Settings):
    dictionary: Dictionary
    categories: list[str]  # those that it was trained on
    mean: tuple[Level, Level, Level]
    deviation: tuple[Spread, Spread, Spread]
    keep_order: bool = False  # an imported model encodes values in the order typed
    trained_on: tuple[str, ...] = ()  # keys for `KnownScenes`
    untaught: tuple[str, ...] = ()  # the prompts `Category + Value` that no training object had
    taught_nones: tuple[str, ...] = ()  # `Category + no Dimension`, where a training object had none of the values

    def taught_values(self) -> dict[str, Dimensions] | None:
        """By category and dimension. None for an imported model or a version 1 teacher, which have no record."""
        if not self.trained_on or "untaught" not in self.model_fields_set:
            return None
        untaught, taught = set(self.untaught), {}
        for category in self.categories:
            dimensions = {}
            for name, values in self.dictionary.categories.get(category, {}).items():
                own = [value for value in values if str(Prompt(category, ((name, value),))) not in untaught]
                dimensions[name] = [*own, NONE] if self.knows_none(category, name) else own
            taught[category] = dimensions
        return taught

    def knows_none(self, category: str, dimension: str) -> bool:
        """Whether it was taught that an object may have none of this dimension's values."""
        return str(Prompt(category, ((dimension, NONE),))) in self.taught_nones
