"""From a source's classes and fields to the categories and attributes that are packed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from slipcli.data.formats.labels import LOOSE
from slipcli.data.formats.repeats import without_repeats
from slipcli.data.formats.source import ReadCounts, Source
from slipcli.errors import SlipError
from slipcli.structures.objects import ANNOTATION, CLASS_MAP, Objects, column
from slipcli.vocabulary.classmap import ADD_CLASSES, ClassMap
from slipcli.vocabulary.dictionary import Dictionary, own_dictionary_advice
from slipcli.vocabulary.matching import FieldMatcher, Matched
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.prompts import Prompt, read_prompt

Pairs = tuple[tuple[str, str], ...]


class _Labels(NamedTuple):
    attributes: dict[str, str]
    origins: dict[str, str]
    passed_over: tuple[str, ...]
    near_misses: tuple[str, ...]


class Naming:
    """With a map, classes become its categories. Without one they keep the first spelling of their name.

    Unless `is_final`, the dictionary only picks the attributes out of loose fields, and another may check them later.
    """

    def __init__(
        self,
        declared: Iterable[str],
        used: Counter[str],
        dictionary: Dictionary,
        class_map: ClassMap | None,
        *,
        is_final: bool = True,
    ) -> None:
        self._dictionary, self._matcher, self._is_final = dictionary, FieldMatcher(dictionary), is_final
        self._class_origin = CLASS_MAP if class_map else ANNOTATION
        self._labels = lru_cache(maxsize=65536)(self._read)  # objects that are annotated alike share one reading
        self._targets: dict[str, Prompt | None] = {}
        spellings: dict[str, str] = {}
        unmapped: Counter[str] = Counter()
        for name in [*declared, *sorted(used)]:
            spellings.setdefault(fold(name), name)
            if class_map is None:
                target = self._as_prompt(name)
                spelling = spellings.setdefault(fold(target.category), target.category)
                self._targets[name] = target._replace(category=spelling)
            elif name in class_map:
                self._targets[name] = class_map[name]
        for name in used.keys() - self._targets.keys():
            unmapped[spellings[fold(name)]] += used[name]
        if class_map and unmapped:
            listed = ", ".join(f"'{name}' ({count:,})" for name, count in sorted(unmapped.items()))
            raise SlipError(
                f"The class map {class_map.path} does not know these classes (objects): {listed}. {ADD_CLASSES}"
            )
        self.categories = list(dict.fromkeys(target.category for target in self._targets.values() if target))

    def categories_by_id(self, class_ids: dict[str, str]) -> dict[str, str]:
        """Of those of the source's classes that are kept."""
        return {key: target.category for key, name in class_ids.items() if (target := self._targets.get(name))}

    def rename(self, source: Source) -> None:
        """Objects that then prove to be annotated twice become one, except in what slip itself exported."""
        for index, entry in enumerate(source.entries):
            annotated = self._without_dropped(entry.scene.objects, source.tally)
            try:
                objects = self.renamed(annotated, source.tally)
            except SlipError as error:
                where = f"{entry.annotation}, image '{entry.scene.name}'"
                raise SlipError(f"{where}: {error} {own_dictionary_advice()}") from None
            if not entry.is_as_exported:
                objects = without_repeats(objects, annotated.categories, source.tally)
            source.entries[index] = entry.with_objects(objects)

    def _as_prompt(self, name: str) -> Prompt:
        """A class may be named like a prompt, as `Plane + Jet` is."""
        if "+" not in name:
            return Prompt(name)
        prompt, problems = read_prompt(name, self._dictionary)
        return Prompt(name) if problems else prompt

    def _without_dropped(self, objects: Objects, tally: ReadCounts) -> Objects:
        kept = [row for row, name in enumerate(objects.categories) if self._targets[name]]
        tally.dropped["of a class that the map drops"] += len(objects) - len(kept)
        return objects if len(kept) == len(objects) else objects[kept]

    def renamed(self, objects: Objects, tally: ReadCounts) -> Objects:
        """Of objects whose classes the map keeps."""
        targets = list(filter(None, map(self._targets.get, objects.categories)))
        rows = zip(targets, objects.attributes, objects.origins, strict=True)
        labels = [self._labels(target, tuple(own.items()), tuple(origins.items())) for target, own, origins in rows]
        tally.passed_over.update(name for row in labels for name in row.passed_over)
        tally.notes.update(f"labels read {miss}" for row in labels for miss in row.near_misses)
        return replace(
            objects,
            categories=column([target.category for target in targets]),
            attributes=column([row.attributes for row in labels]),
            origins=column([row.origins for row in labels]),
        )

    def _read(self, target: Prompt, field_pairs: Pairs, origin_pairs: Pairs) -> _Labels:
        """What is annotated on the object itself wins over what its class says."""
        origins = dict(origin_pairs)
        category = self._dictionary.find_category(target.category)
        is_checked = bool(category) and self._is_final
        as_given = {name: text for name, text in field_pairs if not is_checked and origins[name] != LOOSE}
        own = self._match(category, {name: text for name, text in field_pairs if name not in as_given})
        attributes = dict(target.attributes) | own.attributes | as_given
        if category and is_checked:
            attributes = self._dictionary.resolve(category, attributes)
        sources = {}
        for name in attributes:
            origin = origins[own.fields.get(name, name)] if name in own.attributes or name in as_given else None
            sources[name] = (origin or origins.get(name, self._class_origin)).replace(LOOSE, ANNOTATION)
        return _Labels(attributes, sources, own.passed_over, own.near_misses)

    def _match(self, category: str | None, fields: dict[str, str]) -> Matched:
        if category:
            return self._matcher.match(category, fields)
        dimensions = self._dictionary.dimension_spellings()
        kept = {name: text for name, text in fields.items() if fold(name) in dimensions}
        return Matched(kept, {}, tuple(name for name in fields if name not in kept), ())
