"""COCO AP, read from the precision array: the scorers' own summaries stop at 100 detections."""

import io
from contextlib import redirect_stdout
from typing import Any, Literal

import numpy as np

from slipcli.scoring.benchmark import GroundTruth
from slipcli.structures.boxes import xywh
from slipcli.structures.detections import MAX_DETECTIONS, Detections
from slipcli.structures.objects import Floats

Scorer = Literal["hotcoco", "pycocotools"]

IOU_THRESHOLDS, RECALL_STEPS = 10, 101


def coco_precision(targets: GroundTruth, found: Detections, prompts: int, scorer: Scorer) -> Floats:
    """(IoU thresholds, recall steps, prompts). Every prompt needs an object, and ignore regions count as crowds."""
    if not len(found):
        return np.zeros((IOU_THRESHOLDS, RECALL_STEPS, prompts))
    images = [{"id": number, "width": 1, "height": 1} for number in np.union1d(targets.images, found.images).tolist()]
    categories = [{"id": number, "name": str(number)} for number in range(prompts)]
    results = np.column_stack([found.images, xywh(found.boxes), found.scores, found.prompts])
    with redirect_stdout(io.StringIO()):
        evaluation = (_hotcoco if scorer == "hotcoco" else _pycocotools)(images, categories, targets, results)
        evaluation.params.maxDets = [MAX_DETECTIONS]
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, np.inf]], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
    return np.asarray(evaluation.eval["precision"], np.float64)[..., 0, 0]


def _hotcoco(
    images: list[dict[str, Any]], categories: list[dict[str, Any]], targets: GroundTruth, results: Floats
) -> Any:
    from hotcoco import COCO, COCOeval

    boxes = xywh(targets.boxes)
    truth = COCO.from_arrays(images, categories, targets.images, targets.prompts, boxes, iscrowd=targets.ignore)
    return COCOeval(truth, truth.load_res(results), "bbox")


def _pycocotools(
    images: list[dict[str, Any]], categories: list[dict[str, Any]], targets: GroundTruth, results: Floats
) -> Any:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    columns = (targets.images, targets.prompts, xywh(targets.boxes), targets.ignore)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    # Ids start at 1, because pycocotools reads a match with id 0 as a miss.
    annotations = [
        {"id": number, "image_id": image, "category_id": prompt, "bbox": box, "area": box[2] * box[3], "iscrowd": crowd}
        for number, (image, prompt, box, crowd) in enumerate(rows, start=1)
    ]
    truth = COCO()
    truth.dataset = {"info": {}, "images": images, "categories": categories, "annotations": annotations}
    truth.createIndex()
    return COCOeval(truth, truth.loadRes(results), "bbox")
