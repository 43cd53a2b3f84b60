"""From the command to the end of its first step, on 790,000 images with 15 million objects.

One real shard is linked 790 times under a manifest in which every image is a scene of its own. The models are tiny, so
the figures are what the data costs a rank, with Python's imports, and with saving the model.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from random import Random

from PIL import Image

from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import Manifest
from slipcli.data.shards.writing import write_shard
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary_file import load_dictionary
from tests.tiny import detector_recipe, teacher_recipe

SHARDS, SAMPLES, OBJECTS = 790, 1000, 19


def write_corpus(folder):
    random, dictionary = Random(0), load_dictionary()
    Image.new("RGB", (128, 128), "grey").save(folder / "image.jpg")

    def draw_object():
        category = random.choice(["Plane", "Ship", "Vehicle", "Vehicle"])
        known = {name: values for name, values in dictionary.categories[category].items() if random.random() < 0.7}
        x, y = random.uniform(0, 100), random.uniform(0, 100)
        attributes = {name: random.choice(values) for name, values in known.items()}
        return {"box": [x, y, x + 20, y + 20], "category": category, "attributes": attributes}

    def draw_sample(number):
        objects = Objects.from_records(draw_object() for _ in range(OBJECTS))
        return Sample(Scene(f"{number}.jpg", number, 128, 128, objects), (folder / "image.jpg").read_bytes(), "jpg")

    real, shards = write_shard(folder, SHARDS, map(draw_sample, range(SAMPLES))), []
    for number in range(SHARDS):
        keys = [f"{random.getrandbits(64):016x}:{random.getrandbits(256):064x}" for _ in range(SAMPLES)]
        shards.append(replace(real, name=f"shard-{number:06d}.tar", scene_keys=keys))
        (folder / shards[-1].name).hardlink_to(folder / real.name)
    Manifest(["Plane", "Ship", "Vehicle"], shards, []).write(folder)


def measure(name, *arguments):
    command, started = [sys.executable, "-m", "slipcli", *map(str, arguments), "--stop-after=1"], time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    figures = {"seconds": time.perf_counter() - started, "CPU seconds": usage.ru_utime + usage.ru_stime}
    figures["GB"] = usage.ru_maxrss / 1e6
    print(f"{name}: {json.dumps({key: round(own, 1) for key, own in figures.items()})} (targets 30 s and 2 GB)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_corpus(folder)
        recipe = teacher_recipe(folder / "teacher.yaml", folder, balance=0.8)
        measure("teacher tune, balanced", "teacher", "tune", recipe, "-o", folder / "teacher")
        recipe = detector_recipe(folder / "detector.yaml", folder, folder / "teacher", balance=0.6)
        measure("train, balanced", "train", recipe, "-o", folder / "detector")
