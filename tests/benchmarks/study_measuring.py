"""Lengths and bearings of rendered ships on a rotated UTM raster. After `slip demo`:

python -m tests.benchmarks.study_measuring [DETECTOR]
"""

import sys
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
from PIL import Image
from pyproj import Geod, Transformer

import slipcli
from slipcli.structures.objects import Objects
from slipcli.synthetic import ships
from slipcli.synthetic.scenes import CATEGORIES, render_scene
from tests.structures.rectangles import shapely_iou

FOLDER = Path("runs/studies/measuring")
CRS = "EPSG:32632"  # 250 km from the central meridian at 63 degrees north, where grid north is 4.5 degrees off
PLACE = (
    rasterio.Affine.translation(750_000, 7_000_000) @ rasterio.Affine.rotation(25) @ rasterio.Affine.scale(0.5, -0.5)
)


def detect(name, image, model, **options):
    """The rows of the layer, and their corners in pixels."""
    with rasterio.open(FOLDER / f"{name}.tif", "w", "GTiff", *image.size, 3, CRS, PLACE, "uint8") as file:
        file.write(np.moveaxis(np.asarray(image), 2, 0))
    outputs = [FOLDER / f"{name}.gpkg", FOLDER / f"{name}.png"]
    slipcli.detect(FOLDER / f"{name}.tif", model=model, prompts="Ship", output=outputs, force=True, **options)
    meta, _, _, fields = pyogrio.raw.read(outputs[0])
    rows = dict(zip(meta["fields"], fields, strict=True))
    return rows, np.stack([rows[f"{axis}{n}"] for n in range(1, 5) for axis in "xy"], axis=1).reshape(-1, 4, 2)


def measured(model):
    image, objects = render_scene(np.random.default_rng(99), 1536, with_corners=True)
    truth = objects[objects.categories == "Ship"].corners
    rows, corners = detect("coast", image, model)
    overlaps = shapely_iou(truth[:, None], corners)
    is_found, matches = overlaps.max(axis=1) > 0.5, overlaps.argmax(axis=1)

    to_degrees = Transformer.from_crs(CRS, "EPSG:4326", always_xy=True).transform
    sterns, bows = (to_degrees(*(PLACE @ truth[:, ends].mean(axis=1).T)) for ends in ([0, 3], [1, 2]))
    bearings, _, lengths = Geod(ellps="WGS84").inv(*sterns, *bows)
    length_error = np.median(abs(rows["length_m"][matches] / lengths - 1)[is_found])
    bearing_error = np.median(abs((rows["bearing"][matches] - bearings + 90) % 180 - 90)[is_found])
    print(f"{is_found.sum()} of {len(truth)} ships found, in {len(corners)} detections")
    print(f"median errors: length {length_error:.1%} (target 5%), bearing {bearing_error:.1f} degrees (target 3)")


def moored(model, gap=3):
    """A row of ships side by side at 45 degrees, through which several seams run."""
    random, turn = np.random.default_rng(0), np.exp(1j * np.pi / 4)
    coast, _ = render_scene(np.random.default_rng(1), 256, allowed=lambda _: False)
    water = min(coast.resize((8, 8)).getcolors(), key=lambda entry: entry[1][0])[1]
    image, place, records = Image.new("RGB", (640, 640), water), 560 + 80j, []
    while place.real > 80:
        kind = list(ships.KINDS)[random.integers(len(ships.KINDS))]
        sketch = ships.sketch_ship(random, dict(kind.attributes))
        _, top, _, bottom = sketch.bounds()
        sketch = sketch.placed(turn, place - 1j * turn * top)
        sketch.stand_on(image, CATEGORIES["Ship"].height)
        records.append({"box": sketch.bounds(), "corners": sketch.corners(), "category": "Ship"})
        place += 1j * turn * (bottom - top + gap)
    truth = Objects.from_records(records).corners
    for name, options in (("moored", {}), ("moored-tiles", {"tile": 256, "overlap": 128})):
        _, corners = detect(name, image, model, **options)
        found = (shapely_iou(truth[:, None], corners).max(axis=1) > 0.5).sum()
        print(f"{name}: {found} of {len(truth)} ships found, in {len(corners)} detections")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    detector = slipcli.Detector.load(sys.argv[1] if sys.argv[1:] else "runs/demo/detector")
    measured(detector)
    moored(detector)
