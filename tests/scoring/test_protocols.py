import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from slipcli.scoring.matching import IGNORED, RIGHT, WRONG, match_objects
from slipcli.structures.objects import Objects
from tests.scoring.cases import JET, PROPELLER, box, guess, naive_precision, random_case, thing, write_case

PERFECT = pytest.approx({"ap": 1, "ap50": 1, "ap75": 1})


@pytest.mark.parametrize("unknown", ["ignore", "false-positive"])
def test_every_prompt_of_a_partly_labelled_case_equals_pycocotools(slip, tmp_path, unknown):
    things, guesses = random_case(0, per_image=25, labelled=0.7)
    files = write_case(tmp_path, things, guesses, images=(3, 1, 2))
    report = slip("eval", "compositional", *files, "--all-subsets", "--unknown", unknown, "--json").json
    assert [len(row["dimensions"]) for row in report["rows"]] == [1, 1, 1, 2, 2, 2, 3]
    for row in report["rows"]:
        for figures in row["prompts"]:
            wanted = dict(zip(row["dimensions"], figures["prompt"].split(" + ")[1:], strict=True))
            precision = naive_precision(things, guesses, wanted, unknown)
            assert (figures["ap"], figures["ap50"]) == pytest.approx((precision.mean(), precision[0].mean()), abs=1e-9)
        assert row["ap"] == pytest.approx(np.mean([figures["ap"] for figures in row["prompts"]]))
    assert report["mean"]["ap"] == pytest.approx(np.mean([row["ap"] for row in report["rows"]]))
    assert report["sizes"][1]["ap50"] == pytest.approx(np.mean([row["ap50"] for row in report["rows"][3:6]]))


@pytest.mark.parametrize("scorer", ["hotcoco", "pycocotools"])
def test_a_dense_case_equals_pycocotools(slip, tmp_path, scorer):
    things, guesses = random_case(1, per_image=110, labelled=1)
    files = write_case(tmp_path, things, guesses, images=(3, 1, 2))
    plane = slip("eval", "detection", *files, "--scorer", scorer, "--json").json["rows"][0]
    assert plane["prompts"][0]["detections"] > 3 * 100
    assert plane["ap"] == pytest.approx(naive_precision(things, guesses, {}, "ignore").mean(), abs=1e-9)


def test_300_perfect_boxes_in_one_image_score_1(slip, tmp_path):
    things, guesses = [thing(box(n), JET) for n in range(300)], [guess(box(n), "Plane + Jet") for n in range(300)]
    assert slip("eval", "atomic", *write_case(tmp_path, things, guesses), "--json").json["mean"] == PERFECT


def test_only_the_best_3000_detections_of_a_prompt_count(slip, tmp_path):
    def ap50(false):
        guesses = [guess(box(5), "Plane", 0.9)] * false + [guess(box(0), "Plane", 0.1)]
        return slip("eval", "detection", *write_case(tmp_path, [thing(box(0))], guesses), "--json").json["mean"]["ap50"]

    assert (ap50(2999), ap50(3000)) == pytest.approx((1 / 3000, 0))


@pytest.mark.parametrize("scorer", ["hotcoco", "pycocotools"])
@pytest.mark.parametrize("ids", [[0, 1, 2], [7, 7, 7], ["a", "b", "c"]])
def test_annotation_ids_do_not_matter(slip, tmp_path, ids, scorer):
    things = [thing(box(n), JET, id=number) for n, number in enumerate(ids)]
    files = write_case(tmp_path, things, [guess(box(n), "jet+PLANE") for n in range(3)])
    assert slip("eval", "atomic", *files, "--scorer", scorer, "--json").json["mean"] == PERFECT


@pytest.mark.parametrize("command", [["atomic"], ["compositional"], ["detection"], ["detection", "--rule", "dota"]])
def test_no_predictions_score_0(slip, tmp_path, command):
    files = write_case(tmp_path, [thing(box(0), JET | {"Purpose": "Bomber"})], [])
    report = slip("eval", *command, *files, "--json").json
    assert (report["protocol"], report["mean"]) == (command[0], {"ap": 0, "ap50": 0, "ap75": 0})
    assert "no prediction" in report["notes"][0]


@pytest.mark.parametrize(
    ("other", "unknown", "ap"),
    [
        (thing(box(1)), "ignore", 1),
        (thing(box(1)), "false-positive", 0.5),
        (thing(box(1), JET), "ignore", 1),
        (thing(box(1), PROPELLER), "ignore", 0.5),
        (thing(box(1), category=2), "ignore", 0.5),
        (thing(box(1), iscrowd=1), "false-positive", 1),
    ],
)
def test_a_detection_on_a_partly_known_object(slip, tmp_path, other, unknown, ap):
    guesses = [guess(box(1), "Plane + Jet + Bomber", 0.9), guess(box(0), "Plane + Bomber + Jet", 0.8)]
    files = write_case(tmp_path, [thing(box(0), JET | {"Purpose": "Bomber"}), other], guesses)
    assert slip("eval", "compositional", *files, "--unknown", unknown, "--json").json["mean"]["ap"] == pytest.approx(ap)


def test_the_tables_state_the_protocol_and_the_plot_is_drawn(slip, tmp_path):
    files = write_case(tmp_path, *random_case(2, per_image=10, labelled=0.8), images=(1, 2, 3))
    command = ["eval", "atomic", *files, "--all-subsets", "--per-prompt", "--plot", tmp_path / "chart.png"]
    printed = slip(*command).stdout
    for text in ("Number of engines", "by the number combined", "Plane + Twin-engine + Jet", "0.50 to 0.95", "ignored"):
        assert text in printed
    assert len(Image.open(tmp_path / "chart.png").getcolors(10**6)) > 10
    assert "--force" in slip(*command).error


def test_data_with_nothing_to_score_is_an_error(slip, tmp_path):
    assert "no objects with attributes" in slip("eval", "atomic", *write_case(tmp_path, [thing(box(0))], [])).error


def test_an_output_never_replaces_an_input(slip, tmp_path):
    files = write_case(tmp_path, [thing(box(0))], [])
    assert "this job's inputs" in slip("eval", "detection", *files, "--submission", files[3], "--force").error


def test_scoring_a_file_does_not_import_torch(tmp_path):
    _, data, _, predictions = write_case(tmp_path, [thing(box(0))], [guess(box(0), "Plane")])
    script = (
        "import sys; from slipcli.workflows.evaluating import evaluate; "
        "evaluate('detection', sys.argv[1], predictions=sys.argv[2]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, data, predictions], check=True)


def test_matching_is_greedy_by_score_and_respects_ignore_regions():
    truth = [
        {"box": [0, 0, 10, 10], "category": "Plane"},
        {"box": [50, 0, 99, 50], "category": "Plane", "ignore": "crowd"},
    ]
    found = [
        {"box": [0, 0, 10, 10], "category": "Plane", "score": 0.5},
        {"box": [0, 0, 10, 20], "category": "Plane", "score": 0.9},
        {"box": [60, 0, 70, 10], "category": "Plane", "score": 0.7},
        {"box": [0, 0, 10, 10], "category": "Ship", "score": 1.0},
    ]
    outcomes = match_objects(Objects.from_records(found), Objects.from_records(truth))
    assert outcomes.tolist() == [WRONG, RIGHT, IGNORED, WRONG]


def test_reaching_the_cap_is_said(slip, tmp_path):
    guesses = [guess(box(0), "Plane")] * 3000
    assert "cap of 3,000" in slip("eval", "detection", *write_case(tmp_path, [thing(box(0))], guesses)).stdout


def test_too_many_subsets_are_refused(slip, tmp_path):
    dimensions = {f"D{number}": [f"a{number}", f"b{number}"] for number in range(12)}
    (tmp_path / "many.yaml").write_text(json.dumps({"categories": {"Plane": dimensions}}))
    labelled = thing(box(0)) | {"attributes": {name: values[0] for name, values in dimensions.items()}}
    case = write_case(tmp_path, [labelled], [])
    assert "4,083 subsets" in slip("eval", "compositional", *case, "--dictionary", tmp_path / "many.yaml").error


def test_an_object_with_none_of_the_values_counts_against_each(slip, tmp_path):
    def ap(purpose):
        truth = [thing(box(n)) | {"attributes": {"Purpose": own}} for n, own in enumerate(["Bomber", purpose])]
        guesses = [guess(box(n), "Plane + Bomber", 0.5 + n / 4) for n in range(2)]
        return slip("eval", "atomic", *write_case(tmp_path, truth, guesses), "--json").json["mean"]["ap"]

    assert (ap(None), ap("None of these")) == pytest.approx((1, 0.5))
