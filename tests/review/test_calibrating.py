"""From the page's draws to a thresholds file."""

import shutil

import pytest

from slipcli.data.opening import open_data, open_unreviewed
from slipcli.errors import SlipError
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.exporting import export
from slipcli.workflows.labelling import label
from slipcli.workflows.packing import pack
from slipcli.workflows.reviewing import open_session
from slipcli.workflows.splitting import merge, split
from tests.review.reviewer import Reviewer, labels_of, say


@pytest.fixture
def calibration(teacher_folder, tmp_path):
    def run(data):
        result = calibrate(
            tmp_path / "t.json", teacher=teacher_folder, data=data, alpha=0.7, confidence=0.8, force=True
        )
        return {(row.category, row.value): (row.examples, row.threshold) for row in result.rows if row.examples}

    return run


def draw_all(reviewer):
    """Returns the values that the page calls certified. It cannot tell one object in eleven."""
    reviewer.truth = {
        key: {} if number % 11 == 5 else labels for number, (key, labels) in enumerate(reviewer.truth.items())
    }
    certified = set()
    for number, question in enumerate(reviewer.session.catalogue.questions):
        reviewer.work("calibrate", number)
        standings = zip(question.choices, reviewer.grid("calibrate", number)["standings"], strict=False)
        certified |= {(question.category, value) for value, standing in standings if standing["state"] == "certified"}
    return certified


def close_to(found):
    return {key: (count, limit and pytest.approx(limit, abs=1e-4)) for key, (count, limit) in found.items()}


def test_calibration_certifies_what_the_page_said_and_only_from_draws(
    reviewer, boxes, calibration, teacher_folder, tmp_path
):
    certified = draw_all(reviewer)
    expected = calibration(boxes)
    assert certified == {key for key, (_, threshold) in expected.items() if threshold is not None} != set()
    assert open_data(boxes).history[-1]["undecided"]

    drawn = open_data(boxes).attribute_origins["random review"]
    for number in range(len(reviewer.session.catalogue.questions)):
        reviewer.work("seed", number, limit=10)
    assert open_data(boxes).attribute_origins["review"] > 20
    assert open_data(boxes).attribute_origins["random review"] == drawn

    label(boxes, tmp_path / "labelled", teacher=teacher_folder, thresholds=tmp_path / "t.json")
    assert open_data(tmp_path / "labelled").attribute_origins["teacher"]
    parts = split(tmp_path / "labelled", tmp_path / "parts", parts={"a": 1, "b": 1})
    merge([part.path for part in parts.values()], tmp_path / "merged")
    export(tmp_path / "merged", tmp_path / "out/all.json")
    pack(tmp_path / "out/all.json", tmp_path / "packed")
    assert calibration(boxes) == expected
    assert calibration(tmp_path / "labelled") == close_to(expected)
    assert calibration(tmp_path / "packed") == close_to(calibration(tmp_path / "merged")) != {}


def test_picked_labels_never_calibrate_wherever_they_are_copied(reviewer, boxes, calibration, tmp_path):
    for number in range(len(reviewer.session.catalogue.questions)):
        reviewer.work("seed", number)
    assert labels_of(boxes) == reviewer.truth
    export(boxes, tmp_path / "out/all.json")
    part = split(boxes, tmp_path / "parts", parts={"a": 3, "b": 1})["a"].path
    for data in (boxes, tmp_path / "out/all.json", part):
        with pytest.raises(SlipError, match="picked objects cannot serve"):
            calibration(data)


def test_a_draw_shows_no_opinion_and_asks_again_what_was_picked(reviewer):
    number = reviewer.number("Plane", "Propulsion type")
    reviewer.work("seed", number)
    grid = reviewer.grid("calibrate", number)
    assert grid["tiles"] and set(grid["answers"]) == {None}
    assert not {"suggestion", "score"} & {key for tile in grid["tiles"] for key in tile}


def test_an_object_that_was_not_drawn_cannot_be_passed_off_as_a_draw(reviewer, boxes):
    number = reviewer.number("Plane", "Propulsion type")
    rows = reviewer.session.catalogue.questions[number].rows.tolist()
    reviewer.answer("calibrate", number, rows)
    origins = open_data(boxes).attribute_origins
    assert origins["review"] and origins["review"] + origins["random review"] == len(rows)


def test_training_scenes_are_neither_drawn_nor_used(
    boxes, rendered, teacher_folder, lenient, truth, calibration, tmp_path
):
    """They are annotated here, so they would be examples."""
    merge([boxes, rendered / "train.json"], tmp_path / "both")
    results = []
    for data in (boxes, tmp_path / "both"):
        draw_all(Reviewer(open_session(open_unreviewed(data), teacher_folder, lenient), truth))
        results.append(calibration(data))
    assert results[1] == close_to(results[0])
    trained = shutil.copytree(rendered, tmp_path / "rendered") / "train.json"
    questions = open_session(open_unreviewed(trained), teacher_folder).overview()["questions"]
    assert all("trained on all" in question["closed"]["calibrate"] for question in questions)


def test_checked_boxes_do_not_calibrate_a_detector(boxes, detector_folder, tmp_path):
    say(boxes, 0, 0, None, "right")
    with pytest.raises(SlipError, match="lacks the objects that were missed"):
        calibrate(tmp_path / "t.json", detector=detector_folder, data=boxes)
