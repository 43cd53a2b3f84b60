"""What every object of a data set is, in four bytes each."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slipcli.structures.objects import Objects
from slipcli.vocabulary.prompts import Attribute, Prompt

Numbers = NDArray[np.int32]


class DescriptionTable(NamedTuple):
    """The descriptions of each sample's objects, in their order and without ignore regions."""

    prompts: list[Prompt]  # each distinct description
    codes: Numbers  # (objects,) into `prompts`
    counts: Numbers  # (samples,) how many of the objects each has

    @classmethod
    def of(cls, samples: Iterable[Objects]) -> Self:
        numbers: dict[Prompt, int] = {}
        codes, counts = list[int](), list[int]()
        for objects in samples:
            wanted = [prompt for prompt, flag in zip(objects.descriptions(), objects.flags, strict=True) if not flag]
            codes += [numbers.setdefault(prompt, len(numbers)) for prompt in wanted]
            counts.append(len(wanted))
        return cls([_shared(*prompt) for prompt in numbers], np.array(codes, np.int32), np.array(counts, np.int32))

    @classmethod
    def concatenate(cls, tables: Iterable["DescriptionTable"]) -> Self:
        """Equal prompts get one number, and those that no object has get none."""
        numbers: dict[Prompt, int] = {}
        codes, counts = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for table in tables:
            renumbered = np.zeros(len(table.prompts), np.int32)
            used = np.flatnonzero(np.bincount(table.codes))
            renumbered[used] = [numbers.setdefault(table.prompts[code], len(numbers)) for code in used.tolist()]
            codes.append(renumbered[table.codes])
            counts.append(table.counts)
        return cls(list(numbers), np.concatenate(codes), np.concatenate(counts))

    def first_sample_with(self, code: int) -> int:
        return int(np.searchsorted(self.counts.cumsum(), np.argmax(self.codes == code), side="right"))

    def to_json(self) -> dict[str, Any]:
        prompts = [[category, dict(attributes)] for category, attributes in self.prompts]
        return {"prompts": prompts, "codes": _to_text(self.codes), "counts": _to_text(self.counts)}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Raises ValueError, TypeError or KeyError if it is damaged."""
        prompts = [_shared(category, tuple(dict(attributes).items())) for category, attributes in content["prompts"]]
        codes, counts = _from_text(content["codes"]), _from_text(content["counts"])
        is_known = not len(codes) or 0 <= codes.min() <= codes.max() < len(prompts)
        if not is_known or counts.min(initial=0) < 0 or counts.sum() != len(codes):
            raise ValueError("its descriptions do not add up")
        return cls(prompts, codes, counts)


@cache
def _shared(category: str, attributes: tuple[Attribute, ...]) -> Prompt:
    """One copy in memory, however many shards have it."""
    return Prompt(category, attributes)


def _to_text(numbers: Numbers) -> str:
    return b64encode(zlib.compress(numbers.astype("<i4").tobytes(), level=1)).decode()


def _from_text(text: str) -> Numbers:
    try:
        return np.frombuffer(zlib.decompress(b64decode(text)), "<i4")
    except zlib.error:
        raise ValueError("its descriptions are garbled") from None
