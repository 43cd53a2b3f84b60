import io
import json
import math

import numpy as np
import pytest
from PIL import Image, ImageDraw

from slipcli.data.known_scenes import KnownScenes
from slipcli.data.opening import open_data
from slipcli.data.perceptual_hash import MAX_DISTANCE, HashIndex, with_hash
from slipcli.data.sample import Sample
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene, fingerprint
from slipcli.workflows.packing import pack
from slipcli.workflows.training import train_detector
from slipcli.workflows.tuning import tune_teacher
from tests.tiny import detector_recipe, teacher_recipe


def saved(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    scene = Scene("copy", 1, *image.size, Objects.from_records([]), fingerprint(file.getvalue()))
    return Sample(scene, file.getvalue(), "jpg" if kind == "JPEG" else kind.lower())


def check_copies(trained, other, count):
    known = KnownScenes(trained.scene_keys())
    assert (len(known), known.count_in(trained), known.count_in(other)) == (len(trained), len(trained), 0)
    for sample in trained.read(range(count)):
        image = sample.image()
        smaller, stretched = image.reduce(2), image.resize((320, 256))
        assert all(saved(copy, quality=60) in known for copy in (image, smaller, stretched))
        assert saved(image, "TIFF") in known


def test_scenes_that_were_saved_again_are_known_and_others_are_not(rendered):
    check_copies(open_data(rendered / "train.json"), open_data(rendered / "calibration.json"), 12)


def test_real_scenes_are_known_too(real_data):
    check_copies(open_data(real_data / "nwpu/val.json"), open_data(real_data / "airbus/labelled.json"), 3)


def test_bare_fingerprints_still_match_their_bytes(rendered):
    data = open_data(rendered / "val.json")
    known = KnownScenes(data.fingerprints())
    assert (known.count_in(data), data[0] in known, saved(data[0].image()) in known) == (len(data), True, False)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_plain_scenes_are_never_confused(kind):
    images = [Image.new("RGB", (256, 256), (level,) * 3) for level in (0, 100, 101, 255)]
    images += [Image.linear_gradient("L").rotate(90).point(lambda level, k=k: level // k) for k in (1, 2)]
    for left, colour in ((100, "white"), (101, "white"), (100, "yellow")):
        images.append(Image.new("RGB", (256, 256), "navy"))
        ImageDraw.Draw(images[-1]).rectangle((left, 90, left + 40, 110), colour)
    samples = [with_hash(saved(image, kind)) for image in images]
    found = [[other in KnownScenes([own.scene.key]) for other in samples] for own in samples]
    assert np.array_equal(found, np.eye(len(samples)))


def test_the_index_finds_what_counting_bits_does():
    random = np.random.default_rng(0)
    bits = random.random((300, 256)) < random.uniform(0, 0.1, (300, 1))
    hashes = [np.packbits(row).tobytes().hex() for row in bits]
    for row in range(20):
        expected = np.flatnonzero((bits != bits[row]).sum(axis=1) <= MAX_DISTANCE)
        assert HashIndex(hashes).near(hashes[row]) == expected.tolist()


@pytest.mark.parametrize("kind", ["teacher", "detector"])
def test_a_run_hashes_what_it_draws_from_packed_data_even_across_a_stop(rendered, teacher_folder, tmp_path, kind):
    data = open_data(pack(rendered / "val.json", tmp_path / "data").output)
    assert data.stored_scene_keys() == data.fingerprints()
    if kind == "teacher":
        steps = math.ceil(data.objects.total() / 8)
        train, recipe = tune_teacher, teacher_recipe(tmp_path / "recipe.yaml", data.path, balance=0)
    else:
        steps = len(data) // 2
        train, recipe = train_detector, detector_recipe(tmp_path / "recipe.yaml", data.path, teacher_folder, balance=0)
    for stop_after in (steps - 1, None):
        train(recipe, tmp_path / "model", overrides=[f"schedule.steps={steps}"], stop_after=stop_after)
    known = KnownScenes(json.loads((tmp_path / "model/model.json").read_text())["trained_on"])
    assert [saved(sample.image(), quality=60) in known for sample in data] == [True] * len(known)
