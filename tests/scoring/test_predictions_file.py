import json

import pytest

from tests.data.builders import box as data_box
from tests.data.builders import coco, picture, write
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


@pytest.mark.parametrize(
    "fields", [{"category_id": 2}, {"category_id": "2"}, {"category_id": 0, "category_name": "ship"}]
)
def test_standard_coco_results_are_scored(slip, tmp_path, fields):
    results = [{"image_id": 1, "bbox": box(0), "score": 0.9} | fields]
    files = write_case(tmp_path, [thing(box(0), category=2)], results)
    assert slip("eval", "detection", *files, "--json").json["mean"]["ap"] == pytest.approx(1)


def test_a_whole_coco_file_of_predictions_has_its_own_ids(slip, tmp_path):
    rows = [{"image_id": 1, "bbox": box(0), "score": 0.9, "category_id": 1}]
    files = write_case(
        tmp_path, [thing(box(0), category=2)], {"annotations": rows, "categories": [{"id": 1, "name": "Ship"}]}
    )
    assert slip("eval", "detection", *files, "--json").json["mean"]["ap"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("number", "message"), [(0, None), (2, None), (1, "one thing in the data's source"), (7, "7 is not")]
)
def test_shards_take_the_ids_of_their_source_or_their_export_but_never_guess(slip, tmp_path, number, message):
    wanted = "Plane" if number == 0 else "Ship"
    rows = {"a.jpg": [data_box([1, 1, 9, 9], "Plane"), data_box([20, 20, 9, 9], "Ship")]}  # ids 0 and 1
    assert slip("data", "pack", coco(tmp_path / "source", rows), "-o", tmp_path / "out").code == 0
    bbox = next(row["bbox"] for row in rows["a.jpg"] if row["category"] == wanted)
    results = write(tmp_path / "p.json", [{"image_id": 10, "category_id": number, "bbox": bbox, "score": 0.5}])
    outcome = slip("eval", "detection", "--data", tmp_path / "out", "--predictions", results, "--json")
    assert message in outcome.error if message else outcome.json["mean"]["ap"] == pytest.approx(0.5)


def test_people_s_boxes_with_a_score_of_one_serve_as_truth(slip, tmp_path):
    files = write_case(tmp_path, [thing(box(0), JET, score=1.0)], [GOOD])
    assert slip("eval", "atomic", *files, "--json").json["mean"]["ap"] == pytest.approx(1)


def test_a_dota_object_past_the_edge_is_scored_whole(slip, tmp_path):
    picture(tmp_path / "source/images/P1.png")
    write(tmp_path / "source/labelTxt/P1.txt", "-30 10 20 10 20 40 -30 40 plane 0")
    assert slip("data", "pack", tmp_path / "source", "-o", tmp_path / "out").code == 0
    for bbox, ap in (([0, 10, 20, 30], 0), ([-30, 10, 50, 30], 1)):
        results = write(tmp_path / "p.json", [guess(bbox, "plane", image="P1")])
        report = slip(
            "eval", "detection", "--data", tmp_path / "out", "--predictions", results, "--rule", "dota", "--json"
        )
        assert report.json["mean"]["ap50"] == pytest.approx(ap)
