"""Counting what a data set holds."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from slipcli.structures.scene import Scene


@dataclass(frozen=True)
class CategoryCounts:
    images: int
    objects: int
    with_attributes: int


@dataclass(frozen=True)
class Statistics:
    """Difficult objects count as objects; regions cut by a tile and uncertain detections do not."""

    images: int  # samples, so tiles if the scenes were tiled
    scenes: int
    objects: int  # an object that two tiles show counts twice
    distinct_objects: int
    categories: dict[str, int]
    rows: dict[str, CategoryCounts]
    attributes: dict[str, dict[str, dict[str, int]]]  # category, dimension, value
    origins: dict[str, int]  # attribute labels from each
    ignored: dict[str, int]  # ignore regions, by reason
    splits: dict[str, int]  # images in each
    lengths: dict[str, list[float]]  # of each category's boxes, in pixels: the 10th, 50th and 90th percentile

    @classmethod
    def of(cls, scenes: Iterable[Scene]) -> Self:
        images, objects, described, origins, ignored, splits = (Counter[str]() for _ in range(6))
        values: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        in_tiles: dict[tuple[str, str], set[int]] = defaultdict(set)
        lengths: dict[str, array[float]] = defaultdict(lambda: array("f"))
        whole_images = whole_objects = tiles = 0
        for scene in scenes:
            counted = scene.objects.counted()
            ignored.update(filter(None, scene.objects.flags))
            splits.update(filter(None, [scene.split]))
            images.update(set(counted.categories))
            objects.update(counted.categories)
            origins.update(origin for sources in counted.origins for origin in sources.values())
            own_lengths = counted.sides[:, 0].tolist()
            for category, attributes, length in zip(counted.categories, counted.attributes, own_lengths, strict=True):
                lengths[category].append(length)
                described[category] += bool(attributes)
                for dimension, value in attributes.items():
                    values[category][dimension][value] += 1
            if scene.offset:
                tiles += 1
                in_tiles[scene.fingerprint, scene.name].update(counted.ids.tolist())
            else:
                whole_images, whole_objects = whole_images + 1, whole_objects + len(counted)
        ranked = dict(objects.most_common())
        return cls(
            images=whole_images + tiles,
            scenes=whole_images + len(in_tiles),
            objects=objects.total(),
            distinct_objects=whole_objects + sum(map(len, in_tiles.values())),
            categories=ranked,
            rows={name: CategoryCounts(images[name], count, described[name]) for name, count in ranked.items()},
            attributes={
                name: {dimension: dict(counts.most_common()) for dimension, counts in values[name].items()}
                for name in ranked
                if name in values
            },
            origins=dict(origins),
            ignored=dict(ignored),
            splits=dict(splits),
            lengths={
                name: np.percentile(np.array(lengths[name], float), [10, 50, 90]).round(1).tolist() for name in ranked
            },
        )
