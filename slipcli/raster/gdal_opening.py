"""A GdalRaster from a file with its sidecars, or from bytes."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import rasterio

from slipcli.raster.datasets import ALONE, WITH_SIDECARS, checked, open_file, opening, read_prj
from slipcli.raster.gdal import GdalRaster
from slipcli.raster.sidecars import raster_files, sidecars_of
from slipcli.raster.signatures import DRIVERS


def open_bytes(encoded: bytes, name: str, extension: str, wanted: Mapping[str, Any]) -> GdalRaster:
    with ExitStack() as handles, opening(name, ALONE):
        memory = handles.enter_context(rasterio.MemoryFile(encoded))
        dataset = checked(memory.open(DRIVERS[extension]), name)
        handles.callback(dataset.close)
        raster = GdalRaster(dataset, name, wanted, ALONE)
        raster.extension, raster.handles = extension, handles.pop_all()
    return raster


def open_path(path: Path, name: str, extension: str, wanted: Mapping[str, Any], crs: str | None) -> GdalRaster:
    """Every file that GDAL may open with it is checked first."""
    files = raster_files(path)
    settings = WITH_SIDECARS if len(files) > 1 else ALONE
    with ExitStack() as handles, opening(name, settings):
        # Sources come before the VRTs that name them, as opening a warped VRT opens its source's overviews.
        for file, driver in files.items():
            if driver and file != path:
                open_file(file, driver).close()
        dataset = open_file(path, DRIVERS[extension])
        handles.callback(dataset.close)
        raster = GdalRaster(dataset, name, wanted, settings)
        raster.extension = extension
        if len(files) > 1:
            raster.is_self_contained = extension != "vrt" and _reads_the_same_alone(raster, path, wanted)
        if raster.georeference and not raster.georeference.crs and not crs:
            for prj in (sidecar for sidecar in sidecars_of(path) if sidecar.suffix.lower() == ".prj"):
                raster.assume_crs(read_prj(prj.read_bytes(), str(prj)))
        raster.handles = handles.pop_all()
    return raster


def _reads_the_same_alone(raster: GdalRaster, path: Path, wanted: Mapping[str, Any]) -> bool:
    with opening(raster.name, ALONE):
        dataset = open_file(path, DRIVERS[raster.extension])
        try:
            alone = GdalRaster(dataset, raster.name, wanted, ALONE).interpretation()
        finally:
            dataset.close()
    return alone == raster.interpretation()
