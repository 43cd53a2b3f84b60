"""Exports in every form, and the way back."""

import json
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import shapely
import yaml
from PIL import Image
from pyogrio import raw

from slipcli.data.formats.shapes import turned
from slipcli.data.opening import open_data
from slipcli.data.shards.saving import save_data
from slipcli.errors import SlipError
from slipcli.structures.objects import Objects
from slipcli.workflows.exporting import export
from slipcli.workflows.packing import pack as pack_data
from tests.data.builders import UTM, box, coco, contents, edit, geotiff, noise, scenes, write

OUTPUTS = {"coco": "a.json", "cvat": "cvat", "gpkg": "a.gpkg", "yolo": "yolo", "yolo-obb": "obb", "dota": "dota"}
BY = ["Propulsion type", "purpose"]
JET = {"box": [10, 10, 40, 30], "category": "Plane", "attributes": {"Purpose": "Bomber", "Propulsion type": "Jet"}}
GUESSED = JET | {"score": 0.75, "origins": {"Purpose": "teacher", "Propulsion type": "review"}}


def seeded_records(seed):
    """Ships at any angle and planes, of which some reach past the edge, are difficult or are a machine's."""
    random, records = np.random.default_rng(seed), []
    for x, y in [(x, y) for x in (8, 45, 85) for y in (15, 60)]:
        x, y = random.uniform(-5, 5, 2) + np.array([x, y])
        record = turned(x, y, *random.uniform(8, 30, 2), random.uniform(0.2, 1.3) + random.integers(4) * np.pi / 2)
        if random.random() < 0.6:
            record |= {"category": "Ship", "attributes": {"Purpose": str(random.choice(["Tugboat", "none of these"]))}}
        else:
            record |= {"category": str(random.choice(["Plane", "Storage tank"]))}
            record |= {"attributes": JET["attributes"]} if record["category"] == "Plane" else {}
        record |= {"score": 0.625} if random.random() < 0.3 else {}
        record |= {"origins": {"Purpose": "teacher"}} if "attributes" in record and random.random() < 0.5 else {}
        records.append(record | ({"ignore": "difficult"} if random.random() < 0.2 else {}))
    return records


def shards(root, *records_of_each, tile=None):
    """On rasters that cover the same ground."""
    for seed in range(len(records_of_each)):
        geotiff(root / f"rasters/{seed}/é a.b.tif", noise(100, 80, seed).transpose(2, 0, 1))
    pack_data(root / "rasters", root / "bare")
    objects = (Objects.from_records(records).rounded().clipped(100, 80) for records in records_of_each)
    samples = [sample.with_scene(objects=own) for sample, own in zip(open_data(root / "bare"), objects, strict=True)]
    save_data(root / "whole", samples, ["Ship", "Storage tank", "Plane"], [{"job": "label"}])
    if not tile:
        return root / "whole"
    export(root / "whole", root / "to tile/all.json")
    return pack_data(root / "to tile/all.json", root / "tiles", tile=tile).output


def exported(data, root, form):
    output = root / "export" / OUTPUTS[form]
    export(data, output, format=form, by=BY if form in ("yolo", "yolo-obb", "dota") else [])
    return output


@pytest.mark.parametrize("tile", [None, 64])
@pytest.mark.parametrize("form", OUTPUTS)
def test_export_and_pack_again_changes_nothing_that_the_form_can_hold(tmp_path, form, tile):
    first = shards(tmp_path, seeded_records(1), [], seeded_records(2), tile=tile)
    result = pack_data(exported(first, tmp_path, form), tmp_path / "second")
    assert (result.dropped, result.skipped, result.passed_over) == ({}, {}, {})
    before, after = open_data(first), open_data(tmp_path / "second")
    assert (after.categories, after.history[:-1]) == (before.categories, before.history)
    by_id = {sample.scene.image_id: sample for sample in after}
    assert len(after) == len(before)
    for ours in before:
        theirs = by_id[ours.scene.image_id]
        assert theirs.encoded == ours.encoded
        assert vars(theirs.scene) | {"objects": 0} == vars(ours.scene) | {"objects": 0}
        wanted, found = ours.scene.objects, theirs.scene.objects
        if form.startswith("yolo"):
            wanted = wanted[wanted.is_whole].upright() if form == "yolo" else wanted[wanted.is_whole]
        for name in ("categories", "attributes", "origins", "flags"):
            assert list(getattr(found, name)) == list(getattr(wanted, name)), name
        for name in ("boxes", "corners", "scores"):
            np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), atol=1e-3, err_msg=name)
        assert not tile or form == "gpkg" or found.ids.tolist() == wanted.ids.tolist()


@pytest.mark.parametrize("form", OUTPUTS)
def test_upright_boxes_do_not_come_back_oriented(tmp_path, form):
    pack_data(exported(shards(tmp_path, [JET]), tmp_path, form), tmp_path / "second")
    (scene,) = scenes(tmp_path / "second")
    assert (scene.objects.boxes.tolist(), scene.objects.is_oriented.any()) == ([JET["box"]], False)


def through_cvat(folder, change=lambda shapes: None):
    """As CVAT gives a task back: one file, with two decimals, its own sources, and every attribute filled in."""
    tree = ElementTree.parse(folder / "annotations.xml")
    defined = {label["name"]: label["attributes"] for label in json.loads((folder / "labels.json").read_text())}
    shapes = tree.findall("image/*")
    for shape in shapes:
        given = {field.get("name"): field.text for field in shape}
        assert all(given.get(a["name"], a["default_value"]) in a["values"] for a in defined[shape.get("label")][:-1])
        shape[:] = []
        for field in defined[shape.get("label")]:
            ElementTree.SubElement(shape, "attribute", name=field["name"]).text = given.get(
                field["name"], field["default_value"]
            )
        shape.attrib |= {
            key: f"{float(shape.get(key)):.2f}" for key in shape.attrib.keys() & {"xtl", "ybr", "rotation"}
        }
        shape.set("source", "file")
    change(shapes)
    (folder.parent / "back").mkdir()
    tree.write(folder.parent / "back/annotations.xml")
    pack_data(folder.parent / "back/annotations.xml", folder.parent / "second", images=folder / "images")
    return scenes(folder.parent / "second")[0].objects


def test_machine_labels_stay_marked_through_cvat_and_changed_ones_are_a_person_s(tmp_path):
    records = [GUESSED | turned(20 + 15 * n, 40, 40.123, 6.456, 1.2345) for n in range(5)]
    records[3:] = [record | {"ignore": "uncertain"} for record in records[3:]]

    def correct(shapes):
        shapes[1].find("attribute[@name='Purpose']").text = "Fighter"
        shapes[2].set("xbr", str(float(shapes[2].get("xbr")) + 2))
        shapes[3].find("attribute[@name='ignore']").text = "__undefined__"

    found = through_cvat(exported(shards(tmp_path, records), tmp_path, "cvat"), correct)
    assert [origins["Purpose"] for origins in found.origins] == ["teacher", "annotation", *["teacher"] * 3]
    assert {origins["Propulsion type"] for origins in found.origins} == {"review"}
    assert np.nan_to_num(found.scores).tolist() == [0.75, 0.75, 0, 0, 0.75]
    assert list(found.flags) == ["", "", "", "", "uncertain"]
    np.testing.assert_allclose(found.corners[0], records[0]["corners"], atol=0.02)


def test_labels_that_were_imported_into_cvat_twice_are_merged(tmp_path):
    folder = exported(shards(tmp_path, [JET]), tmp_path, "cvat")
    tree = ElementTree.parse(folder / "annotations.xml")
    tree.find("image").append(tree.find("image/box"))
    tree.write(folder / "annotations.xml")
    assert pack_data(folder, tmp_path / "second").objects == 1


def test_what_a_person_changes_in_a_coco_export_is_theirs(tmp_path):
    def correct(content):
        content["annotations"][0]["attributes"]["Purpose"] = "Fighter"
        content["annotations"][1]["bbox"][2] += 3

    path = edit(exported(shards(tmp_path, [GUESSED, GUESSED]), tmp_path, "coco"), correct)
    objects = scenes(path)[0].objects
    assert [origins["Purpose"] for origins in objects.origins] == ["annotation", "teacher"]
    assert np.nan_to_num(objects.scores).tolist() == [0.75, 0]


def test_yolo_lines_and_classes_are_the_same_for_every_split(slip, tmp_path):
    data = shards(tmp_path, [JET, {"box": [50, 40, 70, 80], "category": "Plane"}, JET | {"ignore": "crowd"}])
    result = slip("data", "export", data, "--format", "yolo", "--by", "propulsion-type", "-o", tmp_path / "y", "--json")
    assert result.json["notes"]["ignore regions left out, as YOLO has none"] == 1
    config = yaml.safe_load((tmp_path / "y/data.yaml").read_text())
    planes = ["Plane", "Plane + Jet", "Plane + Propeller", "Plane + no Propulsion type"]
    assert list(config["names"].values()) == ["Ship", "Storage tank", *planes]
    assert (tmp_path / "y" / config["train"] / "é a.b.tif").is_file()
    assert (tmp_path / "y/labels/train/é a.b.txt").read_text() == "3 0.25 0.25 0.3 0.25\n2 0.6 0.75 0.2 0.5\n"


def test_dota_lines_have_one_word_for_the_class(tmp_path):
    folder = exported(shards(tmp_path, [JET, JET | {"category": "Storage tank", "attributes": {}}]), tmp_path, "dota")
    assert (folder / "train/labelTxt/é a.b.txt").read_text().splitlines()[1:] == [
        "gsd:0.5",
        "10 10 40 10 40 30 10 30 Plane+Bomber+Jet 0",
        "10 10 40 10 40 30 10 30 Storage-tank 0",
    ]


def test_one_split_of_an_export_still_knows_what_a_machine_made(tmp_path):
    pack_data(exported(shards(tmp_path, [GUESSED]), tmp_path, "dota") / "train", tmp_path / "second")
    assert open_data(tmp_path / "second").detected_boxes == 1


def test_a_geopackage_has_each_object_once_on_the_ground(tmp_path):
    path = exported(shards(tmp_path, [JET | {"box": [40, 20, 60, 40]}], tile=64), tmp_path, "gpkg")
    about, _, shapes, columns = raw.read(path)
    assert shapely.from_wkb(shapes)[0].bounds == (500_020, 4_999_980, 500_030, 4_999_990)
    fields = {name: column.tolist() for name, column in zip(about["fields"], columns, strict=True)}
    assert (about["crs"], fields["class"], fields["Purpose"], fields["Usage"]) == (
        UTM["crs"],
        ["Plane"],
        ["Bomber"],
        [None],
    )
    with rasterio.open(next(path.parent.rglob("*_x36_y16.png"))) as tile:
        assert (tile.crs, tile.xy(0, 0, offset="ul")) == (UTM["crs"], (500_018, 4_999_992))
    if shutil.which("ogrinfo"):
        listing = subprocess.run(["ogrinfo", "-al", path], capture_output=True, text=True, check=True)
        assert ("Propulsion type (String) = Jet" in listing.stdout, listing.stderr) == (True, "")


def test_images_that_other_tools_would_show_otherwise_are_rendered(source, out, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = coco(source, {"turned.jpg": [box([1, 2, 30, 40])]})
    Image.fromarray(noise(100, 80)).save(source / "images/turned.jpg", exif=exif)
    geotiff(source / "images/deep.tif", np.random.default_rng(0).integers(300, 2048, (4, 40, 50), np.uint16))
    pack_data(edit(path, lambda content: content["images"].append({"id": 1, "file_name": "deep.tif"})), out)
    export(out, tmp_path / "y", format="yolo")
    for sample in open_data(out):
        with Image.open(tmp_path / "y/images/train" / f"{sample.scene.name.partition('.')[0]}.png") as picture:
            assert (np.array_equal(picture, sample.image()), picture.getexif().get(0x0112)) == (True, None)


@pytest.mark.parametrize("form", ["coco", "cvat", "dota"])
def test_the_dictionary_is_given_once(slip, source, out, tmp_path, form):
    own = write(
        source / "own.yaml", "categories: {Plane: {Purpose: [Crop dusting, Sightseeing], Propulsion type: [a, b]}}"
    )
    pack_data(
        coco(source, {"a.jpg": [box([1, 2, 30, 40], attributes={"purpose": "crop-dusting"})]}), out, dictionary=own
    )
    own.unlink()
    assert slip("dict", "validate", "--data", out, "--json").json["values"] == 4
    pack_data(exported(out, tmp_path, form), tmp_path / "second")
    assert open_data(tmp_path / "second").dictionary == open_data(out).dictionary is not None
    assert list(scenes(tmp_path / "second")[0].objects.attributes) == [{"Purpose": "Crop dusting"}]


def test_force_replaces_an_export_but_never_somebody_s_corrections(tmp_path):
    data = shards(tmp_path, [JET])
    folder = exported(data, tmp_path, "dota")
    with pytest.raises(SlipError, match="already holds an export"):
        export(data, folder, format="yolo")
    export(data, folder, format="yolo", force=True)
    assert not (folder / "train").exists()
    write(folder / "labels/train/é a.b.txt", "0 .5 .5 .1 .1")
    corrected = contents(folder)
    with pytest.raises(SlipError, match="have changed since"):
        export(data, folder, format="yolo", force=True)
    assert contents(folder) == corrected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o a.gpkg", "'a.jpg' has no georeference"),
        ("-o a", "give --format"),
        ("-o a --format gpkg", "ends in .gpkg"),
        ("-o a.json --format yolo", "Give -o a folder"),
        ("-o a --format yollo", "Did you mean 'yolo'"),
        ("-o a --format yolo --by Porpose", "Did you mean 'Purpose'"),
        ("-o a.xml --by Purpose", "Leave out --by"),
    ],
)
def test_an_export_that_cannot_be_made_writes_nothing(slip, source, tmp_path, monkeypatch, arguments, message):
    path = coco(source, {"a.jpg": [box([1, 2, 30, 40])]})
    monkeypatch.chdir(tmp_path)
    assert message in slip("data", "export", path, *arguments.split()).error
    assert list(tmp_path.iterdir()) == [source]


def test_names_stay_text_in_cvat_s_xml(tmp_path):
    name = 'a <b> & "c"'
    (sample,) = open_data(shards(tmp_path, [{"box": [1, 2, 30, 40], "category": name, "attributes": {name: name}}]))
    save_data(tmp_path / "odd", [replace(sample, scene=replace(sample.scene, name="../<x>&.tif"))], [name], [])
    export(tmp_path / "odd", tmp_path / "export/a.xml")
    pack_data(tmp_path / "export/a.xml", tmp_path / "second")
    (scene,) = scenes(tmp_path / "second")
    assert (scene.name, scene.objects.categories[0], scene.objects.attributes[0]) == ("../<x>&.tif", name, {name: name})
