"""Detection and scoring on real scenes: python -m tests.benchmarks.bench_detect [PART...]

Needs SLIP_TEST_DATA and what recipes/simd/run.sh leaves. The Airbus scenes are by Airbus DS, and SIMD is by Haroon,
Shahzad and Fraz. `memory` scans 400 megapixels, which takes minutes. All detection is at one pose.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import rasterio
import torch
from PIL import Image

from slipcli.data.opening import open_data
from slipcli.data.shards.saving import save_data
from slipcli.detector.model import Detector
from slipcli.engine.opening import running_detector
from slipcli.inference.answering import PromptEmbeddings, answer
from slipcli.inference.sliding_window import TILE, SlidingWindow
from slipcli.modeling.cpu_kernels import sped_up
from slipcli.raster.array import ArrayRaster
from slipcli.structures.objects import column
from slipcli.vocabulary.prompts import Prompt
from slipcli.workflows.detecting import detect
from slipcli.workflows.evaluating import evaluate
from tests.benchmarks.yardstick import trained_alike

FOUR = ["Plane + Jet", "Plane + Propeller", "Plane + Trainer", "Vehicle + Van"]


class Bench:
    def __init__(self, model, data, scratch, clock):
        self.model, self.data, self.scratch, self.clock = model, data, scratch, clock
        with running_detector(model, "cpu") as (self.detector, _):
            pass
        self.scenes = sorted((Path(os.environ["SLIP_TEST_DATA"]) / "airbus/images").glob("*.jpg"))

    def race(self, *jobs, rounds=3):
        """Each job's best time. They take turns, so that a busy spell slows all alike."""
        times = np.zeros((rounds, len(jobs)))
        for turn, (number, job) in ((turn, entry) for turn in range(rounds) for entry in enumerate(jobs)):
            started = self.clock()
            job()
            times[turn, number] = self.clock() - started
        return times.min(axis=0)

    def tiles(self):
        """The middle of each Airbus scene, as the network sees it."""
        side = TILE / self.detector.scale
        middle = [round(1280 + sign * side / 2) for sign in (-1, -1, 1, 1)]
        return [np.array(Image.open(path).crop(middle).resize((TILE, TILE))) for path in self.scenes]

    def asking(self, tiles, prompts, detector=None):
        detector = detector or self.detector
        scanner, embedded = SlidingWindow(detector, scale=1, poses=1), PromptEmbeddings(detector, prompts)
        return lambda: [answer(scanner.scan(ArrayRaster(tile), 1), embedded) for tile in tiles]

    def tile(self):
        """The gain from method is with equal kernels, and the gain from kernels with an equal method."""
        tiles, original = self.tiles()[:2], Detector.load(self.model, "cpu")
        yardstick = trained_alike(original)

        @torch.no_grad()
        def stock():
            return [yardstick([torch.tensor(tile).permute(2, 0, 1) / 255]) for tile in tiles]

        jobs = self.asking(tiles, FOUR), self.asking(tiles, FOUR, sped_up(original)), stock
        compiled, in_pytorch, theirs = self.race(*jobs, rounds=2) / len(tiles)
        report("method: a tile in PyTorch / the yardstick with the same kernels", in_pytorch, theirs, "none")
        report(f"kernels: compiled in {self.detector.precision} / PyTorch in fp32", compiled, in_pytorch, "none")

    def shortcut(self):
        pruned = evaluate("atomic", self.data, model=self.detector, poses=1).mean
        usual, self.detector.min_objectness = self.detector.min_objectness, 0
        full = evaluate("atomic", self.data, model=self.detector, poses=1).mean
        self.detector.min_objectness = usual
        figures = f"{pruned.ap:.4f} against {full.ap:.4f} with every proposal"
        print(f"AP lost to pruning: {full.ap - pruned.ap:.4f} (target: at most 0.002); {figures}")

    def prompts(self):
        """Plane prompts on airports, so that as many as possible find something."""
        random, tiles, many = Random(0), self.tiles(), {}
        dimensions = list(self.detector.dictionary.categories["Plane"].items())
        while len(many) < 1000:
            values = tuple((name, random.choice(values)) for name, values in dimensions if random.random() < 0.5)
            many[Prompt("Plane", values)] = None
        times = self.race(self.asking(tiles, list(many)), self.asking(tiles, FOUR)) / len(tiles)
        report("1,000 prompts / 4 prompts", *times, "at most 1.3")

    def subsets(self):
        """SIMD labels four plane dimensions. The other two are filled in at random, to get all 63 subsets."""
        data, random = open_data(self.data), Random(0)
        choices = {
            "Engine position": ["Beneath the wings", "On the nose", "Rear fuselage"],
            "Number of engines": ["Twin-engine", "Four-engine"],
        }

        def filled(sample):
            objects = sample.scene.objects
            labels = [
                known | {name: random.choice(values) for name, values in choices.items()} if kind == "Plane" else {}
                for kind, known in zip(objects.categories, objects.attributes, strict=True)
            ]
            return replace(sample, scene=replace(sample.scene, objects=replace(objects, attributes=column(labels))))

        save_data(self.scratch / "planes", (filled(data[n]) for n in range(0, len(data), 2)), data.categories, [])
        encode, reports = cache(self.detector.embed_prompts), {}
        self.detector.embed_prompts = lambda texts: encode(tuple(texts))

        def score(everything):
            reports[everything] = evaluate(
                "atomic", self.scratch / "planes", model=self.detector, all_subsets=everything, poses=1
            )

        times = self.race(lambda: score(True), lambda: score(False), rounds=2)
        del self.detector.embed_prompts
        rows = [f"{len(r.rows)} subsets ({sum(len(row.prompts) for row in r.rows)} prompts)" for r in reports.values()]
        report(" / ".join(rows), *times, "at most 1.3")

    def index(self):
        """Whole calls, with the hash of the image and the encoding of the new prompt, which costs the same for any."""
        detect(self.scenes[1], model=self.detector, prompts="Ship", scale=0.1)  # start-up
        for side, path in ((2560, self.scenes[0]), (7680, self.mosaic(7680))):
            times = []
            for prompt in FOUR:
                started = self.clock()
                detect(path, model=self.detector, prompts=prompt, index=self.scratch / "index", poses=1)
                times.append(self.clock() - started)
            report(f"first prompt / a new one, {side:,} px scene", times[0], min(times[1:]), "at least 50")

    def mosaic(self, side):
        """The Airbus scenes side by side, as a GeoTIFF."""
        scenes = [np.asarray(Image.open(path)).transpose(2, 0, 1) for path in self.scenes]
        place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}
        path = self.scratch / f"mosaic{side}.tif"
        with rasterio.open(path, "w", "GTiff", side, side, 3, dtype="uint8", tiled=True, **place) as file:
            for number, (y, x) in enumerate((y, x) for y in range(0, side, 2560) for x in range(0, side, 2560)):
                part = scenes[number % len(scenes)][:, : side - y, : side - x]
                file.write(part, window=((y, y + part.shape[1]), (x, x + part.shape[2])))
        return path

    def memory(self, side=20_000):
        path = self.mosaic(side)
        outputs = [
            "-o",
            self.scratch / "found.gpkg",
            "-o",
            self.scratch / "found.jpg",
            "--index",
            self.scratch / "index",
        ]
        command = [sys.executable, "-m", "slipcli", "detect", path, "--model", self.model, "--poses", "1", *outputs]
        started = time.perf_counter()
        # A child's peak starts from its parent's, so a small process in between does the measuring.
        measure = (
            "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
        )
        printed = subprocess.run([sys.executable, "-c", measure, *command], stdout=subprocess.PIPE, check=True).stdout
        assert (self.scratch / "found.jpg").exists()
        peak, seconds = int(printed.split()[-1]) * 1024 / 1e9, time.perf_counter() - started
        print(f"{side:,} x {side:,} raster: {peak:.2f} GB (target: under 2), {seconds:.0f} s")


def report(name, a, b, target):
    print(f"{name}: {a / b:.2f} (target: {target}); {a:.3f} s against {b:.3f} s")


def main():
    parts = ["tile", "shortcut", "prompts", "subsets", "index", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; default: all")
    parser.add_argument("--model", default="runs/simd/detector")
    parser.add_argument("--data", default="runs/simd/data/val")
    parser.add_argument("--cpu-time", action="store_true", help="steadier than the wall clock on a busy machine")
    arguments = parser.parse_args()
    if "SLIP_TEST_DATA" not in os.environ or not Path(arguments.model).exists():
        print("bench_detect skipped: it needs SLIP_TEST_DATA and a trained detector.")
        return
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.model, arguments.data, Path(scratch), clock)
        for part in arguments.parts or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
