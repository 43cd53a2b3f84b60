import csv
import json
import shutil
import subprocess

import numpy as np
import pyogrio
import pytest
from PIL import Image, ImageColor
from rasterio import Affine
from rasterio.warp import transform

from slipcli.outputs.drawing import colour
from slipcli.workflows.detecting import detect

TURNED = Affine.translation(334_000, 6_250_000) @ Affine.rotation(30) @ Affine.scale(0.3, -0.3)
SYDNEY = "EPSG:32756"


def read_layer(path, layer=None):
    meta, _, shapes, fields = pyogrio.raw.read(path, layer=layer)
    rings = np.array([np.frombuffer(shape[13:], "<f8").reshape(5, 2) for shape in shapes])
    return meta["crs"], rings, dict(zip(meta["fields"], fields, strict=True))


@pytest.mark.parametrize(("suffix", "expected_crs"), [(".geojson", "EPSG:4326"), (".gpkg", SYDNEY)])
def test_a_rotated_southern_raster_lands_on_its_pixel_boxes(detector, scene, geotiff, tmp_path, suffix, expected_crs):
    pixels, output = np.asarray(Image.open(scene).convert("RGB")), tmp_path / f"a!b{suffix}"
    options = {"model": detector, "prompts": "Plane", "min_score": 0, "scale": 1}
    detect(geotiff(pixels, crs=SYDNEY, transform=TURNED), output=output, **options)
    crs, rings, _ = read_layer(output.rename(tmp_path / f"plain{suffix}"))
    east, north = np.array(transform(crs, SYDNEY, *rings.reshape(-1, 2).T))
    corners = np.stack(~TURNED @ (east, north), axis=-1).reshape(-1, 5, 2)
    boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    assert crs == expected_crs
    assert boxes == pytest.approx(detect(pixels, **options).images[0].boxes, abs=0.01)
    x, y = (rings - rings[:, :1]).transpose(2, 0, 1)
    assert (rings[:, 0] == rings[:, -1]).all()
    assert ((x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(axis=1) > 0).all()


@pytest.mark.parametrize("prompts", [["plane+jet", "Ship"], ()])
def test_every_format_holds_the_same_detections(detector, scene, geotiff, tmp_path, prompts):
    paths = {suffix: tmp_path / f"found.{suffix}" for suffix in ("json", "csv", "geojson", "GPKG")}
    image = geotiff(np.asarray(Image.open(scene).convert("RGB")))
    (result,) = detect(image, model=detector, prompts=prompts, min_score=0, scale=1, output=list(paths.values())).images
    expected = [(d.prompt, d.score, *d.box[:2], d.attributes.get("Usage", [None])[0]) for d in result]
    assert expected
    records = json.loads(paths["json"].read_text())
    assert [
        (r["prompt"], r["score"], *r["bbox"][:2], r.get("attributes", {}).get("Usage")) for r in records
    ] == expected
    rows = csv.DictReader(paths["csv"].read_text().splitlines())
    assert [(r["prompt"], *(float(r[k]) for k in ("score", "xmin", "ymin")), r.get("Usage")) for r in rows] == expected
    for suffix in ("geojson", "GPKG"):
        fields = {"Usage": [None] * len(result)} | read_layer(paths[suffix])[2]
        assert list(zip(*(fields[k] for k in ("prompt", "score", "xmin", "ymin", "Usage")), strict=True)) == expected


def test_a_geopackage_has_a_layer_for_each_crs_even_with_nothing_found(spotter, geotiff, tmp_path):
    images = [
        geotiff(np.zeros((64, 64), np.uint8), f"{n}.tif", crs=crs) for n, crs in enumerate([SYDNEY, "EPSG:32631"])
    ]
    detect(images, model=spotter, output=tmp_path / "found.gpkg")
    layers = [read_layer(tmp_path / "found.gpkg", layer) for layer in ("detections", "detections_2")]
    assert [(crs, len(rings)) for crs, rings, _ in layers] == [(SYDNEY, 0), ("EPSG:32631", 0)]


@pytest.mark.parametrize("name", ["found.geojson", "found.gpkg"])
def test_map_output_needs_a_georeference(slip, detector_folder, scene, tmp_path, name):
    assert "no georeference" in slip("detect", scene, "--model", detector_folder, "-o", tmp_path / name).error
    assert not list(tmp_path.iterdir())


def test_the_picture_shows_boxes_above_a_legend(spotter, tmp_path):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[100:150, 50:120] = 255
    findings = detect([pixels, pixels * 0], model=spotter, prompts="Plane", scale=1, output=tmp_path / "found.png")
    assert [path.name for path in findings.outputs] == ["found-array0.png", "found-array1.png"]
    first, second = map(Image.open, findings.outputs)
    assert (first.getpixel((50, 125)), second.getpixel((50, 125))) == (ImageColor.getrgb(colour(0)), (0, 0, 0))
    assert first.height > 200


def test_a_csv_holds_no_formula(detector, scene, tmp_path):
    detect(scene, model=detector, prompts="=1+1", free_text=True, min_score=0, output=tmp_path / "found.csv")
    assert {row["prompt"] for row in csv.DictReader((tmp_path / "found.csv").read_text().splitlines())} == {"'=1+1"}


def test_mistakes_are_named_and_nothing_is_replaced(slip, detector_folder, scene, tmp_path):
    command = ["detect", "--model", detector_folder]
    assert "holds no image" in slip(*command, tmp_path).error
    assert "does not exist" in slip(*command, tmp_path / "missing.tif").error
    assert ".geojson" in slip(*command, scene, "-o", tmp_path / "found.shp").error
    assert "from 0 to 1" in slip(*command, scene, "--min-score", "50").error
    assert "inputs" in slip(*command, scene, "-o", scene, "--force").error
    (tmp_path / "found.csv").write_text("mine")
    assert "--force" in slip(*command, scene, "-o", tmp_path / "found.csv").error
    (tmp_path / "broken.png").write_text("not a picture")
    assert "broken.png" in slip(*command, tmp_path, "-o", tmp_path / "found.csv", "--force").error
    assert (tmp_path / "found.csv").read_text() == "mine"


def test_real_rasters_run_and_gdal_opens_the_outputs(slip, detector_folder, real_data, tmp_path):
    if not shutil.which("ogrinfo"):
        pytest.skip("GDAL's ogrinfo is not installed")
    outputs = [tmp_path / "found.geojson", tmp_path / "found.gpkg"]
    options = ["--scale", 0.25, "--min-score", 0, "--max-detections", 2, "-o", outputs[0], "-o", outputs[1], "--json"]
    summary = slip("detect", real_data / "geotiff", "--model", detector_folder, "-p", "Ship", *options).json
    assert [image["detections"] for image in summary["images"]] == [2, 2, 2]
    for path in outputs:
        listing = subprocess.run(["ogrinfo", "-al", path], capture_output=True, text=True, check=True)
        assert (listing.stdout.count("POLYGON (("), listing.stderr) == (6, "")
