"""What a review needs of the pixels and of a model, worked out once. Reading it back needs no torch."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from safetensors import SafetensorError, safe_open

from slipcli.data.dataset import Dataset
from slipcli.errors import SlipError
from slipcli.reviewing.parts import Arrays
from slipcli.vocabulary.dictionary import Dictionary

Reader = Literal["teacher", "clip", "plain"]  # what embeds the objects; "plain" is nothing

PART_SAMPLES = 256  # an interruption loses at most this many samples' work
LAYOUT = 2  # raise it when the files' contents change


@dataclass(frozen=True)
class Cache:
    """Each reader has one folder, whose files are named after all that shaped them."""

    review_folder: Path
    data: Dataset  # without the answers
    dictionary: Dictionary
    reader: Reader
    model: str  # changes with the reader's weights, and with how they are run

    @property
    def folder(self) -> Path:
        return self.review_folder / f"cache-{self.reader}"

    @cached_property
    def parts(self) -> dict[Path, range]:
        """Each file, with the samples that it covers. A new value in the dictionary leaves them as they are."""
        described = sorted(filter(self.dictionary.has_attributes, self.data.categories))
        key, samples = _key(LAYOUT, self.data.digest(), self.model, described), range(len(self.data))
        starts = samples[::PART_SAMPLES]
        return {self.folder / f"{key}-{start:09d}.safetensors": samples[start:][:PART_SAMPLES] for start in starts}

    @cached_property
    def key(self) -> str:
        """Of the objects, their order and the questions."""
        return _key([path.name for path in self.parts], self.dictionary.categories)

    @property
    def logits_path(self) -> Path:
        return self.folder / f"{self.key}-logits.safetensors"

    def is_complete(self) -> bool:
        return all(path.exists() for path in self.parts) and (self.reader == "plain" or self.logits_path.exists())

    def read_logits(self) -> Arrays:
        """By `logits_name`: (objects of the category, values and then "none of these"), in the parts' order."""
        if self.reader == "plain":
            return {}
        try:
            with safe_open(self.logits_path, "np") as file:
                return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except SafetensorError:
            raise SlipError(f"{self.logits_path} is damaged. Delete it, and slip makes it again.") from None

    def remove_outdated(self) -> None:
        for path in set(self.folder.glob("*.safetensors")) - {*self.parts, self.logits_path}:
            path.unlink()


def logits_name(category: str, dimension: str) -> str:
    return json.dumps([category, dimension])


def _key(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]
