"""Writing COCO that pycocotools loads, and from which packing gives the same shards again."""

import json
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from slipcli.data.dataset import Dataset
from slipcli.data.formats.marks import OWN_KEY, extent, mark_labels, mark_shape
from slipcli.data.formats.provenance import Provenance, scene_fields
from slipcli.files import atomic
from slipcli.structures.objects import DECIMALS
from slipcli.structures.scene import Scene


def write_coco(path: Path, data: Dataset, provenance: Provenance, scenes: Iterable[tuple[str, Scene]]) -> int:
    """Stream scenes with their file names to a file, and return the number of annotations."""
    categories = {name: number for number, name in enumerate(data.categories, start=1)}
    numbers = count(1)
    with atomic(path) as scratch, scratch.open("w") as file, TemporaryFile("w+", dir=scratch.parent) as annotations:
        info = {OWN_KEY: provenance.to_json()}
        file.write('{"images": [')
        for position, (file_name, scene) in enumerate(scenes):
            file.write(_row(_image(scene, file_name), is_first=position == 0))
            for record, number in zip(scene.objects.records(), numbers, strict=False):
                category = categories.setdefault(record["category"], len(categories) + 1)
                ids = {"id": number, "image_id": scene.image_id, "category_id": category}
                annotations.write(_row(ids | _annotation(record), is_first=number == 1))
        file.write('\n], "annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        listed = [{"id": number, "name": name} for name, number in categories.items()]
        file.write(f'\n], "categories": {json.dumps(listed)}, "info": {json.dumps(info)}, "licenses": []}}\n')
    return next(numbers) - 1


def _row(content: dict[str, Any], *, is_first: bool) -> str:
    return ("\n" if is_first else ",\n") + json.dumps(content, allow_nan=False)


def _image(scene: Scene, file_name: str) -> dict[str, Any]:
    own = scene_fields(vars(scene))
    return {"id": scene.image_id, "file_name": file_name, "width": scene.width, "height": scene.height, OWN_KEY: own}


def _annotation(record: dict[str, Any]) -> dict[str, Any]:
    """Every ignore region is a crowd, as that is the one flag that pycocotools respects."""
    left, top, right, bottom = (round(value, DECIMALS) for value in record["box"])
    width, height = round(right - left, DECIMALS), round(bottom - top, DECIMALS)
    annotation = {"bbox": [left, top, width, height], "area": width * height, "iscrowd": int("ignore" in record)}
    annotation |= {key: record[key] for key in ("attributes", "score") if key in record}
    if "corners" in record:
        corners = [value for corner in record["corners"] for value in corner]
        annotation |= {"corners": corners, "segmentation": [corners]}
    mark = mark_labels(record) | mark_shape(record, extent(record))
    own = {key: record[key] for key in ("id", "origins", "ignore", "evidence") if key in record}
    return annotation | {OWN_KEY: {key: value for key, value in mark.items() if key != "score"} | own}
