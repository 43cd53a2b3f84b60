"""What choosing the scale gains and costs, on SIMD's `val` at other sizes. After recipes/simd/run.sh:

python -m tests.benchmarks.study_scale [DETECTOR]
"""

import io
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import slipcli
from slipcli.data.sample import Sample
from slipcli.data.shards.saving import save_data
from slipcli.inference.answering import find_objects
from slipcli.inference.queries import CONFIDENT
from slipcli.inference.samples import DataScanner
from slipcli.inference.sliding_window import SlidingWindow
from slipcli.modeling.cpu_kernels import sped_up
from slipcli.scoring.matching import RIGHT, WRONG, match_objects


def resized(sample, factor):
    image, file = sample.image(), io.BytesIO()
    width, height = (round(side * factor) for side in image.size)
    image.resize((width, height), Image.Resampling.BICUBIC).save(file, "JPEG", quality=92)
    scene = replace(sample.scene, width=width, height=height, objects=sample.scene.objects.scaled(factor, factor))
    return Sample(scene, file.getvalue(), "jpg")


def f1(detector, data):
    """Of the objects that `detect` describes by default, at one pose, by category at IoU 0.5."""
    scanner, outcomes, objects = DataScanner(SlidingWindow(detector, poses=1), data), [], 0
    for _, sample, _, tiles in scanner.scan(range(len(data))):
        truth = data.spelled(sample.scene, detector.dictionary).objects
        found = find_objects(detector, tiles, CONFIDENT)
        outcomes += match_objects(found[np.isin(found.categories, data.categories)], truth).tolist()
        objects += (~truth.ignore).sum()
    return 2 * outcomes.count(RIGHT) / (outcomes.count(RIGHT) + outcomes.count(WRONG) + objects), scanner.scales[
        0
    ].scale


def main(model="runs/simd/detector"):
    detector, val = sped_up(slipcli.Detector.load(model)), slipcli.open_data("runs/simd/data/val")
    plain, scale = f1(detector, val)
    print(f"as it is: scale {scale:g} where training had {detector.scale:g}, F1 {plain:.3f}", flush=True)
    for factor in (0.4, 4):
        with tempfile.TemporaryDirectory() as folder:
            save_data(Path(folder) / "data", (resized(sample, factor) for sample in val), val.categories, [])
            figure, scale = f1(detector, slipcli.open_data(Path(folder) / "data"))
        print(
            f"at {factor} times its size: scale {scale:g}, F1 {figure:.3f} = {figure / plain:.0%} (target 85%)",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
