"""The record that a labelling job keeps in its output folder, from which it resumes."""

from dataclasses import dataclass
from typing import Any, Self

from slipcli.data.descriptions import DescriptionTable
from slipcli.data.shards.record import ShardRecord
from slipcli.data.shards.saving import UNFINISHED
from slipcli.data.threads import in_threads
from slipcli.errors import SlipError
from slipcli.files import Location, StorageError, file_sizes, read_artefact, write_artefact
from slipcli.files.addresses import CONNECTIONS
from slipcli.labelling.counts import LabelCounts


@dataclass
class Receipt:
    """For one piece that is done."""

    number: int
    source: str  # the digest of its input samples
    shard: ShardRecord | None  # none if every image was bad
    counts: LabelCounts

    def write(self, folder: Location) -> None:
        content: dict[str, Any] = {"source": self.source, "counts": self.counts.model_dump(mode="json")}
        if self.shard and self.shard.descriptions:
            content |= {"shard": self.shard.to_json(), "descriptions": self.shard.descriptions.to_json()}
        write_artefact(receipt_path(folder, self.number), "receipt", content, indent=None)

    @classmethod
    def read(cls, folder: Location, number: int) -> Self | None:
        """None for one that is damaged or of an earlier version: its piece is simply done again."""
        try:
            content, shard = read_artefact(receipt_path(folder, number), "receipt"), None
            if "shard" in content:
                shard = ShardRecord.from_json(content["shard"])
                shard.descriptions = DescriptionTable.from_json(content["descriptions"])
            return cls(number, content["source"], shard, LabelCounts.model_validate(content["counts"]))
        except StorageError:
            raise
        except (SlipError, AttributeError, KeyError, TypeError, ValueError):
            return None


def receipt_path(folder: Location, number: int) -> Location:
    return folder / UNFINISHED / f"{number:06d}.json"


def read_receipts(folder: Location, pieces: int) -> list[Receipt]:
    """Those whose shards are there, in order."""
    written, sizes = file_sizes(folder / UNFINISHED), file_sizes(folder)
    numbers = [number for number in range(pieces) if receipt_path(folder, number).name in written]
    receipts = filter(None, in_threads(lambda number: Receipt.read(folder, number), numbers, CONNECTIONS))
    return [own for own in receipts if not own.shard or sizes.get(own.shard.name) == own.shard.offsets[-1]]
