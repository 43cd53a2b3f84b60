"""What every job needs of DATA, be it a shard folder or a COCO file."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from slipcli.data.descriptions import DescriptionTable
from slipcli.data.perceptual_hash import with_hash, with_hashes
from slipcli.data.sample import Sample
from slipcli.data.threads import in_threads
from slipcli.errors import SlipError
from slipcli.files import Location, StorageError
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene, read_key
from slipcli.vocabulary.dictionary import Dictionary, own_dictionary_advice


class Dataset(ABC):
    """Samples in a fixed order, with random access. Safe to share between threads and to hand to loader workers.

    The facts about the whole set cost a shard folder no more than its manifest. A COCO file, or shards of format 1,
    work some of them out from the samples.
    """

    path: Location
    categories: list[str]  # all that the source annotates, whether or not they occur
    attribute_origins: dict[str, int]  # how many attribute labels came from each origin
    labelled: set[tuple[str, str]]  # each category and value that some object has
    detected_boxes: int  # how many boxes came from a detector
    history: list[dict[str, Any]]  # one entry for each job that made the data, oldest first
    dictionary: Dictionary | None = None  # that the data was packed with, if it remembers

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> Sample: ...

    @abstractmethod
    def fingerprints(self) -> set[str]:
        """Of every whole image's bytes."""

    def __iter__(self) -> Iterator[Sample]:
        return self.read(range(len(self)))

    def read(self, indices: Iterable[int]) -> Iterator[Sample]:
        """These samples in order, fetched ahead of need if they are in a store."""
        return map(self.__getitem__, indices)

    def prefetch(self, indices: Iterable[int]) -> None:  # noqa: B027
        """Start fetching samples that will soon be asked for, if they are in a store."""

    def scene(self, index: int) -> Scene:
        """One sample's annotations, without its pixels."""
        return self[index].scene

    def scenes(self) -> Iterator[Scene]:
        """The annotations alone, for which no image has to exist."""
        return map(self.scene, range(len(self)))

    def hashed_scenes(self) -> Iterator[Scene]:
        """The annotations with each image's fingerprint and perceptual hash, which may take reading the pixels."""
        return (sample.scene for sample in with_hashes(self))

    def scene_keys(self) -> set[str]:
        """What `KnownScenes` recognises the whole images by. One that cannot be read has at most its fingerprint."""
        keys = set(in_threads(self._scene_key, range(len(self))))
        if "" not in keys:
            return keys
        return (keys - {""}) | (self.fingerprints() - {read_key(key)[0] for key in keys})

    def stored_scene_keys(self) -> set[str]:
        """The same, except that shards give only what their manifest has: for some images, a bare fingerprint."""
        return self.scene_keys()

    @cached_property
    def objects(self) -> Counter[str]:
        """How many there are of each category, difficult ones included."""
        return Counter(category for scene in self.scenes() for category in scene.objects.counted().categories)

    @cached_property
    def oriented_objects(self) -> int:
        """How many of `objects` have corners."""
        return sum(int(scene.objects.counted().is_oriented.sum()) for scene in self.scenes())

    def descriptions(self, dictionary: Dictionary) -> DescriptionTable:
        """Of every object but the ignore regions, checked against a dictionary and spelled as there."""
        table, prompts = self._stored_descriptions(), []
        for code, (category, attributes) in enumerate(table.prompts):
            example = Objects.from_records(
                [{"box": [0, 0, 1, 1], "category": category, "attributes": dict(attributes)}]
            )
            try:
                prompts += self.spelled(Scene("", 0, 1, 1, example), dictionary).objects.descriptions()
            except SlipError:
                self.spelled(self.scene(table.first_sample_with(code)), dictionary)  # raises, and names the image
                raise
        return DescriptionTable.concatenate([table._replace(prompts=prompts)])

    def spelled(self, scene: Scene, dictionary: Dictionary) -> Scene:
        """One of this data set's scenes, with its labels checked against a dictionary and spelled as there."""
        try:
            return replace(scene, objects=scene.objects.spelled_as(dictionary))
        except SlipError as error:
            raise SlipError(f"{self.path}, image '{scene.name}': {error} {own_dictionary_advice()}") from None

    def bad_images(self, indices: Iterable[int]) -> dict[int, str]:
        """Decode these samples. Returns why not, for each that cannot be."""
        faults = in_threads(lambda index: (index, self._fault(index)), indices)
        return {index: fault for index, fault in faults if fault}

    def digest(self) -> str:
        """Changes if any image or annotation does."""
        samples = list(in_threads(self.sample_digest, range(len(self))))
        return hashlib.sha256(json.dumps([self.categories, samples]).encode()).hexdigest()

    def sample_digest(self, index: int) -> str:
        """Changes with this sample's image or annotations, even where the image is missing or damaged."""
        try:
            sample = self[index]
        except SlipError:
            return ""
        return hashlib.sha256(sample.encoded + json.dumps(sample.scene.to_json()).encode()).hexdigest()

    def _stored_descriptions(self) -> DescriptionTable:
        return DescriptionTable.of(scene.objects for scene in self.scenes())

    def _fault(self, index: int) -> str:
        try:
            with self[index].raster() as raster:
                raster.check_fits_memory()
                raster.check_intact(thorough=True)
        except StorageError:
            raise
        except SlipError as error:
            return str(error)
        return ""

    def _scene_key(self, index: int) -> str:
        try:
            return with_hash(self[index]).scene.key
        except StorageError:
            raise
        except SlipError:
            return ""
