"""Small truths and predictions, and the attribute protocol written out naively on stock pycocotools."""

import contextlib
import io
import json

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

JET, PROPELLER = {"Propulsion type": "Jet"}, {"Propulsion type": "Propeller"}
VALUES = {
    "Usage": ["Civilian Aircraft", "Military Aircraft"],
    "Number of engines": ["Twin-engine", "Four-engine"],
    "Propulsion type": ["Jet", "Propeller"],
}


def box(place, size=20):
    return [30 * (place % 30), 30 * (place // 30), size, size]


def thing(bbox, attributes=None, image=1, category=1, **more):
    return {"image_id": image, "category_id": category, "bbox": bbox, "attributes": attributes or {}, **more}


def guess(bbox, prompt, score=0.9, image=1):
    return {"image_id": image, "prompt": prompt, "bbox": bbox, "score": score}


def write_case(folder, things, guesses, images=(1,), categories=("Plane", "Ship")):
    """The arguments that score these guesses against these things."""
    truth = {
        "images": [{"id": image, "file_name": f"scene{image}.png", "width": 1000, "height": 1000} for image in images],
        "categories": [{"id": number, "name": name} for number, name in enumerate(categories, start=1)],
        "annotations": [{"id": number} | record for number, record in enumerate(things, start=1)],
    }
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "predictions.json").write_text(json.dumps(guesses))
    return ["--data", folder / "truth.json", "--predictions", folder / "predictions.json"]


def random_case(seed, per_image, labelled):
    """Crowded planes and ships in images 3, 1 and 2, with noisy guesses of every size whose scores often tie."""
    random = np.random.default_rng(seed)
    things, guesses = [], []
    for image in (3, 1, 2):
        for _ in range(per_image):
            bbox = [*random.integers(0, 300, 2).tolist(), *random.integers(15, 40, 2).tolist()]
            values = {dimension: str(random.choice(choices)) for dimension, choices in VALUES.items()}
            known = {dimension: value for dimension, value in values.items() if random.random() < labelled}
            is_ship, is_crowd = random.random() < 0.1, int(random.random() < 0.05)
            things.append(thing(bbox, {} if is_ship else known, image, 1 + is_ship, iscrowd=is_crowd))
            for _ in range(12):
                said = [v if random.random() < 0.8 else str(random.choice(VALUES[d])) for d, v in values.items()]
                prompt = " + ".join(["Plane", *(value for value in said if random.random() < 0.5)])
                moved = (bbox + random.normal(0, 2, 4)).round(1).tolist()
                guesses.append(guess(moved, prompt, round(random.random(), 2), image))
    return things, guesses


def naive_precision(things, guesses, wanted, unknown):
    """pycocotools' (IoU, recall) precision for the planes with the `wanted` attributes."""
    annotations = []
    for record in things:
        labels = record["attributes"]
        if record["category_id"] == 1 and all(labels.get(key, value) == value for key, value in wanted.items()):
            is_known = wanted.keys() <= labels.keys()
            if is_known or record["iscrowd"] or unknown == "ignore":
                crowd = int(record["iscrowd"] or not is_known)
                annotations.append(record | {"id": len(annotations) + 1, "area": 1, "iscrowd": crowd})
    prompt = " + ".join(["Plane", *wanted.values()])
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        images = [{"id": image} for image in (1, 2, 3)]
        truth.dataset = {"info": {}, "images": images, "categories": [{"id": 1}], "annotations": annotations}
        truth.createIndex()
        results = truth.loadRes([record | {"category_id": 1} for record in guesses if record["prompt"] == prompt])
        evaluation = COCOeval(truth, results, "bbox")
        evaluation.params.maxDets, evaluation.params.areaRng = [3000], [[0, 1e10]]
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation.eval["precision"][:, :, 0, 0, 0]
