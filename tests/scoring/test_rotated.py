"""Rotated IoU: COCO's AP against pycocotools on Shapely's overlaps, and DOTA's Task 1 on cases worked out on paper."""

import json
from zipfile import ZipFile

import numpy as np
import pytest
import shapely
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import slipcli
from slipcli.structures.boxes import envelope, xywh
from tests.structures.rectangles import rectangles


def shape(corners):
    return {"bbox": xywh(envelope(corners[None]))[0].tolist(), "corners": corners.round(3).tolist()}


def score(folder, truth, found, **options):
    images = [{"id": number, "file_name": f"P{number}.png", "width": 900, "height": 900} for number in (1, 2, 3)]
    annotations = [
        {"id": number, "image_id": 1, "category_id": 1, "iscrowd": 0} | own for number, own in enumerate(truth, 1)
    ]
    content = {"info": {}, "images": images, "annotations": annotations, "categories": [{"id": 1, "name": "Ship"}]}
    flat = [own | {"corners": np.ravel(own["corners"]).tolist()} for own in annotations]
    (folder / "truth.json").write_text(json.dumps(content | {"annotations": flat}))
    (folder / "found.json").write_text(json.dumps([{"image_id": 1, "prompt": "Ship"} | own for own in found]))
    return slipcli.evaluate("detection", folder / "truth.json", predictions=folder / "found.json", **options), content


class ShapelyEval(COCOeval):
    def computeIoU(self, image, category):
        def iou(found, truth):
            a, b = shapely.Polygon(found["corners"]), shapely.Polygon(truth["corners"])
            return (a & b).area / (a if truth["iscrowd"] else a | b).area

        found = sorted(self._dts[image, category], key=lambda own: -own["score"])
        return np.array([[iou(one, truth) for truth in self._gts[image, category]] for one in found])


@pytest.mark.parametrize("seed", range(3))
def test_rotated_ap_equals_pycocotools(tmp_path, seed):
    random, places = np.random.default_rng(seed), np.arange(24)
    centres, degrees = np.column_stack([100 + 9 * places, 400 - 9 * places]), random.normal(45, 3, 24)
    ships = rectangles(centres, [80] * 24, [12] * 24, degrees)
    truth = [shape(own) | {"image_id": 1 + n % 2, "iscrowd": int(n < 3), "area": 1} for n, own in enumerate(ships)]
    picks = random.integers(24, size=60)
    sizes = random.normal([[80], [12]], [[4], [0.6]], (2, 60))
    guesses = rectangles(
        centres[picks] + random.normal(0, 1, (60, 2)), *sizes, degrees[picks] + random.normal(0, 2, 60)
    )
    images = np.where(random.random(60) < 0.8, 1 + picks % 2, random.integers(1, 4, 60)).tolist()
    found = [shape(own) | {"image_id": n, "score": random.random()} for own, n in zip(guesses, images, strict=True)]
    report, content = score(tmp_path, truth, found)

    oracle = COCO()
    oracle.dataset = content
    oracle.createIndex()
    evaluation = ShapelyEval(oracle, oracle.loadRes([own | {"category_id": 1} for own in found]), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][:, :, 0, 0, -1]
    assert report.iou == "rotated"
    assert 0 < report.mean.ap75 < report.mean.ap50 < 1
    assert list(vars(report.mean).values()) == pytest.approx(
        [own.mean() for own in (precision, precision[0], precision[5])]
    )


def ship(along=0, degrees=45, at=200, **fields):
    """90 by 10, moved `along` its own axis, which leaves an IoU of (90 - along) / (90 + along)."""
    return shape(rectangles([at + along / 2**0.5] * 2, [90], [10], degrees)[0]) | fields


@pytest.mark.parametrize(
    ("truth", "found", "ap"),
    [
        ([ship()], [ship(29, score=0.9)], 1),  # 61 / 119
        ([ship()], [ship(31, score=0.9)], 0),  # 59 / 121
        ([ship()], [ship(degrees=135, score=0.9)], 0),  # the same upright box, crosswise
        ([ship()], [ship(degrees=135, score=0.9), ship(score=0.8)], 1 / 2),
        # Right, a second copy, right: precision 1 up to a recall of 0.5, which is six steps, and then 2/3.
        ([ship(), ship(at=500)], [ship(score=0.9), ship(5, score=0.8), ship(at=500, score=0.7)], (6 + 5 * 2 / 3) / 11),
        ([ship(), ship(at=500, difficult=1)], [ship(at=500, score=0.9), ship(score=0.8)], 1),
    ],
)
def test_task_1(tmp_path, truth, found, ap):
    assert score(tmp_path, truth, found, rule="dota")[0].mean.ap == pytest.approx(ap)


def test_upright_scoring_can_be_asked_for(tmp_path):
    assert score(tmp_path, [ship()], [ship(degrees=135, score=0.9)], iou="upright")[0].mean.ap == pytest.approx(1)


def test_a_task_1_submission_has_corners(tmp_path):
    score(tmp_path, [ship()], [ship(score=0.9)], submission=tmp_path / "task1.zip")
    name, confidence, *numbers = ZipFile(tmp_path / "task1.zip").read("Task1_ship.txt").decode().split()
    assert (name, float(confidence)) == ("P1", 0.9)
    assert list(map(float, numbers)) == pytest.approx(np.ravel(ship()["corners"]), abs=0.01)


def test_the_devkits_truth_reaches_past_the_edge(tmp_path):
    overhanging = {"bbox": [0, 100, 40, 50], "corners": [[-60, 100], [40, 100], [40, 150], [-60, 150]]}
    found = [{"bbox": [0, 100, 40, 50], "score": 0.9}]
    assert score(tmp_path, [overhanging, ship(difficult=1)], found, rule="dota")[0].mean.ap == 0
