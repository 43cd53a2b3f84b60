"""Every command and its Python function, on a small and a large set of rendered scenes. After recipes/simd/run.sh:

python -m tests.benchmarks.bench_commands [WORD]...     only the commands that start with one of the words
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from slipcli.files import remove
from slipcli.synthetic.scenes import write_scenes
from slipcli.workflows import inspecting, models, splitting, vocabulary
from slipcli.workflows.auditing import audit
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.detecting import detect
from slipcli.workflows.evaluating import evaluate
from slipcli.workflows.explaining import explain
from slipcli.workflows.exporting import export
from slipcli.workflows.labelling import label
from slipcli.workflows.packing import pack
from slipcli.workflows.training import train_detector
from slipcli.workflows.tuning import evaluate_teacher, tune_teacher

SLIP, SIMD = Path(sys.executable).with_name("slip"), Path("runs/simd").resolve()
TEACHER, DETECTOR, THRESHOLDS = SIMD / "teacher", SIMD / "detector", SIMD / "thresholds.json"
IMAGE = "planes.jpg"
SIZES = {"small": (4, 2), "large": (2000, 30)}  # scenes for the commands without a model, and for those with one
ONE_EPOCH = ["sources=[{data: few}]", "schedule.steps=null", "schedule.epochs=1"]
SETS = " ".join(f"--set '{change}'" for change in ONE_EPOCH)

JOBS = {
    "dict validate --data many": lambda: vocabulary.validate_dictionary(data="many"),
    "data pack many.json -o out": lambda: pack("many.json", "out"),
    "data pack many.json --tile 200 --overlap 50 -o out": lambda: pack("many.json", "out", tile=200, overlap=50),
    "data stats many": lambda: inspecting.statistics("many"),
    "data show many -o out.png": lambda: inspecting.draw_sheet("many", "out.png"),
    "data verify many": lambda: inspecting.verify("many"),
    "data split many -o out": lambda: splitting.split("many", "out"),
    "data merge many few -o out": lambda: splitting.merge(["many", "few"], "out"),
    "data export many -o out/all.json": lambda: export("many", "out/all.json"),
    "eval atomic --data many --predictions found.json": lambda: evaluate("atomic", "many", predictions="found.json"),
    "eval compositional --data many --predictions found.json": lambda: evaluate(
        "compositional", "many", predictions="found.json"
    ),
    f"teacher tune simd/teacher {SETS} -o out": lambda: tune_teacher("simd/teacher", "out", overrides=ONE_EPOCH),
    f"teacher eval --teacher {TEACHER} --data few": lambda: evaluate_teacher(TEACHER, "few"),
    f"care calibrate --teacher {TEACHER} --data few -o out.json": lambda: calibrate(
        "out.json", teacher=TEACHER, data="few"
    ),
    f"care audit --teacher {TEACHER} --thresholds {THRESHOLDS} --data few -o out.html": lambda: audit(
        teacher=TEACHER, thresholds=THRESHOLDS, data="few", output="out.html"
    ),
    f"care label few --teacher {TEACHER} --thresholds {THRESHOLDS} -o out": lambda: label(
        "few", "out", teacher=TEACHER, thresholds=THRESHOLDS
    ),
    f"train simd/detector {SETS} --set teacher={TEACHER} -o out": lambda: train_detector(
        "simd/detector", "out", overrides=[*ONE_EPOCH, f"teacher={TEACHER}"]
    ),
    f"eval atomic --data few --model {DETECTOR}": lambda: evaluate("atomic", "few", model=DETECTOR),
    f"detect scenes/images --model {DETECTOR} -p 'Plane + Jet' -o out.json": lambda: detect(
        "scenes/images", model=DETECTOR, prompts="Plane + Jet", output="out.json"
    ),
    f"explain {IMAGE} --model {DETECTOR} -p 'Plane + Jet' -o out.png": lambda: explain(
        IMAGE, model=DETECTOR, prompt="Plane + Jet", output="out.png"
    ),
    f"model export {DETECTOR} -o out.onnx": lambda: models.export_model(DETECTOR, "out.onnx"),
    f"model info {DETECTOR}": lambda: models.model_info(DETECTOR),
    f"model export-backbone {DETECTOR} -o out.safetensors": lambda: models.export_backbone(DETECTOR, "out.safetensors"),
}


def write_inputs(many, few):
    write_scenes("many.json", many, seed=7)
    write_scenes("scenes/few.json", few, seed=8)
    found = detect("scenes/images", model=DETECTOR, prompts="Plane + Jet", min_score=0.05).images
    shutil.copy(max(found, key=lambda image: image.scores.max(initial=0)).name, IMAGE)
    pack("many.json", "many")
    pack("scenes/few.json", "few")
    random = np.random.default_rng(0)
    coco = json.loads(Path("many.json").read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    found = [
        {
            "image_id": truth["image_id"],
            "prompt": " + ".join([names[truth["category_id"]], *list(truth["attributes"].values())[:length]]),
            "bbox": (truth["bbox"] + random.random(4)).tolist(),
            "score": random.random(),
        }
        for truth in coco["annotations"]
        for length in (1, 2, 3) * 3
    ]
    Path("found.json").write_text(json.dumps(found))


def seconds(job, *arguments, **options):
    for output in Path().glob("out*"):
        remove(output)
    started = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - started


def main(scratch, words):
    for size, counts in SIZES.items():
        (scratch / size).mkdir()
        os.chdir(scratch / size)
        write_inputs(*counts)
    print(f"Seconds for the command / its function, on {SIZES} scenes")
    for command, function in JOBS.items():
        cells = []
        for size in SIZES if command.startswith(words or "") else ():
            os.chdir(scratch / size)
            shell = seconds(subprocess.run, [SLIP, *shlex.split(command)], check=True, capture_output=True)
            python = seconds(function)
            cells.append(f"{size} {shell:.2f} / {python:.2f} = {shell / python:.1f}")
        if cells:
            print(f"{command.replace(f'{SIMD}/', '').replace(SETS, '')}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    if not DETECTOR.exists():
        print("bench_commands skipped: it needs the models of recipes/simd/run.sh.")
        sys.exit()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), tuple(sys.argv[1:]))
