"""Writing the predictions file: a COCO results list with a prompt in place of the category id."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from slipcli.outputs.records import write_records
from slipcli.structures.boxes import xywh
from slipcli.structures.objects import Objects

DECIMALS = 9  # enough to keep every overlap, and few enough to hide the error of subtracting


def write_predictions(path: Path, images: Iterable[tuple[int | str, Objects]]) -> None:
    """From each image's id and detections, whose categories are their prompts."""
    write_records(path, (record for image_id, objects in images for record in _records(image_id, objects)))


def _records(image_id: int | str, objects: Objects) -> Iterator[dict[str, Any]]:
    boxes, scores, is_oriented = xywh(objects.boxes).round(DECIMALS), objects.scores.tolist(), objects.is_oriented
    for row, box in enumerate(boxes.tolist()):
        record = {"image_id": image_id, "prompt": objects.categories[row], "bbox": box, "score": scores[row]}
        if is_oriented[row]:
            record["corners"] = objects.corners[row].tolist()
        if objects.attributes[row]:
            record |= {"attributes": objects.attributes[row], "attribute_scores": objects.evidence[row]}
        yield record
