"""One file of the cache: the objects of a run of samples, with their embeddings and thumbnails."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from slipcli.data.sample import Sample
from slipcli.errors import SlipError
from slipcli.modeling.model_folder import writing_safetensors
from slipcli.reviewing.pictures import thumbnail
from slipcli.structures.objects import CROWD, TEACHER, Objects
from slipcli.vocabulary.names import fold

Arrays = dict[str, NDArray[Any]]
Embeddings = NDArray[np.float32]

LABEL_SCORE = "score of "  # then a folded dimension: the array of a teacher's scores for the labels that it wrote


class ReadSample(NamedTuple):
    position: int  # in the data
    sample: Sample
    embedded_rows: NDArray[np.intp]
    embeddings: Embeddings
    is_trained_on: bool


class ImageFacts(NamedTuple):
    position: int
    name: str
    fingerprint: str
    unit: str
    is_tile: bool
    is_trained_on: bool


@dataclass
class Part:
    images: list[ImageFacts]
    descriptions: list[dict[str, Any]]  # each distinct category, attributes and origins, as they are in the data
    arrays: Arrays  # one row for each object; `image` and `description` are positions in the two lists

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safe_open(path, "np") as file:
                facts = json.loads(file.metadata()["facts"])
                arrays = {name: file.get_tensor(name) for name in file.keys() if name != "thumbnails"}  # noqa: SIM118
        except (SafetensorError, KeyError, TypeError, ValueError):
            raise SlipError(f"{path} is damaged. Delete it, and slip makes it again.") from None
        return cls([ImageFacts(*image) for image in facts["images"]], facts["descriptions"], arrays)

    def write(self, path: Path, thumbnails: bytes) -> None:
        facts = json.dumps({"images": self.images, "descriptions": self.descriptions})
        with writing_safetensors(path) as scratch:
            save_file(self.arrays | {"thumbnails": np.frombuffer(thumbnails, np.uint8)}, scratch, {"facts": facts})


def read_thumbnail(path: Path, start: int, end: int) -> bytes:
    with safe_open(path, "np") as file:
        return bytes(file.get_slice("thumbnails")[start:end])


def write_part(path: Path, samples: Iterable[ReadSample], width: int) -> None:
    """`width` is that of the embeddings."""
    images, shown, pictures, rows, embeddings = [], [], [], [], [np.zeros((0, width), np.float32)]
    for read in samples:
        scene, objects = read.sample.scene, read.sample.scene.objects
        is_tile = scene.offset is not None
        images.append(ImageFacts(read.position, scene.name, scene.fingerprint, scene.unit, is_tile, read.is_trained_on))
        own = np.flatnonzero(~objects.is_cut & (objects.flags != CROWD))
        if not len(own):
            continue
        pixels, vectors = read.sample.image(), np.zeros((len(objects), width), np.float32)
        vectors[read.embedded_rows] = read.embeddings
        pictures += [thumbnail(pixels, outline) for outline in objects.outlines[own]]
        rows += [(len(images) - 1, row) for row in own]
        shown.append(objects[own].moved(*scene.offset or (0, 0)))
        embeddings.append(vectors[own])
    objects = Objects.concatenate(shown)
    descriptions, codes = _descriptions(objects)
    ends = np.cumsum([0, *(len(picture.jpeg) for picture in pictures)])
    image, row = np.array(rows, np.int64).reshape(-1, 2).T.copy()
    arrays: Arrays = {
        "image": image,
        "row": row,
        "description": codes,
        "id": objects.ids,
        "box": objects.boxes,
        "corners": objects.corners,
        "score": objects.scores,
        "is_whole": objects.is_whole,
        "embedding": np.concatenate(embeddings),
        "outline": np.array([picture.outline for picture in pictures], np.float32).reshape(-1, 4, 2),
        "thumbnail": np.column_stack([ends[:-1], ends[1:]]),
    }
    thumbnails = b"".join(picture.jpeg for picture in pictures)
    Part(images, descriptions, arrays | _label_scores(objects)).write(path, thumbnails)


def _descriptions(objects: Objects) -> tuple[list[dict[str, Any]], NDArray[np.int64]]:
    numbers: dict[str, int] = {}
    rows = zip(objects.categories, objects.attributes, objects.origins, strict=True)
    codes = [numbers.setdefault(json.dumps(row), len(numbers)) for row in rows]
    keys = ("category", "attributes", "origins")
    return [dict(zip(keys, json.loads(text), strict=True)) for text in numbers], np.array(codes, np.int64)


def _label_scores(objects: Objects) -> Arrays:
    arrays: Arrays = {}
    for row, (labels, evidence) in enumerate(zip(objects.attributes, objects.evidence, strict=True)):
        scores = evidence.get("scores", {}) if isinstance(evidence, dict) else {}
        for dimension, value in labels.items():
            if objects.origins[row].get(dimension) == TEACHER and value in scores.get(dimension, {}):
                name = LABEL_SCORE + fold(dimension)
                if name not in arrays:
                    arrays[name] = np.full(len(objects), np.nan)
                arrays[name][row] = scores[dimension][value]
    return arrays
