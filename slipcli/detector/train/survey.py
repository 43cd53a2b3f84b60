"""What a sample of the training scenes says of their objects, and the settings that follow from it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slipcli.data.sampling import some_scenes
from slipcli.detector.model import padded
from slipcli.detector.train.recipe import DetectorRecipe, ScaledSource
from slipcli.progress import note
from slipcli.raster.base import Mask
from slipcli.structures.boxes import Floats
from slipcli.structures.objects import Objects
from slipcli.training.sources import OpenSource
from slipcli.vocabulary.dictionary import Dictionary

SCENES_PER_SOURCE = 400
GSD_SPREAD, GSD_MAJORITY = 1.5, 0.75  # the data has one resolution if most scenes lie within this factor of it

# In the pixels that the network sees. A size is the root of an area, so that thin objects get enough of them too.
SMALL_SIZE, USUAL_SIZE, LARGE_LENGTH = 20, 44, 400
SCALES = (0.02, 4.0)
CROP_OVER_LARGE_OBJECT, CROP_SIZES = 1.25, (256, 768)


class _Surveyed(NamedTuple):
    objects: Objects
    gsd: float | None
    source: ScaledSource
    weight: float  # how many of an epoch's scenes it stands for


class Survey:
    """Every rank looks at the same scenes, and so chooses the same."""

    def __init__(
        self, recipe: DetectorRecipe, sources: Sequence[OpenSource[ScaledSource]], dictionary: Dictionary
    ) -> None:
        self._recipe, self._scenes = recipe, []
        for source in sources:
            scenes = some_scenes(source.data, SCENES_PER_SOURCE).values()
            weight = source.settings.weight * len(source.data) / len(scenes)
            for scene in scenes:
                objects = source.data.spelled(scene, dictionary).objects
                self._scenes.append(_Surveyed(objects[~objects.ignore], scene.gsd, source.settings, weight))

        everything = Objects.concatenate([scene.objects for scene in self._scenes])
        self._weights = np.concatenate([np.full(len(scene.objects), scene.weight) for scene in self._scenes])
        is_slanted = everything.is_slanted
        self.slanted_categories: set[str] = set(everything.categories[is_slanted])
        self.is_oriented = bool(is_slanted.any()) if recipe.model.oriented is None else recipe.model.oriented

        self._usual_gsd = self._find_usual_gsd()
        self.scale = self._choose_scale() if recipe.images.scale == "auto" else recipe.images.scale
        self.gsd = recipe.images.gsd or (self._usual_gsd and self._usual_gsd / self.scale)
        self.crop_size = self._choose_crop_size() if recipe.images.size == "auto" else recipe.images.size

    def scale_of(self, gsd: float | None, source: ScaledSource) -> float:
        """What a scene of this resolution is resized by."""
        if gsd and self._recipe.images.gsd:
            return gsd / self._recipe.images.gsd
        return self.scale * self._relative_scale(gsd, source)

    def object_sizes(self) -> dict[str, tuple[float, float, float]]:
        """For each category, the 5th, 50th and 95th percentile of the square root of its boxes' areas, as seen."""
        sizes = np.sqrt(self._sides([self.scale_of(gsd, source) for _, gsd, source, _ in self._scenes]).prod(axis=1))
        categories = np.concatenate([scene.objects.categories for scene in self._scenes])
        found = {name: self._percentiles(sizes, [5, 50, 95], categories == name) for name in sorted(set(categories))}
        return {name: tuple(own.round(2).clip(min=0.01).tolist()) for name, own in found.items()}

    def report(self) -> None:
        """Say what was chosen from the data."""
        images, lengths = self._recipe.images, self._unscaled_sides()[:, 0]
        if "auto" in (images.scale, images.size) and len(lengths):
            small, usual, large = self._percentiles(lengths, [10, 50, 98])
            sizes = f"Most objects are {small:.0f} to {large:.0f} pixels long, {usual:.0f} in the median"
            note(f"{sizes}, so images.scale is {self.scale:g} and images.size is {self.crop_size}.")
        if self._recipe.model.oriented is None and self.is_oriented:
            note("The data has corners, so the detector is oriented. For upright boxes, set model.oriented to false.")
        if images.gsd or not (known := [scene.gsd for scene in self._scenes if scene.gsd]):
            return
        if self._usual_gsd is None:
            why = "differ too much" if len(known) >= GSD_MAJORITY * len(self._scenes) else "are mostly unknown"
            note(f"The scenes' ground resolutions {why}, so the model gets none. To give it one, set images.gsd.")
        elif any(self._relative_scale(gsd, source) != source.scale for _, gsd, source, _ in self._scenes):
            note(f"Most scenes have {self._usual_gsd:g} m pixels. The others are resized to match.")

    def _find_usual_gsd(self) -> float | None:
        known = np.array([gsd / source.scale for _, gsd, source, _ in self._scenes if gsd])
        usual = float(np.median(known)) if len(known) else math.nan
        agreeing = np.abs(np.log(known / usual)) <= math.log(GSD_SPREAD)
        return usual if agreeing.sum() >= GSD_MAJORITY * len(self._scenes) else None

    def _relative_scale(self, gsd: float | None, source: ScaledSource) -> float:
        """A scene far from the usual resolution is brought to it."""
        if gsd and self._usual_gsd and not 1 / GSD_SPREAD <= gsd / source.scale / self._usual_gsd <= GSD_SPREAD:
            return gsd / self._usual_gsd
        return source.scale

    def _choose_scale(self) -> float:
        if not len(sides := self._unscaled_sides().clip(min=1)):
            return 1.0
        small, usual = self._percentiles(np.sqrt(sides.prod(axis=1)), [10, 50])
        (long,) = self._percentiles(sides[:, 0], [98])
        scale = max(SMALL_SIZE / small, min(USUAL_SIZE / usual, LARGE_LENGTH / long))
        return float(f"{np.clip(scale, *SCALES):.2g}")

    def _choose_crop_size(self) -> int:
        lengths = self._sides([self.scale_of(gsd, source) for _, gsd, source, _ in self._scenes])[:, 0]
        needed = CROP_OVER_LARGE_OBJECT * self._percentiles(lengths, [98])[0] if len(lengths) else 0
        return int(np.clip(padded(math.ceil(needed)), *CROP_SIZES))

    def _percentiles(self, of_objects: Floats, ranks: list[int], among: Mask | slice = slice(None)) -> Floats:
        return np.percentile(of_objects[among], ranks, weights=self._weights[among], method="inverted_cdf")

    def _unscaled_sides(self) -> Floats:
        """Before images.scale."""
        return self._sides([self._relative_scale(gsd, source) for _, gsd, source, _ in self._scenes])

    def _sides(self, scales: Sequence[float]) -> Floats:
        """(objects, 2) lengths and widths of the boxes that the detector learns, given a scale for each scene."""
        boxes = (scene.objects if self.is_oriented else scene.objects.upright() for scene in self._scenes)
        return np.concatenate([own.sides * scale for own, scale in zip(boxes, scales, strict=True)])
