"""Training speed and memory against the yardstick. Each case runs in a process of its own, for its peak memory."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import numpy as np
import torch

from slipcli.detector.train.batches import SceneBatches
from slipcli.detector.train.objective import DetectorObjective
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.modeling.devices import choose_device
from slipcli.modeling.ranks import Ranks
from slipcli.released.models import blank_detector, blank_teacher
from slipcli.sacl import text
from slipcli.synthetic.scenes import render_scene
from slipcli.teacher import objective as teacher_objective
from slipcli.teacher.batches import CropBatches
from slipcli.teacher.recipe import TeacherRecipe
from slipcli.training import stepper as stepping
from slipcli.training.feed import Feed
from slipcli.training.sources import open_sources
from slipcli.training.stepper import Stepper
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.workflows.packing import pack
from tests.benchmarks.yardstick import yardstick_like

RANKS = Ranks(0, 1, choose_device())
STEPS = 3  # timed, after one to warm up


def pack_planes(folder, count):
    """One 1024 px tile of planes with six random attributes each: the worst case for sharing prompts."""
    random, dimensions = Random(count), load_dictionary().categories["Plane"]
    render_scene(np.random.default_rng(0), 1024)[0].save(folder / "tile.jpg", quality=90)
    annotations = []
    for number in range(count):
        width, height = random.uniform(20, 120), random.uniform(20, 120)
        box = [random.uniform(0, 1024 - width), random.uniform(0, 1024 - height), width, height]
        attributes = {dimension: random.choice(values) for dimension, values in dimensions.items()}
        annotations.append({"id": number, "image_id": 1, "category_id": 0, "bbox": box, "attributes": attributes})
    categories = [{"id": number, "name": name} for number, name in enumerate(["Plane", "Ship", "Vehicle"])]
    images = [{"id": 1, "file_name": "tile.jpg", "width": 1024, "height": 1024}]
    (folder / "planes.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    pack(folder / "planes.json", folder / "shards")
    return {"sources": [{"data": folder / "shards"}], "schedule": {"steps": 1, "learning_rate": 1e-5}}


def median_seconds(step, count=STEPS):
    seconds = []
    for number in range(count + 1):
        started = time.perf_counter()
        step(number)
        if RANKS.device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:])


def scene_feed(settings):
    recipe = DetectorRecipe(teacher="unused", **settings)
    return recipe, Feed(SceneBatches(recipe, open_sources(recipe.sources), load_dictionary()), RANKS, 1, 1, 0)


def random_detector():
    detector = blank_detector("convnext_tiny")
    detector.text = detector.config.text.build(512, quick_gelu=True).requires_grad_(False)
    detector.load_foreign_weights(detector.state_dict())
    return detector.to(RANKS.device)


def slip_step(settings):
    recipe, feed = scene_feed(settings)
    detector, started = random_detector(), time.perf_counter()
    objective = DetectorObjective(detector, recipe, feed.batches.short_prompts)
    warm_up = time.perf_counter() - started
    stepper = Stepper(objective, recipe.schedule, recipe.runtime, RANKS)
    return {"seconds": median_seconds(lambda step: stepper.step(feed[step], 1e-5)), "warm_up": warm_up}


def yardstick_step(settings, stock=False):
    """With the kernels, the allocator's setting and the layout that slip trains with, unless it is `stock`."""
    (batch,) = scene_feed(settings)[1][0]
    model = yardstick_like(blank_detector("convnext_tiny")).to(RANKS.device).train()
    model.to(memory_format=torch.contiguous_format if stock else torch.channels_last)
    if not stock and RANKS.device.type == "cpu":
        stepping.use_cpu_kernels(model)
        stepping.keep_freed_memory()
    optimiser = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    images, boxes = [batch.images[0].permute(2, 0, 1).to(RANKS.device) / 255], batch.targets[0].boxes.to(RANKS.device)

    def step(_):
        optimiser.zero_grad()
        with torch.autocast(RANKS.device.type, torch.bfloat16, enabled=settings["runtime"]["precision"] == "bf16"):
            losses = model(images, [{"boxes": boxes, "labels": torch.ones_like(boxes[:, 0]).long()}])
        sum(losses.values()).backward()
        optimiser.step()

    return {"seconds": median_seconds(step)}


def loader(settings):
    torch.set_num_threads(1)
    _, feed = scene_feed(settings | {"augment": {"jitter": 0.2}})
    return {"seconds": median_seconds(feed.__getitem__, 60)}


def teacher_step(settings, plain=False):
    """The paper's batch: 16 crops, each with one view and up to 15 negatives. Both ways have slip's kernels."""
    recipe = TeacherRecipe(prompts={"atomic": False}, **settings)
    feed = Feed(CropBatches(recipe, open_sources(recipe.sources), load_dictionary()), RANKS, 1, 16, 0)
    objective = teacher_objective.TeacherObjective(blank_teacher(), recipe.lora, train_all=False)
    if plain:
        teacher_objective.encode_texts = lambda tower, texts: torch.nn.functional.normalize(
            tower(text._tokenizer()(texts).to(RANKS.device)).float(), dim=1
        )
    stepper, losses = Stepper(objective, recipe.schedule, recipe.runtime, RANKS), []

    def step(number):
        (batch,) = feed[number]
        if plain:  # nothing is shared between crops
            used = batch.contrasts >= 0
            texts = [batch.texts[prompt] for prompt in batch.contrasts[used]]
            batch = batch._replace(
                texts=texts, contrasts=batch.contrasts.masked_scatter(used, torch.arange(len(texts)))
            )
        losses.append(stepper.step([batch], 1e-5)["sacl"])

    seconds = median_seconds(step, 2)
    gradient = torch.cat([own.grad.flatten() for own in objective.parameters() if own.requires_grad])
    return {"seconds": seconds, "loss": losses[-1], "gradient": gradient.norm().item()}


CASES = {
    "slip": slip_step,
    "yardstick": yardstick_step,
    "stock": lambda settings: yardstick_step(settings, stock=True),
    "loader": loader,
    "teacher": teacher_step,
    "plain": lambda settings: teacher_step(settings, plain=True),
}


def run_case(name, objects, precision):
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        result = CASES[name](pack_planes(Path(folder), objects) | {"runtime": {"precision": precision}})
    peak = torch.cuda.max_memory_allocated() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps(result | {"gigabytes": peak / 1e9}))


def measure(name, objects, precision):
    command = [sys.executable, "-m", __spec__.name, "--precision", precision, "--case", name, str(objects)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def compare(title, ours, theirs, time_target, memory_target):
    for unit, target in (("seconds", time_target), ("gigabytes", memory_target)):
        ratio = ours[unit] / theirs[unit]
        print(f"{title}: {ours[unit]:.2f} / {theirs[unit]:.2f} {unit} = {ratio:.2f} (target {target})", flush=True)


def main(precision):
    print(f"Training in {precision} on {RANKS.device}, with {torch.get_num_threads()} threads")
    ours = {count: measure("slip", count, precision) for count in (20, 200, 3000)}
    equal = {count: measure("yardstick", count, precision) for count in (20, 200)}
    for count in (20, 200):
        compare(f"Method, {count} planes: slip / yardstick", ours[count], equal[count], 1, 1)
    compare("Kernels, 20 planes: yardstick with slip's / stock", equal[20], measure("stock", 20, precision), 1, 1)
    compare("3,000 planes / 20 planes", ours[3000], ours[20], 1.2, 1.2)
    print(f"Encoding the short prompts, once per run: {ours[20]['warm_up']:.1f} seconds")
    print(f"Loader, 200 planes: {1 / measure('loader', 200, precision)['seconds']:.0f} tiles/s on a core (target 20)")
    fast, plain = (measure(name, 200, precision) for name in ("teacher", "plain"))
    for figure, target in (("seconds", "at least 5"), ("loss", 1), ("gradient", 1)):
        ratio = plain[figure] / fast[figure]
        print(
            f"Teacher {figure}, plain / slip: {plain[figure]:.4f} / {fast[figure]:.4f} = {ratio:.3f} (target {target})"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32", help="of both sides")
    parser.add_argument("--case", nargs=2, metavar=("NAME", "OBJECTS"))
    arguments = parser.parse_args()
    if arguments.case:
        run_case(arguments.case[0], int(arguments.case[1]), arguments.precision)
    else:
        main(arguments.precision)
