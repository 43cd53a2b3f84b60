"""Images that a Python caller already holds, as rasters."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from slipcli.errors import SlipError
from slipcli.raster.array import ArrayRaster
from slipcli.raster.base import Raster
from slipcli.raster.crs import given_crs
from slipcli.raster.georeference import Georeference
from slipcli.raster.opening import wanted_reading

_CHANNELS = (1, 3, 4)  # how many a picture's last axis usually has
_OVERSHOOT = 0.25  # resizing takes values a little past black and white


def is_in_memory(image: object) -> bool:
    """Whether `as_raster` takes it."""
    return isinstance(image, np.ndarray | Image.Image) or _is_tensor(image) or _is_dataset(image)


def as_raster(
    image: Any,
    *,
    transform: Sequence[float] | None = None,
    crs: object = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    name: str | None = None,
) -> AbstractContextManager[Raster]:
    """Read an image in memory as a file of the same values would be read.

    Args:
        image: A PIL image; a tensor of (C, H, W) or (H, W), whose floats from 0 to 1 stand for 0 to 255; an array of
            (H, W, C), (C, H, W) or (H, W), which may be masked; or an open rasterio data set, which is left open.
        transform: From pixels to the map: an `Affine`, or its six numbers a to f. It replaces a data set's own.
        crs: That of `transform`, or of a data set that names none.
        bands: One or three band numbers, from 1.
        nodata: The value of empty pixels.
        name: What results and messages call the image.
    """
    wanted, crs_text = wanted_reading(bands, nodata), given_crs(crs) if crs else None
    georeference = None if transform is None else _georeference(transform, crs_text)
    if crs_text and georeference is None and not _is_dataset(image):
        raise SlipError("A CRS alone does not place an image. Give `transform` too.")
    if _is_dataset(image):
        raster = _from_dataset(image, wanted)
    else:
        raster = _from_bands(_bands_of(image), wanted, name or "array")
    if isinstance(image, Image.Image):
        raster.orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    raster.name = name or raster.name
    if georeference:
        own_crs = raster.georeference.crs if raster.georeference else None
        raster.georeference = georeference._replace(crs=crs_text or own_crs)
    raster.assume_crs(crs_text)
    return closing(raster)


def _is_tensor(image: object) -> bool:
    return "torch" in sys.modules and isinstance(image, sys.modules["torch"].Tensor)


def _is_dataset(image: object) -> bool:
    return hasattr(image, "read_masks")


def _georeference(transform: Any, crs: str | None) -> Georeference:
    numbers = np.array(transform[:6] if hasattr(transform, "to_gdal") else transform, np.float64).ravel()
    is_affine = len(numbers) in (6, 9) and np.isfinite(numbers).all()
    # In GDAL's order, a north-up transform has no area, or takes its left edge for a pixel's width.
    if not is_affine or not np.linalg.det(numbers.reshape(-1, 3)[:2, :2]) or (numbers[3] and not numbers[[2, 4]].any()):
        mend = "Give an Affine, or its six numbers a to f. For GDAL's order, use Affine.from_gdal."
        raise SlipError(f"The transform {numbers.tolist()[:9]} does not place pixels on a map. {mend}")
    return Georeference(crs, numbers[:6].tolist())


def _bands_of(image: Any) -> NDArray[Any]:
    """(C, H, W)."""
    if isinstance(image, Image.Image):
        return _picture_bands(image)
    if not is_in_memory(image):
        kinds = "a path, a PIL image, a tensor, an array or an open rasterio data set"
        raise SlipError(f"slip cannot read a {type(image).__name__} as an image. Give {kinds}.")
    values = _tensor_values(image) if _is_tensor(image) else image
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "buif":
        mend = "Give one image of real numbers: (height, width, bands), (bands, height, width) or (height, width)."
        raise SlipError(f"The image array is {values.dtype} of shape {values.shape}. {mend}")
    if values.ndim == 2:
        return np.asanyarray(values[None])
    first, _, last = values.shape
    is_bands_last = last < first if (first in _CHANNELS) == (last in _CHANNELS) else last in _CHANNELS
    return np.asanyarray(values.transpose(2, 0, 1) if is_bands_last else values)


def _picture_bands(image: Image.Image) -> NDArray[Any]:
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)[None]
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB")).transpose(2, 0, 1)


def _tensor_values(tensor: Any) -> NDArray[Any]:
    values: NDArray[Any] = (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
    values = values[0] if values.ndim == 4 and len(values) == 1 else values
    if values.dtype.kind != "f" or not values.size:
        return values
    low, high = values.min(), values.max()
    if low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return np.asarray(np.rint(values.clip(0, 1) * 255), np.uint8)
    is_whole_bytes = low >= 0 and high <= 255 and np.array_equal(values, values.round())
    return values.astype(np.uint8) if is_whole_bytes else values


def _from_dataset(dataset: Any, wanted: dict[str, Any]) -> Raster:
    from slipcli.raster.gdal import GdalRaster

    # Its name may be a signed address.
    name = str(dataset.name).partition("?")[0].rpartition("/")[2] or "data set"
    if dataset.closed or dataset.mode == "w":
        raise SlipError(f"The rasterio data set {name} is not open for reading. Pass it inside its `with` block.")
    return GdalRaster(dataset, name, wanted, {})


def _from_bands(bands: NDArray[Any], wanted: dict[str, Any], name: str) -> Raster:
    values = np.ma.getdata(bands)
    if values.dtype == np.uint8 and len(values) == 3 and not wanted and not np.ma.is_masked(bands):
        return ArrayRaster(values.transpose(1, 2, 0))
    import rasterio

    from slipcli.raster.datasets import opening
    from slipcli.raster.gdal import GdalRaster

    if values.dtype == np.bool_:
        values = values * np.uint8(255)
    values = values.astype(np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("="), copy=False)
    count, height, width = values.shape
    with ExitStack() as handles, opening(name, {}):
        dataset = rasterio.open("", "w+", "MEM", width, height, count, dtype=values.dtype)
        handles.callback(dataset.close)
        dataset.write(values)
        if count == 4 and values.dtype == np.uint8:
            dataset.colorinterp = [rasterio.enums.ColorInterp[kind] for kind in ("red", "green", "blue", "alpha")]
        if np.ma.is_masked(bands):
            dataset.write_mask(~np.ma.getmaskarray(bands).all(axis=0))
        raster = GdalRaster(dataset, name, wanted, {})
        raster.handles = handles.pop_all()
    return raster
