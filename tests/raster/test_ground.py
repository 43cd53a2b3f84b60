"""Measuring on the ground, map outputs, vector files and areas of interest."""

import json
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from pyogrio import raw
from pyproj import Geod
from rasterio import Affine
from rasterio.warp import transform

from slipcli.errors import SlipError
from slipcli.outputs import maps
from slipcli.raster.aoi import read_areas
from slipcli.raster.georeference import LONGITUDE_LATITUDE, Georeference
from slipcli.raster.vectors import read_layers

GLOBE = Geod(ellps="WGS84")


def grid_at(crs, longitude, latitude, step, turn=0):
    (x,), (y,) = transform("EPSG:4326", crs, [longitude], [latitude])
    return Affine(step, 0, x, 0, -step, y) @ Affine.rotation(turn)


def raster_at(crs, grid, side=400):
    return SimpleNamespace(name="a.tif", georeference=Georeference(crs, grid[:6]), width=side, height=side)


def write_layer(path, shapes, names, crs="EPSG:4326", **options):
    wkb, fields = shapely.to_wkb(shapes), [np.array(names, object)]
    raw.write(path, wkb, fields, ["Name"], crs=crs, geometry_type="Unknown", **options)
    return path


@pytest.mark.parametrize(
    ("crs", "longitude", "latitude", "step", "turn"),
    [
        ("EPSG:32631", 5.9, 65, 0.5, 0),  # grid north is 2.6 degrees off
        ("EPSG:32731", 0.2, -40, 0.5, 37),
        ("EPSG:2263", -74, 40.7, 1, 0),  # feet
        ("EPSG:3857", 10, 60, 1, 110),
        ("EPSG:4326", 10, 60, 5e-6, 0),
        ("EPSG:3413", 100, 85, 1, 0),
    ],
)
def test_length_width_and_bearing_are_those_on_the_ellipsoid(crs, longitude, latitude, step, turn):
    grid, random = grid_at(crs, longitude, latitude, step, turn), np.random.default_rng(0)
    lengths, widths, bearings = random.uniform([30, 3, 1], [300, 25, 179], (20, 3)).T
    along, across = np.outer(lengths / 2, [1, 1, -1, -1]), np.outer(widths / 2, [1, -1, -1, 1])
    azimuths = bearings[:, None] + np.degrees(np.arctan2(across, along))
    centre = np.full(80, longitude), np.full(80, latitude)
    longitudes, latitudes, _ = GLOBE.fwd(*centre, azimuths.ravel(), np.hypot(along, across).ravel())
    corners = np.stack(~grid @ tuple(np.array(transform("EPSG:4326", crs, longitudes, latitudes))), -1).reshape(
        20, 4, 2
    )
    for order in (corners, np.roll(corners, 1, axis=1), corners[:, ::-1]):
        assert np.allclose(Georeference(crs, grid[:6]).measure(order), [lengths, widths, bearings], rtol=0, atol=0.01)


def test_nothing_is_measured_without_a_crs():
    assert np.isnan(Georeference(None, [1, 0, 0, 0, -1, 0]).measure(np.ones((2, 4, 2)))).all()


@pytest.mark.parametrize(
    ("crs", "step"), [("EPSG:4326", 5e-6), ("EPSG:32760", 0.5), ("EPSG:32701", 0.5), ("EPSG:3857", 0.5)]
)
def test_both_sides_of_the_antimeridian_come_in_and_go_out(monkeypatch, crs, step):
    place = Georeference(crs, grid_at(crs, 179.999, -16.8, step)[:6])
    diamond = np.array([[-1, 0], [0, -2], [1, 0], [0, 2]]) * 1e-4
    expected = np.array([diamond + np.array([longitude, -16.801]) for longitude in (179.9995, 180, 180.0005)])
    outlines = place.to_pixels(np.where(expected > 180, expected - 360, expected), LONGITUDE_LATITUDE)
    assert ((outlines > 0) & (outlines < 400)).all()

    monkeypatch.setattr(maps, "rows_of", lambda image: [{}] * 3)
    image = SimpleNamespace(name="a.tif", georeference=place, outlines=outlines)
    west, cut, east = (shapely.geometry.shape(feature["geometry"]) for feature in maps.features_of(image))
    assert shapely.hausdorff_distance(west, shapely.Polygon(expected[0])) < 1e-8
    assert shapely.hausdorff_distance(east, shapely.Polygon(expected[2] - [360, 0])) < 1e-8
    assert np.allclose(shapely.bounds(cut.geoms)[:, [0, 2]], [[179.9999, 180], [-180, -179.9999]], rtol=0, atol=1e-8)
    assert all(part.exterior.is_ccw for part in (west, east, *cut.geoms))
    assert np.allclose(
        shapely.area(maps.polygons_of(image)), shapely.area(shapely.polygons(outlines)) * step**2, atol=0
    )


@pytest.mark.parametrize(
    "suffix", [".geojson", ".geojsonl", ".gpkg", ".shp", ".fgb", ".kml", ".gml", ".tab", ".gdb", ".zip"]
)
def test_areas_of_any_vector_format_land_on_a_rotated_raster(tmp_path, suffix):
    grid = grid_at("EPSG:32631", 5, 45, 0.5, 30)
    drawn = [
        shapely.box(10, 20, 200, 300) - shapely.box(50, 50, 90, 90),
        shapely.box(350, 0, 900, 90),
        shapely.box(-90, 0, -9, 9),
    ]
    shapes = shapely.transform(
        drawn, lambda xy: np.transpose(transform("EPSG:32631", "EPSG:4326", *(grid @ tuple(xy.T))))
    )
    plain = tmp_path / f"a{'.shp' if suffix == '.zip' else suffix}"
    driver = {".gdb": "OpenFileGDB", ".tab": "MapInfo File", ".kml": "KML"}.get(suffix)
    raw.write(
        plain,
        shapely.to_wkb(shapes),
        [np.array(["Quai é", "b", "c"], object)],
        ["Name"],
        driver=driver,
        crs="EPSG:4326",
        geometry_type="Polygon",
        **({"encoding": "UTF-8"} if suffix == ".tab" else {}),
    )
    (folder := tmp_path / "odd! #?").mkdir()
    files = [file.rename(folder / file.name.upper()) for file in tmp_path.glob("a.*")]
    if suffix == ".zip":
        with zipfile.ZipFile(folder / "A.ZIP", "w") as archive:
            for file in files:
                archive.write(file, f"inside/{file.name}")
    areas = read_areas(folder / f"A{suffix.upper()}")
    placed = dict(zip(areas.names, areas.in_pixels(raster_at("EPSG:32631", grid)), strict=True))
    assert shapely.hausdorff_distance(placed["Quai é"], drawn[0]) < 0.3
    assert shapely.hausdorff_distance(placed["b"], shapely.box(350, 0, 400, 90)) < 0.3
    assert placed["c"].is_empty


def test_areas_get_distinct_names_and_may_be_huge_crossed_or_cut_at_the_antimeridian(tmp_path):
    halves = shapely.MultiPolygon([shapely.box(179, -17, 180, -16), shapely.box(-180, -17, -179, -16)])
    bow_tie = shapely.Polygon([(179, -17), (179.5, -16), (179.5, -17), (179, -16)])
    shapes = [shapely.box(-180, -90, 180, 90), halves, shapely.Point(0, 0), bow_tie, shapely.box(-180, -17, -170, 0)]
    areas = read_areas(write_layer(tmp_path / "a.gpkg", shapes, ["sea", "sea", "buoy", None, "east"]))
    assert areas.names == ["sea", "sea (2)", "area 3", "east"]
    for crs, step in (("EPSG:32760", 0.5), ("EPSG:4326", 5e-6)):
        placed = areas.in_pixels(raster_at(crs, grid_at(crs, 179.999, -16.8, step)))
        assert shapely.area(placed) / 400**2 == pytest.approx([1, 1, 0, 0.5], abs=0.05)


def test_a_file_with_no_area_is_refused_and_a_road_link_is_no_link(tmp_path):
    feature = {"type": "Feature", "properties": {"type": "link"}, "geometry": {"type": "Point", "coordinates": [1, 2]}}
    (path := tmp_path / "a.geojson").write_text(
        "\ufeff\n" + json.dumps({"type": "FeatureCollection", "features": [feature]})
    )
    assert read_layers(path)[0].fields["type"].tolist() == ["link"]
    with pytest.raises(SlipError, match="holds no polygon"):
        read_areas(path)
    text = path.read_text()
    for coordinates in ("[1, NaN]", '["1", "2"]'):
        path.write_text(text.replace("[1, 2]", coordinates))
        with pytest.raises(SlipError, match="feature 1: its coordinates are missing or not numbers"):
            read_areas(path)
    path.write_text(path.read_text()[:-20])
    with pytest.raises(SlipError, match=r"a.geojson cannot be read"):
        read_areas(path)
