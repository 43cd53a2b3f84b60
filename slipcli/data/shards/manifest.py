"""The manifest of a shard folder. It is written last, so a folder without one is unfinished."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from slipcli.data.descriptions import DescriptionTable
from slipcli.data.shards.record import ShardRecord
from slipcli.errors import SlipError
from slipcli.files import Location, read_artefact, write_artefact
from slipcli.vocabulary.dictionary import Dictionary

MANIFEST = "manifest.json"


@dataclass
class Manifest:
    categories: list[str]  # all that the source annotates, whether or not they occur
    shards: list[ShardRecord]
    history: list[dict[str, Any]]  # one entry for each job that made these shards, oldest first
    dictionary: Dictionary | None = None  # that they were packed with
    descriptions: DescriptionTable | None = None  # as read; format 1 has none

    @property
    def images(self) -> int:
        return sum(len(shard.checksums) for shard in self.shards)

    @property
    def objects(self) -> Counter[str]:
        return sum((Counter(shard.objects) for shard in self.shards), Counter())

    @property
    def attribute_origins(self) -> Counter[str]:
        return sum((Counter(shard.attribute_origins) for shard in self.shards), Counter())

    def write(self, folder: Location) -> None:
        totals = {"images": self.images, "objects": self.objects.total(), "attribute_origins": self.attribute_origins}
        content = {"categories": self.categories, **totals, "history": self.history}
        content["dictionary"] = self.dictionary and self.dictionary.to_json()
        content["shards"] = [shard.to_json() for shard in self.shards]
        tables = [shard.descriptions for shard in self.shards if shard.descriptions]
        table = DescriptionTable.concatenate(tables) if len(tables) == len(self.shards) else self.descriptions
        content["descriptions"] = table and table.to_json()
        write_artefact(folder / MANIFEST, "shards", content, indent=None)

    @classmethod
    def read(cls, folder: Location) -> Self:
        path = folder / MANIFEST
        try:
            content = read_artefact(path, "shards")
        except FileNotFoundError:
            mend = "Make shards with `slip data pack`, or finish the job that was writing them."
            raise SlipError(f"{folder} has no {MANIFEST}, so it is not a finished shard folder. {mend}") from None
        try:
            manifest = cls._from_json(content)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise SlipError(f"{path} is damaged ({cause}). Restore it, or pack the data again.") from None
        for shard in manifest.shards:
            if Path(shard.name).name != shard.name or set(shard.name) & set("%?#") or shard.name in ("", ".."):
                raise SlipError(f"{path} names a shard outside its folder, '{shard.name}'. Pack the data again.")
        return manifest

    @classmethod
    def _from_json(cls, content: dict[str, Any]) -> Self:
        shards = list(map(ShardRecord.from_json, content["shards"]))
        manifest = cls(content["categories"], shards, content["history"])
        for entries, kind in ((manifest.categories, str), (manifest.history, dict)):
            if not isinstance(entries, list) or not all(isinstance(entry, kind) for entry in entries):
                raise ValueError("its categories or history are not what slip writes")
        if content.get("dictionary"):
            manifest.dictionary = Dictionary(**content["dictionary"])
        totals = {content["images"], manifest.images}
        if content.get("descriptions"):
            manifest.descriptions = DescriptionTable.from_json(content["descriptions"])
            totals.add(len(manifest.descriptions.counts))
        if len(totals) > 1 or content["objects"] != manifest.objects.total():
            raise ValueError("its shards do not add up to its totals")
        return manifest
