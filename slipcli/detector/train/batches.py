"""The detector's training batches: image views, their targets, and the prompts that they are scored against."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slipcli.detector.oriented import ORIENTED
from slipcli.detector.train.recipe import DetectorRecipe, ScaledSource
from slipcli.detector.train.short_prompts import short_prompts
from slipcli.detector.train.survey import Survey
from slipcli.detector.train.targets import Codebook, Targets
from slipcli.detector.train.views import random_crop, random_pose, random_turned_crop
from slipcli.sacl.contrasts import Described, draw_contrasts, number_prompts
from slipcli.structures.objects import Objects, column
from slipcli.training.job import Batches
from slipcli.training.order import Items, Order, rarity, repeated
from slipcli.training.sources import OpenSource, annotated_in
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt


class SceneBatch(NamedTuple):
    names: list[str]
    images: list[Tensor]  # each (H, W, 3) uint8
    targets: list[Targets]
    codes: Tensor  # (P, 1 + dimensions) of the batch's prompts
    rows: Tensor  # (P,) where each prompt lies among the short prompts followed by `long_texts`
    long_texts: list[str]
    scene_keys: list[str]


class SceneBatches(Batches[SceneBatch]):
    def __init__(
        self,
        recipe: DetectorRecipe,
        sources: Sequence[OpenSource[ScaledSource]],
        dictionary: Dictionary,
        survey: Survey | None = None,
    ) -> None:
        self._survey = survey or Survey(recipe, sources, dictionary)
        self._recipe, self._sources, self._dictionary = recipe, sources, dictionary
        self._sampler, self._codebook = recipe.prompts.sampler(dictionary), Codebook(dictionary)
        self._annotated = [source.annotated(dictionary) for source in sources]
        categories = annotated_in(sources, dictionary)
        self.short_prompts = list(map(Prompt, categories))
        if recipe.prompts.attributes:
            self.short_prompts = short_prompts(dictionary, categories, recipe.prompts.cached)
        self._short_rows = {prompt: row for row, prompt in enumerate(self.short_prompts)}
        # Every region answers these, so that it is also taught what other categories' attributes are not.
        longest_asked = 1 if recipe.prompts.replace != "none" else 0
        self._always = [prompt for prompt in self.short_prompts if len(prompt.attributes) <= longest_asked]
        self._rarity: dict[Prompt, float] = {}
        items = self._balanced_items() if recipe.balance else [range(len(source.data)) for source in sources]
        self.order = Order(items, [len(source.data) * source.settings.weight for source in sources], recipe.seed)

    def make(self, items: list[tuple[int, int]], random: Random) -> SceneBatch:
        views = [self._view(source, index, random) for source, index in items]
        names, images, shown, keys = zip(*views, strict=True)
        wanted = [objects[~objects.ignore] for objects in shown]
        described = [
            Described(description, self._annotated[source])
            for (source, _), objects in zip(items, wanted, strict=True)
            for description in objects.descriptions()
        ]
        short, long_views = len(self.short_prompts[-1].attributes), self._recipe.prompts.long_views
        contrasts = draw_contrasts(self._sampler, described, random, short=short, long_views=long_views)
        prompts, numbers = number_prompts(contrasts, self._always)
        counts = list(map(len, wanted))
        codes = self._codebook.encode([description for description, _ in described]).split(counts)
        targets = [
            Targets(
                *self._boxes(wanted[image]),
                codes=codes[image],
                contrasts=own_numbers,
                ignore_regions=torch.tensor(shown[image].boxes[shown[image].ignore], dtype=torch.float32),
                annotated=torch.tensor(
                    [name in self._annotated[items[image][0]] for name in self._codebook.categories]
                ),
            )
            for image, own_numbers in enumerate(numbers.split(counts))
        ]
        long = [prompt for prompt in prompts if prompt not in self._short_rows]
        long_rows = {prompt: row for row, prompt in enumerate(long, start=len(self._short_rows))}
        rows = torch.tensor([long_rows.get(prompt) or self._short_rows[prompt] for prompt in prompts], dtype=torch.long)
        return SceneBatch(
            list(names),
            list(images),
            targets,
            self._codebook.encode(prompts),
            rows,
            list(map(str, long)),
            list(chain(*keys)),
        )

    def prefetch(self, items: list[tuple[int, int]]) -> None:
        for source, index in items:
            self._sources[source].data.prefetch([index])

    def _view(self, source_number: int, index: int, random: Random) -> tuple[str, Tensor, Objects, list[str]]:
        source, settings, augment = self._sources[source_number], self._recipe.images, self._recipe.augment
        sample = source.data[index]
        scene = source.data.spelled(sample.scene, self._dictionary)
        objects = scene.objects if self._survey.is_oriented else scene.objects.upright()
        if not self._recipe.prompts.attributes:
            objects = replace(objects, attributes=column([{}] * len(objects)))
        scale = self._survey.scale_of(scene.gsd, source.settings) * (1 + augment.jitter) ** random.uniform(-1, 1)
        targets, focus = objects[~objects.ignore], None
        if len(targets) and random.random() < settings.focus:
            weights = [self._rarity.get(own, 1) for own in targets.descriptions()] if self._rarity else None
            focus = targets.boxes[random.choices(range(len(targets)), weights)[0]].tolist()
        can_turn = augment.turns and len(targets) and targets.is_oriented.all()
        crop = random_turned_crop if can_turn and random.random() < augment.any_angle else random_crop
        image, objects = crop(sample.image(), objects, scale, self._survey.crop_size, focus, random)
        image = augment.recoloured(augment.blurred(image, random), random)
        pixels, objects = random_pose(image, objects, augment, random)
        keys = source.new_scene_keys(index, sample)
        return f"'{scene.name}' in {source.data.path}", pixels, objects, keys

    def _boxes(self, objects: Objects) -> tuple[Tensor, Tensor]:
        """In the detector's geometry, and whether each shows its object's shape."""
        if not self._survey.is_oriented:
            return torch.tensor(objects.boxes, dtype=torch.float32), torch.ones(len(objects), dtype=torch.bool)
        # A category that has no corners anywhere is learned as the upright rectangles that it has.
        is_slanted = np.array([name in self._survey.slanted_categories for name in objects.categories], np.bool_)
        has_shape = torch.from_numpy(objects.is_oriented | ~is_slanted)
        return ORIENTED.from_corners(torch.tensor(objects.outlines)).float(), has_shape

    def _balanced_items(self) -> list[Items]:
        """An image comes up more often the more objects it has, and the rarer they are."""
        tables = [source.data.descriptions(self._dictionary) for source in self._sources]
        counts = Counter[Prompt]()
        for table in tables:
            counts.update(dict(zip(table.prompts, np.bincount(table.codes).tolist(), strict=False)))
        self._rarity = rarity(+counts, self._recipe.balance)

        items: list[Items] = []
        for table in tables:
            of_objects = np.array([self._rarity.get(prompt, 1) for prompt in table.prompts])[table.codes]
            images = np.repeat(np.arange(len(table.counts)), table.counts)
            of_images = np.bincount(images, of_objects, len(table.counts))
            items.append(repeated(np.sqrt(of_images.clip(min=1))))
        return items
