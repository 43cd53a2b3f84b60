"""Reading a shard folder, on a disk or in a store."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate

from slipcli.data.dataset import Dataset
from slipcli.data.descriptions import DescriptionTable
from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import MANIFEST, Manifest
from slipcli.data.shards.record import ShardRecord
from slipcli.data.shards.spans import Span, damaged, prefetch_spans, read_span, read_spans
from slipcli.data.shards.tar import read_member
from slipcli.files import Address, Location, file_sizes, sha256
from slipcli.structures.scene import Scene, read_key


class Shards(Dataset):
    """A shard folder. Members are only ever read as an image and JSON, and each read is checked."""

    def __init__(self, path: Location) -> None:
        self.path = path
        self.manifest = Manifest.read(path)
        self.categories, self.history = self.manifest.categories, self.manifest.history
        self.dictionary = self.manifest.dictionary
        self.attribute_origins = dict(self.manifest.attribute_origins)
        self.detected_boxes = sum(shard.detected_boxes for shard in self.manifest.shards)
        self.labelled = {pair for shard in self.manifest.shards for pair in shard.labelled}
        self._starts = [0, *accumulate(len(shard.checksums) for shard in self.manifest.shards)]
        self._files = [path / shard.name for shard in self.manifest.shards]
        if not (isinstance(path, Address) and path.is_web):
            self._check_sizes()

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Sample:
        return _sample(read_span(self._span(index)))

    def read(self, indices: Iterable[int]) -> Iterator[Sample]:
        if not isinstance(self.path, Address):
            return super().read(indices)
        return map(_sample, read_spans(map(self._span, indices)))

    def prefetch(self, indices: Iterable[int]) -> None:
        prefetch_spans(map(self._span, indices))

    def scene(self, index: int) -> Scene:
        return _scene(read_span(self._annotation_span(index)))

    def scenes(self) -> Iterator[Scene]:
        if not isinstance(self.path, Address):
            return super().scenes()
        return map(_scene, read_spans(map(self._annotation_span, range(len(self)))))

    def hashed_scenes(self) -> Iterator[Scene]:
        return self.scenes() if self._has_hashes() else super().hashed_scenes()

    def scene_keys(self) -> set[str]:
        return self.stored_scene_keys() if self._has_hashes() else super().scene_keys()

    def stored_scene_keys(self) -> set[str]:
        return set(self._stored_keys())

    def fingerprints(self) -> set[str]:
        return {read_key(key)[0] for key in self._stored_keys()}

    @cached_property
    def objects(self) -> Counter[str]:
        return self.manifest.objects

    @cached_property
    def oriented_objects(self) -> int:
        counts = [shard.oriented_objects for shard in self.manifest.shards]
        return super().oriented_objects if None in counts else sum(filter(None, counts))

    def digest(self) -> str:
        return sha256(self.path / MANIFEST)

    def sample_digest(self, index: int) -> str:
        span = self._span(index)
        return f"{span.size} {span.checksum}"

    def indices(self, shard_number: int) -> range:
        return range(self._starts[shard_number], self._starts[shard_number + 1])

    def _stored_descriptions(self) -> DescriptionTable:
        return self.manifest.descriptions or super()._stored_descriptions()

    def _stored_keys(self) -> Iterator[str]:
        return (key for shard in self.manifest.shards for key in shard.scene_keys)

    def _has_hashes(self) -> bool:
        return all(read_key(key)[1] is not None for key in self._stored_keys())

    def _check_sizes(self) -> None:
        sizes = file_sizes(self.path)
        for shard, file in zip(self.manifest.shards, self._files, strict=True):
            if shard.name not in sizes:
                raise damaged(file, "is missing")
            if (size := sizes[shard.name]) != shard.offsets[-1]:
                raise damaged(file, f"was cut or altered: it has {size:,} bytes, not {shard.offsets[-1]:,}")

    def _place(self, index: int) -> tuple[Location, ShardRecord, int]:
        index = range(len(self))[index]  # a negative one counts from the end
        number = bisect_right(self._starts, index) - 1
        return self._files[number], self.manifest.shards[number], index - self._starts[number]

    def _span(self, index: int) -> Span:
        file, shard, position = self._place(index)
        start, end = shard.offsets[position : position + 2]
        return Span(file, shard.sha256, position, start, end, shard.checksums[position])

    def _annotation_span(self, index: int) -> Span:
        """Format 1 has a checksum only for the whole sample."""
        span, (_, shard, position) = self._span(index), self._place(index)
        if not (shard.annotation_offsets and shard.annotation_checksums):
            return span
        return span._replace(start=shard.annotation_offsets[position], checksum=shard.annotation_checksums[position])


def _sample(span: bytes) -> Sample:
    name, image, next_member = read_member(span, 0)
    return Sample(_scene(span[next_member:]), image, name.partition(".")[2])


def _scene(span: bytes) -> Scene:
    name, content, next_member = read_member(span, 0)
    return Scene.from_json(json.loads(content)) if name.endswith(".json") else _scene(span[next_member:])
