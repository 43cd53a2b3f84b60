import json
import subprocess
import sys

import pytest

from slipcli.data.opening import open_data
from slipcli.detector.model import Detector
from slipcli.errors import SlipError
from slipcli.workflows.detecting import detect
from slipcli.workflows.evaluating import evaluate


@pytest.fixture(scope="module")
def truth(tmp_path_factory, rendered, detector_folder):
    """The validation scenes with the boxes moved onto the model's regions, so that a barely trained model scores."""
    content = json.loads((rendered / "val.json").read_text())
    data, boxes = open_data(rendered / "val.json"), {}
    path = tmp_path_factory.mktemp("truth") / "val.json"
    for image, sample in zip(content["images"], data, strict=True):
        image["file_name"] = f"{image['id']}.png"
        sample.image().save(path.with_name(image["file_name"]))
    for found in detect(path.parent, model=detector_folder, min_score=0).images:
        boxes[found.name] = iter(found.boxes.tolist())
    for annotation in content["annotations"]:
        left, top, right, bottom = next(boxes[str(path.with_name(f"{annotation['image_id']}.png"))], [0, 0, 9, 9])
        annotation["bbox"] = [left, top, right - left, bottom - top]
        annotation.pop("segmentation", None)
    path.write_text(json.dumps(content))
    return path


@pytest.fixture(scope="module")
def report(truth, detector_folder):
    saved = truth.with_name("saved.json")
    return evaluate("compositional", truth, model=detector_folder, all_subsets=True, save_predictions=saved)


def figures(rows):
    return pytest.approx([row.ap for row in rows], abs=1e-6)


def test_one_pass_gives_all_63_plane_subsets(report, truth, detector_folder):
    assert sum(row.category == "Plane" for row in report.rows) == 63
    assert report.mean.ap > 0.01
    assert (report.trained_on, report.notes) == (0, [])
    atomic = evaluate("atomic", truth, model=detector_folder)
    assert [row.ap for row in atomic.rows] == figures(row for row in report.rows if len(row.dimensions) == 1)


def test_saved_predictions_score_as_the_model_does(report, truth):
    again = evaluate("compositional", truth, predictions=truth.with_name("saved.json"), all_subsets=True)
    assert [row.ap for row in again.rows] == figures(report.rows)


def test_what_detect_writes_scores_as_the_model_does(truth, detector_folder, tmp_path):
    model = Detector.load(detector_folder)
    model.logit_scale.data.fill_(1)  # a barely trained model's scores are so near 0 or 1 that they tie once rounded
    prompts = ["plane", "ship", "vehicle"]
    detect(truth.parent, model=model, prompts=prompts, min_score=0.05, output=tmp_path / "found.json")
    direct = evaluate("detection", truth, model=model).mean.ap
    assert direct > 0.01
    assert evaluate("detection", truth, predictions=tmp_path / "found.json").mean.ap == pytest.approx(direct, abs=0.005)


def test_scoring_on_training_scenes_says_so(slip, rendered, detector_folder):
    printed = slip("eval", "detection", "--data", rendered / "train.json", "--model", detector_folder).stdout
    assert "trained on 12 of these 12 images" in printed


def test_two_ranks_see_each_sample_once(report, truth, detector_folder):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2", "-m", "slipcli"]
    command = ["eval", "atomic", "--all-subsets", "--data", truth, "--model", detector_folder, "--json"]
    rows = json.loads(subprocess.run([*launch, *command], stdout=subprocess.PIPE, check=True).stdout)["rows"]
    counts = [prompt.detections for row in report.rows for prompt in row.prompts]
    assert [prompt["detections"] for row in rows for prompt in row["prompts"]] == counts
    assert [row["ap"] for row in rows] == pytest.approx([row.ap for row in report.rows], abs=1e-3)


def test_saved_predictions_never_replace_the_model(truth, detector_folder):
    with pytest.raises(SlipError, match="this job's inputs"):
        evaluate("atomic", truth, model=detector_folder, save_predictions=detector_folder / "model.json", force=True)
