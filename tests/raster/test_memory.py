import numpy as np
import pytest
import rasterio
from PIL import Image

from slipcli.errors import SlipError
from slipcli.raster.memory import as_raster
from tests.raster.builders import UTM, read, save, values, whole


def seen(image, **options):
    with as_raster(image, **options) as raster:
        return *whole(raster), raster


@pytest.mark.parametrize(("count", "dtype"), [(3, "uint8"), (1, "uint8"), (4, "uint16"), (8, "int16"), (1, "float32")])
def test_an_array_in_any_layout_and_a_data_set_read_as_their_file(tmp_path, count, dtype):
    bands = values(count, dtype)
    expected, _, stored = read(path := save(tmp_path / "a.tif", bands))
    for array in (bands, bands.transpose(1, 2, 0), bands.squeeze(), bands.astype(bands.dtype.newbyteorder(">"))):
        pixels, _, raster = seen(array, transform=UTM, crs=rasterio.CRS.from_epsg(32631))
        assert np.array_equal(pixels, expected)
        assert raster.georeference == stored.georeference
    with rasterio.open(path) as file:
        pixels, _, raster = seen(file)
        assert np.array_equal(pixels, expected)
        assert (raster.name, raster.georeference, file.closed) == ("a.tif", stored.georeference, False)
    with pytest.raises(SlipError, match="not open"):
        seen(file)


def test_pictures_and_tensors_keep_their_colours():
    import torch

    tensor, expected = torch.from_numpy(values()), values().transpose(1, 2, 0)
    picture = Image.fromarray(expected)
    for image in (
        picture,
        picture.convert("RGBA"),
        tensor,
        tensor[None],
        (tensor / 255).requires_grad_(),
        tensor.float(),
    ):
        assert np.array_equal(seen(image)[0], expected)
    assert np.abs(seen((tensor / 255).bfloat16())[0] - expected.astype(int)).max() <= 1


def test_masks_alpha_nodata_and_bands_hold():
    bands, hole = values(), np.tri(30, 40, dtype=bool)
    masked = np.ma.masked_array(bands, [hole] * 3)
    picture = Image.fromarray(np.dstack([*bands, ~hole * np.uint8(255)]))
    for image, options in ((masked, {}), (picture, {}), (masked.filled(255), {"nodata": 255})):
        assert np.array_equal(seen(image, **options)[1], ~hole)
    assert np.array_equal(seen(bands, bands=[3, 2, 1])[0], bands[::-1].transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((2, 8, 8, 3)), {}, "shape"),
        (np.zeros((8, 0)), {}, "shape"),
        (np.zeros((8, 8), complex), {}, "real numbers"),
        ([[0]], {}, "a list"),
        (np.zeros((8, 8)), {"transform": [1, 2, 3]}, "six numbers"),
        (np.zeros((8, 8)), {"transform": UTM.to_gdal()}, "from_gdal"),
        (np.zeros((8, 8)), {"crs": "EPSG:32631"}, "transform"),
    ],
)
def test_what_is_no_image_or_no_place_is_refused(image, options, message):
    with pytest.raises(SlipError, match=message):
        seen(image, **options)
