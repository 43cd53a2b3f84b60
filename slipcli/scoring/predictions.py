"""The predictions file: a COCO results list with a prompt in place of the category id."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from slipcli.errors import SlipError
from slipcli.files import atomic, read_json
from slipcli.outputs.records import write_records
from slipcli.scoring.image_names import ImageFinder
from slipcli.structures.boxes import xywh
from slipcli.structures.detections import Detections
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt, parse_prompt

_EXAMPLE = '{"image_id": 1, "prompt": "Plane + Jet", "bbox": [x, y, width, height], "score": 0.9}'


def read_predictions(
    path: Path, scenes: Sequence[Scene], wholes: Sequence[Scene], prompts: Sequence[Prompt], dictionary: Dictionary
) -> tuple[Detections, Counter[Prompt]]:
    """The detections for `prompts`, and a count of those for other prompts. Images count through `scenes`, then
    through `wholes`, which are the images that `scenes` were cut from if a detection may name one of those."""
    records = read_json(path)
    if not isinstance(records, list):
        raise SlipError(f"{path} is not a predictions file. It must be a JSON list of records such as {_EXAMPLE}.")
    find_image = cache(ImageFinder(scenes, wholes).find)
    parse = cache(lambda text: parse_prompt(text, dictionary))
    positions = {prompt: position for position, prompt in enumerate(prompts)}
    rows, others = [], Counter[Prompt]()
    for number, record in enumerate(records, start=1):
        try:
            _check(record)
            image, prompt = find_image(record.get("image_id"), record.get("file_name")), parse(record["prompt"])
        except SlipError as error:
            raise SlipError(f"{path}, record {number}: {error}") from None
        if prompt in positions:
            rows.append((*record["bbox"], record["score"], positions[prompt], image))
        else:
            others[prompt] += 1
    table = np.array(rows, np.float64).reshape(-1, 7)
    table[:, 2:4] += table[:, :2]
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int64), table[:, 6].astype(np.int64)), others


def write_predictions(path: Path, found: Detections, scenes: Sequence[Scene], prompts: Sequence[Prompt]) -> None:
    texts = list(map(str, prompts))
    rows = zip(found.images, found.prompts, xywh(found.boxes), found.scores, strict=True)
    records = (
        {"image_id": scenes[image].image_id, "prompt": texts[prompt], "bbox": box.tolist(), "score": score}
        for image, prompt, box, score in rows
    )
    with atomic(path) as scratch:
        write_records(scratch, records)


def _check(record: Any) -> None:
    if not isinstance(record, dict):
        raise SlipError(f"it is not an object. Write it as {_EXAMPLE}.")
    if not isinstance(record.get("prompt"), str):
        instead = " in place of 'category_id'" if "category_id" in record else ""
        raise SlipError(f"it needs a 'prompt' as text{instead}, as in {_EXAMPLE}.")
    image_id, file_name = record.get("image_id"), record.get("file_name")
    if not isinstance(image_id, int | float | str | None) or not isinstance(file_name, str | None):
        raise SlipError("'image_id' must be one number or text, and 'file_name' must be text.")
    box = record.get("bbox")
    if not (isinstance(box, list) and len(box) == 4 and all(map(_is_number, box)) and min(box[2:]) >= 0):
        raise SlipError(f"its 'bbox' is {box!r:.80}. Give four numbers: x, y, and a width and height of 0 or more.")
    if not _is_number(record.get("score")):
        raise SlipError(f"its 'score' is {record.get('score')!r:.80}. Give a finite number.")


def _is_number(value: Any) -> bool:
    return math.isfinite(value) if type(value) is float else type(value) is int and abs(value) < 2**63
