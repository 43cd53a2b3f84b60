"""From a source's classes and attributes to those that are packed."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from slipcli.data.formats.source import ReadCounts, Source
from slipcli.errors import SlipError
from slipcli.structures.objects import CLASS_MAP, Objects, column
from slipcli.vocabulary.classmap import ADD_CLASSES, ClassMap
from slipcli.vocabulary.dictionary import Dictionary, own_dictionary_advice
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.prompts import Prompt

Labels = dict[str, str]


class Naming:
    """With a map, classes become its categories. Without one they keep the first spelling of their name."""

    def __init__(
        self, declared: Iterable[str], used: Counter[str], dictionary: Dictionary, class_map: ClassMap | None
    ) -> None:
        self._dictionary = dictionary
        self._targets: dict[str, Prompt | None] = {}
        self._known: dict[object, tuple[Labels, Labels]] = {}
        spellings: dict[str, str] = {}
        unmapped: Counter[str] = Counter()
        for name in [*declared, *sorted(used)]:
            spelling = spellings.setdefault(fold(name), name)
            if class_map is None or name in class_map:
                self._targets[name] = class_map[name] if class_map else Prompt(spelling)
        for name in used.keys() - self._targets.keys():
            unmapped[spellings[fold(name)]] += used[name]
        if class_map and unmapped:
            listed = ", ".join(f"'{name}' ({count:,})" for name, count in sorted(unmapped.items()))
            raise SlipError(
                f"The class map {class_map.path} does not know these classes (objects): {listed}. {ADD_CLASSES}"
            )
        self.categories = list(dict.fromkeys(target.category for target in self._targets.values() if target))

    def rename(self, source: Source) -> None:
        for index, entry in enumerate(source.entries):
            try:
                objects = self._apply(entry.scene.objects, source.tally)
            except SlipError as error:
                where = f"{entry.annotation}, image '{entry.scene.name}'"
                raise SlipError(f"{where}: {error} {own_dictionary_advice()}") from None
            source.entries[index] = entry.with_objects(objects)

    def _apply(self, objects: Objects, tally: ReadCounts) -> Objects:
        targets = [self._targets[name] for name in objects.categories]
        if None in targets:
            tally.dropped["of a class that the map drops"] += targets.count(None)
            objects = objects[[row for row, target in enumerate(targets) if target]]
        kept = list(filter(None, targets))
        labels = list(map(self._labels, kept, objects.attributes, objects.origins))
        return replace(
            objects,
            categories=column([target.category for target in kept]),
            attributes=column([attributes for attributes, _ in labels]),
            origins=column([origins for _, origins in labels]),
        )

    def _labels(self, target: Prompt, attributes: Labels, origins: Labels) -> tuple[Labels, Labels]:
        key = (target, *attributes.items(), None, *origins.items()) if attributes else target
        if key not in self._known:
            self._known[key] = self._merge(target, attributes, origins)
        return self._known[key]

    def _merge(self, target: Prompt, attributes: Labels, origins: Mapping[str, str]) -> tuple[Labels, Labels]:
        """What is annotated on the object itself wins over what the map says of its class."""
        category = self._dictionary.find_category(target.category)
        if category is None:
            return attributes, {dimension: origins[dimension] for dimension in attributes}
        own = self._dictionary.resolve(category, attributes)
        sources = {self._dictionary.find_dimension(category, typed): origin for typed, origin in origins.items()}
        merged = self._dictionary.resolve(category, dict(target.attributes) | own)
        return merged, {dimension: sources[dimension] if dimension in own else CLASS_MAP for dimension in merged}
