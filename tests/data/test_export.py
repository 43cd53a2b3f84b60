import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from slipcli.data.opening import open_data
from slipcli.data.shards.saving import save_data
from slipcli.structures.objects import Objects
from slipcli.workflows.exporting import export
from slipcli.workflows.packing import pack as pack_data
from tests.data.builders import box, coco, contents, edit, geotiff, picture, scenes, write

COORDINATE = st.floats(-20, 110)
OBJECTS = st.fixed_dictionaries(
    {"bbox": st.lists(COORDINATE, min_size=4, max_size=4), "category": st.sampled_from(["Plane", "airplane"])},
    optional={
        "attributes": st.sampled_from(
            [{"purpose": "bomber"}, {"Propulsion type": "Jet", "Usage": "Military Aircraft"}]
        ),
        "corners": st.lists(COORDINATE, min_size=8, max_size=8),
        "iscrowd": st.integers(0, 1),
        "difficult": st.booleans(),
        "score": st.floats(0, 1),
    },
)
NAMES = st.sampled_from(["a.jpg", "a.png", "a.b é.png", "north/a.jpg", "images/a.jpg", "train/c.bmp"])


def assert_round_trip(first, root):
    export(first, root / "export/all.json")
    pack_data(root / "export/all.json", root / "second")
    before, after = open_data(first), open_data(root / "second")
    assert (after.categories, after.manifest.shards) == (before.categories, before.manifest.shards)
    assert after.history[:-1] == before.history


@given(st.dictionaries(NAMES, st.lists(OBJECTS, max_size=4), min_size=1, max_size=3), st.sampled_from([None, 48, 64]))
def test_pack_export_and_pack_again_changes_nothing(tmp_path_factory, objects_by_name, tile):
    root = tmp_path_factory.mktemp("trip")
    pack_data(coco(root / "source", objects_by_name, (70, 50)), root / "first", tile=tile)
    assert_round_trip(root / "first", root)


@pytest.mark.parametrize("tile", [None, 32])
def test_a_deep_raster_keeps_its_stretch_and_georeference(source, out, tmp_path, tile):
    bands = np.random.default_rng(0).integers(300, 2048, (4, 40, 50), np.uint16)
    pack_data(geotiff(source / "a.tif", bands), out, bands=[4, 2, 1], tile=tile)
    assert_round_trip(out, tmp_path)


def test_pseudo_labels_stay_pseudo_labels(source, out, tmp_path):
    guess = {"box": [1, 2, 30, 40], "category": "Plane", "score": 0.5, "evidence": {"Purpose": {"Bomber": 0.9}}}
    labelled = guess | {"attributes": {"Purpose": "Bomber"}, "origins": {"Purpose": "teacher"}}
    (sample,) = open_data(coco(source, {"a.jpg": []}))
    objects = Objects.from_records([labelled, guess | {"ignore": "uncertain"}])
    save_data(out, [sample.with_scene(objects=objects)], ["Plane"], [{"job": "label"}])
    assert_round_trip(out, tmp_path)
    direct = open_data(tmp_path / "export/all.json")
    assert (direct.attribute_origins, direct.detected_boxes) == ({"teacher": 1}, 2)


def test_pycocotools_loads_the_export(slip, pack, source, out, tmp_path):
    rows = [box([1.5, 2, 30, 40], attributes={"Purpose": "Bomber"}), box([5, 5, 5, 5], "Ship", difficult=1)]
    assert pack(coco(source, {"a.jpg": rows, "b.jpg": []})).code == 0
    assert slip("data", "export", out, "-o", tmp_path / "a.json", "--json").json["annotations"] == 2
    loaded = COCO(tmp_path / "a.json")
    assert {n: image["file_name"] for n, image in loaded.imgs.items()} == {10: "a.jpg", 11: "b.jpg"}
    plane, ship = loaded.loadAnns([1, 2])
    assert (plane["bbox"], plane["area"], plane["attributes"]) == ([1.5, 2, 30, 40], 1200, {"Purpose": "Bomber"})
    assert (loaded.cats[ship["category_id"]]["name"], ship["iscrowd"], plane["iscrowd"]) == ("Ship", 1, 0)
    assert len(loaded.loadRes([{"image_id": 10, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 1}]).anns) == 1
    assert "--force" in slip("data", "export", out, "-o", tmp_path / "a.json").error


@pytest.mark.parametrize(
    "name", ["../../up.jpg", "{root}/up.jpg", "..\\..\\up.jpg", "a/../../../up.jpg", "..", "x" * 999]
)
def test_names_in_annotations_cannot_lead_out_of_the_output_folder(source, out, tmp_path, name):
    name = name.format(root=tmp_path)
    path = edit(coco(source, {"a.jpg": []}), lambda content: content["images"][0].update(slip={"name": name}))
    pack_data(path, out)
    before = contents(tmp_path)
    export(out, tmp_path / "deep/export/all.json")
    assert [p.parts[:2] for p in contents(tmp_path).keys() - before.keys()] == [("deep", "export")] * 2
    assert [sample.scene.name for sample in open_data(tmp_path / "deep/export/all.json")] == [name]


@pytest.mark.parametrize("taken", ["a.jpg", "images/a.jpg"])
def test_export_neither_replaces_nor_adopts_another_image(source, out, tmp_path, taken):
    pack_data(coco(source, {"a.jpg": []}), out)
    theirs = picture(tmp_path / "export" / taken, seed=9).read_bytes()
    assert_round_trip(out, tmp_path)
    assert (tmp_path / "export" / taken).read_bytes() == theirs


def test_annotations_can_be_exported_alone(slip, source, out, tmp_path):
    pack_data(
        coco(source, {"a.jpg": [box([1, 1, 5, 5], "jet")]}),
        out,
        class_map=write(source / "m.yaml", "classes: {jet: Plane}"),
    )
    assert slip("data", "export", out, "-o", tmp_path / "alone/a.json", "--no-images").code == 0
    assert [json.loads(text)["categories"] for text in contents(tmp_path / "alone").values()] == [
        [{"id": 1, "name": "Plane"}]
    ]
    assert scenes(tmp_path / "alone/a.json")[0].fingerprint == scenes(out)[0].fingerprint


def test_objects_added_to_exported_tiles_get_numbers_of_their_own(source, out, tmp_path):
    pack_data(coco(source, {"a.png": [box([1, 1, 5, 5])]}, (100, 50)), out, tile=50, overlap=0)
    export(out, tmp_path / "a.json")
    added = {"id": 9, "image_id": 2, "category_id": 1, "bbox": [1, 1, 5, 5]}
    left, right = scenes(edit(tmp_path / "a.json", lambda content: content["annotations"].append(added)))
    assert left.objects.ids[0] != right.objects.ids[0]
