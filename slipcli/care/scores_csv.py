"""Any classifier's scores: `object,category,dimension,value,score,truth`, one row per candidate value."""

import csv
import math
import re
import unicodedata
from array import array
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np

from slipcli.care.scores import HAS_NONE, Scores
from slipcli.errors import SlipError, suggest
from slipcli.vocabulary.dictionary import NONE
from slipcli.vocabulary.names import fold

COLUMNS = ("object", "category", "dimension", "value", "score", "truth")
SCENE = "scene"  # an optional column
MAX_CELLS = 200_000_000  # objects times values, in one dimension
INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
DASHES = re.compile("[\u2010-\u2015\u2212]")


class _Dimension:
    """The rows of one dimension of one category. Names keep the spelling that they first appear in."""

    def __init__(self, category: str, dimension: str) -> None:
        self.category, self.dimension = category, dimension
        self.values: dict[str, tuple[int, str]] = {}  # folded name: column, spelling
        self.objects: dict[tuple[str, str], int] = {}  # scene and name: row
        self.truths: list[tuple[str, int]] = []  # with the line that gave each
        self.rows, self.columns, self.lines, self.scores = array("q"), array("q"), array("q"), array("d")

    def add(self, line: int, scene: str, name: str, value: str, score: float, truth: str) -> None:
        row = self.objects.setdefault((scene, name), len(self.objects))
        if row == len(self.truths) or not self.truths[row][0]:
            self.truths[row : row + 1] = [(truth, line)]
        elif truth and truth != (first := self.truths[row])[0] and fold(truth) != fold(first[0]):
            raise SlipError(
                f"the truth of object '{name}' is '{truth}' here and '{first[0]}' on line {first[1]}. "
                "Give the name of its true value in each of its rows, and each object a name of its own."
            )
        self.rows.append(row)
        self.columns.append(self.values.setdefault(fold(value), (len(self.values), value))[0])
        self.lines.append(line)
        self.scores.append(score)

    def table(self, path: Path, scene_numbers: dict[str, int] | None) -> Scores:
        names = [spelling for _, spelling in self.values.values()]
        if len(self.objects) * len(names) > MAX_CELLS:
            raise SlipError(f"{path}: {self.dimension} has {len(names):,} values. Check the order of the columns.")
        cells = np.asarray(self.rows) * len(names) + np.asarray(self.columns)
        if len(repeats := np.setdiff1d(np.arange(len(cells)), np.unique(cells, return_index=True)[1], True)):
            name, value = list(self.objects)[self.rows[repeats[0]]][1], names[self.columns[repeats[0]]]
            problem = f"object '{name}' has a second score for '{value}'"
            raise SlipError(f"{path}, line {self.lines[repeats[0]]}: {problem}. Keep one, or rename the object.")
        positions = dict.fromkeys([fold(NONE), fold(f"no {self.dimension}")], HAS_NONE)
        positions |= {name: column for name, (column, _) in self.values.items()}
        for truth, line in self.truths:
            if truth and fold(truth) not in positions:
                raise SlipError(
                    f"{path}, line {line}: the truth '{truth}' is not a value that {self.category} {self.dimension} "
                    f"has a row for. {suggest(truth, names)} Leave the truth empty where it is unknown, and write "
                    f"'{NONE}' where the object has none of the classifier's values."
                )
        matrix = np.full((len(self.objects), len(names)), -np.inf)
        matrix.flat[cells] = np.asarray(self.scores)
        known = np.array([bool(truth) for truth, _ in self.truths])
        truths = np.array([positions[fold(truth)] for truth, _ in self.truths if truth], np.int64)
        scenes = None
        if scene_numbers is not None:
            scenes = np.array([scene_numbers.setdefault(scene, len(scene_numbers)) for scene, _ in self.objects])[known]
        admitted = np.ones(len(truths), np.bool_)
        return Scores(self.category, self.dimension, names, matrix[known], truths, admitted, scenes)


def read_scores(path: Path) -> list[Scores]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            dimensions = _read_dimensions(file, path)
    except UnicodeDecodeError:
        raise SlipError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    scene_numbers: dict[str, int] | None = {} if _has_scenes(dimensions, path) else None
    tables = [dimension.table(path, scene_numbers) for dimension in dimensions]
    if not any(len(table.truth) for table in tables):
        raise SlipError(f"{path} has no object with a truth. Fill in the name of each object's true value.")
    return tables


def _has_scenes(dimensions: list[_Dimension], path: Path) -> bool:
    objects = [(scene, own.truths[row][1]) for own in dimensions for (scene, _), row in own.objects.items()]
    without = [line for scene, line in objects if not scene]
    if 0 < len(without) < len(objects):
        mend = "Name it in every row, since errors within a scene go together."
        raise SlipError(f"{path}, line {min(without)}: the scene is empty, though other rows have one. {mend}")
    return not without


@lru_cache(maxsize=1024)
def _as_it_reads(name: str) -> str:
    """The same for names that look alike. Unlike `fold`, it keeps `tile_1_12` and `tile_11_2` apart."""
    visible = INVISIBLE.sub("", unicodedata.normalize("NFKC", name))
    return " ".join(DASHES.sub("-", visible).split())


def _read_dimensions(file: TextIO, path: Path) -> list[_Dimension]:
    dimensions: dict[tuple[str, str], _Dimension] = {}
    categories: dict[str, str] = {}
    for line, (name, category, dimension, value, score, truth, scene) in _records(file, path):
        try:
            if not (name and category and dimension and value):
                raise SlipError(f"the {COLUMNS[(name, category, dimension, value).index('')]} is empty. Fill it in.")
            if (key := (fold(category), fold(dimension))) not in dimensions:
                dimensions[key] = _Dimension(categories.setdefault(key[0], category), dimension)
            dimensions[key].add(line, _as_it_reads(scene).casefold(), _as_it_reads(name), value, _number(score), truth)
        except SlipError as error:
            raise SlipError(f"{path}, line {line}: {error}") from None
    return list(dimensions.values())


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise SlipError(f"the score '{text}' is not a finite number. Write it like 0.93, with a decimal point.")


def _records(file: TextIO, path: Path) -> Iterator[tuple[int, Iterator[str]]]:
    """Each row's line and its cells, in the order of COLUMNS and then the scene."""
    start, first = next(((number, text) for number, text in enumerate(file) if text.strip(" ,;\t\r\n")), (0, ""))
    reader = csv.reader(chain([first], file), delimiter=max(",;\t", key=first.count), skipinitialspace=True)
    try:
        header = [fold(name) for name in next(reader, [])]
        if faulty := [name for name in COLUMNS if header.count(name) != 1]:
            problem = f"the header {'repeats' if faulty[0] in header else 'lacks'} the column '{faulty[0]}'"
            raise SlipError(f"{path}, line {start + 1}: {problem}. The first row must be {','.join(COLUMNS)}.")
        score = header.index("score")
        pick = itemgetter(*map(header.index, COLUMNS), header.index(SCENE) if SCENE in header else -1)
        for cells in reader:
            if not "".join(cells).strip():
                continue
            if len(cells) < len(header) or any(cells[len(header) :]):
                problem = f"{len(cells)} cells under a header of {len(header)}"
                mend = "Fill in every column, and put a name that contains a comma in double quotes."
                raise SlipError(f"{path}, line {start + reader.line_num}: {problem}. {mend}")
            if reader.dialect.delimiter == ";":  # spreadsheets save that where the comma is the decimal mark
                cells[score] = cells[score].replace(",", ".")
            cells.append("")  # the scene, where there is no such column
            yield start + reader.line_num, map(str.strip, pick(cells))
    except csv.Error as error:
        raise SlipError(f"{path}, line {start + reader.line_num}: {error}. Check for an unclosed quote.") from None
