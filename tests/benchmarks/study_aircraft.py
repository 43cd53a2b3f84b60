"""Real aircraft of kinds that training never showed, in three folds. After recipes/aircraft/run.sh:

python -m tests.benchmarks.study_aircraft AIRCRAFT_FOLDER [ARM...]

Only values that a fold's real aircraft have are scored. A pair of values is unseen if none of them has both.
"""

import json
import sys
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import fmean

from slipcli.detector.model import Detector
from slipcli.files import write_json
from slipcli.vocabulary.prompts import parse_prompt
from slipcli.workflows.evaluating import evaluate
from slipcli.workflows.training import train_detector
from slipcli.workflows.tuning import evaluate_teacher, tune_teacher
from tests.benchmarks.arms import STUDIES, compare

# The first kind of each is the only one with some pair of values, such as Four-engine and Propeller.
FOLDS = [
    ["c-130", "c-135", "business-jets", "airliners"],
    ["a-10", "c-17", "fighters-a", "low-wing-light"],
    ["s-3", "e-3", "fighters-b", "high-wing-singles"],
]


def data_of(fold, part):
    return STUDIES / "aircraft" / f"{part}-{fold}.json"


def write_folds(aircraft):
    whole = json.loads((aircraft / "aircraft.json").read_text())
    (images := STUDIES / "aircraft/images").parent.mkdir(parents=True, exist_ok=True)
    if not images.exists():
        images.symlink_to((aircraft / "images").resolve())
    for fold, kinds in enumerate(FOLDS):
        held_out = {own["id"] for own in whole["images"] if own["file_name"].rpartition("_")[0] in kinds}
        for part, is_held_out in ("train", False), ("held-out", True):
            chosen = {
                key: [own for own in whole[key] if (own[number] in held_out) == is_held_out]
                for key, number in (("images", "id"), ("annotations", "image_id"))
            }
            write_json(data_of(fold, part), whole | chosen)


def descriptions(fold, part):
    annotations = json.loads(data_of(fold, part).read_text())["annotations"]
    return {frozenset(own["attributes"].items()) for own in annotations}


def pairs_in(values):
    return set(map(frozenset, combinations(values, 2)))


def score_detector(model, fold):
    """AP50 of the prompts of two or more values that are true of a held-out kind."""
    config, trained = Detector.read_config(model), descriptions(fold, "train")
    taught, seen = frozenset().union(*trained), set().union(*map(pairs_in, trained))
    report = evaluate("compositional", data_of(fold, "held-out"), model=model, scale=config.scale)
    ap50s = {
        frozenset(parse_prompt(figures.prompt, config.dictionary).attributes): figures.ap50
        for row in report.rows
        for figures in row.prompts
    }
    asked = [values for values in ap50s if values <= taught]
    whole = [values & taught for values in descriptions(fold, "held-out")]
    return {
        "whole descriptions": fmean(ap50s[values] for values in whole if values in ap50s),
        "all prompts": fmean(ap50s[values] for values in asked),
        "with an unseen pair": fmean(ap50s[values] for values in asked if pairs_in(values) - seen),
    }


def detector_arm(recipe, changes, folder, fold):
    train_detector(recipe, folder, overrides=[f"sources.0.data={data_of(fold, 'train')}", *changes], force=True)
    return score_detector(folder, fold)


def rendered_alone(folder, fold):
    folder.mkdir(parents=True, exist_ok=True)
    return score_detector("runs/aircraft/parts", fold)


def teacher_arm(folder, fold):
    tune_teacher("aircraft/teacher", folder, overrides=[f"sources.0.data={data_of(fold, 'train')}"], force=True)
    taught = frozenset().union(*descriptions(fold, "train"))
    rows = evaluate_teacher(folder, data_of(fold, "held-out")).rows
    recalls = [[share for value, share in row.recall.items() if (row.dimension, value) in taught] for row in rows]
    return {"balanced accuracy": fmean(fmean(own) for own in recalls if own)}


ARMS = {
    "detector": partial(detector_arm, "aircraft/detector", []),
    "teacher": teacher_arm,
    "rendered-alone": rendered_alone,
    "real-alone": partial(detector_arm, "aircraft/parts", ["schedule.steps=200"]),
}

if __name__ == "__main__":
    write_folds(Path(sys.argv[1]))
    compare("aircraft", {name: ARMS[name] for name in sys.argv[2:] or ARMS}, seeds=len(FOLDS))
