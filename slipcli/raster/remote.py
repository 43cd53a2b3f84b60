"""A raster at an address that the user named, fetched by ranges. GDAL sees only plain names, never the address."""

import io
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import Context
from typing import Any

import affine
import rasterio
from rasterio.abc import FileContainer

from slipcli.files import Address, StorageError
from slipcli.raster.base import unreadable
from slipcli.raster.datasets import WITH_SIDECARS, checked, opening, read_prj
from slipcli.raster.gdal import GdalRaster
from slipcli.raster.georeference import Georeference
from slipcli.raster.sidecars import sidecar_endings
from slipcli.raster.signatures import DRIVERS, HEADER_BYTES, format_of

REQUEST_BYTES = 2**14  # the least that is asked for, so that a header takes few requests


def open_address(address: Address, name: str, extension: str, wanted: Mapping[str, Any], crs: str | None) -> GdalRaster:
    # rasterio keeps its openers in a context variable, which another thread would not see.
    context = Context()
    raster = context.run(_open, address, name, extension, wanted, crs)
    raster.context = context
    return raster


def _open(address: Address, name: str, extension: str, wanted: Mapping[str, Any], crs: str | None) -> "_RemoteRaster":
    sidecars = remote_sidecars(address)
    for mask in (sidecar for sidecar in sidecars if sidecar.suffix == ".msk"):
        if format_of(mask.read_range(0, HEADER_BYTES), str(mask)) != "tif":
            raise unreadable(str(mask), "it is not a TIFF file")
    plain_names = {f"image{file.name.removeprefix(address.stem)}": file for file in [address, *sidecars]}
    folder = _Folder(plain_names)
    with ExitStack() as handles, folder.reporting(), opening(name, WITH_SIDECARS):
        for mask_name in (plain for plain in plain_names if plain.endswith(".msk")):
            checked(rasterio.open(f"remote/{mask_name}", driver="GTiff", opener=folder), name).close()
        dataset = rasterio.open(f"remote/image{address.suffix}", driver=DRIVERS[extension], opener=folder)
        handles.callback(dataset.close)
        raster = _RemoteRaster(checked(dataset, name), name, wanted, WITH_SIDECARS)
        raster.extension, raster.folder, raster.is_self_contained = extension, folder, not sidecars
        dataset.overviews(1)  # GDAL lists the folder now
        for world_file in (sidecar for sidecar in sidecars if sidecar.suffix not in (".xml", ".msk", ".prj")):
            raster.georeference = raster.georeference or _read_world_file(world_file)
        if raster.georeference and not raster.georeference.crs and not crs:
            for prj in (sidecar for sidecar in sidecars if sidecar.suffix == ".prj"):
                raster.assume_crs(read_prj(prj.read_bytes(), str(prj)))
        raster.handles = handles.pop_all()
    return raster


def remote_sidecars(address: Address) -> list[Address]:
    """Those with lower-case endings. A signed address grants its one file only."""
    if address.query:
        return []
    endings = [ending for ending in sidecar_endings(address.suffix) if not ending.endswith((".ovr", ".aux", ".tab"))]
    candidates = [address.with_name(address.stem + ending) for ending in dict.fromkeys(endings)]
    with ThreadPoolExecutor(len(candidates)) as pool:
        return [file for file, is_there in zip(candidates, pool.map(_is_there, candidates), strict=True) if is_there]


def _read_world_file(address: Address) -> Georeference | None:
    """GDAL cannot read text by lines through rasterio's opener."""
    try:
        return Georeference(None, list(affine.loadsw(address.read_bytes().decode("utf-8-sig"))[:6]))
    except ValueError:  # GDAL passes over a malformed one too
        return None


def _is_there(address: Address) -> bool:
    try:
        return address.is_file()
    except StorageError:  # a bucket that may not be listed refuses a name that it lacks
        return False


class _Folder(FileContainer):  # type: ignore[misc]
    """An error cannot pass through GDAL, so it is kept here until GDAL has returned."""

    def __init__(self, files: Mapping[str, Address]) -> None:
        self._files = {f"remote/{name}": file for name, file in files.items()}
        self.failures: list[BaseException] = []

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self.failures:
                failure, self.failures = self.failures[0], []
                raise failure from None

    def open(self, path: str, mode: str = "r", **_: Any) -> io.RawIOBase:
        if path not in self._files:
            raise FileNotFoundError(path)
        try:
            return _File(self._files[path].open("rb", REQUEST_BYTES), self)
        except StorageError as error:
            self.failures.append(error)
            raise FileNotFoundError(path) from None

    def isfile(self, path: str) -> bool:
        return path in self._files

    def isdir(self, path: str) -> bool:
        return path == "remote"

    def ls(self, path: str) -> list[str]:
        return [name.removeprefix("remote/") for name in self._files]

    def mtime(self, path: str) -> int:
        return 0

    def size(self, path: str) -> int:
        return self._files[path].stat().st_size if path in self._files else 0

    def rm(self, path: str) -> None:
        raise PermissionError(path)


class _File(io.RawIOBase):
    def __init__(self, file: Any, folder: _Folder) -> None:
        self._file, self._folder = file, folder

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def read(self, size: int = -1) -> bytes:
        try:
            return b"" if self._folder.failures else bytes(self._file.read(size))
        except (StorageError, OSError, KeyboardInterrupt) as error:
            self._folder.failures.append(error)
            return b""


class _RemoteRaster(GdalRaster):
    folder: _Folder
    context: Context

    def close(self) -> None:
        self.context.run(super().close)

    def _read(self, **where: Any) -> Any:
        with self.folder.reporting():
            return self.context.run(super()._read, **where)
