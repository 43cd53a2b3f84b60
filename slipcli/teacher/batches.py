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
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt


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
        for owner, (description, annotated) in enumerate(objects if settings.atomic else []):
            for single_value in description.parts()[1:]:
                contrasts.append(self._sampler.contrast(single_value, annotated, random))
                owners.append(owner)
        prompts, numbers = number_prompts(contrasts)
        return CropBatch(
            names, torch.from_numpy(np.stack(crops)), list(map(str, prompts)), numbers, torch.tensor(owners)
        )

    def _crop(self, image: Image.Image, box: Floats, random: Random) -> Pixels:
        augment = self._recipe.augment
        angle = random.uniform(0, 360) if augment.any_angle else 90 * random.randrange(4)
        crop = self._recipe.crop.cut_at_random(image, box, augment.jitter, angle if augment.turns else 0, random)
        if augment.flips and random.random() < 0.5:
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return np.asarray(augment.recoloured(crop, random))


def _instances(source: OpenSource[SourceSettings], dictionary: Dictionary) -> list[_Instance]:
    instances = []
    for index, objects in enumerate(source.objects(dictionary)):
        targets = objects[~objects.ignore]
        instances += [_Instance(index, *pair) for pair in zip(targets.boxes, targets.descriptions(), strict=True)]
    if not instances:
        raise SlipError(f"{source.data.path} has no objects, so the teacher cannot learn from it. Remove that source.")
    return instances
