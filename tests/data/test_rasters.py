from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image

from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.raster import base as raster
from slipcli.raster import plain as plain_raster
from slipcli.raster.opening import open_raster
from slipcli.raster.windows import Window
from tests.data.builders import geotiff, noise, picture, write

WHOLE = Window(0, 0, 100, 80)


def deep(count, dtype=np.uint16):
    return np.random.default_rng(0).integers(300, 2048, (count, 80, 100)).astype(dtype)


def read(path, **options):
    with open_raster(path, **options) as opened:
        return *opened.read(WHOLE), opened.stretch


def with_nan():
    bands = deep(3, np.float32) / 1e4
    bands[:, :5], bands[0, 9, 9] = np.nan, np.inf
    return bands


@pytest.mark.parametrize("bands", [deep(3), deep(1), deep(4), deep(3, np.int16) - 1000, with_nan()])
def test_one_stretch_serves_whole_images_tiles_and_detection(pack, source, out, bands):
    path = geotiff(source / "a.tif", bands)
    pixels, valid, stretch = read(path)
    low, high = np.percentile(bands[0][valid], [0.5, 99.5])
    assert np.array_equal(valid, np.isfinite(bands).all(axis=0))
    assert np.abs(pixels[valid, 0] - np.interp(bands[0][valid], [low, high], [0, 255])).max() <= 0.51
    for tiling in ([], ["--tile", 48]):
        assert pack(path, *tiling, "--force").code == 0
        for sample in open_data(out):
            (x, y), scene = sample.scene.offset or (0, 0), sample.scene
            assert scene.stretch == stretch
            assert np.array_equal(sample.image(), pixels[y : y + scene.height, x : x + scene.width])


def test_dim_eight_bit_rgb_is_never_stretched(source):
    dim = noise(100, 80) // 8
    pixels, _, stretch = read(geotiff(source / "a.tif", dim.transpose(2, 0, 1)))
    assert np.array_equal(pixels, dim)
    assert stretch is None


@pytest.mark.parametrize("count", [1, 3])
def test_sixteen_bit_png_is_stretched_like_the_same_tiff(source, count):
    png, tiff = geotiff(source / "a.png", deep(count), driver="PNG"), geotiff(source / "a.tif", deep(count))
    assert np.array_equal(read(png)[0], read(tiff)[0])


def test_bands_can_be_chosen(pack, source, out):
    path = geotiff(source / "a.tif", deep(4))
    assert pack(path, "--bands", "3,2,1").code == 0
    assert np.array_equal(open_data(out)[0].image(), read(path)[0][..., ::-1])
    assert "has 4 band(s)" in pack(path, "--bands", "5", "--force").error


def test_nodata_is_masked_left_out_of_the_stretch_and_not_tiled(pack, source):
    bands = deep(1)
    bands[..., :50] = 65535
    path = geotiff(source / "a.tif", bands, nodata=65535)
    pixels, valid, stretch = read(path)
    assert (valid[:, :50].any(), valid[:, 50:].all(), pixels[:, :50].any()) == (False, True, False)
    assert 2000 < stretch["high"][0] <= 2047
    assert read(geotiff(source / "undeclared.tif", bands), nodata=65535)[2]["high"] == stretch["high"]
    result = pack(path, "--tile", 40, "--overlap", 0).json
    assert (result["images"], list(result["notes"].values())) == (4, [2])


def test_infrared_tagged_as_alpha_masks_nothing_but_true_alpha_does(source):
    bands = np.concatenate([noise(100, 80).transpose(2, 0, 1), noise(100, 80, 1)[None, ..., 0]])
    bands[3, :40] = 0
    assert read(geotiff(source / "infrared.tif", bands, photometric="RGB", alpha="YES"))[1].all()
    bands[3, 40:] = 255
    assert np.array_equal(read(geotiff(source / "alpha.tif", bands, photometric="RGB", alpha="YES"))[1], bands[3] > 0)


def test_a_palette_gives_its_colours(tmp_path):
    indexed = Image.fromarray(noise(100, 80)).quantize(16)
    indexed.save(tmp_path / "a.tif")
    assert np.array_equal(read(tmp_path / "a.tif")[0], indexed.convert("RGB"))


def test_a_large_picture_is_read_by_windows_and_must_be_tiled(pack, source, monkeypatch):
    monkeypatch.setattr(plain_raster, "MAX_PIXELS", 5000)
    monkeypatch.setattr(raster, "MAX_WHOLE_PIXELS", 5000)
    with open_raster(picture(source / "a.png")) as opened:
        assert not isinstance(opened, plain_raster.PlainRaster)
        assert np.array_equal(opened.read(Window(70, 60, 30, 20))[0], noise(100, 80)[60:, 70:])
    assert "--tile" in pack(source).error
    assert pack(source, "--tile", 64).json["images"] == 4


def test_a_scene_of_14000_pixels_opens_without_being_decoded(tmp_path):
    corner, place = noise(64, 64), {"transform": rasterio.Affine.scale(2), "tiled": True, "sparse_ok": True}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 14_000, 14_000, 3, dtype="uint8", **place) as file:
        file.write(corner.transpose(2, 0, 1), window=((13_936, 14_000), (13_936, 14_000)))
    with open_raster(tmp_path / "a.tif") as opened:
        assert np.array_equal(opened.read(Window(13_936, 13_936, 64, 64))[0], corner)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:3857", (1, 0, 0, 0, -1, 8_399_738), 0.5),  # at 60 degrees north
        ("EPSG:4326", (1e-5, 0, 10, 0, -1e-5, 0), 1.11),
        ("EPSG:2263", (1, 0, 1_000_000, 0, -1, 200_000), 0.305),  # feet
        (None, (2, 0, 0, 0, -2, 0), None),
    ],
)
def test_gsd_is_in_metres_on_the_ground(source, crs, transform, metres):
    with open_raster(geotiff(source / "a.tif", deep(1), crs=crs, transform=rasterio.Affine(*transform))) as opened:
        assert opened.gsd == (metres and pytest.approx(metres, rel=0.01))


def test_a_world_file_georeferences_a_jpeg(source):
    write(source / "a.jgw", "2\n0\n0\n-2\n101\n499\n")
    with open_raster(picture(source / "a.jpg")) as opened:
        assert opened.georeference.to_map([[0, 0], [10, 10]]).tolist() == [[100, 500], [120, 480]]


def test_a_virtual_raster_under_an_image_s_name_is_refused(source):
    other = geotiff(source / "other.tif", deep(1))
    band = f"<VRTRasterBand dataType='UInt16' band='1'><SimpleSource><SourceFilename>{other}</SourceFilename>"
    text = f"<VRTDataset rasterXSize='100' rasterYSize='80'>{band}</SimpleSource></VRTRasterBand></VRTDataset>"
    with pytest.raises(SlipError, match="not a JPEG, PNG, TIFF"):
        read(write(source / "a.tif", text))


def test_a_mask_inside_the_file_or_beside_it_is_used(source):
    mask = np.tri(80, 100, dtype=np.bool_)
    for is_inside in (True, False):
        path = geotiff(source / f"{is_inside}.tif", deep(3))
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_inside), rasterio.open(path, "r+") as file:
            file.write_mask(mask)
        assert np.array_equal(read(path)[1], mask)


@pytest.mark.parametrize("name", ["scene #1?.tif", "a!b é.tif", "zip:a.tif"])
def test_a_file_name_is_never_taken_for_a_url(source, monkeypatch, name):
    geotiff(source / "a.tif", deep(1)).rename(source / name)
    monkeypatch.chdir(source)
    assert read(Path(name))[1].all()
