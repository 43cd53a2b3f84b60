"""A COCO file used as DATA, without packing."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from slipcli.data.cutting import whole_sample
from slipcli.data.dataset import Dataset
from slipcli.data.formats import coco
from slipcli.data.formats.checking import fit_to_raster, inside_image
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.naming import Naming
from slipcli.data.formats.source import Entry, ReadCounts
from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import ShardRecord
from slipcli.errors import SlipError
from slipcli.progress import note
from slipcli.raster.opening import open_raster
from slipcli.structures.scene import Scene, fingerprint
from slipcli.vocabulary.dictionary import Dictionary


class CocoData(Dataset):
    """Images are opened only when a sample is asked for, and attributes stay as they are spelled in the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        source = coco.read(Layout(path))
        naming = Naming(source.categories, source.class_counts(), Dictionary({}), None)
        naming.rename(source)
        self._entries, tally, counts = source.entries, source.tally, ShardRecord("")
        for index, entry in enumerate(self._entries):
            scene = entry.scene
            objects = inside_image(scene.objects, scene.width or np.inf, scene.height or np.inf, tally)
            self._entries[index] = entry.with_objects(objects)
            counts.count(objects)
        for reason, count in (+tally.dropped).items():
            note(f"{path}: {count:,} object(s) dropped: {reason}.")
        self.categories, self.history = naming.categories, source.history
        self.attribute_origins, self.detected_boxes = counts.attribute_origins, counts.detected_boxes
        self.labelled = counts.labelled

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

    def scenes(self) -> Iterator[Scene]:
        return (entry.scene for entry in self._entries)

    def fingerprints(self) -> set[str]:
        """An image that is not there has none."""
        return set(filter(None, map(_fingerprint, self._entries)))


def _fingerprint(entry: Entry) -> str:
    return entry.scene.fingerprint or (fingerprint(entry.image) if entry.image else "")
