"""How far annotations agree with a dictionary, and with the paper's two constraints on it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations

from slipcli.errors import SlipError
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt


@dataclass
class Finding:
    text: str
    first_image: str
    objects: int = 0


@dataclass(frozen=True)
class Dependence:
    """Theil's U both ways: 0 if one dimension says nothing of the other, 1 if it settles it.

    It is None where the other has only one value among these objects, so that there is nothing to tell.
    """

    category: str
    first: str
    second: str
    objects: int  # with both known
    first_tells_second: float | None
    second_tells_first: float | None
    determine_each_other: bool


@dataclass
class Agreement:
    objects: int = 0
    problems: list[Finding] = field(default_factory=list)  # names that the dictionary or the class map lacks
    two_values: list[Finding] = field(default_factory=list)  # against mutual exclusivity
    objects_with_two_values: int = 0
    dependence: list[Dependence] = field(default_factory=list)  # against orthogonality; the strongest first
    other_categories: dict[str, int] = field(default_factory=dict)  # not in the dictionary, and without attributes


@dataclass
class Occurrence:
    """Objects that are annotated alike."""

    annotated: Prompt  # as spelled in the data
    first_image: str
    count: int = 0
    implied: Prompt | None = None  # what a class map says of their class


def check_agreement(occurrences: Iterable[Occurrence], dictionary: Dictionary) -> Agreement:
    agreement, problems, conflicts = Agreement(), dict[str, Finding](), dict[str, Finding]()
    pairs: dict[tuple[str, str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    for seen in occurrences:
        agreement.objects += seen.count
        name = (seen.implied or seen.annotated).category
        if not dictionary.find_category(name) and not seen.annotated.attributes:
            agreement.other_categories[name] = agreement.other_categories.get(name, 0) + seen.count
            continue
        values, faults = _read_values(seen, name, dictionary)
        category = dictionary.find_category(name) or name
        clashes = [
            f"{category} {key}: {' and '.join(sorted(found))}" for key, found in values.items() if len(found) > 1
        ]
        agreement.objects_with_two_values += seen.count * bool(clashes)
        for findings, texts in ((problems, faults), (conflicts, clashes)):
            for text in texts:
                findings.setdefault(text, Finding(text, seen.first_image)).objects += seen.count
        known = [(dimension, *found) for dimension, found in sorted(values.items()) if len(found) == 1]
        for (first, first_value), (second, second_value) in combinations(known, 2):
            pairs[category, first, second][first_value, second_value] += seen.count
    agreement.problems, agreement.two_values = list(problems.values()), list(conflicts.values())
    measured = (_dependence(*names, table) for names, table in sorted(pairs.items()))
    agreement.dependence = sorted(measured, key=lambda d: -(d.first_tells_second or 0) - (d.second_tells_first or 0))
    return agreement


def _read_values(seen: Occurrence, name: str, dictionary: Dictionary) -> tuple[dict[str, set[str]], list[str]]:
    values, faults = defaultdict[str, set[str]](set), []
    for typed_dimension, typed_values in seen.annotated.attributes:
        for typed in typed_values.split("+"):
            try:
                resolved = dictionary.resolve(dictionary.category(name), {typed_dimension: typed.strip()})
            except SlipError as error:
                faults.append(str(error))
            else:
                for dimension, value in resolved.items():
                    values[dimension].add(value)
    implied = {dimension: {value} for dimension, value in seen.implied.attributes} if seen.implied else {}
    return implied | values, list(dict.fromkeys(faults))


def _dependence(category: str, first: str, second: str, table: Mapping[tuple[str, str], int]) -> Dependence:
    firsts, seconds = Counter[str](), Counter[str]()
    for (first_value, second_value), count in table.items():
        firsts[first_value] += count
        seconds[second_value] += count
    shared = _entropy(firsts.values()) + _entropy(seconds.values()) - _entropy(table.values())

    def told(counts: Counter[str]) -> float | None:
        return abs(round(shared / _entropy(counts.values()), 6)) if len(counts) > 1 else None

    is_one_to_one = len(table) == len(firsts) == len(seconds) > 1
    return Dependence(category, first, second, firsts.total(), told(seconds), told(firsts), is_one_to_one)


def _entropy(counts: Iterable[int]) -> float:
    total = sum(counts := list(counts))
    return -sum(count / total * math.log(count / total) for count in counts)
