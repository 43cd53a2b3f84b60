"""Reading a vector file through pyogrio, such that its contents cannot make GDAL open anything else."""

import json
import os
import re
import shutil
import sqlite3
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slipcli.errors import SlipError

MAX_BYTES = 2**31  # of one file, or of an archive once unpacked

# GDAL picks its driver by content, and some drivers fetch addresses. So each suffix must open as its format does.
_JSON, _SQLITE = rb"[\s\x1e]*\{", rb"SQLite format 3\0"
_OPENINGS = {
    **dict.fromkeys([".geojson", ".json", ".geojsonl", ".geojsons", ".topojson"], _JSON),
    **dict.fromkeys([".gpkg", ".sqlite"], _SQLITE),
    **dict.fromkeys([".zip", ".shz", ".kmz"], rb"PK\x03\x04"),
    ".kml": rb"(?s)\s*(?=<).*<kml",
    ".gml": rb"(?s)\s*<.*opengis.net/gml",
    ".gpx": rb"(?s)\s*(?=<).*<gpx",
    ".jml": rb"(?s)\s*(?=<).*<JCSDataFile",
    ".shp": rb"\0\0\x27\x0a",
    ".fgb": rb"fgb\x03",
    ".tab": rb"(?i)\s*!table",
    ".mif": rb"(?i)\s*version",
    ".dxf": rb"\s*(0|999)\s",
    ".gmt": rb"#",
    ".csv": rb"",
}
VECTOR_SUFFIXES = frozenset({*_OPENINGS, ".gdb"})
_COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id", ".ind"),
    ".mif": (".mid",),
    ".csv": (".csvt", ".prj"),
    ".gpkg": (".gpkg-wal",),  # edits that QGIS has saved while it still holds the file
}
# GDAL would fetch the schema that a GML file names, or that its registry gives for the file's namespace.
_OFFLINE = {
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_REGISTRY": os.devnull,
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}
_POINTS_ELSEWHERE = re.compile(rb"(?i)OGRVRTDataSource|OGRWFSDataSource|WFS_Capabilities|IsSeamless|open table")
_MAY_BE_LINK = re.compile(rb"""(?i)["'](link|url)|\\u00[4-7]""")
_HEADER_BYTES = 2**16
_MEND = "Save the layer as a GeoPackage, for example in QGIS or with ogr2ogr."


class Layer(NamedTuple):
    name: str
    crs: str | None  # None if the file names none; GeoJSON's default is longitude and latitude
    geometries: NDArray[np.object_]  # (N,) of shapely, in two dimensions, x or longitude first; None where absent
    fields: dict[str, NDArray[Any]]  # (N,) each; an empty cell is None or NaN


def read_layers(path: Path) -> list[Layer]:
    """Every layer that has geometry, of a file with one of `VECTOR_SUFFIXES`."""
    from pyogrio.errors import DataLayerError, DataSourceError
    from shapely.errors import GEOSException

    if not path.exists():
        raise SlipError(f"{path} does not exist. Check the path.")
    try:
        with TemporaryDirectory() as scratch, _offline():
            return _read(path, Path(scratch))
    except (DataLayerError, DataSourceError, GEOSException, ValueError, sqlite3.Error, zipfile.BadZipFile) as error:
        cause = re.sub(rf"{re.escape(scratch)}\S*layer", lambda _: path.stem, str(error)).split(";")[0]
        raise SlipError(f"{path} cannot be read as a vector layer ({cause.rstrip('.')}). {_MEND}") from None


@contextmanager
def _offline() -> Iterator[None]:
    from pyogrio import get_gdal_config_option, set_gdal_config_options

    before = {name: get_gdal_config_option(name) for name in _OFFLINE}
    set_gdal_config_options(_OFFLINE)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # GDAL's remarks, as on repeated ids or open rings
            yield
    finally:
        set_gdal_config_options(before)


def _read(path: Path, scratch: Path) -> list[Layer]:
    import shapely
    from pyogrio import list_layers, raw

    suffix = path.suffix.lower()
    if suffix not in VECTOR_SUFFIXES:
        raise ValueError(f"slip reads {', '.join(sorted(VECTOR_SUFFIXES))}")
    if suffix != ".gdb" or not path.is_dir():
        _check_contents(path, suffix)
    if suffix in (".zip", ".shz", ".kmz"):
        return _read_archive(path, scratch)
    source = ("CSV:" if suffix == ".csv" else "") + str(_plain_copy(path, suffix, scratch))
    layers = []
    for name, _ in list_layers(source):
        about, _, shapes, columns = raw.read(source, name, force_2d=True, datetime_as_string=True)
        if shapes is not None:
            fields = dict(zip(about["fields"].tolist(), columns, strict=True))
            title = path.stem if name == "layer" else name
            layers.append(Layer(title, about["crs"], shapely.from_wkb(shapes, on_invalid="fix"), fields))
    return layers


def _read_archive(path: Path, scratch: Path) -> list[Layer]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES // 2**30} GB, the limit")
        archive.extractall(scratch / "unpacked")
    suffixes = VECTOR_SUFFIXES - {".zip", ".shz", ".kmz", ".csv", ".json"}
    members = [member for member in sorted(scratch.rglob("[!.]*")) if member.suffix.lower() in suffixes]
    if not members:
        raise ValueError("it holds no vector file")
    return [layer for number, member in enumerate(members) for layer in _read(member, scratch / str(number))]


def _plain_copy(path: Path, suffix: str, folder: Path) -> Path:
    """pyogrio reads "!" and the like in a path as syntax, and GDAL then finds no sidecars but the expected ones."""
    folder.mkdir(exist_ok=True)
    plain = folder / f"layer{suffix}"
    if path.is_dir():
        return Path(shutil.copytree(path, plain))
    wanted = {f"{path.stem}{ending}".lower(): ending for ending in _COMPANIONS.get(suffix, ())}
    for sibling in path.parent.iterdir() if wanted else ():
        if ending := wanted.get(sibling.name.lower()):
            shutil.copyfile(sibling, plain.with_suffix(ending))
    if suffix == ".shp" and not plain.with_suffix(".shx").exists():
        raise SlipError(f"{path} has no .shx file beside it. Copy the Shapefile's .shx, .dbf and .prj files too.")
    shutil.copyfile(path, plain)
    if _OPENINGS[suffix] == _SQLITE:
        _check_tables(plain)
    return plain


def _check_contents(path: Path, suffix: str) -> None:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is not a file of at most {MAX_BYTES // 2**30} GB, the limit")
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES).removeprefix(b"\xef\xbb\xbf")
    if suffix not in _OPENINGS or not re.match(_OPENINGS[suffix], header):
        raise ValueError(f"it does not begin as a {suffix} file does, or is text but not UTF-8")
    if _POINTS_ELSEWHERE.search(header):
        raise ValueError("it points at other data, which slip does not open")
    if _OPENINGS[suffix] == _JSON and _MAY_BE_LINK.search(content := path.read_bytes()):
        is_sequence = suffix in (".geojsonl", ".geojsons")
        for record in content.replace(b"\x1e", b"").splitlines() if is_sequence else [content]:
            json.loads(record or b"0", object_pairs_hook=_refuse_linked_crs)


def _refuse_linked_crs(pairs: list[tuple[str, Any]]) -> bool:
    """Stands for each JSON object in turn, as whether its type is a link."""
    is_link = False
    for key, value in pairs:
        name = key.lower().partition("\0")[0]
        if name == "crs" and value is True:
            raise ValueError("its 'crs' is a link, which slip does not open")
        is_link |= name == "type" and str(value).lower().startswith(("link", "url"))
    return is_link


def _check_tables(path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT 1 FROM sqlite_master WHERE sql LIKE '%VirtualOGR%' OR sql LIKE '%ogr_geocode%'"
        if database.execute(query).fetchone():
            raise ValueError("one of its tables points at other data, which slip does not open")
