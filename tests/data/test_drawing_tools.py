"""The files of the tools that people draw in."""

import base64
import io
import json
import zipfile

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask
from pyogrio import raw
from rasterio.warp import transform
from shapely import affinity

from slipcli.data.formats import xml_file
from tests.data.builders import UTM, box, coco, geotiff, picture, scenes, voc_object, voc_xml, write

JET = {"Propulsion type": "Jet"}
SHIP = affinity.rotate(shapely.box(20, 35, 80, 45), 30)  # clockwise on the screen, since y points down
CORNERS = shapely.get_coordinates(SHIP)[:4].tolist()
HULL = shapely.get_coordinates(shapely.segmentize(SHIP, 7))[:-1].tolist()


def only_objects(data):
    (scene,) = scenes(data)
    return scene.objects


def assert_is_the_ship(objects, min_iou=0.999):
    found = shapely.Polygon(objects.corners[0])
    assert found.intersection(SHIP).area / found.union(SHIP).area > min_iou
    assert objects.boxes[0] == pytest.approx(SHIP.bounds, abs=0.01 if min_iou > 0.99 else 1.5)


def ship_mask():
    fine = Image.new("L", (800, 640))
    ImageDraw.Draw(fine).polygon([(8 * x, 8 * y) for x, y in CORNERS], fill=255)
    return np.asarray(fine.reduce(8)) > 200


def runs(pixels):
    changes = np.flatnonzero(np.diff([0, *pixels, 2]))
    return np.diff([0, *changes]).tolist()


def cvat(source, shapes, image='name="a.jpg" width="100" height="80"'):
    picture(source / "images/a.jpg")
    return write(source / "annotations.xml", f"<annotations><image id='0' {image}>{shapes}</image></annotations>")


def test_cvat_attributes_and_the_rest(pack, source, out):
    given = {"Propulsion type": "Jet", "Purpose": "__undefined__", "checked": "true", "Bomber": "false"}
    fields = "".join(f'<attribute name="{name}">{value}</attribute>' for name, value in given.items())
    others = '<points label="Plane" points="1,2"/><tag label="cloudy"/>'
    cvat(source, f'<box label="Plane" occluded="0" xtl="4" ytl="6" xbr="12" ybr="8">{fields}</box>{others}')
    result = pack(source).json
    assert (result["format"], result["dropped"]) == ("cvat", {"not a polygon": 1})
    assert result["passed_over"] == {"checked": 1, "image tag cloudy": 1}
    objects = only_objects(out)
    assert (objects.boxes.tolist(), list(objects.attributes)) == ([[4, 6, 12, 8]], [JET])


def test_cvat_shapes_give_corners(pack, source, out):
    mask = ship_mask()[10:70, 15:85]
    shapes = {
        '<box label="Ship" xtl="20" ytl="35" xbr="80" ybr="45" rotation="30"/>': 0.999,
        f'<polygon label="Ship" points="{";".join(f"{x},{y}" for x, y in HULL)}"/>': 0.999,
        f'<mask label="Ship" left="15" top="10" width="70" height="60" rle="{str(runs(mask.ravel()))[1:-1]}"/>': 0.85,
    }
    for shape, min_iou in shapes.items():
        assert pack(cvat(source, shape), "--force").code == 0
        assert_is_the_ship(only_objects(out), min_iou)


def test_a_cvat_project_has_its_images_by_subset(pack, source):
    for seed, subset in enumerate(("Train", "Validation")):
        picture(source / "images" / subset / "a.jpg", seed=seed)
    images = "".join(f'<image name="a.jpg" subset="{s}" width="100" height="80"/>' for s in ("Train", "Validation"))
    write(source / "annotations.xml", f"<annotations>{images}</annotations>")
    assert pack(source, "--split", "val").json["splits"] == {"Validation": 1}


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ('<box label="Ship" xtl="1" ytl="2" xbr="3"/>', "image 'a.jpg', shape 1: 'ybr' is missing"),
        ('<polygon label="Ship" points="1,2;x,4"/>', "expected x, y points"),
        ('<polyline label="Ship" points="1,2;3,4"/>', "only points or lines"),
        ("</image><track/><image name='b'>", "CVAT for images 1.1"),
        ("<box", "not valid XML"),
    ],
)
def test_what_is_wrong_with_a_cvat_file_is_named(pack, source, shapes, message):
    assert message in pack(cvat(source, shapes)).error


def test_a_cvat_file_past_the_limit_is_refused(pack, source, monkeypatch):
    monkeypatch.setattr(xml_file, "MAX_STREAMED_BYTES", 50)
    assert "the limit" in pack(cvat(source, "")).error


def test_cvat_s_rotation_in_voc_and_coco(pack, source, out):
    rotation = "<attributes><attribute><name>rotation</name><value>30.0</value></attribute></attributes>"
    picture(source / "voc/a.jpg")
    write(source / "voc/a.xml", voc_xml([voc_object("Ship", [20, 35, 80, 45], rotation)]))
    coco(source / "coco", {"a.jpg": [box([20, 35, 60, 10], "Ship", attributes={"rotation": 30})]})
    for form in ("voc", "coco"):
        assert pack(source / form, "--force").code == 0
        assert_is_the_ship(only_objects(out))


def test_a_quarter_turn_keeps_its_corners(source):
    objects = only_objects(coco(source, {"a.jpg": [box([40, 10, 20, 60], attributes={"rotation": 90})]}))
    assert objects.boxes[0] == pytest.approx([20, 30, 80, 50])
    assert objects.is_oriented.all()


def labelme(source, *shapes, name="a"):
    picture(source / f"{name}.jpg")
    content = {"version": "5", "shapes": shapes, "imagePath": f"..\\{name}.jpg", "imageHeight": 80, "imageWidth": 100}
    return write(source / f"{name}.json", content)


def test_labelme_rectangles_flags_and_images_without_labels(pack, source, out):
    flags = {"Jet": True, "Propeller": False, "Purpose: Bomber": True, "blurred": True}
    labelme(source, {"label": "Plane", "points": [[50, 6], [4, 8]], "shape_type": "rectangle", "flags": flags})
    labelme(source, {"label": "Plane", "points": [[5, 5]], "shape_type": "point"}, name="only a point")
    picture(source / "not labelled.jpg")
    result = pack(source).json
    assert (result["format"], result["skipped"], result["passed_over"]) == (
        "labelme",
        {"not annotated": 2},
        {"blurred": 1},
    )
    objects = only_objects(out)
    assert (objects.boxes.tolist(), objects.attributes[0]) == ([[4, 6, 50, 8]], JET | {"Purpose": "Bomber"})


def test_labelme_shapes_give_corners(pack, source, out):
    file = io.BytesIO()
    Image.fromarray(ship_mask()[10:70, 15:85]).save(file, "PNG")
    mask = {"shape_type": "mask", "points": [[15, 10], [84, 69]], "mask": base64.b64encode(file.getvalue()).decode()}
    halves = [{"points": part, "group_id": 1} for part in (HULL[:10], HULL[10:])]
    for shapes, min_iou in (([{"shape_type": "rotation", "points": CORNERS}], 0.999), (halves, 0.999), ([mask], 0.85)):
        assert pack(labelme(source, *({"label": "Ship"} | shape for shape in shapes)), "--force").json["objects"] == 1
        assert_is_the_ship(only_objects(out), min_iou)


def test_x_anylabeling_has_attributes_scores_and_difficult_objects(pack, source, out):
    shape = {"label": "Plane", "shape_type": "rectangle", "points": [[4, 6], [50, 6], [50, 8], [4, 8]], "score": 0.5}
    labelme(source, shape | {"attributes": JET, "difficult": True, "description": "", "kie_linking": []})
    assert pack(source).json["passed_over"] == {}
    (record,) = only_objects(out).records()
    assert (record["attributes"], record["score"], record["ignore"], "corners" in record) == (
        JET,
        0.5,
        "difficult",
        False,
    )


def test_label_studio_turns_about_the_top_left_corner(pack, source, out):
    x, y = shapely.get_coordinates(affinity.rotate(shapely.Point(20, 35), 30, origin=(50, 40)))[0]
    place = {"x": x, "y": y / 0.8, "width": 60, "height": 12.5, "rotation": 30}
    common = {"id": "r", "original_width": 100, "original_height": 80}
    region = common | {"type": "rectanglelabels", "value": place | {"rectanglelabels": ["Ship"]}}
    choice = common | {"type": "choices", "from_name": "purpose", "value": place | {"choices": ["Tugboat"]}}
    tasks = [{"annotations": [{"result": [region, choice]}], "data": {"image": "/data/upload/3/0a1b2c3d-a%20b.jpg"}}]
    write(source / "project.json", [*tasks, {"annotations": [], "data": {"image": "c.jpg"}}])
    picture(source / "a b.jpg")
    picture(source / "c.jpg")
    assert pack(source).json["skipped"] == {"not annotated": 1}
    assert_is_the_ship(only_objects(out))
    assert only_objects(out).attributes[0] == {"Purpose": "Tugboat"}


def test_coco_polygons_and_masks_give_corners(source):
    mask, (left, top, right, bottom) = ship_mask(), SHIP.bounds
    compressed = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    segmentations = [[np.ravel(HULL[:10]).tolist(), np.ravel(HULL[10:]).tolist()]]
    segmentations += [{"size": [80, 100], "counts": counts} for counts in (compressed, runs(mask.T.ravel()))]
    for segmentation, min_iou in zip(segmentations, (0.999, 0.85, 0.85), strict=True):
        row = box([left, top, right - left, bottom - top], segmentation=segmentation)
        assert_is_the_ship(only_objects(coco(source, {"a.jpg": [row]})), min_iou)


@pytest.mark.parametrize("seed", range(8))
def test_a_mask_s_box_is_that_of_pycocotools(source, seed):
    random = np.random.default_rng(seed)
    mask = np.zeros((80, 100), np.uint8, order="F")
    mask[random.integers(0, 3) : random.integers(78, 81), 10 + seed : 60] = 1  # some runs wrap into the next column
    encoded = coco_mask.encode(mask)
    row = box([], segmentation=encoded | {"counts": encoded["counts"].decode()})
    x, y, width, height = coco_mask.toBbox(encoded)
    assert only_objects(coco(source, {"a.jpg": [row]})).boxes.tolist() == [[x, y, x + width, y + height]]


def test_a_yolo_segment_gives_a_rectangle_in_pixels(pack, source, out):
    picture(source / "a.jpg")
    write(source / "a.txt", "0 " + " ".join(map(str, np.ravel(np.divide(HULL, [100, 80])))))
    assert pack(source, "--format", "yolo").json["categories"] == {"0": 1}
    assert_is_the_ship(only_objects(out))


@pytest.mark.parametrize(("slanted", "oriented"), [(0, 0), (1, 1), (4, 8)])
def test_polygons_that_restate_their_box_are_oriented_only_among_slanted_ones(source, slanted, oriented):
    upright = box([1, 1, 8, 4], segmentation=[[1, 1, 1, 5, 9, 5, 9, 1]])
    diamond = box([1, 1, 8, 4], segmentation=[[5, 1, 9, 3, 5, 5, 1, 3]])
    path = coco(source, {f"{number}.jpg": [diamond if number < slanted else upright] for number in range(8)}, (16, 16))
    assert sum(scene.objects.is_oriented.sum() for scene in scenes(path)) == oriented


def layer(path, shapes, crs=UTM["crs"], name=None, **fields):
    """`shapes` are in the pixels of `raster`."""
    on_map = [affinity.affine_transform(shape, UTM["transform"].to_shapely()) for shape in shapes]
    placed = shapely.transform(on_map, lambda points: np.transpose(transform(UTM["crs"], crs, *points.T)))
    columns = [np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()]
    kind = "Polygon" if path.suffix == ".shp" else "Unknown"
    raw.write(path, shapely.to_wkb(placed), columns, list(fields), crs=crs, geometry_type=kind, layer=name)
    return path


def raster(path, **profile):
    return geotiff(path, np.ones((3, 80, 100), np.uint8), **profile)


@pytest.mark.filterwarnings("ignore:Normalized/laundered")
@pytest.mark.parametrize(("suffix", "crs"), [("shp", "EPSG:2154"), ("gpkg", "EPSG:3857"), ("fgb", "EPSG:4326")])
def test_vector_layers_in_any_crs_with_field_names_cut_or_not(pack, source, out, suffix, crs):
    raster(source / "a.tif")
    labels = JET | {"Number of engines": "Twin-engine", "Engine position": "Rear fuselage"}
    fields = {name: [value] for name, value in labels.items()} | {"class": ["Plane"], "area": [3.5]}
    layer(source / f"a.{suffix}", [shapely.Polygon(HULL)], crs, **fields)
    result = pack(source).json
    assert (result["format"], result["passed_over"]) == (suffix, {"area": 1})
    assert_is_the_ship(only_objects(out))
    assert only_objects(out).attributes[0] == labels


def test_a_zipped_shapefile_describes_the_rasters_that_it_lies_on(pack, source, tmp_path):
    raster(source / "a.tif")
    raster(source / "far.tif", transform=rasterio.Affine(0.5, 0, 500_250, 0, -0.5, 5_000_000))
    layer(tmp_path / "ships.shp", [SHIP], label=["Ship"])
    with zipfile.ZipFile(source / "ships.zip", "w") as archive:
        for part in tmp_path.glob("ships.*"):
            archive.write(part, part.name)
    result = pack(source).json
    assert (result["categories"], result["skipped"]) == ({"Ship": 1}, {"not annotated": 1})


def test_classes_come_from_numbers_or_layers_and_are_never_merged_unasked(pack, source):
    raster(source / "a.tif")
    two = [SHIP, shapely.box(1, 1, 9, 9)]
    assert pack(layer(source / "ids.gpkg", two, class_id=[0, 1])).json["categories"] == {"0": 1, "1": 1}
    coded = layer(source / "coded.gpkg", two, id=[1, 2], code=[11, 12])
    assert "'class'. Name the right one with --class-field" in pack(coded, "--force").error
    assert pack(coded, "--class-field", "code", "--force").json["categories"] == {"11": 1, "12": 1}
    assert pack(coded, "--class-field", "none", "--force").json["categories"] == {"object": 2}
    for name, shape in zip(("ships", "tanks"), two, strict=True):
        layer(source / "layers.gpkg", [shape], name=name, id=[1])
    assert pack(source / "layers.gpkg", "--force").json["categories"] == {"ships": 1, "tanks": 1}


def collection(*rings, **properties):
    features = [{"type": "Polygon", "coordinates": [[*ring, ring[0]]]} for ring in rings]
    rows = [{"type": "Feature", "geometry": shape, "properties": {"class": "Ship"} | properties} for shape in features]
    return {"type": "FeatureCollection", "features": rows}


def test_a_rectangle_drawn_in_another_crs_is_not_oriented(pack, source, out):
    raster(source / "a.tif", transform=rasterio.Affine(0.5, 0, 700_000, 0, -0.5, 6_000_000))  # grid north is 2.5° off
    (west, east), (north, south) = transform(UTM["crs"], "OGC:CRS84", [700_005, 700_045], [5_999_990, 5_999_985])
    write(source / "a.geojson", collection([[west, north], [west, south], [east, south], [east, north]]))
    assert pack(source).code == 0
    assert not only_objects(out).is_oriented.any()


def test_labels_on_both_sides_of_the_antimeridian(pack, source, out):
    raster(source / "a.tif", crs="EPSG:4326", transform=rasterio.Affine(1e-5, 0, 179.9995, 0, -1e-5, -16))
    rings = [[[x, -16.0001], [x, -16.0002], [x + 1e-4, -16.0002], [x + 1e-4, -16.0001]] for x in (179.9996, -179.9998)]
    write(source / "a.geojson", collection(*rings))
    assert pack(source).json["dropped"] == {}
    assert only_objects(out).boxes.round(2).tolist() == [[10, 10, 20, 20], [70, 10, 80, 20]]


def test_a_world_file_without_a_crs_takes_the_one_that_is_named(pack, source, out):
    picture(source / "a.png")
    write(source / "a.pgw", "0.5\n0\n0\n-0.5\n500000.25\n4999999.75\n")
    layer(source / "a.gpkg", [SHIP], "EPSG:4326", label=["Ship"])
    assert "--crs" in pack(source).error
    assert pack(source, "--crs", UTM["crs"]).code == 0
    assert_is_the_ship(only_objects(out))
    assert scenes(out)[0].gsd == 0.5


def test_geojson_in_its_raster_s_coordinates_with_nested_attributes(pack, source, out):
    raster(source / "a.tif")
    ring = [[500_000 + x / 2, 5_000_000 - y / 2] for x, y in CORNERS]
    path = write(source / "a.geojson", collection(ring, attributes={"Purpose": "Tugboat"}, score=7))
    assert pack(source).json["passed_over"] == {"score": 1}
    assert_is_the_ship(only_objects(out))
    assert only_objects(out).attributes[0] == {"Purpose": "Tugboat"}
    write(path, json.dumps(collection(ring, [["x", "y"], *ring[1:]])))
    assert "feature 2: its geometry" in pack(source, "--force").error
    write(path, json.dumps(collection(ring)).replace('"Feature"', '"feature"'))
    assert "feature 1: it lacks" in pack(source, "--force").error


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("via.json", '{"a.jpg1": {"regions": [{"shape_attributes": {}}]}}', "VGG Image Annotator"),
        ("min.json", '[{"image": "a.jpg", "label": [{"rectanglelabels": ["x"]}]}]', "Label Studio"),
        ("ann/a.jpg.json", '{"objects": [{"classTitle": "x"}]}', "Supervisely"),
        ("rows.ndjson", '{"data_row": {}}', "Labelbox"),
        ("boxes.csv", "filename,class,xmin,ymin,xmax,ymax\n", "a CSV of boxes"),
        ("label_2/a.txt", "Car" + " 1.0" * 14 + "\n", "KITTI"),
        ("list.txt", "a.jpg 1,2,30,40,0\n", "may hold annotations"),
        ("own.xml", "<set><box file='a'/></set>", "may hold annotations"),
        ("masks/a.png", "", "label masks"),
    ],
)
def test_other_forms_are_named_and_never_packed_as_unlabelled(pack, source, name, content, message):
    picture(source / "a.jpg")
    write(source / name, content)
    assert message in pack(source).error
