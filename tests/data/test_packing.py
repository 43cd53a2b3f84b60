import io
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from slipcli.data.opening import open_data
from tests.data.builders import box, coco, contents, edit, picture, scenes, voc_object, voc_xml, write

ONE = {"a.jpg": [box([1, 1, 5, 5])]}


def test_spellings_of_one_name_are_one_class(pack, source):
    spellings = {"a.jpg": [box([1, 1, 5, 5], "Expressway-Service-area"), box([9, 9, 5, 5], "expressway service area")]}
    path = coco(source, spellings)
    assert pack(path).json["categories"] == {"Expressway-Service-area": 2}
    assert pack(path, "--map", "dior", "--force").json["categories"] == {"Expressway service area": 2}


def test_classes_that_the_map_lacks_are_listed_with_their_counts(pack, source):
    path = coco(source, {"a.jpg": [box([1, 1, 5, 5], name) for name in ("ufo", "car", "UFO", "blimp")]})
    assert "'blimp' (1), 'ufo' (2)" in pack(path, "--map", "simd").error


def test_an_object_s_own_attributes_win_over_the_map_and_dropped_classes_are_counted(pack, source, out):
    rows = [box([1, 1, 5, 5], "tree"), box([2, 2, 5, 5], "jet", attributes={"purpose": "bomber"})]
    class_map = write(source / "map.yaml", "classes:\n  tree: drop\n  jet: Plane + Jet + Fighter")
    assert pack(coco(source, {"a.jpg": rows}), "--map", class_map).json["dropped"] == {
        "of a class that the map drops": 1
    }
    objects = scenes(out)[0].objects
    assert list(objects.attributes) == [{"Purpose": "Bomber", "Propulsion type": "Jet"}]
    assert list(objects.origins) == [{"Purpose": "annotation", "Propulsion type": "class map"}]


def test_a_star_stands_for_every_other_class(pack, source, out):
    rows = [box([1, 1, 5, 5], name) for name in ("tree", "jet", "pond")]
    class_map = write(source / "map.yaml", 'classes:\n  "*": drop\n  jet: Plane + Jet')
    assert pack(coco(source, {"a.jpg": rows}), "--map", class_map).json["categories"] == {"Plane": 1}


def test_a_map_that_lacks_its_dictionary_says_so(pack, source):
    class_map = write(source / "map.yaml", "classes:\n  court: Sports ground + Tennis")
    assert "'dictionary:'" in pack(coco(source, {"a.jpg": [box([1, 1, 5, 5], "court")]}), "--map", class_map).error


def test_attributes_of_one_s_own_need_their_dictionary(pack, source, out):
    path = coco(source, {"a.jpg": [box([1, 1, 5, 5], attributes={"colour": "RED"})]})
    assert pack(path).json["passed_over"] == {"colour": 1}
    assert open_data(out).dictionary is None
    own = write(source / "d.yaml", "categories: {Plane: {Colour: [Red, Blue]}}")
    assert pack(path, "--dictionary", own, "--force").json["passed_over"] == {}
    assert list(scenes(out)[0].objects.attributes) == [{"Colour": "Red"}]


def test_boxes_are_clipped_or_dropped_and_later_ones_keep_their_attributes(pack, source, out):
    boxes = {
        "Bomber": [200, 0, 5, 5],
        "Fighter": [90, -5, 20, 20],
        "Trainer": [5, 5, 0, 9],
        "Attack aircraft": [1, 2, 3, 4],
    }
    path = coco(source, {"a.jpg": [box(bbox, attributes={"Purpose": value}) for value, bbox in boxes.items()]})
    result = pack(path).json
    assert result["dropped"] == {"zero or negative width or height": 1, "wholly outside the image": 1}
    assert result["notes"] == {"boxes clipped to the image": 1}
    for data in (out, path):
        objects = scenes(data)[0].objects
        assert objects.boxes.tolist() == [[90, 0, 100, 15], [1, 2, 4, 6]]
        assert [labels["Purpose"] for labels in objects.attributes] == ["Fighter", "Attack aircraft"]


def test_awkward_names_stay_distinct_and_images_keep_their_bytes(pack, source, out):
    names = ["P1.5_a.jpg", "P1.5_b.jpg", "aéro port.png", "north/1.jpg", "south/1.jpg"]
    for seed, name in enumerate(names):
        picture(source / name, seed=seed)
    assert pack(source).json["format"] == "images"
    assert {s.scene.name: s.encoded for s in open_data(out)} == {name: (source / name).read_bytes() for name in names}


def test_a_folder_with_no_readable_image_is_an_error(pack, source, out):
    write(source / "notes.md", "nothing here")
    assert "no image to pack" in pack(source).error
    write(source / "a.jpg", "<html>Not found</html>")
    assert "a.jpg cannot be read" in pack(source).error
    assert not out.exists()


@pytest.mark.parametrize("name", ["b.jpg", "b.png", "b.tif", "b.bmp"])
def test_an_image_that_was_cut_short_is_named_and_nothing_is_left(pack, source, tmp_path, name):
    picture(source / "a.jpg")
    path = picture(source / name, (300, 300))
    path.write_bytes(path.read_bytes()[:-3000])
    assert f"{name} cannot be read" in pack(source).error
    assert list(tmp_path.iterdir()) == [source]


def test_a_missing_image_stops_packing_unless_skipped(pack, source):
    path = coco(source, ONE | {"b.jpg": [box([1, 1, 5, 5])] * 3})
    (source / "images/b.jpg").unlink()
    assert "the image 'b.jpg'" in pack(path).error
    result = pack(path, "--skip-missing").json
    assert (result["skipped"], result["dropped"]) == ({"not found": 1}, {"their image was not found": 3})


def test_coco_scenes_open_no_image(source):
    path = coco(source, ONE)
    (source / "images/a.jpg").unlink()
    assert [(scene.name, scene.width, len(scene.objects)) for scene in scenes(path)] == [("a.jpg", 100, 1)]


def test_a_path_from_another_machine_finds_its_image(pack, source):
    path = edit(coco(source, ONE), lambda content: content["images"][0].update(file_name="C:\\Users\\me\\A.JPG"))
    assert pack(path).json["objects"] == 1


def test_an_image_of_another_size_than_annotated_is_refused(pack, source):
    path = coco(source, ONE)
    picture(source / "images/a.jpg", (50, 40))
    assert "as 100 x 80, but" in pack(path).error


def rotated_photo(path, orientation):
    """A black picture with one white patch. Returns the patch's box and the size, as a viewer shows them."""
    pixels, exif = np.zeros((64, 96, 3), np.uint8), Image.Exif()
    pixels[8:24, 16:48], exif[0x0112] = 255, orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes())))
    return upright.convert("L").point(lambda value: value > 128).getbbox(), upright.size


@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_drawn_on_an_exif_rotated_photo_land_on_their_objects(pack, source, out, orientation):
    seen, size = rotated_photo(source / "a.jpg", orientation)
    write(source / "a.xml", voc_xml([voc_object("car", seen)], *size))
    if orientation < 5:  # the size cannot tell
        assert "EXIF rotation" in pack(source).error
    assert pack(source, *["--exif", "upright"] * (orientation < 5)).code == 0
    (sample,) = open_data(out)
    assert sample.scene.objects.boxes.tolist() == [[16, 8, 48, 24]]
    assert np.asarray(sample.image())[8:24, 16:48].min() > 200


def test_finished_output_needs_force_and_packing_is_reproducible(pack, source, out):
    path = coco(source, ONE)
    assert pack(path).code == 0
    first = contents(out)
    assert "--force" in pack(path).error
    assert pack(path, "--force").code == 0
    assert contents(out) == first


def test_force_deletes_neither_the_input_nor_other_files(slip, pack, source, out):
    path = coco(source, ONE)
    assert "input" in slip("data", "pack", path, "-o", source, "--force").error
    assert pack(path).code == 0
    notes = write(out / "notes.txt", "mine")
    assert "leaves it alone" in pack(path, "--force").error
    assert notes.exists()


def test_a_killed_pack_leaves_nothing_that_looks_finished(slip, pack, source, out, tmp_path):
    picture(source / "a.jpg")
    os.mkfifo(source / "b.jpg")  # packing waits here, halfway
    command = [sys.executable, "-m", "slipcli", "data", "pack", source, "-o", out]
    with subprocess.Popen(command) as process, (source / "b.jpg").open("wb"):
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert list(tmp_path.glob(".*.partial"))
    assert not list(tmp_path.rglob("manifest.json"))
    assert slip("data", "stats", out).code != 0
    (source / "b.jpg").unlink()
    assert pack(source).json["images"] == 1
    assert sorted(tmp_path.iterdir()) == [out, source]


def test_a_coco_file_with_turned_boxes_has_to_be_packed_before_use(slip, pack, source):
    path = coco(source, ONE, (64, 96))
    rotated_photo(source / "images/a.jpg", 6)
    assert "EXIF rotation" in slip("data", "verify", path).error
    assert pack(path).json["objects"] == 1


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_unreadable_exif_is_no_rotation(pack, source, name):
    path = coco(source, {name: [box([1, 1, 5, 5])]})
    picture(source / "images" / name, exif=b"Exif\0\0not a directory")
    assert pack(path).json["objects"] == 1
