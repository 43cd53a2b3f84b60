"""Mosaics, areas of interest and measurements on the ground."""

import csv
import json

import numpy as np
import pytest
import torch
from rasterio import Affine
from rasterio.warp import transform

import slipcli
from slipcli.detector.model import Regions
from slipcli.structures.boxes import envelope
from tests.structures.rectangles import rectangles

PLACE = Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)


@pytest.fixture
def apron():
    """Eight planes in a row, 50 pixels apart."""
    pixels = np.full((100, 400, 3), 40, np.uint8)
    for x in range(10, 400, 50):
        pixels[40:60, x : x + 20] = 215
    return pixels


def halves(apron, geotiff, west_end, east_start):
    east = geotiff(apron[:, east_start:], "east.tif", transform=PLACE @ Affine.translation(east_start, 0))
    return [geotiff(apron[:, :west_end], "west.tif"), east]


@pytest.mark.parametrize(("west_end", "east_start"), [(300, 100), (170, 170)])
def test_a_mosaic_is_one_scene(spotter, apron, geotiff, west_end, east_start):
    whole = slipcli.detect(geotiff(apron), model=spotter, prompts="Plane", scale=1)
    joined = slipcli.detect(
        halves(apron, geotiff, west_end, east_start), model=spotter, prompts="Plane", scale=1, mosaic=True
    )
    assert joined.counts == {"Plane": 8}
    shapes = [[own["geometry"] for own in findings.__geo_interface__["features"]] for findings in (whole, joined)]
    assert shapes[0] == shapes[1]


def test_counts_are_not_summed_over_rasters_that_overlap(slip, spotter, detector_folder, apron, geotiff):
    assert slipcli.detect(halves(apron, geotiff, 200, 200), model=spotter, prompts="Plane", scale=1).counts == {
        "Plane": 8
    }
    findings = slipcli.detect(paths := halves(apron, geotiff, 300, 100), model=spotter, prompts="Plane", scale=1)
    assert (findings.counts, [image.counts["Plane"] for image in findings.images]) == (None, [6, 6])
    assert "--mosaic" in slip("detect", *paths, "--model", detector_folder, "--scale", 1).stdout


def write_areas(path, **spans):
    features = []
    for name, (left, right) in spans.items():
        ring = PLACE @ np.array([[left, right, right, left, left], [30, 30, 70, 70, 30]])
        geometry = {
            "type": "Polygon",
            "coordinates": [np.transpose(transform("EPSG:32631", "EPSG:4326", *ring)).tolist()],
        }
        features.append({"type": "Feature", "properties": {"name": name}, "geometry": geometry})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_only_the_areas_of_interest_are_scanned_and_counted(spotter, apron, geotiff, tmp_path):
    areas = write_areas(tmp_path / "stands.geojson", north=(0, 45), south=(50, 140), abroad=(9000, 9100))
    options = {"model": spotter, "prompts": "Plane", "scale": 1, "tile": 128, "overlap": 32}
    findings = slipcli.detect(geotiff(apron), aoi=areas, output=[tmp_path / "a.csv", tmp_path / "a.png"], **options)
    assert findings.area_counts == {"north": {"Plane": 1}, "south": {"Plane": 2}}
    assert len(spotter.batches) == 2
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert sorted(row["aoi"] for row in rows) == ["north", "south", "south"]
    with pytest.raises(slipcli.SlipError, match="No polygon"):
        slipcli.detect(geotiff(apron), aoi=write_areas(areas, abroad=(9000, 9100)), **options)


def test_pixels_in_degrees_are_scanned_square(spotter, geotiff):
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[40:60, 80:120] = 255
    path = geotiff(pixels, crs="EPSG:4326", transform=Affine(1e-5, 0, 10, 0, -1e-5, 60))
    (found,) = slipcli.detect(path, model=spotter, prompts="Plane", scale=1).images
    assert spotter.batches == [[(141, 141)]]
    assert found.boxes.tolist() == [pytest.approx([80, 40, 120, 60], abs=1)]


def test_a_layer_has_length_width_and_bearing(spotter, geotiff, tmp_path):
    """On the central meridian, rows that are turned 30 degrees from east, and a ship at 40 more."""
    ship = rectangles([50, 50], [60], [10], 40)
    plane = torch.tensor(spotter.embed_prompts(["Plane"]))
    spotter.regions = lambda *_: [Regions(torch.tensor(envelope(ship)), plane, torch.tensor(ship))]
    network = spotter.config.network.model_copy(update={"oriented": True})
    spotter.config = spotter.config.model_copy(update={"network": network})
    path = geotiff(np.ones((100, 100, 3), np.uint8), transform=PLACE @ Affine.rotation(30))
    findings = slipcli.detect(path, model=spotter, prompts="Plane", scale=1, output=tmp_path / "ships.gpkg")
    (row,) = findings.to_geodataframe().itertuples()
    assert (row.length_m, row.width_m, row.bearing) == pytest.approx((30, 5, 160), abs=0.05)
    assert row.geometry.area == pytest.approx(150, abs=0.1)
    assert findings.images[0].to_supervision().data["xyxyxyxy"] == pytest.approx(ship, abs=1e-3)
