"""Nothing is dropped or invented unsaid."""

import pickle

import numpy as np
import pytest

from slipcli.data import image_digests
from slipcli.data.formats.shapes import turned
from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.vocabulary.dictionary import NONE
from slipcli.vocabulary.matching import FieldMatcher
from tests.data.builders import box, coco, edit, picture, scenes, voc_object, voc_xml, write

JET, TWIN = {"Propulsion type": "Jet"}, {"Number of engines": "Twin-engine"}
LINE = "0 .5 .5 .2 .2"


def yolo(source, config, labels):
    for seed, (name, lines) in enumerate(labels.items()):
        picture(source / f"{name}.png".replace("*", "images"), seed=seed)
        if lines is not None:
            write(source / f"{name}.txt".replace("*", "labels"), lines)
    write(source / "data.yaml", config)
    return source


@pytest.mark.parametrize(
    ("given", "attributes"),
    [
        ({"Propulsion": "jet", "Number of": "twin engine"}, JET | TWIN),
        ({"Propulsi_1": "Jet", "num_eng": "Twin-engine"}, JET | TWIN),
        ({"Propulsoin type": "Jets", "engines": "Twin"}, JET | TWIN),
        ({"Usage": "military", "Purpose": "Fighter plane"}, {"Purpose": "Fighter", "Usage": "Military Aircraft"}),
        ({"Jet": "True", "Propeller": "False", "Purpose": "unknown"}, JET),
        ({"Purpose": "None of these", "Usage": "no usage"}, {"Purpose": NONE, "Usage": NONE}),
    ],
)
def test_a_near_miss_is_matched_where_that_is_certain(dictionary, given, attributes):
    matched = FieldMatcher(dictionary).match("Plane", given)
    assert (matched.attributes, matched.passed_over) == (attributes, ())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"Propulsion": "Rocket"}, "looks like Propulsion type"),
        ({"Number of": "2"}, "looks like Number of engines"),
        ({"Wing configuration": "Swept"}, "Did you mean 'Swept wing'"),
        ({"Purpose": "Jet"}, "not a value of Plane Purpose"),
        ({"Purpose": "none"}, "Write 'none of these'"),
        ({"Jet": "true", "Propeller": "true"}, "several values"),
    ],
)
def test_any_other_near_miss_is_an_error(dictionary, given, message):
    with pytest.raises(SlipError, match=message):
        FieldMatcher(dictionary).match("Plane", given)


def test_fields_that_only_resemble_a_dimension_are_passed_over(dictionary):
    given = {"Purpose_id": "3", "Purpose source": "Bomber", "engine": "CFM56", "note": "Jet", "wingspan": "34"}
    assert FieldMatcher(dictionary).match("Plane", given)[::2] == ({}, tuple(given))


def test_fields_beside_and_among_the_attributes_are_read_or_counted(slip, pack, source, out, dictionary):
    extras = {"occluded": False, "checked": True, "span": 34.5, "note": "near gate", "livery": "red"}
    path = coco(source, {"a.jpg": [box([1, 1, 5, 5], attributes=JET | extras, annotator="me", **TWIN)]})
    assert pack(path).json["passed_over"] == dict.fromkeys(["annotator", "checked", "span", "note", "livery"], 1)
    assert "values passed over: livery" in slip("data", "pack", path, "-o", out, "--force").stdout
    direct = pickle.loads(pickle.dumps(open_data(path)))
    for objects in (scenes(out)[0].objects, direct.spelled(direct.scene(0), dictionary).objects):
        assert (objects.attributes[0], set(objects.origins[0].values())) == (JET | TWIN, {"annotation"})


def test_a_coco_file_with_none_of_the_dictionary_s_dimensions_needs_its_own(source, dictionary):
    data = open_data(coco(source, {"a.jpg": [box([1, 1, 5, 5], attributes={"Colour": "Red"})]}))
    with pytest.raises(SlipError, match=r"'Colour'.*dictionary of your own"):
        data.spelled(data.scene(0), dictionary)


def test_none_of_these_comes_from_annotations_and_maps_but_is_no_prompt(slip, pack, source, out):
    rows = [box([1, 1, 5, 5], "stairs"), box([9, 9, 5, 5], "car", attributes={"usage": "None-of-these"})]
    class_map = write(source / "m.yaml", "classes: {stairs: Vehicle + no purpose, car: Vehicle}")
    assert pack(coco(source, {"a.jpg": rows}), "--map", class_map).code == 0
    assert list(scenes(out)[0].objects.attributes) == [{"Purpose": NONE}, {"Usage": NONE}]
    assert slip("dict", "validate", "--data", out).code == 0
    assert "only labels may" in slip("prompt", "preview", "Vehicle + no Purpose").error


def test_a_class_that_is_named_like_a_prompt_has_its_attributes(source):
    (scene,) = scenes(coco(source, {"a.jpg": [box([1, 1, 5, 5], "plane+jet"), box([9, 9, 5, 5], "C++")]}))
    assert (list(scene.objects.categories), list(scene.objects.attributes)) == (["Plane", "C++"], [JET, {}])


def test_repeats_are_one_object_with_the_attributes_on_which_they_agree(pack, source, out):
    rows = [box([10, 10, 40, 40], attributes=JET | {"Purpose": "Bomber"}, difficult=1), box([60, 10, 9, 9])]
    rows += [box([11, 9, 40, 42], attributes=TWIN | {"Purpose": "Fighter"}), box([10, 10, 40, 40], "Ship")]
    result = pack(coco(source, {"a.jpg": rows})).json
    assert (result["objects"], list(result["dropped"].values()), list(result["notes"].values())) == (3, [1], [1])
    first = next(scenes(out)[0].objects.records())
    assert (first["box"], first["attributes"], "ignore" in first) == ([10, 10, 50, 50], JET | TWIN, False)


def test_an_image_labelled_twice_loses_its_loose_repeats_too(source):
    once = [box([12 * number, 0, 10, 10]) for number in range(6)]
    again = [box([12 * number + (2 if number == 0 else 0.5), 0, 10, 10]) for number in range(6)]
    twice, one_pair = scenes(coco(source, {"a.jpg": once + again, "b.jpg": once + again[:1]}))
    assert (len(twice.objects), len(one_pair.objects)) == (6, 7)


def test_crossing_ships_and_detections_are_no_repeats(source):
    crossing = [np.ravel(turned(50, 40, 60, 8, angle)["corners"]).tolist() for angle in (np.pi / 4, -np.pi / 4)]
    ships = [box([26, 16, 48, 48], "Ship", corners=corners) for corners in crossing]
    found = scenes(coco(source, {"a.jpg": ships, "b.jpg": [box([1, 1, 5, 5], score=0.5)] * 2}))
    assert [len(scene.objects) for scene in found] == [2, 2]


def test_one_yolo_line_for_each_attribute_is_one_object(pack, source, out):
    yolo(source, "train: images\nnames: [jet, twin]", {"*/a": f"{LINE}\n1{LINE[1:]}"})
    class_map = write(source / "m.yaml", "classes: {jet: Plane + Jet, twin: Plane + Twin-engine}")
    assert pack(source, "--map", class_map).json["objects"] == 1
    assert scenes(out)[0].objects.attributes[0] == JET | TWIN


def test_xview_s_names_in_yolo_and_classes_that_are_alternatives(pack, source):
    names = "[Cargo Plane, Truck w/Box, Truck w/Flatbed, Truck w/Liquid, Cargo Car]"
    yolo(source, f"train: images\nnames: {names}", {"*/a": "\n".join(f"{n}{LINE[1:]}" for n in range(5))})
    assert pack(source, "--map", "xview").json["categories"] == {"Vehicle": 3, "Plane": 1, "Railway vehicle": 1}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"bbox": [20, 30, 60, 50], "bbox_mode": 0}, [20, 30, 60, 50]),
        ({"bbox": [20, 30, 60, 50], "bbox_mode": "BoxMode.XYXY_ABS"}, [20, 30, 60, 50]),
        ({"bbox": [20, 30, 60, 50], "segmentation": [[20, 30, 60, 30, 60, 50, 20, 50]]}, [20, 30, 60, 50]),
        ({"bbox": [20, 30, 40, 20], "bbox_mode": 1}, [20, 30, 60, 50]),
        ({"bbox": [40, 40, 20, 40, 90], "bbox_mode": 4}, [20, 30, 60, 50]),
        ({"bbox": [60, 50, -40, -20]}, [20, 30, 60, 50]),
    ],
)
def test_coco_boxes_in_other_modes(source, fields, expected):
    (scene,) = scenes(coco(source, {"a.jpg": [box(**fields)]}))
    assert scene.objects.boxes[0] == pytest.approx(expected)


def test_coco_that_would_be_misread_is_refused(pack, source):
    assert "fractions" in pack(coco(source, {"a.jpg": [box([0.1, 0.1, 0.5, 0.5])]})).error
    assert "bbox_mode, 2" in pack(coco(source, {"a.jpg": [box([1, 1, 5, 5], bbox_mode=2)]})).error
    path = coco(source, {"a.jpg": [box([1, 1, 5, 5])]})
    assert (
        "under 'objects'" in pack(edit(path, lambda content: content.update(objects=content.pop("annotations")))).error
    )


def test_a_coco_split_without_annotations_is_not_background(pack, source):
    coco(source / "train", {"a.jpg": [box([1, 1, 5, 5])]})
    edit(coco(source / "test", {"b.jpg": []}), lambda content: content.pop("annotations"))
    result = pack(source).json
    assert (result["splits"], result["skipped"]) == ({"train": 1}, {"not annotated": 1})


def test_swapped_voc_corners_are_put_in_order(pack, source, out):
    picture(source / "a.jpg")
    write(source / "a.xml", voc_xml([voc_object("Ship", [90, 70, 40, 60]), voc_object("Ship", [9, 1, 3, 5])]))
    assert pack(source).json["notes"] == {"boxes with swapped corners, put in order": 2}
    assert scenes(out)[0].objects.boxes.tolist() == [[40, 60, 90, 70], [3, 1, 9, 5]]


@pytest.mark.parametrize(
    ("endings", "scores", "passed_over"),
    [
        (["7", "1"], [0, 0], 2),
        (["1.0", "1"], [0, 0], 2),
        (["0.5", "1"], [0.5, 1], 0),
        ([".5 1", ".25 7"], [0.5, 0.25], 2),
    ],
)
def test_a_yolo_column_is_a_score_only_if_it_can_be_one(pack, source, out, endings, scores, passed_over):
    lines = "\n".join(f"0 {x} .5 .2 .2 {ending}" for x, ending in zip((0.2, 0.6), endings, strict=True))
    assert sum(pack(yolo(source, "names: [a]", {"*/a": lines})).json["passed_over"].values()) == passed_over
    objects = scenes(out)[0].objects
    assert (np.nan_to_num(objects.scores).tolist(), objects.sizes.tolist()) == (scores, [[20, 16]] * 2)


def test_a_yolo_angle_is_named(pack, source):
    assert "column 6 holds -1.2" in pack(yolo(source, "names: [a]", {"*/a": f"{LINE} -1.2"})).error


@pytest.mark.parametrize("misplaced", ["labels/valid/b.txt", "val/b.txt", "labels/val/b.png.txt"])
@pytest.mark.parametrize("given", [".", "data.yaml"])
def test_yolo_labels_in_the_wrong_place_are_named(pack, source, misplaced, given):
    yolo(source, "train: images/train\nval: images/val\nnames: [a]", {"*/train/a": LINE, "*/val/b": None})
    assert pack(source / given).json["skipped"] == {"not annotated": 1}
    write(source / misplaced, LINE)
    assert misplaced in pack(source / given, "--force").error


def test_yolo_follows_its_path_and_numbers_its_classes(pack, source):
    labels = {"*/train/a": LINE, "v2/*/train/a": f"{LINE}\n1 .1 .1 .1 .1", "v2/*/train/empty": None}
    result = pack(yolo(source, "path: v2\ntrain: images/train\nnc: 2", labels)).json
    assert (result["images"], result["categories"]) == (2, {"0": 1, "1": 1})


def test_a_large_coco_source_is_hashed_once_and_a_changed_image_is_noticed(source, tmp_path, monkeypatch):
    hashed, fingerprint = [], image_digests.fingerprint
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(image_digests, "MIN_CACHED_BYTES", 0)
    monkeypatch.setattr(image_digests, "fingerprint", lambda path: hashed.append(path.name) or fingerprint(path))
    path = coco(source, {"a.bmp": [], "b.bmp": []})
    first = open_data(path)
    assert (first.digest(), hashed) == (open_data(path).digest(), ["a.bmp", "b.bmp"])
    picture(source / "images/b.bmp", seed=9)  # of the same size
    second = open_data(path)
    assert (second.digest() != first.digest(), hashed[2:]) == (True, ["b.bmp"])
    assert [second.sample_digest(index) == first.sample_digest(index) for index in (0, 1)] == [True, False]


def test_a_map_s_alias_must_stand_for_one_of_its_classes(slip, source):
    class_map = write(source / "m.yaml", "classes: {jet: Plane}\naliases: {prop: propeller}")
    assert "line 2: the alias 'prop'" in slip("dict", "validate", "--map", class_map).error
