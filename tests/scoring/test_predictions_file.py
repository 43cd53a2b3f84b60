import json

import pytest

from tests.scoring.cases import JET, box, guess, thing, write_case

GOOD = guess(box(0), "Plane + Jet")


@pytest.mark.parametrize(
    "reference",
    [
        {"image_id": "1"},
        {"image_id": 1.0},
        {"image_id": "scene1"},
        {"image_id": "C:\\imagery\\scene1.png"},
        {"image_id": 2, "file_name": "/imagery/scene1.png"},
    ],
)
def test_an_image_is_found_by_id_or_by_name(slip, tmp_path, reference):
    files = write_case(tmp_path, [thing(box(0), JET)], [GOOD | reference], images=(1, 2))
    assert slip("eval", "atomic", *files, "--json").json["mean"]["ap"] == pytest.approx(1)


def test_one_name_in_two_folders_is_told_apart_by_folder(slip, tmp_path):
    files = write_case(tmp_path, [thing(box(0), JET, image=2)], [GOOD | {"image_id": "data/b/x.png"}], images=(1, 2))
    files[1].write_text(files[1].read_text().replace("scene1", "a/x").replace("scene2", "b/x"))
    assert slip("eval", "atomic", *files, "--json").json["mean"]["ap"] == pytest.approx(1)
    files[3].write_text(json.dumps([GOOD | {"image_id": "x.png"}]))
    assert "several images" in slip("eval", "atomic", *files).error


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (GOOD | {"image_id": 9}, "no image with the id or name '9'"),
        (GOOD | {"image_id": [1]}, "'image_id' must be"),
        (GOOD | {"image_id": "train/scene1.png"}, "would be the same image"),
        (GOOD | {"prompt": "Plane + Jets"}, "Did you mean 'Jet'"),
        (GOOD | {"bbox": [0, 0, -1, 5]}, "'bbox'"),
        (GOOD | {"bbox": [0, 0, 5]}, "'bbox'"),
        (GOOD | {"score": float("nan")}, "finite"),
        ({"image_id": 1, "bbox": box(0), "score": 1}, "needs a 'category_id', or a 'prompt'"),
        (GOOD | {"corners": [1, 2, 3]}, "Give four x, y points"),
        (3, "not an object"),
    ],
)
def test_a_bad_record_is_named(slip, tmp_path, record, message):
    files = write_case(tmp_path, [thing(box(0), JET)], [GOOD | {"image_id": "val/scene1.png"}, record])
    error = slip("eval", "atomic", *files).error
    assert "predictions.json, record 2" in error
    assert message in error


def test_predictions_for_other_prompts_are_left_out_and_counted(slip, tmp_path):
    files = write_case(
        tmp_path, [thing(box(0), JET)], [GOOD, guess(box(1), "Plane + Propeller"), guess(box(1), "Ship")]
    )
    report = slip("eval", "atomic", *files, "--json").json
    assert report["mean"]["ap"] == pytest.approx(1)
    assert report["notes"][0].startswith("2 predictions")


def test_pseudo_labels_are_refused_as_truth(slip, tmp_path):
    files = write_case(tmp_path, [thing(box(0), JET, score=0.8)], [GOOD])
    assert "pseudo-labels" in slip("eval", "atomic", *files).error
