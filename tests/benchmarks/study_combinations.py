"""Combinations that training never showed, on rendered scenes from which three pairs of values are held out.

python -m tests.benchmarks.study_combinations [ARM...] [--seeds 3]

Each arm is the demo's detector with one change. `plain-head` has no text: each value gets a fixed random direction,
so that the last layer is an ordinary classifier for each dimension.
"""

import argparse
import zlib
from contextlib import ExitStack
from functools import partial
from statistics import fmean
from unittest.mock import patch

import torch
from torch.nn.functional import normalize

from slipcli.detector import model
from slipcli.detector.train import objective
from slipcli.modeling.model_folder import is_finished
from slipcli.synthetic.scenes import write_scenes
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import parse_prompt
from slipcli.workflows.evaluating import evaluate
from slipcli.workflows.training import train_detector
from slipcli.workflows.tuning import tune_teacher
from tests.benchmarks.arms import STUDIES, compare

FOLDER = STUDIES / "combinations"
TRAINING = [f"sources=[{{data: {FOLDER / 'train.json'}}}]", "schedule.max_minutes=null"]
DICTIONARY = load_dictionary()
PAIRS = ["Four-engine + Propeller", "Swept delta wing + Military Aircraft", "Transport Aircraft + Rear fuselage"]
HELD_OUT = [parse_prompt(f"Plane + {pair}", DICTIONARY) for pair in PAIRS]


def is_unseen(prompt):
    return any(map(prompt.implies, HELD_OUT))


def random_directions(tower, texts):
    def direction(part):
        return torch.randn(tower.output_dim, generator=torch.Generator().manual_seed(zlib.crc32(str(part).encode())))

    prompts = [parse_prompt(text, DICTIONARY).parts() for text in texts]
    sums = [sum(map(direction, parts[1:] or parts)) for parts in prompts]
    return normalize(torch.stack(sums)) if sums else torch.zeros(0, tower.output_dim)


def arm(changes, folder, seed, *, with_text=True):
    changes = [*TRAINING, f"teacher={FOLDER / 'teacher'}", f"seed={seed}", *changes]
    with ExitStack() as patches:
        for module in () if with_text else (model, objective):
            patches.enter_context(patch.object(module, "encode_texts", random_directions))
        train_detector("demo/detector", folder, overrides=changes, force=True)
    detector = model.Detector.load(folder)
    figures = scored(detector)
    if with_text:
        detector.scoring = "joined"
        figures |= {f"{name} by joined text": figure for name, figure in scored(detector).items()}
    return figures


def scored(detector):
    rows = evaluate("compositional", FOLDER / "val.json", model=detector, scale=1).rows
    prompts = [figures for row in rows if row.category == "Plane" for figures in row.prompts]
    held_out, others = (
        fmean(own.ap for own in prompts if is_unseen(parse_prompt(own.prompt, DICTIONARY)) == wanted)
        for wanted in (True, False)
    )
    return {"AP with a held-out pair": held_out, "AP of the others": others, "share": held_out / others}


ARMS = {
    "default": partial(arm, []),
    "no-smoothing": partial(arm, ["loss.smoothing=0"]),
    "no-part-heads": partial(arm, ["model.part_heads=0"]),
    "plain-head": partial(arm, [], with_text=False),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("arms", nargs="*", default=list(ARMS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if not is_finished(FOLDER / "teacher"):
        write_scenes(FOLDER / "train.json", 1000, seed=0, allowed=lambda prompt: not is_unseen(prompt))
        write_scenes(FOLDER / "val.json", 150, seed=1)
        tune_teacher("demo/teacher", FOLDER / "teacher", overrides=TRAINING, force=True)
    compare("combinations", {name: ARMS[name] for name in options.arms}, seeds=options.seeds)
