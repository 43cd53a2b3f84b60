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
import shapely
from PIL import Image
from pyogrio import raw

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


def write_cvat(folder, images, boxes_each, size):
    (folder / "images").mkdir(parents=True)
    picture, fields = jpeg(*size), "".join(f'<attribute name="{name}">{v}</attribute>' for name, v in PLANE.items())
    with (folder / "annotations.xml").open("w") as file:
        file.write("<annotations>")
        for image in range(images):
            (folder / "images" / f"{image}.jpg").write_bytes(picture)
            file.write(f'<image id="{image}" name="{image}.jpg" width="{size[0]}" height="{size[1]}">')
            for x, y, right, bottom in random_boxes(boxes_each, size):
                file.write(f'<box label="Plane" xtl="{x}" ytl="{y}" xbr="{right}" ybr="{bottom}">{fields}</box>\n')
            file.write("</image>")
        file.write("</annotations>")
    return folder


def write_labelme(folder, images, boxes_each, size):
    folder.mkdir()
    picture, common = jpeg(*size), {"label": "Plane", "shape_type": "rectangle", "attributes": PLANE}
    for image in range(images):
        (folder / f"{image}.jpg").write_bytes(picture)
        shapes = [common | {"points": [box[:2], box[2:]]} for box in random_boxes(boxes_each, size)]
        content = {"shapes": shapes, "imagePath": f"{image}.jpg", "imageWidth": size[0], "imageHeight": size[1]}
        (folder / f"{image}.json").write_text(json.dumps(content))
    return folder


def write_geopackage(folder, images, boxes_each, size):
    """One layer for GeoTIFFs that lie side by side."""
    folder.mkdir()
    pixels, rings = np.asarray(Image.open(io.BytesIO(jpeg(*size)))).transpose(2, 0, 1), []
    for image in range(images):
        x, y = 500_000 + image % 50 * size[0] / 2, 5_000_000 - image // 50 * size[1] / 2
        place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, x, 0, -0.5, y), "compress": "jpeg"}
        if image == 0:
            with rasterio.open(folder / "0.tif", "w", "GTiff", *size, 3, dtype="uint8", **place) as file:
                file.write(pixels)
        else:
            with rasterio.open(shutil.copy(folder / "0.tif", folder / f"{image}.tif"), "r+") as file:
                file.transform = place["transform"]
        rings += [np.multiply(random_boxes(boxes_each, size), [0.5, -0.5] * 2) + np.array([x, y] * 2)]
    polygons, fields = shapely.to_wkb(shapely.box(*np.concatenate(rings).T)), {"class": "Plane"} | PLANE
    columns = [np.full(len(polygons), value, object) for value in fields.values()]
    raw.write(folder / "all.gpkg", polygons, columns, list(fields), geometry_type="Polygon", crs="EPSG:32631")
    return folder


def random_boxes(count, size):
    starts = RANDOM.uniform(1, min(size) - 21, (count, 2))
    return np.hstack([starts, starts + RANDOM.uniform(4, 20, (count, 2))]).round(2).tolist()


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


def speed(root, write=write_coco, images=1500, repeats=5):
    few, many = (write(root / str(count), count, 7, (1024, 768)) for count in (images // 10, images))
    out = root / "out"
    tar, ours, tenth = best_seconds(
        [lambda: tar_and_hash(root / str(images), out), lambda: pack(many, out), lambda: pack(few, out)], out, repeats
    )
    for what, base, target in (("pack / tar and hash", tar, 2), ("all / a tenth", tenth, 12)):
        detail = f"{ours[0]:.2f} s / {base[0]:.2f} s; by CPU time {ours[1] / base[1]:.2f}x"
        report(
            f"{write.__name__.removeprefix('write_')}, {images:,} images, {what}",
            ours[0] / base[0],
            target,
            "x",
            detail,
        )


def readers(root):
    for write, images in ((write_cvat, 1500), (write_labelme, 1500), (write_geopackage, 300)):
        (root / write.__name__).mkdir()
        speed(root / write.__name__, write, images, repeats=2)


def reader_boxes(root):
    """A tenth of `boxes`, to keep it short."""
    for write in (write_cvat, write_labelme, write_geopackage):
        source, out = write(root / write.__name__, 100, 1000, (1024, 768)), root / f"out_{write.__name__}"
        report(
            f"{write.__name__.removeprefix('write_')}, 100,000 boxes, peak memory",
            peak_gigabytes(source, "-o", out),
            0.4,
            " GB",
        )


def boxes(root):
    source = write_coco(root / "coco", 5000, 200, (256, 256))
    report("one million boxes with attributes, peak memory", peak_gigabytes(source, "-o", root / "out"), 2, " GB")


def scene(root):
    source = write_geotiff(root / "scene.tif", 20_000)
    peak = peak_gigabytes(source, "--tile", 1024, "-o", root / "out")
    report("20,000 x 20,000 16-bit GeoTIFF, peak memory", peak, 1, " GB")


if __name__ == "__main__":
    for benchmark in (speed, readers, boxes, reader_boxes, scene):
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with TemporaryDirectory() as scratch, rasterio.Env(GDAL_CACHEMAX=2**26):
                benchmark(Path(scratch))
