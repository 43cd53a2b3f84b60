"""The teacher's training batches: crops, each with its own prompts."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from slipcli.errors import SlipError
from slipcli.raster.base import Pixels
from slipcli.sacl.contrasts import Described, draw_contrasts, number_prompts
from slipcli.structures.objects import Floats
from slipcli.teacher.recipe import TeacherRecipe
from slipcli.training.job import Batches
from slipcli.training.order import Items, Order, rarity, repeated
from slipcli.training.recipe import SourceSettings
from slipcli.training.sources import OpenSource
from slipcli.vocabulary.dictionary import NONE, Dictionary
from slipcli.vocabulary.prompts import Prompt
from slipcli.vocabulary.views import Contrast

UPRIGHT_SHARE = 0.2  # of oriented objects' crops, so that the teacher can also read objects that have only a box
HEADING_ERROR = 4  # degrees, as in a detector's corners


class CropBatch(NamedTuple):
    names: list[str]
    crops: Tensor  # (N, S, S, 3) uint8
    texts: list[str]
    contrasts: Tensor  # (M, 1 + K) numbers of texts
    owners: Tensor  # (M,) the crop that each contrast is about
    scene_keys: list[str]


class CropBatches(Batches[CropBatch]):
    """An item is an object. Only its number and its description are held, since there may be millions."""

    def __init__(
        self, recipe: TeacherRecipe, sources: Sequence[OpenSource[SourceSettings]], dictionary: Dictionary
    ) -> None:
        self._recipe, self._sources = recipe, sources
        self._sampler = recipe.prompts.sampler(dictionary)
        self._annotated = [source.annotated(dictionary) for source in sources]
        self._tables = [source.data.descriptions(dictionary) for source in sources]
        self._first_items = [np.cumsum(table.counts) - table.counts for table in self._tables]
        counts: Counter[Prompt] = Counter()
        for source, table in zip(sources, self._tables, strict=True):
            if not len(table.codes):
                mend = "Remove that source."
                raise SlipError(f"{source.data.path} has no objects, so the teacher cannot learn from it. {mend}")
            for description, count in zip(table.prompts, np.bincount(table.codes).tolist(), strict=False):
                counts[description] += count
        counts = +counts
        if not any(description.attributes for description in counts):
            raise SlipError(
                f"No object in {', '.join(str(source.data.path) for source in sources)} has an attribute of the "
                "dictionary. Pack the data with `slip data pack --map`, or name your own 'dictionary' in the recipe."
            )
        self.taught = {part for description in counts for part in description.parts()[1:]}
        items: list[Items] = [range(len(table.codes)) for table in self._tables]
        if recipe.balance:
            rare = rarity(counts, recipe.balance)
            items = [repeated(np.array([rare.get(own, 1) for own in t.prompts], float)[t.codes]) for t in self._tables]
        quotas = [len(own.codes) * source.settings.weight for own, source in zip(self._tables, sources, strict=True)]
        self.order = Order(items, quotas, recipe.seed)

    def prefetch(self, items: list[tuple[int, int]]) -> None:
        for source, item in items:
            self._sources[source].data.prefetch([self._place(source, item)[0]])

    def make(self, items: list[tuple[int, int]], random: Random) -> CropBatch:
        names, crops, objects, keys = [], [], [], []
        for source, item in items:
            data, table = self._sources[source].data, self._tables[source]
            index, row = self._place(source, item)
            sample = data[index]
            keys += self._sources[source].new_scene_keys(index, sample)
            targets = sample.scene.objects[~sample.scene.objects.ignore]
            names.append(f"'{sample.scene.name}' in {data.path}")
            crops.append(self._crop(sample.image(), targets.boxes[row], targets.corners[row], random))
            objects.append(Described(table.prompts[table.codes[item]], self._annotated[source]))
        settings = self._recipe.prompts
        contrasts = draw_contrasts(self._sampler, objects, random, short=1, long_views=settings.long_views)
        owners = list(range(len(objects)))
        for owner, (description, annotated) in enumerate(objects):
            for part in description.parts()[1:]:
                ((dimension, _),) = part.attributes
                none = Prompt(part.category, ((dimension, NONE),))
                if settings.atomic or none in self.taught:
                    contrasts.append(self._single_value(part, none, annotated, random))
                    owners.append(owner)
        prompts, numbers = number_prompts(contrasts)
        return CropBatch(
            names, torch.from_numpy(np.stack(crops)), list(map(str, prompts)), numbers, torch.tensor(owners), keys
        )

    def _place(self, source: int, item: int) -> tuple[int, int]:
        """An object's sample, and its row among that sample's targets."""
        index = int(np.searchsorted(self._first_items[source], item, side="right")) - 1
        return index, item - int(self._first_items[source][index])

    def _single_value(self, part: Prompt, none: Prompt, annotated: Sequence[str], random: Random) -> Contrast:
        """Where some object has none of a dimension's values, "none" is a rival of each of them."""
        contrast = self._sampler.contrast(part, annotated, random)
        return Contrast(part, [*contrast.negatives, none]) if none != part and none in self.taught else contrast

    def _crop(self, image: Image.Image, box: Floats, corners: Floats, random: Random) -> Pixels:
        settings, augment = self._recipe.crop, self._recipe.augment
        is_along = settings.follows(corners) and random.random() >= UPRIGHT_SHARE
        if is_along:
            angle = 90 * random.randrange(4) + random.uniform(-HEADING_ERROR, HEADING_ERROR)
        else:
            angle = random.uniform(0, 360) if augment.any_angle else 90 * random.randrange(4)
        angle = angle if augment.turns else 0
        crop = settings.cut_at_random(image, box, augment.jitter, angle, random, corners if is_along else None)
        if augment.flips and random.random() < 0.5:
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return np.asarray(augment.recoloured(augment.blurred(crop, random), random))
