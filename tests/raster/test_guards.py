"""A file's contents never make slip open an address or run code. Every address here is the test's own server."""

import json
import sqlite3
import zipfile
from contextlib import closing, suppress

import pytest
import rasterio

from slipcli.errors import SlipError
from slipcli.raster.georeference import LONGITUDE_LATITUDE, Georeference
from slipcli.raster.opening import open_raster
from slipcli.raster.vectors import read_layers
from tests.raster.builders import aux_xml, bare, beside, save, values, vrt, whole, world_file

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def overview_item(url):
    return f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{url}</MDI></Metadata>'


def as_source(path, url):
    return vrt(path.with_name("m.vrt"), [url])


def as_virtual_path(path, url):
    return as_source(path, f"/vsicurl/{url}")


def in_a_nested_vrt(path, url):
    return vrt(path.with_name("outer.vrt"), [as_source(path, url).name])


def in_a_source_that_poses_as_a_tiff(path, url):
    return as_source(path, vrt(path, [url]).name)


def as_attribute(path, url):
    return vrt(path.with_name("m.vrt"), [], inside=f'<SimpleSource sourcefilename="{url}"/>')


def as_vrt_overview(path, url):
    overview = f"<Overview><SourceFilename>{url}</SourceFilename><SourceBand>1</SourceBand></Overview>"
    return vrt(path.with_name("m.vrt"), [path.name], inside=overview)


def in_an_overview(path, url):
    vrt(path.with_name("a.tif.OVR"), [url], (20, 15))
    return path


def in_a_mask(path, url):
    mask = vrt(path.with_name("a.tif.msk"), [url])
    flags = '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata><SRS>'
    mask.write_text(mask.read_text().replace("<SRS>", flags))
    return path


def in_an_overview_s_overview(path, url):
    bare(path.with_name("a.tif.ovr"), values(1, size=(20, 15)))
    vrt(path.with_name("a.tif.ovr.ovr"), [url], (10, 8))
    return path


def in_aux_xml(path, url):
    aux_xml(path, extra=overview_item(url))
    return path


def in_a_source_s_aux_xml(path, url):
    return as_source(path, in_aux_xml(path, url).name)


def in_the_tiff_s_metadata(path, url):
    with rasterio.open(path, "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=url)
    return path


def look_at(source):
    with open_raster(source) as raster:
        return whole(raster), raster.overview(8), raster.gsd


@pytest.mark.parametrize(
    "hide",
    [
        *(as_source, as_virtual_path, in_a_nested_vrt, in_a_source_that_poses_as_a_tiff, as_attribute, as_vrt_overview),
        *(in_an_overview, in_a_mask, in_an_overview_s_overview, in_aux_xml, in_a_source_s_aux_xml),
        in_the_tiff_s_metadata,
    ],
)
def test_an_address_in_a_raster_s_files_is_refused_and_not_opened(tmp_path, server, hide):
    path = hide(save(tmp_path / "a.tif", values(1)), f"{server.url}/{hide.__name__}.tif")
    with pytest.raises(SlipError):
        look_at(path)
    with suppress(SlipError):
        look_at(path.read_bytes())
    assert server.requests == []


def test_rasterio_alone_would_open_it(tmp_path, server):
    path = in_aux_xml(save(tmp_path / "a.tif", values(1)), f"{server.url}/control.tif")
    with rasterio.open(path) as file:
        file.read(out_shape=(6, 8))
    assert server.requests


def test_an_address_as_a_crs_is_not_opened(tmp_path, server):
    url = f"{server.url}/crs"
    aux_xml(first := bare(tmp_path / "a.tif", values(1)), extra=f'<SRS>{url}</SRS><GCPList Projection="{url}"/>')
    world_file(second := bare(tmp_path / "b.tif", values(1)), ".tfw")
    beside(second, ".prj", url)
    for path in (first, second, vrt(tmp_path / "m.vrt", ["a.tif"], srs=url)):
        with suppress(SlipError):
            look_at(path)
    with suppress(ValueError):
        place = Georeference(f"+proj=longlat +ellps=clrk66 +nadgrids={url}.tif", [1, 0, 0, 0, -1, 0])
        place.to_map([0, 0], LONGITUDE_LATITUDE)
    assert server.requests == []


def test_a_vrt_runs_no_code_even_where_gdal_would(tmp_path, monkeypatch):
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    code = f"def f(*a, **k): open('{tmp_path}/ran', 'w')"
    settings = "<PixelFunctionType>f</PixelFunctionType><PixelFunctionLanguage>Python</PixelFunctionLanguage>"
    inside = f"{settings}<PixelFunctionCode>{code}</PixelFunctionCode>"
    source = save(tmp_path / "a.tif", values(1))
    with pytest.raises(SlipError, match="runs no code"):
        look_at(vrt(tmp_path / "m.vrt", [source], band='subClass="VRTDerivedRasterBand"', inside=inside))
    assert not (tmp_path / "ran").exists()


def test_a_vrt_reads_no_raw_file_and_not_itself(tmp_path):
    beside(tmp_path / "notes", ".txt", "x" * 1200)
    inside = '<SourceFilename relativeToVRT="1">notes.txt</SourceFilename>'
    with pytest.raises(SlipError, match="VRTRawRasterBand"):
        look_at(vrt(tmp_path / "raw.vrt", [], band='subClass="VRTRawRasterBand"', inside=inside))
    with pytest.raises(SlipError, match="contains itself"):
        look_at(vrt(tmp_path / "loop.vrt", ["./loop.vrt"]))


def test_nested_vrts_that_multiply_their_sources_are_refused(tmp_path):
    path = save(tmp_path / "a.tif", values(1))
    for level in range(7):
        path = vrt(tmp_path / f"{level}.vrt", [path.name] * 10)
    with pytest.raises(SlipError, match="over 1,000,000 sources"):
        look_at(path)


@pytest.mark.parametrize("suffix", [".vrt", ".gml", ".kml", ".geojson", ".shp", ".gpkg", ".csv", ".zip"])
def test_a_vector_file_that_points_at_an_address_is_refused(tmp_path, server, suffix):
    layer = f'<OGRVRTLayer name="a"><SrcDataSource>{server.url}/a.geojson</SrcDataSource></OGRVRTLayer>'
    path = beside(tmp_path / "a", suffix, text := f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.gml", text)
    with pytest.raises(SlipError, match="cannot be read as a vector layer"):
        read_layers(path)
    assert server.requests == []


def test_a_linked_crs_schema_or_table_is_not_opened(tmp_path, server):
    crs = {"type": "link", "properties": {"href": f"{server.url}/crs"}}
    linked = beside(tmp_path / "a", ".geojson", json.dumps({"type": "FeatureCollection", "crs": crs, "features": []}))
    with pytest.raises(SlipError, match="'crs' is a link"):
        read_layers(linked)

    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as database, database:
        table = f"CREATE VIRTUAL TABLE a USING VirtualOGR('{server.url}/a.geojson')"
        database.executescript("CREATE TABLE b (c); PRAGMA writable_schema = ON")
        database.execute("INSERT INTO sqlite_master VALUES ('table', 'a', 'a', 0, ?)", [table])
    with pytest.raises(SlipError, match="points at other data"):
        read_layers(tmp_path / "a.sqlite")

    schema = f"{server.url}/wfs?SERVICE=WFS&amp;VERSION=1.0.0&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=a"
    spaces = 'xmlns:wfs="http://www.opengis.net/wfs" xmlns:gml="http://www.opengis.net/gml" xmlns:xsi="xsi"'
    member = "<gml:featureMember><a><g><gml:Point><gml:pos>1 2</gml:pos></gml:Point></g></a></gml:featureMember>"
    text = f'<wfs:FeatureCollection {spaces} xsi:schemaLocation="a {schema}">{member}</wfs:FeatureCollection>'
    assert read_layers(beside(tmp_path / "a", ".gml", text))[0].geometries[0].x == 1
    assert server.requests == []
