"""How often the teacher's first choice is right."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from slipcli.data.dataset import Dataset
from slipcli.data.known_scenes import KnownScenes
from slipcli.errors import SlipError
from slipcli.modeling.ranks import Ranks
from slipcli.progress import track
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.interface import AnyTeacher


class _Choice(NamedTuple):
    sample: int
    question: tuple[str, int, str]  # scene, object, dimension
    outcome: tuple[str, str, str, bool]  # category, dimension, true value, whether it was chosen


@dataclass(frozen=True)
class AccuracyRow:
    category: str
    dimension: str
    objects: int
    accuracy: float
    balanced_accuracy: float
    recall: dict[str, float]  # of each value in the truth


@dataclass(frozen=True)
class AccuracyReport:
    mean: dict[str, float]
    rows: list[AccuracyRow]
    trained_scenes: int  # scenes of this data that the teacher trained on, which flatter it
    hardware: dict[str, Any]


def measure_accuracy(teacher: AnyTeacher, data: Dataset, ranks: Ranks) -> AccuracyReport:
    shares = ranks.gather(list(_choices(teacher, data, range(ranks.rank, len(data), ranks.size))))
    # An object in two tiles counts once, as the first shows it.
    choices = sorted((choice for share in shares for choice in share), reverse=True)
    outcomes = Counter({question: outcome for _, question, outcome in choices}.values())
    seen: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for (category, dimension, value, _), count in sorted(outcomes.items()):
        seen[category, dimension][value] += count
    rows = []
    for category, dimensions in teacher.dictionary.categories.items():
        for dimension in dimensions:
            if totals := seen[category, dimension]:
                right = Counter({value: outcomes[category, dimension, value, True] for value in totals})
                recall = {value: right[value] / total for value, total in totals.items()}
                accuracy = right.total() / totals.total()
                rows.append(AccuracyRow(category, dimension, totals.total(), accuracy, fmean(recall.values()), recall))
    if not rows:
        mend = "Pack it with a class map: `slip data pack --map`."
        raise SlipError(f"No object in {data.path} has an attribute that the teacher knows. {mend}")
    mean = {name: fmean(getattr(row, name) for row in rows) for name in ("accuracy", "balanced_accuracy")}
    trained_scenes = ranks.on_first(lambda: KnownScenes(teacher.trained_on).count_in(data))
    return AccuracyReport(mean, rows, trained_scenes, ranks.hardware)


def _choices(teacher: AnyTeacher, data: Dataset, indices: range) -> Iterator[_Choice]:
    readings = track(embed_objects(teacher, data, indices), "Scoring", len(indices))
    for (sample, objects, rows, _, embeddings), index in zip(readings, indices, strict=True):
        for category in set(objects.categories[rows]):
            is_own = objects.categories[rows] == category
            own = objects[rows[is_own]]
            for dimension, logits in teacher.logits(embeddings[is_own], category).items():
                values = teacher.choices(category, dimension)
                for number, truth, best in zip(own.ids.tolist(), own.attributes, logits.argmax(axis=1), strict=True):
                    if value := truth.get(dimension):
                        question = (sample.scene.fingerprint, number, dimension)
                        yield _Choice(index, question, (category, dimension, value, value == values[best]))
