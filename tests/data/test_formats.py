import math
import unicodedata

import numpy as np
import pytest
from rasterio.warp import transform

from slipcli.data.opening import open_data
from tests.data.builders import box, coco, edit, geotiff, picture, scenes, voc_object, voc_xml, write

BOX = [10, 20, 50, 60]
DIAMOND = [[30, 20], [50, 40], [30, 60], [10, 40]]


# Each builder writes one 100 x 80 image with one object at BOX, and returns its class.
def build_coco(root):
    coco(root, {"é.jpg": [box([10, 20, 40, 40], "aéronef")]})
    return "aéronef"


def build_yolo(root):
    picture(root / "images/train/é.jpg")
    write(root / "labels/train/é.txt", "1 0.3 0.5 0.4 0.5\n")
    write(root / "data.yaml", "train: images/train\nnames: [no, aéronef]\n")
    return "aéronef"


def build_dota(root):
    picture(root / "images/é.png")
    write(root / "labelTxt/é.txt", "imagesource:GoogleEarth\ngsd:null\n30 20 50 40 30 60 10 40 aéronef 0\n")
    return "aéronef"


def build_voc(root):
    picture(root / "JPEGImages/é.jpg")
    write(root / "Annotations/é.xml", voc_xml([voc_object("aéronef", BOX)]))
    return "aéronef"


def build_fair1m(root):
    picture(root / "images/é.tif")
    points = "".join(f"<point>{x:f},{y:f}</point>" for x, y in [*DIAMOND, DIAMOND[0]])
    one = f"<object><possibleresult><name>A220</name></possibleresult><points>{points}</points></object>"
    write(
        root / "labelXml/é.xml",
        f'<?xml version="1.0" encoding="utf-8"?>\n<annotation><objects>{one}</objects></annotation>',
    )
    return "A220"


def hrsc_xml(class_id):
    tags = {"Class_ID": class_id, "box_xmin": 10, "box_ymin": 20, "box_xmax": 50, "box_ymax": 60, "mbox_cx": 30}
    tags |= {"mbox_cy": 40, "mbox_w": math.sqrt(800), "mbox_h": math.sqrt(800), "mbox_ang": math.pi / 4}
    one = "".join(f"<{tag}>{value}</{tag}>\n" for tag, value in tags.items())
    return f"<HRSC_Image><HRSC_Objects><HRSC_Object>{one}</HRSC_Object></HRSC_Objects></HRSC_Image>"


def build_hrsc(root):
    picture(root / "AllImages/é.bmp")
    write(root / "Annotations/é.xml", hrsc_xml(100000007))
    return "Arleigh Burke"


def xview_features(*rows):
    properties = [{"image_id": name, "type_id": number, "bounds_imcoords": "10,20,50,60"} for name, number in rows]
    return {"features": [{"type": "Feature", "properties": row} for row in properties], "type": "FeatureCollection"}


def build_xview(root):
    picture(root / "train_images/é.tif")
    write(root / "xView_train.geojson", xview_features(("é.tif", 64)))
    return "Excavator"


def polygon(pixels, crs="OGC:CRS84", **properties):
    east, north = (np.array([*pixels, pixels[0]]) * [0.5, -0.5] + [500_000, 5_000_000]).T
    ring = list(zip(*transform("EPSG:32631", crs, east, north), strict=True))
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}}


def collection(*features, **members):
    return {"type": "FeatureCollection", **members, "features": features}


def build_geojson(root):
    geotiff(root / "é.tif", np.ones((3, 80, 100), np.uint8))
    write(root / "é.geojson", collection(polygon(DIAMOND, Class="aéronef")))
    return "aéronef"


BUILDERS = {name.removeprefix("build_"): build for name, build in list(globals().items()) if name.startswith("build_")}


def as_saved_on_windows(path):
    if path.suffix not in (".jpg", ".png", ".tif", ".bmp"):
        path.write_bytes(("\n" + path.read_text("utf-8") + "\n").replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    path.rename(path.with_suffix(path.suffix.upper()))


def as_copied_from_a_mac(path):
    path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    if path.suffix in (".jpg", ".png", ".tif", ".bmp"):
        path.rename(path.with_name(unicodedata.normalize("NFD", path.name)))


@pytest.mark.parametrize("resave", [None, as_saved_on_windows, as_copied_from_a_mac])
@pytest.mark.parametrize("name", BUILDERS)
def test_each_format_is_recognised_and_read(pack, source, out, name, resave):
    category = BUILDERS[name](source)
    for path in [path for path in source.rglob("*") if path.is_file() and resave]:
        resave(path)
    result = pack(source).json
    assert (result["format"], result["categories"], result["dropped"]) == (name, {category: 1}, {})
    (scene,) = scenes(out)
    assert (scene.width, scene.height) == (100, 80)
    assert scene.objects.boxes[0] == pytest.approx(BOX, abs=1e-3)
    if name in ("dota", "fair1m", "hrsc", "geojson"):
        assert scene.objects.corners[0] == pytest.approx(np.array(DIAMOND), abs=1e-3)


@pytest.mark.parametrize("name", BUILDERS)
def test_the_source_may_be_the_working_folder(pack, source, monkeypatch, name):
    BUILDERS[name](source)
    monkeypatch.chdir(source)
    assert pack(".").json["objects"] == 1


def test_two_formats_in_one_folder_ask_for_format(pack, source):
    build_voc(source)
    build_coco(source / "other")
    assert "coco, voc. Choose with --format" in pack(source).error
    assert pack(source, "--format", "VOC").json["format"] == "voc"


def test_labels_of_no_known_format_are_not_packed_as_unlabelled(pack, source):
    picture(source / "a.jpg")
    write(source / "a.txt", "0 0.5 0.5 0.1 0.1")
    assert "a.txt may hold annotations" in pack(source).error
    assert pack(source, "--format", "images").json["objects"] == 0


def test_coco_ids_may_be_odd_and_crowds_are_ignored(pack, source, out):
    path = coco(source, {"a.jpg": [box([1, 1, 5, 5], id="x"), box([2, 2, 5, 5], id="x", iscrowd=1)], "b.jpg": []})
    edit(path, lambda content: content["annotations"][0].update(image_id="10"))
    assert pack(path).code == 0
    for data in (path, out):
        first, second = scenes(data)
        assert (first.image_id, second.image_id, list(first.objects.flags)) == (10, 11, ["", "crowd"])


def test_the_authors_attributes_are_respelled_and_prototag_is_the_category(pack, source, out):
    given = {"ProtoTag": "Plane", "engine position": "One the nose", "Purpose": "Propeller", "occluded": False}
    assert pack(coco(source, {"a.jpg": [box([1, 1, 5, 5], "Cessna", attributes=given)]})).json["categories"] == {
        "Plane": 1
    }
    assert list(scenes(out)[0].objects.attributes) == [{"Engine position": "On the nose"}]


def test_a_dimension_may_share_its_name_with_a_labelling_tools_field(source):
    given = {"Pose": "Parked", "occluded": 0, "truncated": "False", "track_id": 7}
    (scene,) = scenes(coco(source, {"a.jpg": [box([1, 1, 5, 5], "Plane", attributes=given)]}))
    assert list(scene.objects.attributes) == [{"Pose": "Parked"}]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"bbox": [1, 2, 3]}, "entry 1 of 'annotations': expected 4 numbers"),
        ({"bbox": [1, 2, 3, math.nan]}, "entry 1 of 'annotations': expected 4 numbers"),
        ({"category_id": 7}, "category_id, 7, is not among"),
        ({"image_id": 7}, "image_id 7, which no image has"),
        ({"attributes": ["Jet"]}, "'attributes' must be an object"),
        ({"attributes": {"Purpose": "Bommer"}}, "image 'a.jpg': 'Bommer' is not a value of Plane Purpose"),
        ({"attributes": {"Purpose": ["Bomber", "Fighter"]}}, "Purpose has several values"),
    ],
)
def test_a_bad_coco_record_is_named(pack, source, out, fields, message):
    path = edit(coco(source, {"a.jpg": [box([1, 1, 5, 5])]}), lambda content: content["annotations"][0].update(fields))
    error = pack(path).error
    assert "data.json" in error
    assert message in error
    assert not out.exists()


def test_roboflow_coco_splits_and_parent_class(pack, source, out):
    for split in ("train", "valid"):
        path = coco(source / split, {f"{split}.jpg": [box([1, 1, 5, 5], "jet")]}, name="_annotations.coco.json")
        classes = [{"id": 5, "name": "planes"}, {"id": 0, "name": "jet", "supercategory": "planes"}]
        edit(path, lambda content, classes=classes: content.update(categories=classes))
    assert pack(source, "--map", write(source / "m.yaml", "classes: {jet: Plane}")).json["splits"] == {
        "train": 1,
        "valid": 1,
    }
    assert [scene.image_id for scene in scenes(out)] == [1, 2]
    assert pack(source, "--split", "val", "--force").json["splits"] == {"valid": 1}
    assert "Did you mean 'train'" in pack(source, "--split", "trian", "--force").error


def test_roboflow_yolo_with_oriented_boxes_and_an_empty_image(pack, source, out):
    write(source / "data.yaml", "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames:\n  0: jet")
    picture(source / "train/images/a.jpg")
    picture(source / "valid/images/a.jpg", seed=1)
    (source / "valid/labels").mkdir()
    write(source / "train/labels/a.txt", "0 0.3 0.25 0.5 0.5 0.3 0.75 0.1 0.5")
    assert pack(source).json["splits"] == {"train": 1, "val": 1}
    first, second = scenes(out)
    assert (first.objects.corners.tolist(), len(second.objects)) == ([DIAMOND], 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 .5 .5 .1 .1", "class 2 is not among"),
        ("0 30 40 40 40", "40 is not a fraction"),
        ("0 0,5 0,5 0,1 0,1", "numbers"),
    ],
)
def test_a_bad_yolo_line_is_named(pack, source, line, message):
    build_yolo(source)
    write(source / "labels/train/é.txt", f"0 .5 .5 .1 .1\n\n{line}")
    error = pack(source).error
    assert "é.txt, line 3" in error
    assert message in error


def test_a_yolo_label_without_its_image_is_not_lost_unseen(pack, source):
    build_yolo(source)
    write(source / "labels/train/gone.txt", "0 .5 .5 .1 .1\n0 .5 .5 .2 .2")
    assert "gone.txt was not found" in pack(source).error
    assert pack(source, "--skip-missing").json["dropped"] == {"their image was not found": 2}


def test_dota_splits_difficult_objects_and_unannotated_images(pack, source, out):
    for seed, split in enumerate(("train", "val", "test")):
        picture(source / split / f"images/P{seed // 2}.png", seed=seed)
    write(source / "train/labelTxt/P0.txt", "gsd:0.25\n1 1 9 1 9 9 1 9 ship 1\n1 1 9 1 9 9 1 9 small vehicle")
    write(source / "val/labelTxt/P0.txt", "")
    result = pack(source).json
    assert (result["categories"], result["skipped"]) == ({"ship": 1, "small vehicle": 1}, {"not annotated": 1})
    train, val = scenes(out)
    assert (train.name, train.gsd, list(train.objects.flags)) == ("train/images/P0.png", 0.25, ["difficult", ""])
    assert (val.name, val.split) == ("val/images/P0.png", "val")


def test_two_versions_of_dota_labels_are_not_packed_twice(pack, source):
    build_dota(source)
    write(source / "labelTxt-v1.5/é.txt", "1 1 9 1 9 9 1 9 ship 0")
    assert "Give one annotation folder as SOURCE" in pack(source).error
    assert pack(source / "labelTxt-v1.5", "--images", source / "images").json["categories"] == {"ship": 1}


def test_mar20_trusts_the_image_and_takes_corners_from_the_oriented_folder(pack, source, out):
    places = ("left_top", "right_top", "right_bottom", "left_bottom")
    tags = "".join(f"<x_{p}>{x}</x_{p}><y_{p}>{y}</y_{p}>" for p, (x, y) in zip(places, DIAMOND, strict=True))
    for number in (1, 2):
        picture(source / f"JPEGImages/{number}.jpg", seed=number)
        upright = [voc_object("A1", [70, 5, 90, 15]), voc_object("A8", BOX, "<difficult>1</difficult>")]
        write(source / f"Annotations/Horizontal Bounding Boxes/{number}.xml", voc_xml(upright, 0, 0, "1.xml"))
        slanted = f"<object><name>A8</name><robndbox>{tags}</robndbox></object>"
        write(source / f"Annotations/Oriented Bounding Boxes/{number}.xml", voc_xml([slanted]))
    for name, stems in {"trainval": "1\n2", "train": "1", "val": "2", "A1_val": "2 -1"}.items():
        write(source / f"ImageSets/Main/{name}.txt", stems)
    assert pack(source, "--split", "trainval", "--map", "mar20").json["splits"] == {"train": 1, "val": 1}
    objects = scenes(out)[0].objects
    assert np.isnan(objects.corners[0]).all()
    assert (objects.corners[1].tolist(), objects.flags[1]) == (DIAMOND, "difficult")
    assert objects.attributes[1]["Number of engines"] == "Eight-engine"


def test_hrsc_copies_are_packed_once_and_a_coarse_class_says_little(pack, source, out):
    for folder in ("FullDataSet", "Train"):
        picture(source / folder / "AllImages/1.bmp")
        write(source / folder / "Annotations/1.xml", hrsc_xml(100000003))
    assert pack(source, "--map", "hrsc2016").json["splits"] == {"train": 1}
    assert [list(scene.objects.attributes) for scene in scenes(out)] == [[{"Usage": "Military Ship"}]]


def test_xview_counts_its_unused_ids_and_its_missing_image(pack, source):
    picture(source / "train_images/15.tif")
    path = write(source / "xView_train.geojson", xview_features(("15.tif", 18), ("15.tif", 75), ("1395.tif", 18)))
    result = pack(path).json
    assert (result["categories"], result["skipped"]) == ({"Small Car": 1}, {"not found": 1})
    assert list(result["dropped"].values()) == [1, 1]


def test_seed_crops_are_one_object_each(pack, source, out):
    picture(source / "image/Plane/B-52/1.png", (30, 20))
    write(source / "label/Plane/B-52.json", {"1.png": {"ProtoTag": "Plane", "Purpose": "AerialSupport Aircraft"}})
    assert pack(source).json["format"] == "crops"
    objects = scenes(out)[0].objects
    assert (objects.boxes.tolist(), objects.attributes[0]) == ([[0, 0, 30, 20]], {"Purpose": "Aerial Support Aircraft"})


def test_geojson_in_a_named_crs_with_attributes_among_its_properties(pack, source, out):
    raster = geotiff(source / "a.tif", np.ones((3, 80, 100), np.uint8))
    point = {"type": "Feature", "properties": {"kind": "Ship"}, "geometry": {"type": "Point", "coordinates": [3, 45]}}
    near, far = (polygon(np.add(DIAMOND, x), "EPSG:3857", kind="Ship", usage="military ship", area=3) for x in (0, 500))
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    write(source / "a.geojson", collection(far, point, near, crs=crs))
    assert "--class-field" in pack(raster).error
    assert pack(raster, "--class-field", "kind").json["dropped"] == {"not a polygon": 1, "wholly outside the image": 1}
    (scene,) = scenes(out)
    assert scene.objects.boxes[0] == pytest.approx(BOX, abs=1e-3)
    assert (scene.objects.attributes[0], scene.gsd) == ({"Usage": "Military Ship"}, 0.5)


def test_geojson_with_swapped_axes_is_refused(pack, source):
    build_geojson(source)
    edit(source / "é.geojson", lambda c: [point.reverse() for point in c["features"][0]["geometry"]["coordinates"][0]])
    assert "longitude, then latitude" in pack(source).error


def test_xml_entities_are_refused(pack, source):
    build_voc(source)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    write(source / "Annotations/é.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><annotation>&e12;</annotation>')
    assert "é.xml declares XML entities" in pack(source).error


def test_yaml_aliases_without_bound_are_refused(pack, source):
    build_yolo(source)
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12))
    write(source / "data.yaml", f"a0: &a0 [x]\n{levels}names: *a12")
    assert "Remove the nested aliases" in pack(source).error


def test_an_annotation_never_takes_the_image_of_another_split(pack, source):
    build_fair1m(source / "train")
    (source / "test").mkdir()
    (source / "train/images").rename(source / "test/images")
    assert "was not found" in pack(source).error


def test_every_split_gets_all_the_classes_of_its_source(pack, source, out):
    for split, name in {"train": "ship", "val": "plane"}.items():
        picture(source / split / "images/a.png")
        write(source / split / "labelTxt/a.txt", f"1 1 9 1 9 9 1 9 {name} 0")
    assert pack(source, "--split", "val").json["categories"] == {"plane": 1}
    assert open_data(out).categories == ["plane", "ship"]
