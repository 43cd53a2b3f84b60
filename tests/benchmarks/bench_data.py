"""Packing: its speed against tar and SHA-256, its peak memory, and how it scales. All inputs are synthetic."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from PIL import Image

from slipcli.workflows.packing import pack

RANDOM = np.random.default_rng(0)
PLANE = {
    "Purpose": "Bomber",
    "Usage": "Military Aircraft",
    "Number of engines": "Four-engine",
    "Propulsion type": "Jet",
}


def jpeg(width, height):
    """About 200 kB at 1024 x 768, like an aerial photograph."""
    coarse = Image.fromarray(RANDOM.integers(0, 256, (height // 8, width // 8, 3), np.uint8))
    file = io.BytesIO()
    coarse.resize((width, height)).save(file, "JPEG", quality=72)
    return file.getvalue()


def write_coco(folder, images, boxes_each, size):
    (folder / "images").mkdir(parents=True)
    picture, rows = jpeg(*size), []
    with (folder / "all.json").open("w") as file:
        file.write('{"categories": [{"id": 1, "name": "Plane"}], "annotations": [')
        for image in range(images):
            (folder / "images" / f"{image}.jpg").write_bytes(picture)
            rows.append({"id": image, "file_name": f"{image}.jpg", "width": size[0], "height": size[1]})
            boxes = RANDOM.uniform(1, min(size) / 2, (boxes_each, 4)).round(2).tolist()
            common = {"image_id": image, "category_id": 1, "iscrowd": 0, "area": 1.5, "attributes": PLANE}
            annotations = [{"id": image * boxes_each + n, "bbox": box, **common} for n, box in enumerate(boxes)]
            file.write("," * bool(image) + json.dumps(annotations)[1:-1])
        file.write(f'], "images": {json.dumps(rows)}}}')
    return folder / "all.json"


def write_geotiff(path, side):
    """16-bit RGB in strips, the layout that needs the most cache."""
    rows = np.broadcast_to((300 + np.arange(side) % 1700).astype(np.uint16), (3, 250, side))
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}
    with rasterio.open(path, "w", "GTiff", side, side, 3, dtype="uint16", compress="zstd", **place) as file:
        for top in range(0, side, 250):
            file.write(rows, window=((top, top + 250), (0, side)))
    return path


def tar_and_hash(folder, output):
    output.mkdir()
    with tarfile.open(output / "all.tar", "w") as archive:
        archive.add(folder, ".")
    with (output / "all.tar").open("rb") as file:
        hashlib.file_digest(file, "sha256")


def best_seconds(jobs, output, repeats=5):
    """The best wall-clock and CPU time of each job, taken in turns."""
    times = np.zeros((repeats, len(jobs), 2))
    for repeat, number in np.ndindex(times.shape[:2]):
        start = np.array([time.perf_counter(), time.process_time()])
        jobs[number]()
        times[repeat, number] = [time.perf_counter(), time.process_time()] - start
        shutil.rmtree(output)
    return times.min(axis=0)


def peak_gigabytes(*arguments):
    command = [sys.executable, "-m", "slipcli", "data", "pack", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def report(what, figure, target, unit, detail=""):
    print(f"{what}: {figure:.2f}{unit} (target {target}{unit}: {'met' if figure <= target else 'MISSED'}) {detail}")


def speed(root):
    few, many = (write_coco(root / str(count), count, 7, (1024, 768)) for count in (150, 1500))
    out = root / "out"
    tar, ours, tenth = best_seconds(
        [lambda: tar_and_hash(many.parent, out), lambda: pack(many, out), lambda: pack(few, out)], out
    )
    for what, base, target in (("1,500 JPEGs, pack / tar and hash", tar, 2), ("1,500 / 150 JPEGs", tenth, 12)):
        detail = f"{ours[0]:.2f} s / {base[0]:.2f} s; by CPU time {ours[1] / base[1]:.2f}x"
        report(what, ours[0] / base[0], target, "x", detail)


def boxes(root):
    source = write_coco(root / "coco", 5000, 200, (256, 256))
    report("one million boxes with attributes, peak memory", peak_gigabytes(source, "-o", root / "out"), 2, " GB")


def scene(root):
    source = write_geotiff(root / "scene.tif", 20_000)
    peak = peak_gigabytes(source, "--tile", 1024, "-o", root / "out")
    report("20,000 x 20,000 16-bit GeoTIFF, peak memory", peak, 1, " GB")


if __name__ == "__main__":
    for benchmark in (speed, boxes, scene):
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with TemporaryDirectory() as scratch, rasterio.Env(GDAL_CACHEMAX=2**26):
                benchmark(Path(scratch))
