from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from rasterio import Affine
from rasterio.warp import transform

from slipcli.errors import SlipError
from slipcli.raster import mosaic as mosaics
from slipcli.raster.footprints import overlapping_pairs, touching_groups
from slipcli.raster.georeference import Georeference
from slipcli.raster.mosaic import open_mosaic
from slipcli.raster.windows import Window
from tests.raster.builders import UTM, bare, read, save, values, whole


def cut(folder, bands, windows, **profile):
    return [
        save(folder / f"{n}.tif", bands[:, y : y + h, x : x + w], transform=UTM @ Affine.translation(x, y), **profile)
        for n, (x, y, w, h) in enumerate(windows)
    ]


def placed(x, y, crs="EPSG:32631", step=0.5, turn=0):
    grid = Affine(step, 0, x, 0, -step, y) @ Affine.rotation(turn)
    return SimpleNamespace(georeference=Georeference(crs, grid[:6]), width=100, height=100)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_pieces_read_as_the_scene_that_they_were_cut_from(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(mosaics, "MAX_OPEN_FILES", 3)
    bands = np.sort(values(3, dtype, (120, 90)), axis=2)  # so that each piece alone would be stretched differently
    pieces = cut(tmp_path, bands, [(x, y, 30, 30) for y in (60, 0, 30) for x in (30, 0, 90, 60)])
    expected, _, scene = read(save(tmp_path / "scene.tif", bands))
    with open_mosaic(pieces) as mosaic:
        assert mosaic.georeference == scene.georeference
        assert np.array_equal(whole(mosaic)[0], expected)
        assert np.array_equal(mosaic.read(Window(25, 29, 40, 33))[0], expected[29:62, 25:65])
        shrunk = expected.reshape(30, 3, 40, 3, 3).mean(axis=(1, 3))
        assert np.abs(np.asarray(mosaic.overview(40)) - shrunk).max() <= 2


@pytest.mark.parametrize("nodata", [0, None])
def test_a_gap_is_nodata_and_a_neighbour_fills_a_collar(tmp_path, nodata):
    bands = values(3, size=(100, 60))
    collared = np.where(np.arange(100) < 50, bands, 0)
    first = save(tmp_path / "first.tif", collared[..., :60], nodata=nodata)
    with open_mosaic([first, *cut(tmp_path, bands, [(40, 0, 60, 30)])]) as mosaic:
        pixels, valid = whole(mosaic)
    expected = np.ones((60, 100), bool)
    expected[30:, 60 if nodata is None else 50 :] = False
    assert np.array_equal(valid, expected)
    bands[:, 30:, 50:] = 0
    assert np.array_equal(pixels, bands.transpose(1, 2, 0))


@pytest.mark.parametrize(("crs", "step"), [("EPSG:32631", 1.3), ("EPSG:32632", 0.7), ("EPSG:4326", 1e-5)])
def test_another_resolution_or_crs_shows_the_same_ground(tmp_path, crs, step):
    def paint(path, crs, grid, side):
        xs, ys = grid @ tuple(np.meshgrid(np.arange(side) + 0.5, np.arange(side) + 0.5))
        return save(
            path,
            ground(*transform(crs, "EPSG:32631", xs.ravel(), ys.ravel())).reshape(1, side, side),
            "GTiff",
            crs,
            grid,
        )

    def ground(east, north):
        return np.rint(128 + 60 * np.sin(np.array(east) / 8) + 60 * np.sin(np.array(north) / 8)).astype(np.uint8)

    (x,), (y,) = transform("EPSG:32631", crs, [UTM.c + 40], [UTM.f - 10])
    coarse = paint(tmp_path / "coarse.tif", crs, Affine(step, 0, x, 0, -step, y), 200)
    with open_mosaic([coarse, paint(tmp_path / "fine.tif", "EPSG:32631", UTM, 100)]) as mosaic:
        pixels, valid = whole(mosaic)
    rows, columns = np.nonzero(valid)
    errors = pixels[valid, 0] - ground(*mosaic.georeference.to_map(np.c_[columns, rows] + 0.5).T).astype(float)
    assert (mosaic.georeference.crs, mosaic.gsd) == ("EPSG:32631", 0.5)
    assert valid.sum() * 0.25 == pytest.approx(read(coarse)[2].gsd ** 2 * 200**2 + 50**2 - 400, rel=0.02)
    assert np.percentile(np.abs(errors), 98) <= 1


def test_a_mosaic_s_digest_follows_its_members_and_each_needs_a_place(tmp_path):
    digests = set()
    for seed in (0, 1, 0):
        first, second = cut(tmp_path, values(size=(80, 30)), [(0, 0, 40, 30), (40, 0, 40, 30)])
        save(second, values(seed=seed), transform=UTM @ Affine.translation(40, 0))
        with open_mosaic([first, second]) as mosaic:
            digests.add(mosaic.digest())
    assert len(digests) == 2
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        lost = bare(tmp_path / "lost.tif", values())
    with pytest.raises(SlipError, match=r"lost.tif has no georeference"):
        open_mosaic([first, lost])


def test_a_mosaic_crosses_the_antimeridian(tmp_path):
    bands, step = values(size=(80, 30)), 1e-5
    west = save(
        tmp_path / "w.tif", bands[..., :40], "GTiff", "EPSG:4326", Affine(step, 0, 180 - 40 * step, 0, -step, 9)
    )
    east = save(tmp_path / "e.tif", bands[..., 40:], "GTiff", "EPSG:4326", Affine(step, 0, -180, 0, -step, 9))
    for paths in ([west, east], [east, west]):
        with open_mosaic(paths) as mosaic:
            assert np.array_equal(whole(mosaic)[0], bands.transpose(1, 2, 0))


def test_sharing_an_edge_is_touching_and_not_overlapping():
    x, y = UTM.c, UTM.f
    (longitude,), (latitude,) = transform("EPSG:32631", "EPSG:4326", [x - 10], [y + 40])
    rasters = [
        placed(x, y),
        placed(x + 49.999, y),  # an edge with the first, as rounded
        placed(x + 99, y),  # two pixels with the second
        placed(longitude, latitude, "EPSG:4326", 5e-6),  # a corner of the first
        placed(x + 175, y + 55, turn=45),  # clear of the third, though their envelopes meet
        placed(x, y, "EPSG:32632"),
        placed(x, 10_000_000 - y, "EPSG:32731"),  # the mirror image in the south
        SimpleNamespace(georeference=None, width=100, height=100),
    ]
    assert overlapping_pairs(rasters) == [(0, 3), (1, 2)]
    assert touching_groups(rasters) == [[0, 1, 2, 3], [4], [5], [6], [7]]
