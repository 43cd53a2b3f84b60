"""What an export says of the data that it came from, so that packing it again loses nothing."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from slipcli.data.formats.fields import Record
from slipcli.files import format_version
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary import Dictionary

FIRST_SPARE_ID = 2**31  # for objects that were added to an exported tile
_HELD_BY_EVERY_FORM = ("image_id", "width", "height", "objects")
_SCENE_FIELDS = [column.name for column in fields(Scene) if column.name not in _HELD_BY_EVERY_FORM]


@dataclass(frozen=True)
class Provenance:
    history: list[dict[str, Any]] = field(default_factory=list)
    dictionary: Dictionary | None = None

    def to_json(self) -> Record:
        content = {"kind": "annotations", "format_version": format_version("annotations"), "history": self.history}
        return content | ({"dictionary": self.dictionary.to_json()} if self.dictionary else {})

    @classmethod
    def from_json(cls, content: Record) -> Self:
        """Raises ValueError or TypeError for what slip did not write."""
        if content.get("format_version", 0) > format_version("annotations"):
            raise ValueError("it was exported by a newer slip, so upgrade or export it again")
        dictionary = Dictionary.from_json(content["dictionary"]) if content.get("dictionary") else None
        return cls([dict(job) for job in content.get("history", [])], dictionary)


def scene_fields(content: Record) -> Record:
    """Those that other tools have no place for."""
    return {name: content[name] for name in _SCENE_FIELDS if content.get(name) is not None}
