from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio.shutil

from slipcli.errors import SlipError
from slipcli.files import StorageError, location
from slipcli.raster.digests import digest_raster
from slipcli.raster.opening import open_raster
from slipcli.raster.windows import Window
from tests.raster.builders import aux_xml, bare, beside, read, save, values, vrt, world_file

pytest.importorskip("aiohttp")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_one_per_cent_of_a_cloud_optimised_geotiff_fetches_under_three(tmp_path, server, dtype):
    source = save(tmp_path / "plain.tif", np.tile(values(1, dtype, (1024, 1024)), (5, 5)))
    options = {"blocksize": 256, "compress": "NONE", "resampling": "NEAREST"}
    rasterio.shutil.copy(source, cog := tmp_path / "cog.tif", driver="COG", **options)
    area = Window(1900, 2700, 512, 512)
    with open_raster(location(f"{server.url}/cog.tif")) as remote, open_raster(cog) as local:
        assert np.array_equal(remote.read(area)[0], local.read(area)[0])
        assert remote.georeference == local.georeference
    print(f"{server.sent / cog.stat().st_size:.2%} in {len(server.requests)} requests")
    assert server.sent < 0.03 * cog.stat().st_size


@pytest.mark.parametrize(
    ("name", "driver"), [("a.b.tif", "GTiff"), ("a.png", "PNG"), ("a.jpg", "JPEG"), ("a.jp2", "JP2OpenJPEG")]
)
def test_sidecars_at_an_address_hold(tmp_path, server, name, driver):
    world_file(path := bare(tmp_path / name, values(1), driver), ".wld")
    beside(path, ".prj", rasterio.CRS.from_epsg(32631).to_wkt())
    address = location(f"{server.url}/{name}")
    before = digest_raster(address)
    aux_xml(path, [read(path)[0][0, 0, 0]])
    (pixels, valid, remote), local = read(address), read(path)
    assert np.array_equal(pixels, local[0])
    assert (valid[0, 0], remote.georeference) == (False, local[2].georeference)
    assert digest_raster(address) != before


def test_one_thread_can_open_and_others_read_and_close(tmp_path, server):
    path, mask = save(tmp_path / "a.tif", values(1, size=(512, 512)), tiled=True), np.tri(512, dtype=bool)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as file:
        file.write_mask(mask)
    with ThreadPoolExecutor(1) as opener, ThreadPoolExecutor(1) as reader:
        opened = opener.submit(open_raster, location(f"{server.url}/a.tif")).result()
        with opened as raster:
            _, valid = reader.submit(raster.read, Window(300, 300, 9, 9)).result()
    assert np.array_equal(valid, mask[300:309, 300:309])


def test_a_failure_is_the_store_s_and_shows_no_credentials(tmp_path, server, capfd):
    save(tmp_path / "a.tif", values(size=(512, 512)), tiled=True)
    typed = server.url.replace("//", "//me:secret@") + "/a.tif?signature=secret"
    with open_raster(location(typed)) as raster:
        server.refuses = True
        with pytest.raises(StorageError, match="refused") as failure:
            raster.read(Window(300, 300, 9, 9))
    assert "secret" not in f"{raster.name} {failure.value} {capfd.readouterr()}"


def test_the_sources_of_a_vrt_at_an_address_are_not_opened(tmp_path, server):
    vrt(tmp_path / "m.vrt", [save(tmp_path / "a.tif", values(1)).name])
    with pytest.raises(SlipError, match=r"nor a local .vrt"):
        read(location(f"{server.url}/m.vrt"))
    assert set(server.requests) == {"/m.vrt"}
