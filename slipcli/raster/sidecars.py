"""All the files that make up a raster: its own, the sidecars that GDAL reads with it, and a VRT's sources."""

import os
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from slipcli.errors import SlipError, located
from slipcli.raster.base import unreadable
from slipcli.raster.signatures import DRIVERS, HEADER_BYTES, format_of
from slipcli.raster.vrt import is_vrt, vrt_sources

MAX_NESTING = 16
MAX_SOURCES = 1_000_000  # with nested VRTs expanded

_ERDAS = b"EHFA_HEADER_TAG"
_SETTLED_NANOSECONDS = 50_000_000  # a folder that changed more lately may change again under the same time stamp


@lru_cache(maxsize=64)
def sidecar_endings(suffix: str) -> list[str]:
    """What may follow the stem of an image with this suffix."""
    letters = suffix[1:].lower()
    world_files = [f".{letters[0]}{letters[-1]}w", f".{letters}w", ".wld"] if letters else [".wld"]
    after_suffix = [suffix + ending for ending in (".aux.xml", ".msk", ".ovr", ".aux")]
    return [*after_suffix, *world_files, ".prj", ".tab", ".aux"]


def sidecars_of(path: Path) -> list[Path]:
    """In any letter case."""
    names, stem = _names_in(str(path.parent)), path.stem
    found = [name for ending in sidecar_endings(path.suffix) for name in names.get((stem + ending).lower(), ())]
    sidecars = [path.with_name(name) for name in dict.fromkeys(found) if name != path.name]
    return [sidecar for sidecar in sidecars if sidecar.is_file()]


def raster_files(path: Path) -> dict[Path, str | None]:
    """Each after those that it leads to, with its GDAL driver, or None for text. Raises if GDAL might pick another."""
    files: dict[Path, str | None] = {}
    expanded: dict[Path, int] = {}

    def add(raster: Path, driver: str, outer: tuple[Path, ...]) -> None:
        if raster.resolve() in outer or len(outer) > MAX_NESTING:
            raise SlipError(f"{raster} contains itself, or lies over {MAX_NESTING} VRTs deep. Build the VRT again.")
        if raster in files:
            return
        outer = (*outer, raster.resolve())
        sources: dict[Path, int] = vrt_sources(raster) if driver == "VRT" else {}
        for source in sources:
            with located(raster):
                add(source, _driver(source, is_chosen_by_gdal=True), outer)
        expanded[raster] = sum(count * expanded[source] for source, count in sources.items()) or 1
        if expanded[raster] > MAX_SOURCES:
            raise SlipError(f"{raster} expands to over {MAX_SOURCES:,} sources, the limit. Build a smaller VRT.")
        for sidecar, sidecar_driver in _sidecar_drivers(raster):
            if sidecar_driver:
                add(sidecar, sidecar_driver, outer)
            else:
                files[sidecar] = None
        files[raster] = driver

    add(path, _driver(path, is_chosen_by_gdal=False), ())
    return files


def without_vrt_sources(paths: list[Path]) -> list[Path]:
    """So that a folder with a VRT beside its tiles shows each place once."""
    sources = {source.resolve() for path in paths if is_vrt(path) for source in list(raster_files(path))[:-1]}
    return [path for path in paths if path.resolve() not in sources] if sources else paths


def _driver(path: Path, *, is_chosen_by_gdal: bool) -> str:
    if is_vrt(path):
        return "VRT"
    header = _header(path)
    # The drivers that fetch addresses read text, which ends at the first zero byte.
    if is_chosen_by_gdal and b"\0" not in header:
        raise unreadable(str(path), "it begins as text does")
    return DRIVERS[format_of(header, str(path))]


def _sidecar_drivers(path: Path) -> Iterator[tuple[Path, str | None]]:
    for sidecar in sidecars_of(path):
        suffix = sidecar.suffix.lower()
        if suffix in (".msk", ".ovr", ".aux") and _header(sidecar).startswith(_ERDAS + b"\0"):
            yield sidecar, "HFA"
        elif suffix in (".msk", ".ovr") or (suffix == ".aux" and _header(sidecar).upper().startswith(_ERDAS)):
            yield sidecar, _driver(sidecar, is_chosen_by_gdal=True)
        elif suffix != ".aux":
            yield sidecar, None


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEADER_BYTES)


def _names_in(folder: str) -> dict[str, list[str]]:
    """By lower case. Listed once for all of a folder's images."""
    try:
        status = os.stat(folder)  # noqa: PTH116
        is_settled = abs(time.time_ns() - status.st_mtime_ns) > _SETTLED_NANOSECONDS
        return (_list if is_settled else _list.__wrapped__)(folder, (status.st_dev, status.st_ino, status.st_mtime_ns))
    except PermissionError:
        return {}


@lru_cache(maxsize=16)
def _list(folder: str, _version: tuple[int, ...]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        names.setdefault(name.lower(), []).append(name)
    return names
