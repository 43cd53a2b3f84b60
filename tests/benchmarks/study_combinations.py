"""Scoring a prompt by its joined text against scoring it by its weakest part.

python -m tests.benchmarks.study_combinations [DETECTOR DATA]

Without arguments, the demo's recipes train on rendered scenes from which some pairs of values are held out.
"""

import sys
from statistics import fmean

from slipcli.detector.model import Detector
from slipcli.modeling.model_folder import is_finished
from slipcli.synthetic.scenes import write_scenes
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import parse_prompt
from slipcli.workflows.evaluating import evaluate
from slipcli.workflows.training import train_detector
from slipcli.workflows.tuning import tune_teacher
from tests.benchmarks.arms import STUDIES

FOLDER = STUDIES / "combinations"
HELD_OUT = [
    parse_prompt(text, load_dictionary())
    for text in (
        "Plane + Four-engine + Propeller",
        "Plane + Swept delta wing + Military Aircraft",
        "Plane + Transport Aircraft + Rear fuselage",
    )
]


def is_unseen(prompt):
    return any(map(prompt.implies, HELD_OUT))


def train_without_the_pairs(folder):
    write_scenes(folder / "train.json", 1000, seed=0, allowed=lambda prompt: not is_unseen(prompt))
    write_scenes(folder / "val.json", 150, seed=1)
    changes = [f"sources=[{{data: {folder / 'train.json'}}}]", "schedule.max_minutes=null"]
    teacher = tune_teacher("demo/teacher", folder / "teacher", overrides=changes, force=True).folder
    train_detector("demo/detector", folder / "detector", overrides=[*changes, f"teacher={teacher}"], force=True)


def compare(model, data, *, held_out):
    detector = Detector.load(model)
    for detector.scoring in ("joined", "weakest"):
        groups = {}
        for row in evaluate("compositional", data, model=detector, poses=1).rows:
            for figures in row.prompts if row.category == "Plane" else ():
                unseen = held_out and is_unseen(parse_prompt(figures.prompt, detector.dictionary))
                groups.setdefault("with a held-out pair" if unseen else "others", []).append(figures)
        for name, own in sorted(groups.items()):
            ap, ap50 = fmean(figures.ap for figures in own), fmean(figures.ap50 for figures in own)
            print(f"{detector.scoring}, {len(own)} plane prompts ({name}): AP {ap:.3f}, AP50 {ap50:.3f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        compare(*sys.argv[1:], held_out=False)
    else:
        if not is_finished(FOLDER / "detector"):
            train_without_the_pairs(FOLDER)
        compare(FOLDER / "detector", FOLDER / "val.json", held_out=True)
