"""The predictions file: a COCO results list in which a prompt may stand in place of the category id."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from slipcli.data.dataset import Dataset
from slipcli.data.formats.coco_annotation import as_four_corners
from slipcli.errors import SlipError, located
from slipcli.files import read_json
from slipcli.scoring.category_ids import category_names
from slipcli.scoring.image_names import ImageFinder
from slipcli.structures.detections import Detections
from slipcli.structures.scene import Scene, id_key
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt, parse_prompt

_EXAMPLE = '{"image_id": 1, "prompt": "Plane + Jet", "bbox": [x, y, width, height], "score": 0.9}'


def read_predictions(
    path: Path,
    scenes: Sequence[Scene],
    wholes: Sequence[Scene],
    prompts: Sequence[Prompt],
    dictionary: Dictionary,
    data: Dataset,
) -> tuple[Detections, Counter[Prompt]]:
    """The detections for `prompts`, and a count of those for other prompts. Images count through `scenes`, then
    through `wholes`, which are the images that `scenes` were cut from if a detection may name one of those.
    `data` says what a `category_id` stands for."""
    records, names = _records(path, data)
    find_image = cache(ImageFinder(scenes, wholes).find)
    parse = cache(lambda text: parse_prompt(text, dictionary))
    positions = {prompt: position for position, prompt in enumerate(prompts)}
    corners: dict[int, list[float]] = {}
    rows, others = list[tuple[float, ...]](), Counter[Prompt]()
    for number, record in enumerate(records, start=1):
        try:
            _check(record)
            image, outline = find_image(record.get("image_id"), record.get("file_name")), _corners(record)
            prompt = parse(_text(record) or names[id_key(record["category_id"])])
        except SlipError as error:
            raise SlipError(f"{path}, record {number}: {error}") from None
        if prompt in positions:
            if outline:
                corners[len(rows)] = outline
            rows.append((*record["bbox"], record["score"], positions[prompt], image))
        else:
            others[prompt] += 1
    table = np.array(rows, np.float64).reshape(-1, 7)
    table[:, 2:4] += table[:, :2]
    found = Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int64), table[:, 6].astype(np.int64))
    found.corners[list(corners)] = np.reshape(list(corners.values()), (-1, 4, 2))
    return found, others


def _records(path: Path, data: Dataset) -> tuple[list[Any], dict[str, str]]:
    """With the category of each id that a record has to be read by. A whole COCO file has its own."""
    content = read_json(path)
    records = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(records, list):
        raise SlipError(f"{path} is not a predictions file. It must be a JSON list of records such as {_EXAMPLE}.")
    numbered = (record for record in records if isinstance(record, dict) and not _text(record))
    used = {id_key(record["category_id"]) for record in numbered if "category_id" in record}
    with located(path):
        return records, category_names(used, content.get("categories") if isinstance(content, dict) else None, data)


def _text(record: dict[str, Any]) -> str | None:
    text = record.get("prompt", record.get("category_name"))
    return text if isinstance(text, str) else None


def _corners(record: dict[str, Any]) -> list[float] | None:
    """Ultralytics calls them `poly`."""
    given = record.get("corners", record.get("poly"))
    try:
        return None if given is None else as_four_corners(given)
    except ValueError:
        raise SlipError(f"its 'corners' are {given!r:.80}. Give four x, y points.") from None


def _check(record: Any) -> None:
    if not isinstance(record, dict):
        raise SlipError(f"it is not an object. Write it as {_EXAMPLE}.")
    if not _text(record) and "category_id" not in record:
        raise SlipError(f"it needs a 'category_id', or a 'prompt' as text, as in {_EXAMPLE}.")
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
