"""GDAL's reading is the authority."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform as gdal_transform

from slipcli.data.cutting import whole_sample
from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.raster.digests import digest_raster
from slipcli.raster.georeference import LONGITUDE_LATITUDE, require_georeference
from slipcli.raster.opening import open_raster
from slipcli.raster.sidecars import without_vrt_sources
from slipcli.raster.windows import tile_windows
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene
from slipcli.workflows.packing import pack
from tests.raster.builders import UTM, aux_xml, bare, beside, read, save, values, vrt, whole, world_file

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

OWN_SHIFT = "+proj=utm +zone=37 +a=6378249.145 +rf=293.465 +towgs84=-160,-6,-302 +units=m"
SUFFIXES = {"GTiff": ".tif", "PNG": ".png", "JPEG": ".jpg"}


def generate(folder, driver, count, dtype, masking, placing, crs, seed):
    random = np.random.default_rng(seed)
    bands = values(count, "uint8" if driver == "JPEG" or masking == "alpha" else dtype, seed=seed)
    hole = np.zeros((30, 40), bool)
    hole[: random.integers(8, 20), random.integers(20) :] = True
    bands[:, hole], bands[0, -1] = 0, 0
    if masking == "alpha" and driver != "JPEG":
        bands = np.concatenate([bands, [~hole * np.uint8(255)]])
    transform = UTM @ rasterio.Affine.rotation(random.uniform(0, 360)) @ rasterio.Affine.scale(*random.uniform(1, 3, 2))
    profile = {"nodata": 0} if masking == "nodata" else {}
    profile |= {"alpha": "YES"} if masking == "alpha" and driver == "GTiff" else {}
    place = (crs, transform) if placing == "own" else (None, None)
    path = save(folder / f"a{SUFFIXES[driver]}", bands, driver, *place, **profile)
    if masking == "msk":
        mask = bare(path.with_name(f"{path.name}.msk"), ~hole[None] * np.uint8(255))
        with rasterio.open(mask, "r+") as file:
            file.update_tags(**{f"INTERNAL_MASK_FLAGS_{band}": 2 for band in range(1, count + 1)})
    if placing != "own" and (placing == "aux" or masking in ("aux", "key")):
        extra = f"<SRS>{crs}</SRS><GeoTransform>{str(transform.to_gdal())[1:-1]}</GeoTransform>" * (placing == "aux")
        extra += f'<Metadata><MDI key="NODATA_VALUES">{"0 " * count}</MDI></Metadata>' * (masking == "key")
        aux_xml(path, [0] * count * (masking == "aux"), extra)
    if placing == "world":
        world_file(path, random.choice([".wld", f"{path.suffix}w", f".{path.suffix[1]}{path.suffix[-1]}W"]), transform)
    return path


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(SUFFIXES)),
    st.sampled_from([1, 3]),
    st.sampled_from(["uint8", "uint16"]),
    st.sampled_from(["none", "nodata", "aux", "key", "msk", "alpha"]),
    st.sampled_from(["none", "own", "aux", "world"]),
    st.sampled_from(["EPSG:32631", "EPSG:3857", OWN_SHIFT]),
    st.booleans(),
    st.integers(0, 999),
)
def test_mask_and_georeference_are_rasterio_s_and_survive_packing(
    driver, count, dtype, masking, placing, crs, through_vrt, seed
):
    with tempfile.TemporaryDirectory() as folder:
        path = generate(Path(folder), driver, count, dtype, masking, placing, crs, seed)
        if through_vrt:
            rasterio.shutil.copy(path, path := path.with_name("virtual.vrt"), driver="VRT")
        pixels, valid, raster = read(path)
        with rasterio.open(path) as file:
            assert np.array_equal(valid, file.dataset_mask() > 0)
            assert (raster.georeference is None) == file.transform.is_identity
            if place := raster.georeference:
                assert np.allclose(place.to_map([7, 9]), file.transform @ (7, 9), rtol=0, atol=1e-6)
                assert bool(place.crs) == bool(file.crs)
            if file.crs:
                expected = np.ravel(gdal_transform(file.crs, "EPSG:4326", *np.c_[file.transform @ (7, 9)].T))
                assert np.allclose(place.to_map([7, 9], LONGITUDE_LATITUDE), expected, rtol=0, atol=1e-8)
        with open_raster(path) as raster:
            scene = Scene("a", 0, 40, 30, Objects.from_records([]), stretch=raster.stretch)
            sample = whole_sample(scene, raster, path)
        with sample.raster() as stored:
            assert all(map(np.array_equal, whole(stored), (pixels, valid)))


def test_a_sidecar_s_nodata_is_masked_and_stays_so_in_whole_samples_and_tiles(tmp_path):
    bands = values(3, "uint16")
    bands[..., :15] = 65535
    aux_xml(path := save(tmp_path / "a.tif", bands), [65535] * 3)
    pixels, valid, raster = read(path)
    assert (valid.sum(), pixels[valid].std() > 60) == (25 * 30, True)
    for name, options in {"whole": {}, "png": {"tile": 20}, "jpg": {"tile": 20, "tile_format": "jpg"}}.items():
        pack(path, tmp_path / name, **options)
        for sample in open_data(tmp_path / name):
            (x, y), scene = sample.scene.offset or (0, 0), sample.scene
            region = np.s_[y : y + scene.height, x : x + scene.width]
            with sample.raster() as stored:
                assert np.array_equal(whole(stored)[1], valid[region])
                assert name == "jpg" or np.array_equal(whole(stored)[0], pixels[region])
            assert scene.georeference == raster.georeference.moved(x, y).to_json()


def test_a_sidecar_that_only_places_a_picture_leaves_its_bytes_alone(tmp_path):
    path = save(tmp_path / "a.jpg", values(), "JPEG")
    pack(path, tmp_path / "out")
    sample = open_data(tmp_path / "out")[0]
    assert (sample.encoded, sample.scene.georeference["crs"]) == (path.read_bytes(), "EPSG:32631")


@pytest.mark.parametrize(
    ("dtype", "fills"),
    [
        ("float32", [-10000]),
        ("float32", [-3.4028235e38]),
        ("float32", [-1]),
        ("float64", [1e20]),
        ("int16", [-32768, -9999]),
        ("uint16", [65535]),
        ("uint16", [1]),
    ],
)
@pytest.mark.parametrize("columns", [1, 30])
def test_an_undeclared_fill_never_sets_the_stretch(tmp_path, dtype, fills, columns):
    clean = values(3, dtype)
    filled = np.concatenate([clean, *(np.full((3, 30, columns), fill, dtype) for fill in fills)], axis=2)
    pixels, _, _ = read(save(tmp_path / "filled.tif", filled))
    assert np.array_equal(pixels[:, :40], read(save(tmp_path / "clean.tif", clean))[0])


def test_a_crs_with_its_own_datum_shift_is_not_taken_for_a_code(tmp_path):
    place = read(save(tmp_path / "a.tif", values(), crs=OWN_SHIFT))[2].georeference
    expected = np.ravel(gdal_transform(CRS.from_proj4(OWN_SHIFT), "EPSG:4326", [UTM.c], [UTM.f]))
    assert not place.crs.startswith("EPSG")
    assert np.allclose(place.to_map([0, 0], LONGITUDE_LATITUDE), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "driver", "ending"),
    [
        ("a.jpg", "JPEG", ".jpgw"),
        ("a.jpg", "JPEG", ".JGW"),
        ("a.JPG", "JPEG", ".jgw"),
        ("a.jpeg", "JPEG", ".jgw"),
        ("a.b.png", "PNG", ".pngw"),
        ("a.bmp", "BMP", ".bpw"),
        ("a.tiff", "GTiff", ".tfw"),
        ("a.tif", "GTiff", ".wld"),
    ],
)
def test_a_world_file_takes_its_crs_from_a_prj_or_the_caller(tmp_path, name, driver, ending):
    world_file(path := bare(tmp_path / name, values(), driver), ending)
    assert read(path)[2].georeference == (None, list(UTM[:6]))
    with pytest.raises(SlipError, match=r"names no CRS.*crs='EPSG"):
        require_georeference(name, read(path)[2].georeference, "it is lost")
    assert read(path, crs="epsg:32632")[2].georeference.crs == "EPSG:32632"
    beside(path, ".PRJ", "\ufeff" + CRS.from_epsg(32631).to_wkt(version="WKT1_ESRI") + "\r\n")
    assert read(path)[2].georeference.crs == "EPSG:32631"


def test_a_given_crs_is_checked_and_replaces_none(tmp_path):
    path = save(tmp_path / "a.tif", values())
    assert read(path, crs="EPSG:4326", nodata=float("nan"))[2].georeference.crs == "EPSG:32631"
    with pytest.raises(SlipError, match=r"EPSG:1.* is no known CRS"):
        read(path, crs="EPSG:1")


@pytest.mark.parametrize("bits", [1, 2, 4, 7, 8])
@pytest.mark.parametrize("white_is_zero", [False, True])
def test_white_is_white_at_any_depth(tmp_path, bits, white_is_zero):
    bands = np.array([[[0, 2**bits - 1]]], np.uint8)
    path = save(tmp_path / "a.tif", bands, nbits=bits, photometric="MINISWHITE" if white_is_zero else "MINISBLACK")
    for source in (path, path.read_bytes()):
        assert read(source)[0][0, :, 0].tolist() == ([255, 0] if white_is_zero else [0, 255])


def test_a_colour_key_and_a_palette_s_transparency_mask(tmp_path):
    pixels = np.array([[[1, 2, 3], [1, 9, 9], [3, 2, 1]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "key.png", transparency=(1, 2, 3))
    assert read(tmp_path / "key.png")[1].tolist() == [[False, True, True]]
    indexed = Image.frombytes("P", (3, 1), bytes([0, 1, 2]))
    indexed.putpalette(pixels.tobytes())
    indexed.save(tmp_path / "palette.png", transparency=bytes([0, 255, 0]))
    assert read(tmp_path / "palette.png")[1].tolist() == [[False, True, False]]


def test_the_mask_that_gdal_appends_to_a_jpeg_is_used(tmp_path):
    with rasterio.open(save(tmp_path / "a.tif", values()), "r+") as file:
        file.write_mask(mask := np.tri(30, 40, dtype=bool))
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "b.jpg", driver="JPEG")
    assert np.array_equal(read((tmp_path / "b.jpg").read_bytes())[1], mask)


def test_pixels_in_degrees_are_half_as_wide_at_sixty_north(tmp_path):
    path = save(tmp_path / "a.tif", values(), crs="EPSG:4326", transform=rasterio.Affine(1e-5, 0, 10, 0, -1e-5, 60))
    assert read(path)[2].pixel_size == pytest.approx((0.558, 1.11412), rel=1e-4)  # a degree is 55,800 m by 111,412 m


@pytest.mark.parametrize("bend", [0, 20])
def test_control_points_place_a_raster_or_are_named(tmp_path, bend):
    pixels = [(0, 0), (40, 0), (0, 30), (40, 30)]
    points = [GroundControlPoint(y + bend * (x * y > 0), x, *(UTM @ (x, y))) for x, y in pixels]
    place = read(save(tmp_path / "a.tif", values(), transform=None, gcps=points))[2].georeference
    if bend:
        with pytest.raises(SlipError, match=r"ground control points.*gdalwarp"):
            require_georeference("a.tif", place, "it is lost")
    else:
        assert (place.crs, place.transform) == ("EPSG:32631", pytest.approx(UTM[:6], abs=1e-6))


def test_a_vrt_reads_nested_relative_and_absolute_sources(tmp_path):
    (tmp_path / "deep").mkdir()
    left, right = values(1), values(1, seed=1)
    first, second = save(tmp_path / "a & b.tif", left), save(tmp_path / "deep" / "é.png", right, "PNG")
    inner = vrt(tmp_path / "deep" / "inner.vrt", ["../a &amp; b.tif"])
    outer = vrt(tmp_path / "m.vrt", ["deep/inner.vrt", second], (100, 30), inside="<NoDataValue>0</NoDataValue>")
    pixels, valid, _ = read(outer)
    assert np.array_equal(pixels[:, :80, 0], np.hstack([left[0], right[0]]))
    assert (valid[:, :80].all(), valid[:, 80:].any()) == (True, False)
    assert without_vrt_sources([first, inner, second, outer]) == [outer]
    first.unlink()
    with pytest.raises(SlipError, match=r"a & b.tif, which is missing"):
        read(outer)


def test_a_warped_vrt_is_read(tmp_path):
    with (
        rasterio.open(save(tmp_path / "a.tif", values(), nodata=0)) as file,
        WarpedVRT(file, crs="EPSG:4326") as warped,
    ):
        rasterio.shutil.copy(warped, tmp_path / "w.vrt", driver="VRT")
        assert np.array_equal(read(tmp_path / "w.vrt")[0], warped.read().transpose(1, 2, 0))


def test_the_digest_follows_every_file(tmp_path):
    source, path = save(tmp_path / "a.tif", values(1)), vrt(tmp_path / "m.vrt", ["a.tif"])
    digests = [digest_raster(path)]
    for change in (lambda: save(source, values(1, seed=1)), lambda: aux_xml(source, [0]), lambda: aux_xml(source, [1])):
        change()
        digests.append(digest_raster(path))
    assert len(set(digests)) == 4
    assert read(path)[2].digest() == digests[-1]
    lone = save(tmp_path / "b.tif", values())
    assert digest_raster(lone) == xxhash.xxh3_128_hexdigest(lone.read_bytes())


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.jpg", {}), ("a.jpg", {"progressive": True}), ("a.png", {}), ("a.tif", {"compression": "tiff_adobe_deflate"})],
)
@pytest.mark.parametrize("damage", [bytes(1024), np.random.default_rng(0).bytes(1024)], ids=["zeros", "noise"])
def test_damage_in_the_middle_of_an_image_stops_packing(tmp_path, name, options, damage):
    if name == "a.tif" and not any(damage):
        options = {"compression": "tiff_lzw"}  # zeros are a valid deflate stream, whose checksum libtiff does not read
    Image.fromarray(values(size=(256, 256)).transpose(1, 2, 0) // 2).save(path := tmp_path / name, **options)
    pack(path, tmp_path / "whole")
    content = path.read_bytes()
    path.write_bytes(content[:5000] + damage + content[5000 + len(damage) :])
    for tile in (None, 128):
        with pytest.raises(SlipError, match=f"{name} cannot be read"):
            pack(path, tmp_path / "out", tile=tile)


def test_a_thorough_check_notices_a_cut_jpeg_that_was_given_an_end(tmp_path):
    content = bare(tmp_path / "a.jpg", values(), "JPEG").read_bytes()
    with open_raster(content[:900] + content[-2:]) as raster, pytest.raises(SlipError, match="cannot be read"):
        raster.check_intact(thorough=True)


def test_a_flat_jpeg_or_one_with_a_trailer_is_not_damaged():
    Image.new("RGB", (1024, 1024)).save(file := io.BytesIO(), "JPEG", optimize=True)
    assert bytes(512) in file.getvalue()
    for trailer in (b"", b"a camera's notes"):
        with open_raster(file.getvalue() + trailer) as raster:
            raster.check_intact(thorough=True)


@pytest.mark.parametrize(("spelling", "extension"), [("PNG", "png"), ("JPEG", "jpg"), ("gif", None)])
def test_a_tile_format_is_matched_or_refused(tmp_path, spelling, extension):
    path = save(tmp_path / "a.tif", values())
    if extension:
        pack(path, tmp_path / "out", tile=20, tile_format=spelling)
        assert Image.open(io.BytesIO(open_data(tmp_path / "out")[0].encoded)).format == spelling
    else:
        with pytest.raises(SlipError, match=r"gif.*png or jpg"):
            pack(path, tmp_path / "out", tile=20, tile_format=spelling)


@pytest.mark.parametrize(("side", "tile", "overlap"), [(20_000, 1024, 1023), (2000, 1024, 1023), (500_000, 16, 0)])
def test_an_absurd_number_of_windows_is_refused(side, tile, overlap):
    with pytest.raises(SlipError, match="the limit is"):
        tile_windows(side, side, tile, overlap)
