"""slip beside YOLO26 under OpenVINO, and beside its own first release: python -m tests.benchmarks.bench_yolo [PART...]

Needs SLIP_TEST_DATA, what recipes/simd/run.sh leaves, and Ultralytics, which is AGPL and so is installed apart:
`pip install --no-deps --target FOLDER ultralytics`. YOLO is its bare network with random weights, fused, and compiled
for one input size, in as many streams as suit it: it reads no file and runs no NMS. The Airbus scenes are by
Airbus DS, and SIMD is by Haroon, Shahzad and Fraz. A model's first use compiles it, which is not timed.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import slipcli
from slipcli.detector.interface import padded
from slipcli.engine import runtime
from slipcli.engine.detector import STREAMS
from slipcli.inference.sliding_window import OVERLAP, TILE
from slipcli.inference.tiles import plan_windows
from slipcli.raster.opening import open_raster
from slipcli.structures.boxes import iou

PARTS = ["image", "scene", "start", "labelling"]


class Bench:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, scratch
        self.data = Path(os.environ["SLIP_TEST_DATA"])
        self.detector = slipcli.Detector.load(options.detector, "cpu")
        self.yolo = cache(self._yolo)

    def timed(self, job):
        clock = cpu_time if self.options.cpu_time else time.perf_counter
        started = clock()
        result = job()
        return clock() - started, result

    def _yolo(self, size, height, width):
        """What gives its seconds for one input."""
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(self.scratch))
        sys.path.append(str(self.options.ultralytics))
        sys.modules.setdefault("cv2", mock.MagicMock())  # building a network never calls it
        from ultralytics.nn.tasks import DetectionModel

        model = DetectionModel(f"yolo26{size}.yaml", nc=15, verbose=False).eval().fuse(verbose=False)
        model.model[-1].export, model.model[-1].format = True, "openvino"
        pixels, file = torch.rand(1, 3, padded(height), padded(width)), self.scratch / f"{size}{height}x{width}.onnx"
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(model, (pixels,), file, dynamo=False)  # as Ultralytics does
        graphs = {streams: runtime.Graph(file, runtime.best_precision(), streams) for streams in (1, STREAMS)}
        return lambda: min(self._each(graph, pixels.numpy(), streams) for streams, graph in graphs.items())

    def _each(self, graph, pixels, streams):
        with ThreadPoolExecutor(streams) as pool:
            rounds = [self.timed(lambda: list(pool.map(graph, [pixels] * 2 * streams)))[0] for _ in range(5)]
        return np.median(rounds[1:]) / (2 * streams)

    def image(self):
        """SIMD's `val` from its JPEGs to descriptions of every object, with the scale worked out and all else as is."""
        images = sorted((self.data / "simd/images/val").glob("*.jpg"))
        size = [round(side * self.detector.scale) for side in (768, 1024)]
        medium, small = self.yolo("m", *size), self.yolo("s", *size)
        print(f"A SIMD image, {size[1]} x {size[0]} as seen. YOLO26s: {small():.3f} s")
        for folder in [self.options.detector, *self.options.other]:
            detector = slipcli.Detector.load(folder, "cpu")
            slipcli.detect(images[:2], model=detector)
            before, (seconds, found) = medium(), self.timed(lambda own=detector: slipcli.detect(images, model=own))
            report(
                f"  {folder} in {found.hardware['precision']} / YOLO26m",
                seconds / len(images),
                min(before, medium()),
                "at most 1",
            )
            mean = slipcli.evaluate("atomic", self.options.data, model=detector).mean
            print(f"    at {detector.config.poses} pose(s), atomic AP50 {100 * mean.ap50:.1f}, AP {100 * mean.ap:.1f}")

    def scene(self):
        """`-p Plane` on all ten Airbus scenes, from the files."""
        scenes = sorted((self.data / "airbus").glob("*/*.jpg"))

        def detect(some=scenes, **options):
            return self.timed(lambda: slipcli.detect(some, model=self.detector, prompts="Plane", **options))

        detect(scenes[:1])
        (default, found), (full_time, full) = detect(), detect(full_scan=True)
        given = sum(detect([path], scale=own.scale)[0] for path, own in zip(scenes, found.images, strict=True))
        yolo = sum(self._yolo_over_tiles(path, own.scale) for path, own in zip(scenes, found.images, strict=True))
        print(f"An Airbus scene, at scales of {sorted({own.scale for own in found.images})}. {' '.join(found.notes)}")
        report("  by default / YOLO26m over the same tiles", default / len(scenes), yolo / len(scenes), "at most 0.5")
        report("  with the scale given, a scene to a call", given / len(scenes), yolo / len(scenes), "none")
        report("  a full scan", full_time / len(scenes), yolo / len(scenes), "none")

        missed, shifts = 0, []
        for quick, whole in zip(found.images, full.images, strict=True):
            rows, matches = np.nonzero(iou(whole.boxes[:, None], quick.boxes) >= 0.5)
            missed += len(whole) - len(set(rows))
            shifts += np.abs(whole.scores[rows] - quick.scores[matches]).tolist()
        total, scores = full.counts["Plane"], f"{np.median(shifts):.3f} in the median and {max(shifts):.3f} at most"
        print(f"  missed {missed} of a full scan's {total} aircraft: {missed / total:.1%} (target: at most 1%)")
        print(f"  found {found.counts['Plane']} in all; scores differ by {scores}")

    def _yolo_over_tiles(self, path, scale):
        with open_raster(path) as raster:
            windows = list(plan_windows(raster, (scale, scale), TILE, OVERLAP))
        return len(windows) * self._yolo_tile(round(windows[0].height * scale), round(windows[0].width * scale))

    @cache  # noqa: B019
    def _yolo_tile(self, height, width):
        return self.yolo("m", height, width)()

    def start(self):
        """Whole commands, from the shell."""
        scene, small = (min((self.data / name).glob("*.jpg")) for name in ("airbus/images", "simd/images/val"))
        detect = ["detect", "--model", self.options.detector, "-o", self.scratch / "found.json", "--force"]
        ask = [*detect, scene, "--index", self.scratch / "index", "-p"]
        self.command(*ask, "Ship")
        asked = [self.command(*ask, prompt)[0] for prompt in ("Plane + Jet", "Vehicle + Van", "Plane + Propeller")]
        print(f"A new prompt on an indexed scene: {np.median(asked):.2f} s (target: under 1)")
        once = [self.command(*detect, small)[0] for _ in range(3)]
        print(f"Detecting in one SIMD image: {np.median(once):.2f} s (target: under 2.5)")

    def labelling(self):
        """Whole commands on `val`. The first release runs its own teacher, thresholds and shards, from its checkout."""
        options, results = self.options, []
        sides = [(None, options.teacher, options.thresholds, options.data)]
        sides += [(options.old, options.old_teacher, options.old_thresholds, options.old_data)] if options.old else []
        for number, (code, teacher, thresholds, data) in enumerate(sides):
            model, output = ["--teacher", teacher, "--thresholds", thresholds], self.scratch / f"labelled{number}"
            _, audit = self.command("care", "audit", "--data", data, *model, "-o", f"{output}.html", code=code)
            results.append(self.command("care", "label", data, *model, "-o", output, code=code)[0])
            shares = f"{audit['kept']:.1%} kept, {audit['error']:.1%} of them wrong"
            print(f"Labelling with {code or 'this version'}: {results[-1]:.1f} s; {shares}")
        if options.old:
            report("  the first release / this version", results[1], results[0], "at least 3")

    def command(self, *arguments, code=None):
        line = [sys.executable, "-P", "-m", "slipcli", *arguments, "--json"]
        environment = os.environ | ({"PYTHONPATH": str(code)} if code else {})
        seconds, done = self.timed(lambda: subprocess.run(line, env=environment, capture_output=True, text=True))
        assert done.returncode == 0, done.stderr
        return seconds, json.loads(done.stdout)


def cpu_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def report(name, a, b, target):
    print(f"{name}: {a / b:.2f} (target: {target}); {a:.3f} s against {b:.3f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--ultralytics", type=Path, help="the folder that it is installed in")
    parser.add_argument("--detector", type=Path, default="runs/simd/detector")
    parser.add_argument("--other", type=Path, action="append", default=[], help="a further detector to time and score")
    parser.add_argument("--teacher", default="runs/simd/teacher")
    parser.add_argument("--thresholds", default="runs/simd/thresholds.json")
    parser.add_argument("--data", default="runs/simd/data/val")
    parser.add_argument("--old", help="a checkout of the first release")
    parser.add_argument("--old-teacher")
    parser.add_argument("--old-thresholds")
    parser.add_argument("--old-data", help="the same images, packed by that release")
    parser.add_argument("--cpu-time", action="store_true", help="steadier than the wall clock on a busy machine")
    options = parser.parse_args()
    if "SLIP_TEST_DATA" not in os.environ or not options.detector.exists() or not options.ultralytics:
        print("bench_yolo skipped: it needs SLIP_TEST_DATA, a trained detector and --ultralytics.")
        return
    print(f"OpenVINO {runtime.VERSION}, in {runtime.best_precision()}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for part in options.parts or PARTS:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
