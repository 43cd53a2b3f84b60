"""Speed and memory of CARE: python -m tests.benchmarks.bench_care [TEACHER DATA THRESHOLDS]

Without arguments, the teacher is a ViT-B/32 at 224 px with random weights, and the scenes are rendered.
"""

import json
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

from slipcli.data.opening import open_data
from slipcli.data.shards.manifest import Manifest
from slipcli.data.shards.writing import write_shards
from slipcli.engine.opening import running_teacher
from slipcli.synthetic.scenes import write_scenes
from slipcli.teacher.embedding import BATCH_SIZES
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.labelling import label
from slipcli.workflows.packing import pack
from slipcli.workflows.tuning import tune_teacher
from tests.tiny import SMALL_CLIP, teacher_recipe

# Read from /proc, since ru_maxrss starts at the parent's peak.
PEAK = """import sys
from slipcli.workflows.labelling import label
label(sys.argv[1], sys.argv[2], teacher=sys.argv[3], thresholds=sys.argv[4])
print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"""


def timed(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def untrained(folder, vision, crop):
    """A teacher and its thresholds, lenient enough that the gate runs and labels are written."""
    folder.mkdir()
    model = {"custom": SMALL_CLIP | vision, "weights": "none"}
    recipe = teacher_recipe(folder / "recipe.yaml", folder.parent / "train.json", model=model, crop={"size": crop})
    teacher = tune_teacher(recipe, folder / "model", overrides=["schedule.steps=1", "schedule.batch_size=2"]).folder
    data = folder.parent / "calibration.json"
    return teacher, calibrate(folder / "thresholds.json", teacher=teacher, data=data, guarantee="coverage").output


def throughput(teacher_folder, data, thresholds, scratch):
    """The bare tower runs before and after, on ready crops. Start-up is the time to label a single image."""
    with running_teacher(teacher_folder) as (teacher, _):
        source = open_data(data)
    crops = np.zeros((BATCH_SIZES[teacher.device_type], teacher.crop.size, teacher.crop.size, 3), np.uint8)
    teacher.embed(crops)

    def bare():
        return timed(lambda: [teacher.embed(crops) for _ in range(2)])[0] / (2 * len(crops))

    def run(shards, name):
        return timed(lambda: label(shards, scratch / name, teacher=teacher_folder, thresholds=thresholds))

    one = repacked(islice((sample for sample in source if len(sample.scene.objects)), 1), source, scratch / "one")
    before, (start_up, first), (seconds, result), after = bare(), run(one, "a"), run(data, "b"), bare()
    ours, tower = (result.objects - first.objects) / (seconds - start_up), 2 / (before + after)
    print(f"Labelling: {ours:.1f} crops/s after {start_up:.1f} s of start-up; the bare image tower: {tower:.1f}")
    print(f"  ratio {ours / tower:.2f} (target: at least 0.90)")
    again, _ = timed(lambda: label(result.output, scratch / "c", thresholds=thresholds))
    print(f"  new thresholds from stored scores: {result.objects / again:.0f} objects/s")


def repacked(samples, source, folder):
    Manifest(source.categories, write_shards(folder, samples, max_samples=24), []).write(folder)
    return folder


def memory(teacher, data, thresholds, scratch):
    source, peaks = open_data(data), []
    for copies in (1, 10):
        shards = repacked((sample for _ in range(copies) for sample in source), source, scratch / f"x{copies}")
        command = [sys.executable, "-c", PEAK, shards, scratch / f"y{copies}", teacher, thresholds]
        peaks.append(int(subprocess.run(command, capture_output=True, check=True).stdout) / 1024)
    print(f"Peak memory: {peaks[0]:.0f} MB for {len(source)} images, {peaks[1]:.0f} MB at ten times the shards")
    print(f"  ratio {peaks[1] / peaks[0]:.2f} (target: flat, at most 1.10)")


def from_csv(scratch, objects=100_000, values=5):
    random = np.random.default_rng(0)
    truths = random.integers(values, size=objects)
    scores = np.exp(2 * np.eye(values)[truths] + random.normal(size=(objects, values)))
    scores /= scores.sum(axis=1, keepdims=True)
    with (scratch / "scores.csv").open("w") as file:
        file.write("object,category,dimension,value,score,truth\n")
        for number, (own, truth) in enumerate(zip(scores.tolist(), truths.tolist(), strict=True)):
            file.writelines(f"{number},Plane,Purpose,v{value},{score},v{truth}\n" for value, score in enumerate(own))
    command = [sys.executable, "-m", "slipcli", "care", "calibrate", "--scores", "scores.csv", "-o", "t.json", "--json"]
    seconds, done = timed(lambda: subprocess.run(command, cwd=scratch, capture_output=True, check=True))
    kept = json.loads(done.stdout)["kept"]
    print(f"Calibrating {objects:,} objects x {values} values from a CSV: {seconds:.1f} s, {kept:.0%} kept")
    print("  (target: seconds)")


def main(scratch, given):
    for seed, (name, count) in enumerate({"train": 2, "calibration": 10}.items()):
        write_scenes(scratch / f"{name}.json", count, seed=seed)
    write_scenes(scratch / "bare.json", 48, seed=2, with_attributes=False)
    data = pack(scratch / "bare.json", scratch / "shards").output
    from_csv(scratch)
    teacher, thresholds = untrained(scratch / "small", {}, 32)
    memory(teacher, data, thresholds, scratch)
    if not given:
        teacher, thresholds = untrained(scratch / "large", {"embed_dim": 512, "vision_cfg": {"patch_size": 32}}, 224)
    throughput(*(given or (teacher, data, thresholds)), scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1:])
