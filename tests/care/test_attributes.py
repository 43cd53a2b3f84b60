import json
import re
import shutil
from collections import Counter

import pytest
from PIL import Image

from slipcli.care.thresholds import Thresholds
from slipcli.care.wording import promise
from slipcli.data.opening import open_data
from slipcli.data.shards.saving import save_data
from slipcli.errors import SlipError
from slipcli.teacher.model import Teacher
from slipcli.workflows.auditing import audit
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.labelling import label
from slipcli.workflows.packing import pack


def records(data):
    return [record for scene in open_data(data).scenes() for record in scene.objects.records()]


def attributes(data):
    return [record.get("attributes", {}) for record in records(data)]


def test_the_audit_counts_what_labelling_writes(slip, annotated, labelled, teacher_folder, thresholds):
    kept, wrong, pairs = Counter(), Counter(), 0
    for truth, written in zip(records(annotated), attributes(labelled.output), strict=True):
        pairs += len(truth["attributes"])
        for dimension in truth["attributes"].keys() & written.keys():
            kept[key := (truth["category"], dimension, written[dimension])] += 1
            wrong[key] += written[dimension] != truth["attributes"][dimension]
    options = "--teacher", teacher_folder, "--thresholds", thresholds, "--data", annotated, "--json"
    result = slip("care", "audit", *options).json
    rows = {(r["category"], r["dimension"], r["value"]): (r["kept"], r["wrong"]) for r in result["rows"] if r["kept"]}
    assert rows == {key: (kept[key], wrong[key]) for key in kept}
    assert (result["kept"], result["error"]) == pytest.approx((kept.total() / pairs, wrong.total() / kept.total()))
    assert labelled.written == open_data(labelled.output).attribute_origins["teacher"] >= kept.total() > 10
    assert slip("care", "audit", *options).json == result


def test_reports_are_self_contained(annotated, teacher_folder, thresholds, tmp_path):
    result = audit(teacher=teacher_folder, thresholds=thresholds, data=annotated, output=tmp_path / "audit.html")
    for page in (result.report.read_text(), thresholds.with_suffix(".html").read_text()):
        assert {link[:1] for link in re.findall(r'href="([^"]*)', page)} == {"#"}
        assert {source[:15] for source in re.findall(r'src="([^"]*)', page)} == {"data:image/jpeg"}
        assert all(part in page for part in ("Just above", "Reliability diagram", "Error against share kept"))


def test_existing_labels_stay_as_they_were_typed(edited, teacher_folder, thresholds, with_thresholds, tmp_path):
    def keep_usage(content):
        for annotation in content["annotations"]:
            annotation["attributes"] = {"usage": annotation["attributes"]["Usage"].upper()}

    data = edited(keep_usage)
    result = label(data, tmp_path / "out", teacher=teacher_folder, thresholds=with_thresholds(thresholds, 0.0))
    for before, after in zip(records(data), records(result.output), strict=True):
        assert (after["attributes"]["usage"], after["origins"]["usage"]) == (
            before["attributes"]["usage"],
            "annotation",
        )
        assert "Usage" not in after["attributes"]
    assert result.existing == result.objects < result.written
    withdrawn = label(result.output, tmp_path / "none", thresholds=with_thresholds(thresholds, None))
    assert attributes(withdrawn.output) == attributes(data)


@pytest.mark.parametrize("limit", [0.0, 0.5, None])
def test_new_thresholds_need_no_model(bare, labelled, teacher_folder, thresholds, with_thresholds, tmp_path, limit):
    new = with_thresholds(thresholds, limit)
    fresh = label(bare, tmp_path / "fresh", teacher=teacher_folder, thresholds=new)
    again = label(labelled.output, tmp_path / "again", thresholds=new)
    assert records(again.output) == records(fresh.output) != records(labelled.output)
    assert fresh.ran_model and not again.ran_model


def test_stored_scores_are_not_trusted_for_other_pixels(slip, labelled, teacher_folder, thresholds, tmp_path):
    assert slip("data", "export", labelled.output, "-o", tmp_path / "coco" / "data.json").code == 0
    assert not label(tmp_path / "coco" / "data.json", tmp_path / "same", thresholds=thresholds).ran_model
    tiles = pack(tmp_path / "coco" / "data.json", tmp_path / "tiles", tile=128, overlap=32).output
    assert "Give --teacher" in slip("care", "label", tiles, "--thresholds", thresholds, "-o", tmp_path / "out").error
    assert label(tiles, tmp_path / "out", teacher=teacher_folder, thresholds=thresholds).ran_model


def test_an_object_in_two_tiles_is_one_example(annotated, teacher_folder, thresholds, tmp_path):
    tiles = pack(annotated, tmp_path / "tiles", tile=160, overlap=128).output
    whole, tiled = (audit(teacher=teacher_folder, thresholds=thresholds, data=data) for data in (annotated, tiles))
    assert tiled.pairs == whole.pairs


def test_objects_of_unseen_sizes_are_gated_and_counted(slip, edited, rendered, teacher_folder, thresholds, tmp_path):
    def shrink(content):
        for annotation in content["annotations"]:
            annotation["bbox"][2:] = 2, 2

    data = edited(shrink)
    result = audit(teacher=teacher_folder, thresholds=thresholds, data=data)
    assert (result.kept, result.error, result.gated) == (0, None, result.pairs)
    options = "--teacher", teacher_folder, "--data", rendered / "calibration.json", "-o", tmp_path / "open.json"
    assert slip("care", "calibrate", *options, "--no-gate", "--json").json["gated"] == 0
    assert audit(teacher=teacher_folder, thresholds=tmp_path / "open.json", data=data).gated == 0


def test_what_may_not_serve_for_calibration(slip, rendered, bare, labelled, teacher_folder, thresholds, tmp_path):
    def calibrate(data):
        return slip("care", "calibrate", "--teacher", teacher_folder, "--data", data, "-o", tmp_path / "t.json").error

    assert "trained on 12 of the 12 scenes" in calibrate(rendered / "train.json")
    assert "no object with a known attribute" in calibrate(bare)
    assert "pseudo-labels" in calibrate(labelled.output)
    options = "--teacher", teacher_folder, "--thresholds", thresholds, "--data"
    assert "pseudo-labels" in slip("care", "audit", *options, labelled.output).error
    assert "were used in calibration" in slip("care", "audit", *options, rendered / "calibration.json").stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model["crop"].update(context=0.5),
        lambda model: model["dictionary"]["categories"]["Plane"]["Purpose"].append("Glider"),
    ],
)
def test_thresholds_are_bound_to_their_teacher(slip, annotated, teacher_folder, thresholds, tmp_path, change):
    other = shutil.copytree(teacher_folder, tmp_path / "other")
    change(model := json.loads((other / "model.json").read_text()))
    (other / "model.json").write_text(json.dumps(model))
    options = "--teacher", other, "--thresholds", thresholds
    assert "another teacher" in slip("care", "label", annotated, *options, "-o", tmp_path / "out").error
    assert "another teacher" in slip("care", "audit", *options, "--data", annotated).error
    assert not (tmp_path / "out").exists()


def test_a_damaged_thresholds_file_is_named(slip, bare, teacher_folder, thresholds, with_thresholds, tmp_path):
    options = "--teacher", teacher_folder, "--thresholds", with_thresholds(thresholds, "high"), "-o", tmp_path / "out"
    assert "at-high.json, at thresholds > Plane" in slip("care", "label", bare, *options).error


def test_thresholds_never_replace_their_data(slip, bare, teacher_folder):
    options = "--teacher", teacher_folder, "--data", bare, "-o", bare, "--force"
    assert "one of this job's inputs" in slip("care", "calibrate", *options).error


def test_none_of_these_is_never_overwritten_and_every_label_on_it_is_wrong(
    edited, teacher_folder, thresholds, with_thresholds, tmp_path
):
    def deny_purpose(content):
        for annotation in content["annotations"]:
            annotation["attributes"] = {"Purpose": "None of these"}

    data, everything = edited(deny_purpose), with_thresholds(thresholds, 0.0)
    result = label(data, tmp_path / "out", teacher=teacher_folder, thresholds=everything)
    assert {labels["Purpose"] for labels in attributes(result.output)} == {"None of these"} and result.written
    found = audit(teacher=teacher_folder, thresholds=everything, data=data)
    assert (found.pairs, found.nones, found.error) == (0, len(records(data)), 1)


def test_a_value_that_was_never_taught_gets_no_threshold(rendered, teacher_folder, tmp_path):
    data, untaught = rendered / "calibration.json", set(Teacher.read_config(teacher_folder).untaught)
    rows = calibrate(tmp_path / "t.json", teacher=teacher_folder, data=data, guarantee="coverage").rows
    assert {f"{row.category} + {row.value}" for row in rows if row.threshold is None} == untaught != set()
    assert {row.status for row in rows if row.threshold is None} == {"not taught"}


def test_images_of_one_group_are_one_scene(annotated, teacher_folder, tmp_path):
    data = open_data(annotated)
    grouped = (sample.with_scene(group=f"site {number % 2}") for number, sample in enumerate(data))
    save_data(tmp_path / "data", grouped, data.categories, [])
    assert (
        max(row.scenes for row in calibrate(tmp_path / "t.json", teacher=teacher_folder, data=tmp_path / "data").rows)
        == 2
    )


def test_training_scenes_are_refused_even_when_saved_again(rendered, teacher_folder, tmp_path):
    folder = shutil.copytree(rendered, tmp_path / "copy")
    for path in (folder / "images").glob("train*"):
        Image.open(path).save(path, quality=70)
    with pytest.raises(SlipError, match="trained on 12 of the 12"):
        calibrate(tmp_path / "t.json", teacher=teacher_folder, data=folder / "train.json")


def test_an_output_that_cannot_be_written_is_found_before_any_model_is_read(annotated, thresholds):
    with pytest.raises(SlipError, match="cannot be written"):
        calibrate(annotated / "t.json", teacher="missing", data=annotated)
    with pytest.raises(SlipError, match="cannot be written"):
        audit(teacher="missing", thresholds=thresholds, data=annotated, output=annotated / "audit.html")


def test_only_thresholds_that_were_made_on_scenes_claim_to_hold_on_them(thresholds, tmp_path):
    content = json.loads(thresholds.read_text())
    (tmp_path / "old.json").write_text(
        json.dumps({k: v for k, v in content.items() if k != "unit"} | {"format_version": 1})
    )
    assert "over many new scenes" in promise(Thresholds.read(thresholds))
    assert "if objects are independent" in promise(Thresholds.read(tmp_path / "old.json"))
