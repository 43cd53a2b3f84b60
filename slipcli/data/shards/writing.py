"""WebDataset shards: plain tars of `KEY.EXT` and `KEY.json`, the same bytes for the same samples."""

import json
import re
from collections.abc import Container, Iterable, Iterator
from itertools import chain

from slipcli.data.descriptions import DescriptionTable
from slipcli.data.sample import Sample
from slipcli.data.shards.record import ShardRecord
from slipcli.data.shards.tar import TarWriter
from slipcli.files import Location, atomic

SHARD_BYTES = 256 * 2**20
SHARD_SAMPLES = 1000
SHARD_NAME = re.compile(r"shard-\d+(-b)?\.tar")
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False)


def shard_name(number: int, in_use: Container[str] = ()) -> str:
    """A shard that is to replace another has a second name, so that the old data stays whole until the new is."""
    name = f"shard-{number:06d}.tar"
    return f"shard-{number:06d}-b.tar" if name in in_use else name


def write_shard(folder: Location, number: int, samples: Iterable[Sample], in_use: Container[str] = ()) -> ShardRecord:
    """Write one shard atomically. There must be at least one sample."""
    record = ShardRecord(shard_name(number, in_use))
    scene_keys, objects = set(), []
    with atomic(folder / record.name) as scratch, TarWriter(scratch) as tar:
        for position, sample in enumerate(samples):
            key = f"{number:06d}_{position:06d}"
            annotation = _ENCODER.encode(sample.scene.to_json()).encode()
            tar.add_sample((f"{key}.{sample.extension}", sample.encoded), (f"{key}.json", annotation))
            record.count(sample.scene.objects)
            scene_keys.add(sample.scene.key)
            objects.append(sample.scene.objects)
        record.sha256 = tar.finish()
    record.offsets, record.checksums = tar.offsets, tar.checksums
    record.annotation_offsets, record.annotation_checksums = tar.annotation_offsets, tar.annotation_checksums
    record.scene_keys, record.descriptions = sorted(scene_keys), DescriptionTable.of(objects)
    return record


def write_shards(
    folder: Location, samples: Iterable[Sample], max_samples: int = SHARD_SAMPLES, in_use: Container[str] = ()
) -> list[ShardRecord]:
    """Stream samples into as many shards as they need."""
    stream = iter(samples)

    def fill(first: Sample) -> Iterator[Sample]:
        size = 0
        for count, sample in enumerate(chain([first], stream), start=1):
            yield sample
            size += len(sample.encoded)
            if count >= max_samples or size >= SHARD_BYTES:
                return

    return [write_shard(folder, number, fill(first), in_use) for number, first in enumerate(stream)]
