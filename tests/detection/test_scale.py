"""Working the scale out from the imagery."""

import json

import numpy as np
import pytest
from PIL import Image

import slipcli
from slipcli.inference.scale_search import search_scale
from slipcli.structures.objects import Objects


@pytest.fixture
def model(spotter):
    spotter.config = spotter.config.model_copy(update={"object_sizes": {"Plane": (16, 24, 36)}})
    return spotter


def write_apron(path, side):
    """Six squares of this side, and their boxes."""
    boxes = [[side * (1 + 2 * column), side * (1 + 2 * row), side, side] for column in range(3) for row in range(2)]
    pixels = np.zeros((5 * side, 7 * side, 3), np.uint8)
    for x, y, _, _ in boxes:
        pixels[y : y + side, x : x + side] = 255
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return boxes


def test_each_source_gets_its_own_scale_once(model, tmp_path, capsys):
    for folder, side in (("coarse", 8), ("alike", 30), ("fine", 120)):
        for number in range(2):
            write_apron(tmp_path / folder / f"{number}.png", side)
    findings = slipcli.detect(tmp_path, model=model, prompts="Plane")
    wanted = {str(tmp_path / "alike"): 1, str(tmp_path / "coarse"): 3 * 1.2, str(tmp_path / "fine"): 0.2}
    assert findings.scales == pytest.approx(wanted, rel=0.1)
    assert [image.scale for image in findings.images] == np.repeat(list(findings.scales.values()), 2).tolist()
    assert capsys.readouterr().err.count("Scale for") == 3


def test_scoring_chooses_in_the_same_way(model, tmp_path):
    boxes = write_apron(tmp_path / "0.png", 120)
    images = [{"id": 1, "file_name": "0.png", "width": 840, "height": 600}]
    annotations = [{"image_id": 1, "category_id": 1, "bbox": box} for box in boxes]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "Plane"}]}
    (tmp_path / "truth.json").write_text(json.dumps(content))
    report = slipcli.evaluate("detection", tmp_path / "truth.json", model=model)
    assert list(report.scales.values()) == [slipcli.detect(tmp_path / "0.png", model=model).images[0].scale] != [1]
    assert report.mean.ap50 == pytest.approx(1)


def test_an_index_remembers_the_scale(model, tmp_path):
    write_apron(tmp_path / "0.png", 120)
    (first,) = slipcli.detect(tmp_path / "0.png", model=model, index=tmp_path / "index").images
    model.batches.clear()
    (again,) = slipcli.detect(tmp_path / "0.png", model=model, prompts="Plane", index=tmp_path / "index").images
    assert (again.from_index, again.scale, model.batches) == (True, first.scale, [])


def test_empty_ground_keeps_the_scale_of_training(model):
    assert slipcli.detect(np.zeros((200, 200, 3), np.uint8), model=model).images[0].scale == 1


@pytest.mark.parametrize(("best", "chosen"), [(4, 4), (1.3, 1), (0.25, 0.25)])
def test_with_no_record_of_sizes_confidence_decides(best, chosen):
    def look(scale):
        score = 0.9 * np.exp(-(np.log(scale / best) ** 2))
        return Objects.from_records([{"box": [0, 0, 9, 9], "category": "Ship", "score": score}] * 10)

    assert search_scale(look, 1, {}) == chosen


def test_a_model_that_sees_the_same_at_every_scale_keeps_that_of_training():
    def look(scale):
        return Objects.from_records([{"box": [0, 0, 9, 9], "category": "Ship", "score": 0.8 + scale / 50}] * 10)

    assert search_scale(look, 1, {"Ship": (9, 18, 36)}) == 1


@pytest.mark.parametrize(("images", "chosen"), [(1, 4.8), (8, 1)])
def test_two_sightings_move_the_scale_of_one_image_but_not_of_many(images, chosen):
    sighting = {"box": [0, 0, 24, 24], "category": "Plane", "score": 0.8}

    def look(scale):
        return Objects.from_records([sighting] * 2) if scale == 4 else Objects.empty()

    assert search_scale(look, 1, {"Plane": (16, 24, 36)}, images) == chosen


def test_a_lone_object_keeps_its_scale_though_its_enlarged_parts_look_like_objects():
    def look(scale):
        count, side = (4, 24) if scale == 8 else (1, 24 * scale)
        return Objects.from_records([{"box": [0, 0, side, side], "category": "Plane", "score": 0.9}] * count)

    assert search_scale(look, 1, {"Plane": (16, 24, 36)}) == 1
