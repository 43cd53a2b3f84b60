"""Small rasters with their sidecars."""

import numpy as np
import rasterio

from slipcli.raster.opening import open_raster
from slipcli.raster.windows import Window

UTM = rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)


def values(count=3, dtype="uint8", size=(40, 30), seed=0):
    low, high = (1, 250) if dtype == "uint8" else (300, 2048)
    return np.random.default_rng(seed).integers(low, high, (count, *size[::-1])).astype(dtype)


def save(path, bands, driver="GTiff", crs="EPSG:32631", transform=UTM, **profile):
    count, height, width = bands.shape
    with rasterio.open(path, "w", driver, width, height, count, crs, transform, bands.dtype, **profile) as file:
        file.write(bands)
    return path


def bare(path, bands, driver="GTiff", **profile):
    return save(path, bands, driver, None, None, **profile)


def beside(path, ending, text):
    """`ending` follows the stem."""
    sidecar = path.with_name(path.stem + ending)
    sidecar.write_text(text, "utf-8")
    return sidecar


def world_file(path, ending, transform=UTM):
    x, y = transform @ (0.5, 0.5)
    return beside(path, ending, "\n".join(map(repr, [transform.a, transform.d, transform.b, transform.e, x, y])))


def aux_xml(path, nodata=(), extra=""):
    bands = "".join(
        f'<PAMRasterBand band="{band}"><NoDataValue>{value}</NoDataValue></PAMRasterBand>'
        for band, value in enumerate(nodata, start=1)
    )
    return beside(path, f"{path.suffix}.aux.xml", f"<PAMDataset>{extra}{bands}</PAMDataset>")


def vrt(path, sources, size=(40, 30), band="", inside="", srs="EPSG:32631"):
    """One grey band, with `sources` of 40 x 30 side by side."""
    parts = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename><SourceBand>1</SourceBand>'
        f'<SrcRect xOff="0" yOff="0" xSize="40" ySize="30"/><DstRect xOff="{40 * n}" yOff="0" xSize="40" ySize="30"/>'
        "</SimpleSource>"
        for n, name in enumerate(sources)
    )
    place = f"<SRS>{srs}</SRS><GeoTransform>{','.join(map(str, UTM.to_gdal()))}</GeoTransform>"
    body = f'{place}<VRTRasterBand dataType="Byte" band="1" {band}>{inside}{parts}</VRTRasterBand>'
    path.write_text(f'<VRTDataset rasterXSize="{size[0]}" rasterYSize="{size[1]}">{body}</VRTDataset>', "utf-8")
    return path


def whole(raster):
    return raster.read(Window(0, 0, raster.width, raster.height))


def read(path, **options):
    """Pixels, mask and the closed raster."""
    with open_raster(path, **options) as raster:
        return *whole(raster), raster
