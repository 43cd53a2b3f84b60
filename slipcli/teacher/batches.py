"""The teacher's training batches: crops, each with its own prompts."""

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
from slipcli.training.order import Order, rarity, repeated
from slipcli.training.recipe import SourceSettings
from slipcli.training.sources import OpenSource
from slipcli.vocabulary.dictionary import NONE, Dictionary
from slipcli.vocabulary.prompts import Prompt
from slipcli.vocabulary.views import Contrast


class CropBatch(NamedTuple):
    names: list[str]
    crops: Tensor  # (N, S, S, 3) uint8
    texts: list[str]
    contrasts: Tensor  # (M, 1 + K) numbers of texts
    owners: Tensor  # (M,) the crop that each contrast is about


class _Instance(NamedTuple):
    sample: int
    box: Floats
    description: Prompt


class CropBatches(Batches[CropBatch]):
    def __init__(
        self, recipe: TeacherRecipe, sources: Sequence[OpenSource[SourceSettings]], dictionary: Dictionary
    ) -> None:
        self._recipe, self._sources = recipe, sources
        self._sampler = recipe.prompts.sampler(dictionary)
        self._annotated = [source.annotated(dictionary) for source in sources]
        self._instances = [_instances(source, dictionary) for source in sources]
        if not any(instance.description.attributes for own in self._instances for instance in own):
            raise SlipError(
                f"No object in {', '.join(str(source.data.path) for source in sources)} has an attribute of the "
                "dictionary. Pack the data with --map, or name your own 'dictionary' in the recipe."
            )
        descriptions = {instance.description for own in self._instances for instance in own}
        self.taught = {part for description in descriptions for part in description.parts()[1:]}
        weights = rarity((instance.description for own in self._instances for instance in own), recipe.balance)
        items = [repeated([weights[instance.description] for instance in own]) for own in self._instances]
        quotas = [len(own) * source.settings.weight for own, source in zip(self._instances, sources, strict=True)]
        self.order = Order(items, quotas, recipe.seed)

    def make(self, items: list[tuple[int, int]], random: Random) -> CropBatch:
        names, crops, objects = [], [], []
        for source, item in items:
            index, box, description = self._instances[source][item]
            data = self._sources[source].data
            sample = data[index]
            names.append(f"'{sample.scene.name}' in {data.path}")
            crops.append(self._crop(sample.image(), box, random))
            objects.append(Described(description, self._annotated[source]))
        settings = self._recipe.prompts
        contrasts = draw_contrasts(self._sampler, objects, random, short=1, long_views=settings.long_views)
        owners = list(range(len(objects)))
        for owner, (description, annotated) in enumerate(objects):
            for part in description.parts()[1:]:
                ((dimension, value),) = part.attributes
                if settings.atomic or value == NONE:
                    contrasts.append(self._single_value(part, dimension, annotated, random))
                    owners.append(owner)
        prompts, numbers = number_prompts(contrasts)
        return CropBatch(
            names, torch.from_numpy(np.stack(crops)), list(map(str, prompts)), numbers, torch.tensor(owners)
        )

    def _single_value(self, part: Prompt, dimension: str, annotated: Sequence[str], random: Random) -> Contrast:
        """Where some object has none of a dimension's values, "none" is a rival of each of them."""
        contrast, none = self._sampler.contrast(part, annotated, random), Prompt(part.category, ((dimension, NONE),))
        return Contrast(part, [*contrast.negatives, none]) if none != part and none in self.taught else contrast

    def _crop(self, image: Image.Image, box: Floats, random: Random) -> Pixels:
        augment = self._recipe.augment
        angle = random.uniform(0, 360) if augment.any_angle else 90 * random.randrange(4)
        crop = self._recipe.crop.cut_at_random(image, box, augment.jitter, angle if augment.turns else 0, random)
        if augment.flips and random.random() < 0.5:
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return np.asarray(augment.recoloured(augment.blurred(crop, random), random))


def _instances(source: OpenSource[SourceSettings], dictionary: Dictionary) -> list[_Instance]:
    instances = []
    for index, objects in enumerate(source.objects(dictionary)):
        targets = objects[~objects.ignore]
        instances += [_Instance(index, *pair) for pair in zip(targets.boxes, targets.descriptions(), strict=True)]
    if not instances:
        raise SlipError(f"{source.data.path} has no objects, so the teacher cannot learn from it. Remove that source.")
    return instances
