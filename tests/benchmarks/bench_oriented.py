"""Oriented against upright boxes, on rendered scenes: python -m tests.benchmarks.bench_oriented

The networks are those of `hrsc/detector` with random weights, so every one of the 1,000 proposals is pooled.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from slipcli.detector.train.batches import SceneBatches
from slipcli.detector.train.building import first_detector
from slipcli.detector.train.objective import DetectorObjective
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.inference.answering import PromptEmbeddings, answer
from slipcli.inference.sliding_window import TILE, SlidingWindow
from slipcli.modeling.ranks import Ranks
from slipcli.raster.array import ArrayRaster
from slipcli.structures.boxes import envelope
from slipcli.structures.nms import nms
from slipcli.synthetic.scenes import render_scene, write_scenes
from slipcli.training.feed import Feed
from slipcli.training.sources import open_sources
from slipcli.training.stepper import Stepper
from tests.structures.rectangles import rectangles
from tests.tiny import SMALL_CLIP

RANKS = Ranks(0, 1, torch.device("cpu"))


def race(*jobs, rounds):
    """Each job's median time. They take turns, so that a busy spell slows all alike."""
    times = np.zeros((rounds + 1, len(jobs)))
    for turn in range(rounds + 1):
        for number, job in enumerate(jobs):
            started = time.perf_counter()
            job(turn)
            times[turn, number] = time.perf_counter() - started
    return np.median(times[1:], axis=0)


def step_and_tile(data, oriented):
    changes = {"sources": [{"data": data}], "clip": {"custom": SMALL_CLIP, "weights": "none"}, "images": {"scale": 1}}
    recipe = DetectorRecipe.from_recipe(
        {"extends": "hrsc/detector"} | changes, ["model.weights=none", f"model.oriented={oriented}"]
    )
    sources = open_sources(recipe.sources)
    detector, survey = first_detector(recipe, sources)
    detector.backbone.freeze(recipe.model.frozen)
    batches = SceneBatches(recipe, sources, detector.dictionary, survey)
    stepper = Stepper(
        DetectorObjective(detector, recipe, batches.short_prompts), recipe.schedule, recipe.runtime, RANKS
    )
    feed, raster = Feed(batches, RANKS, 1, 8, 0), ArrayRaster(np.array(render_scene(np.random.default_rng(0), TILE)[0]))
    window, prompts = SlidingWindow(detector, poses=1), PromptEmbeddings(detector, ["Ship"])
    detector.min_objectness = 0

    def tile(_):
        detector.eval()
        answer(window.scan(raster, 1), prompts, min_score=0)

    return lambda step: stepper.step(feed[step], 1e-5), tile


def crowd(objects):
    """5,000 boxes, each near one of so many boats."""
    random = np.random.default_rng(0)
    own = random.integers(objects, size=5000)
    centres = random.uniform(0, TILE, (objects, 2))[own] + random.normal(0, 2, (5000, 2))
    lengths = random.uniform(30, 90, objects)[own] * random.uniform(0.9, 1.1, (2, 5000))
    corners = rectangles(
        centres, lengths[0], lengths[1] / 4, random.uniform(0, 180, objects)[own] + random.normal(0, 4, 5000)
    )
    logits = random.normal(size=(5000, 1)).astype(np.float32)
    return lambda _: nms(envelope(corners), logits, -10, 5000, corners)


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_scenes(data := Path(folder) / "scenes.json", 16, seed=0, with_corners=True)
        jobs = zip(step_and_tile(data, True), step_and_tile(data, False), strict=True)
        for name, pair in zip(("a training step", "a tile"), jobs, strict=True):
            oriented, upright = race(*pair, rounds=7)
            print(
                f"{name}, oriented / upright: {oriented:.3f} / {upright:.3f} s = {oriented / upright:.2f} (target 1.15)"
            )
    for objects in (100, 400, 5000):
        print(
            f"NMS of 5,000 boxes on {objects:,} objects: {1000 * race(crowd(objects), rounds=7)[0]:.0f} ms (target 50)"
        )


if __name__ == "__main__":
    main()
