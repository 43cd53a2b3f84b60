"""WebDataset shards: plain tars of `KEY.EXT` and `KEY.json`, the same bytes for the same samples."""

import json
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from pathlib import Path

from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import Manifest, ShardRecord
from slipcli.data.shards.tar import TarWriter, read_member
from slipcli.errors import SlipError
from slipcli.files import atomic
from slipcli.structures.scene import Scene

SHARD_BYTES = 256 * 2**20
SHARD_SAMPLES = 1000
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False)


def write_shard(folder: Path, number: int, samples: Iterable[Sample]) -> ShardRecord:
    """Write one shard atomically. There must be at least one sample."""
    record = ShardRecord(f"shard-{number:06d}.tar")
    fingerprints = set()
    with atomic(folder / record.name) as scratch, TarWriter(scratch) as tar:
        for position, sample in enumerate(samples):
            key = f"{number:06d}_{position:06d}"
            annotation = _ENCODER.encode(sample.scene.to_json()).encode()
            tar.add_span({f"{key}.{sample.extension}": sample.encoded, f"{key}.json": annotation})
            record.count(sample.scene.objects)
            fingerprints.add(sample.scene.fingerprint)
        record.sha256, record.offsets, record.checksums = tar.finish()
    record.fingerprints = sorted(fingerprints)
    return record


def write_shards(folder: Path, samples: Iterable[Sample], max_samples: int = SHARD_SAMPLES) -> list[ShardRecord]:
    """Stream samples into as many shards as they need."""
    stream = iter(samples)

    def fill(first: Sample) -> Iterator[Sample]:
        size = 0
        for count, sample in enumerate(chain([first], stream), start=1):
            yield sample
            size += len(sample.encoded)
            if count >= max_samples or size >= SHARD_BYTES:
                return

    return [write_shard(folder, number, fill(first)) for number, first in enumerate(stream)]


class Shards(Dataset):
    """A shard folder. Members are only ever read as an image and JSON, and each read is checked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = Manifest.read(path)
        self.categories, self.history = self.manifest.categories, self.manifest.history
        self.dictionary = self.manifest.dictionary
        self.attribute_origins = dict(self.manifest.attribute_origins)
        self.detected_boxes = sum(shard.detected_boxes for shard in self.manifest.shards)
        self.labelled = {pair for shard in self.manifest.shards for pair in shard.labelled}
        self._starts = [0, *accumulate(len(shard.checksums) for shard in self.manifest.shards)]
        for shard in self.manifest.shards:
            if not (path / shard.name).is_file():
                raise self._damaged(shard, "is missing")
            if (size := (path / shard.name).stat().st_size) != shard.offsets[-1]:
                raise self._damaged(shard, f"was cut or altered: it has {size:,} bytes, not {shard.offsets[-1]:,}")

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Sample:
        index = range(len(self))[index]  # a negative one counts from the end
        number = bisect_right(self._starts, index) - 1
        shard, position = self.manifest.shards[number], index - self._starts[number]
        with (self.path / shard.name).open("rb") as file:
            file.seek(shard.offsets[position])
            span = file.read(shard.offsets[position + 1] - shard.offsets[position])
        if zlib.crc32(span) != shard.checksums[position]:
            raise self._damaged(shard, f"was altered: sample {position} does not match its checksum")
        name, image, next_member = read_member(span, 0)
        _, annotation, _ = read_member(span, next_member)
        return Sample(Scene.from_json(json.loads(annotation)), image, name.partition(".")[2])

    def indices(self, shard_number: int) -> range:
        return range(self._starts[shard_number], self._starts[shard_number + 1])

    def fingerprints(self) -> set[str]:
        return {fingerprint for shard in self.manifest.shards for fingerprint in shard.fingerprints}

    def _damaged(self, shard: ShardRecord, how: str) -> SlipError:
        return SlipError(f"The shard {self.path / shard.name} {how}. Restore it, or pack the data again.")
