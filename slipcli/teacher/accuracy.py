"""How often the teacher's first choice is right."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from slipcli.data.dataset import Dataset
from slipcli.errors import SlipError
from slipcli.progress import track
from slipcli.teacher.model import Teacher
from slipcli.teacher.reading import read_objects
from slipcli.training.ranks import Ranks

Outcomes = Counter[tuple[str, str, str, bool]]  # category, dimension, true value, whether it was chosen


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


def measure_accuracy(teacher: Teacher, data: Dataset, ranks: Ranks) -> AccuracyReport:
    own = _count_outcomes(teacher, data, range(ranks.rank, len(data), ranks.size))
    outcomes: Outcomes = sum(ranks.gather(own), Counter())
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
        raise SlipError(f"No object in {data.path} has an attribute that the teacher knows. Pack it with --map.")
    mean = {name: fmean(getattr(row, name) for row in rows) for name in ("accuracy", "balanced_accuracy")}
    return AccuracyReport(mean, rows, len(teacher.trained_on & data.fingerprints()))


def _count_outcomes(teacher: Teacher, data: Dataset, indices: range) -> Outcomes:
    outcomes: Outcomes = Counter()
    for _, objects, rows, _, embeddings in track(read_objects(teacher, data, indices), "Scoring", len(indices)):
        read = objects[rows]
        for category in set(read.categories):
            own = read.categories == category
            for dimension, logits in teacher.logits(embeddings[own], category).items():
                values = teacher.dictionary.categories[category][dimension]
                for truth, choice in zip(read.attributes[own], logits.argmax(axis=1), strict=True):
                    if dimension in truth:
                        outcomes[category, dimension, truth[dimension], truth[dimension] == values[choice]] += 1
    return outcomes
