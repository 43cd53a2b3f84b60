"""A COCO file used as DATA, without packing."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from slipcli.data.cutting import whole_sample
from slipcli.data.dataset import Dataset
from slipcli.data.formats import coco
from slipcli.data.formats.checking import fit_to_raster, inside_image
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.naming import Naming
from slipcli.data.formats.source import ReadCounts
from slipcli.data.formats.tidying import tidy
from slipcli.data.image_digests import image_fingerprints
from slipcli.data.sample import Sample
from slipcli.data.shards.record import ShardRecord
from slipcli.errors import SlipError
from slipcli.files import sha256
from slipcli.progress import note
from slipcli.raster.opening import open_raster
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary import Dictionary, own_dictionary_advice
from slipcli.vocabulary.dictionary_file import load_dictionary


class CocoData(Dataset):
    """Images are opened only when a sample is asked for, and attributes stay as they are spelled in the file."""

    path: Path

    def __init__(self, path: Path) -> None:
        self.path = path
        source = coco.read(Layout(path))
        tidy(source)
        self.dictionary = source.provenance.dictionary
        hints = self.dictionary or load_dictionary()
        naming = Naming(source.categories, source.class_counts(), hints, None, is_final=False)
        naming.rename(source)
        self._entries, tally, counts = source.entries, source.tally, ShardRecord("")
        for index, entry in enumerate(self._entries):
            scene = entry.scene
            objects = inside_image(scene.objects, scene.width or np.inf, scene.height or np.inf, tally)
            self._entries[index] = entry.with_objects(objects)
            counts.count(objects)
        for reason, count in (+tally.dropped).items():
            note(f"{path}: {count:,} object(s) dropped: {reason}.")
        _note_passed_over(path, tally.passed_over)
        self.categories, self.history = naming.categories, source.provenance.history
        self.category_ids = naming.categories_by_id(source.class_ids)
        self.attribute_origins, self.detected_boxes = counts.attribute_origins, counts.detected_boxes
        self.labelled = counts.labelled
        self._namings: list[tuple[Dictionary, Naming]] = []

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Sample:
        entry = self._entries[index]
        if entry.image is None:
            places = "beside the file nor in images/"
            raise SlipError(f"{self.path}: the image '{entry.scene.name}' is neither {places}. Put it there.")
        with open_raster(entry.image, stretch=entry.scene.pending_stretch) as raster:
            scene = fit_to_raster(entry, raster, ReadCounts(), exact_size=True, exif=None)
            # `scenes` cannot know of the rotation, and would give other boxes than the sample.
            if len(scene.objects) and entry.scene.height and entry.scene.width not in (0, scene.width):
                raise SlipError(f"{entry.image} has an EXIF rotation. Pack {self.path} first, which turns its boxes.")
            return whole_sample(scene, raster, entry.image)

    def scene(self, index: int) -> Scene:
        return self._entries[index].scene

    def scenes(self) -> Iterator[Scene]:
        return (entry.scene for entry in self._entries)

    def spelled(self, scene: Scene, dictionary: Dictionary) -> Scene:
        """Fields and near misses are read as `pack` reads them."""
        try:
            objects = self._naming(dictionary).renamed(scene.objects, ReadCounts())
        except SlipError as error:
            raise SlipError(f"{self.path}, image '{scene.name}': {error} {own_dictionary_advice()}") from None
        return super().spelled(replace(scene, objects=objects), dictionary)

    def fingerprints(self) -> set[str]:
        """An image that is not there has none."""
        stated = [entry.scene.fingerprint for entry in self._entries]
        return {own or self._contents[index] for index, own in enumerate(stated)} - {""}

    def digest(self) -> str:
        return hashlib.sha256("".join([sha256(self.path), *self._contents]).encode()).hexdigest()

    def sample_digest(self, index: int) -> str:
        return hashlib.sha256(json.dumps([self.scene(index).to_json(), self._contents[index]]).encode()).hexdigest()

    @cached_property
    def _contents(self) -> list[str]:
        """The fingerprint of each image's file."""
        images = [entry.image for entry in self._entries if entry.image and entry.image.is_file()]
        found = dict(zip(images, image_fingerprints(images, self.path), strict=True))
        return [found.get(entry.image, "") if entry.image else "" for entry in self._entries]

    def _naming(self, dictionary: Dictionary) -> Naming:
        for known, naming in self._namings:
            if known is dictionary or known == dictionary:
                return naming
        naming, tally, has_attributes = Naming(self.categories, Counter(), dictionary, None), ReadCounts(), False
        for scene in self.scenes():
            with suppress(SlipError):  # raised with the scene's name once it is asked for
                objects = naming.renamed(scene.objects, tally)
                has_attributes = has_attributes or any(objects.attributes)
        if tally.passed_over and not has_attributes:
            fields = ", ".join(f"'{name}'" for name in tally.passed_over)
            raise SlipError(f"none of its attributes ({fields}) is a dimension of the dictionary that is in use.")
        _note_passed_over(self.path, tally.passed_over)
        self._namings.append((dictionary, naming))
        return naming

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_namings": []}


def _note_passed_over(path: Path, counts: Counter[str]) -> None:
    if counts:
        fields = ", ".join(f"'{name}' ({count:,})" for name, count in counts.most_common(20))
        note(f"{path}: fields that are no dimension are passed over: {fields}.")
