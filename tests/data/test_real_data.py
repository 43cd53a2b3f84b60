import shutil

import numpy as np
import pytest

from slipcli.data.opening import open_data
from tests.data.builders import picture, scenes


@pytest.mark.parametrize(
    ("folder", "options", "images", "objects"),
    [
        ("simd", "--map simd --split train", 252, 1762),
        ("simd", "--map simd --split calibration", 121, 759),
        ("simd", "--split val", 90, 534),
        ("nwpu", "--map nwpu", 310, 2154),
        ("airbus/unlabelled", "", 6, 0),
        ("geotiff", "", 3, 0),
        ("formats/dota", "--map dota", 1, 536),
        ("formats/dior", "--map dior", 1, 1),
        ("formats/mar20", "--map mar20", 2, 17),
        ("formats/roboflow-coco", "", 8, 61),
    ],
)
def test_genuine_files_pack_whole(pack, out, real_data, folder, options, images, objects):
    result = pack(real_data / folder, *options.split()).json
    assert (result["images"], result["objects"], result["dropped"]) == (images, objects, {})
    assert np.asarray(open_data(out)[images - 1].image()).std() > 10


def test_a_scene_that_was_labelled_twice_has_each_aircraft_once(pack, real_data):
    result = pack(real_data / "airbus/labelled.json").json
    assert (result["objects"], list(result["dropped"].values())) == (101, [29])
    assert sum(len(scene.objects) for scene in scenes(real_data / "airbus/labelled.json")) == 101


def test_moored_ships_stay_apart_and_oriented(pack, out, real_data):
    assert pack(real_data / "hrsc", "--split", "val").json["objects"] == 296
    assert all(scene.objects.is_oriented.all() for scene in scenes(out))


def test_a_genuine_hrsc_file_needs_its_image(pack, source, out, real_data):
    shutil.copytree(real_data / "formats/hrsc2016", source, copy_function=shutil.copyfile)
    assert "'100000006'" in pack(source).error
    images = picture(out.parent / "AllImages/100000006.bmp", (1172, 816)).parent
    assert pack(source, "--images", images, "--map", "hrsc2016").json["categories"] == {"Ship": 1}
    objects = scenes(out)[0].objects
    assert objects.attributes[0]["Purpose"] == "Aircraft Carrier"
    # The file marks the bow at (143, 776), so one short side has to be there.
    sides = (objects.corners[0] + np.roll(objects.corners[0], 1, axis=0)) / 2
    assert np.linalg.norm(sides - [143, 776], axis=1).min() < 40
