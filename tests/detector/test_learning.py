"""A real tiny detector learns two images by heart, and so every target and loss points the right way."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

import slipcli
from slipcli.errors import SlipError
from slipcli.structures.boxes import envelope, xywh
from tests.structures.rectangles import rectangles, shapely_iou
from tests.tiny import detector_recipe

# For each image: centre, length, width, degrees and kind.
SCENES = [
    [([28, 30], 44, 16, 30, "Tugboat"), ([68, 66], 40, 18, 120, "Destroyer")],
    [([62, 30], 48, 18, 150, "Destroyer"), ([30, 66], 38, 16, 70, "Tugboat")],
]
INKS = {"Tugboat": "orange", "Destroyer": "white"}
STILL = {"flips": False, "turns": False}


def corners_in(scene):
    return rectangles(*map(np.array, list(zip(*scene, strict=True))[:4]))


def upright_shapes(corners):
    return envelope(corners)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    folder, annotations = tmp_path_factory.mktemp("harbour"), []
    for number, scene in enumerate(SCENES):
        image, corners = Image.new("RGB", (96, 96), (20, 40 + 20 * number, 90)), corners_in(scene)
        for outline, box, (*_, kind) in zip(corners, xywh(envelope(corners)).tolist(), scene, strict=True):
            ImageDraw.Draw(image).polygon(outline.ravel().tolist(), INKS[kind])
            shape = {"bbox": box, "corners": outline.ravel().tolist()}
            annotations.append({"image_id": number, "category_id": 1, "attributes": {"Purpose": kind}} | shape)
        image.save(folder / f"{number}.png")
    images = [{"id": number, "file_name": f"{number}.png", "width": 96, "height": 96} for number in range(2)]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "Ship"}]}
    (folder / "ships.json").write_text(json.dumps(content))
    return folder


def train(harbour, name, teacher, *overrides):
    schedule = {"steps": 150, "batch_size": 2, "learning_rate": 4e-3, "warmup_steps": 10, "max_gradient_norm": 5}
    recipe = detector_recipe(
        harbour / f"{name}.yaml", harbour / "ships.json", teacher, augment=STILL, schedule=schedule
    )
    return slipcli.train_detector(recipe, harbour / name, overrides=["model.anchor_scale=6", *overrides]).folder


@pytest.fixture(scope="module")
def upright(harbour, teacher_folder):
    return train(harbour, "upright", teacher_folder, "model.oriented=false")


def assert_learned(model, harbour, shapes_of):
    for number, scene in enumerate(SCENES):
        image = harbour / f"{number}.png"
        (found,) = slipcli.detect(image, model=model, scale=1, min_score=0.15, max_detections=2).images
        overlaps = shapely_iou(shapes_of(corners_in(scene))[:, None], found.outlines)
        assert len(found) == 2
        assert overlaps.max(axis=1).min() > 0.8
        kinds = [detection.attributes["Purpose"].value for detection in found]
        assert [kinds[row] for row in overlaps.argmax(axis=1)] == [kind for *_, kind in scene]


def test_an_upright_detector_overfits(upright, harbour):
    assert_learned(upright, harbour, upright_shapes)
    assert slipcli.evaluate("atomic", harbour / "ships.json", model=upright, scale=1).iou == "upright"


def test_a_wrong_value_keeps_a_small_score_so_that_it_still_ranks(upright, harbour):
    prompt = "Ship + Tugboat"
    (found,) = slipcli.detect(harbour / "0.png", prompts=[prompt], model=upright, scale=1, min_score=0.05).images
    overlaps = shapely_iou(upright_shapes(corners_in(SCENES[0]))[:, None], found.outlines)
    tugboat, destroyer = found.objects.scores[overlaps.argmax(axis=1)]
    assert overlaps.max(axis=1).min() > 0.5
    assert 0.05 < destroyer < 0.35 < tugboat


def test_a_new_detector_learns_from_a_mentor_what_the_labels_do_not_teach(upright, harbour, teacher_folder):
    changes = ["model.oriented=false", "loss={sacl: 0, presence: 0, box: 0}", "schedule.muon=[head]", "seed=1"]
    student = train(harbour, "student", teacher_folder, f"mentor={upright}", *changes)
    assert_learned(student, harbour, upright_shapes)
    with pytest.raises(SlipError, match=r"model\.oriented is True, but the mentor"):
        train(harbour, "refused", teacher_folder, f"mentor={upright}")


def test_it_fine_tunes_into_an_oriented_one_where_the_data_has_corners(upright, harbour, tmp_path):
    model = train(harbour, "oriented", None, f"start_from={upright}")
    assert_learned(model, harbour, lambda corners: corners)

    data, saved = harbour / "ships.json", tmp_path / "found.json"
    report = slipcli.evaluate("atomic", data, model=model, scale=1, save_predictions=saved)
    assert (report.iou, report.mean.ap75) == ("rotated", 1)
    assert slipcli.evaluate("atomic", data, predictions=saved).mean == report.mean

    options = {"model": model, "scale": 1, "index": tmp_path / "index"}
    first, again = (slipcli.detect(harbour / "0.png", **options).images[0] for _ in range(2))
    assert again.from_index
    assert np.array_equal(first.outlines, again.outlines)
