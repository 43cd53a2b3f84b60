import shutil

import numpy as np
import pytest
from PIL import Image

from slipcli.care.thresholds import Thresholds
from slipcli.data.opening import open_data
from slipcli.detector.model import Detector
from slipcli.errors import SlipError
from slipcli.modeling.model_folder import model_identity
from slipcli.structures.objects import UNCERTAIN, Objects
from slipcli.workflows.auditing import audit
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.detecting import detect
from slipcli.workflows.labelling import label
from slipcli.workflows.packing import pack


def objects(data):
    return Objects.concatenate([sample.scene.objects for sample in open_data(data)])


@pytest.fixture(scope="module")
def unlabelled(edited):
    return edited(lambda content: content.update(annotations=[]))


@pytest.fixture(scope="module")
def strict(tmp_path_factory, rendered, detector_folder):
    path = tmp_path_factory.mktemp("strict") / "boxes.json"
    return calibrate(path, detector=detector_folder, data=rendered / "calibration.json", gate=False).output


@pytest.fixture(scope="module")
def found(tmp_path_factory, unlabelled, detector_folder, strict):
    return label(unlabelled, tmp_path_factory.mktemp("found"), detector=detector_folder, thresholds=strict)


@pytest.mark.parametrize("guarantee", ["precision", "coverage"])
def test_an_untrained_detector_reaches_neither_level(rendered, detector_folder, tmp_path, guarantee):
    detector = Detector.load(detector_folder)
    detector.logit_scale.data.fill_(0)  # every score is then near 0.5, so that every region is a candidate
    detector.save(tmp_path / "model")
    options = {"detector": tmp_path / "model", "data": rendered / "calibration.json", "guarantee": guarantee}
    rows = calibrate(tmp_path / "boxes.json", **options).rows
    assert {row.threshold for row in rows if row.examples >= 10} == {None}


@pytest.mark.parametrize("guarantee", ["precision", "coverage"])
def test_a_detector_is_certified_where_its_boxes_are_the_truth(edited, found, detector_folder, tmp_path, guarantee):
    everything = objects(found.output)
    category = max(set(everything.categories), key=list(everything.categories).count)
    scores = np.sort(everything.scores[everything.categories == category])[::-1]
    true_count = len(scores) * 3 // 4

    def annotate_the_best(content):
        number = next(entry["id"] for entry in content["categories"] if entry["name"] == category)
        content["annotations"] = []
        for scene in open_data(found.output).scenes():
            best = scene.objects[(scene.objects.categories == category) & (scene.objects.scores > scores[true_count])]
            for box in np.hstack([best.boxes[:, :2], best.sizes]).tolist():
                record = {"image_id": scene.image_id, "category_id": number, "bbox": box}
                content["annotations"].append(record | {"id": len(content["annotations"]) + 1})

    data, path = edited(annotate_the_best), tmp_path / "boxes.json"
    calibrate(path, detector=detector_folder, data=data, guarantee=guarantee, alpha=0.25)
    threshold, result = (
        Thresholds.read(path).box_threshold(category),
        audit(detector=detector_folder, thresholds=path, data=data),
    )
    if guarantee == "precision":
        assert result.kept == 1 and result.error < 0.25 and threshold <= scores[true_count - 1]
    else:
        assert threshold == scores[int(np.ceil(0.75 * (true_count + 1))) - 1]


def test_detections_under_the_threshold_are_ignore_regions(found, strict, with_thresholds, tmp_path):
    everything = objects(found.output)
    assert set(everything.flags) == {UNCERTAIN} and found.uncertified == len(everything)
    middle = float(np.median(everything.scores))
    again = label(found.output, tmp_path / "again", thresholds=with_thresholds(strict, middle))
    assert objects(again.output).ignore.tolist() == (everything.scores < middle).tolist()
    assert again.written == (everything.scores >= middle).sum() and not again.ran_model


def test_pixels_to_boxes_to_attributes(
    slip, annotated, detector_folder, teacher_folder, strict, thresholds, with_thresholds, tmp_path
):
    pixels = pack(annotated.parent / "images", tmp_path / "pixels", tile=128, overlap=32).output
    boxes = label(pixels, tmp_path / "boxes", detector=detector_folder, thresholds=with_thresholds(strict, 0.0))
    numbered = [(s.fingerprint, n) for s in open_data(boxes.output).scenes() for n in s.objects.ids]
    assert len(set(numbered)) == len(numbered) == boxes.written > 0
    result = label(boxes.output, tmp_path / "attributes", teacher=teacher_folder, thresholds=thresholds)
    assert result.objects == boxes.written
    options = "--detector", detector_folder, "--data", boxes.output, "-o", tmp_path / "t.json"
    assert "boxes from a detector" in slip("care", "calibrate", *options).error


def test_annotated_categories_get_no_boxes(annotated, detector_folder, strict, with_thresholds, tmp_path):
    result = label(annotated, tmp_path / "out", detector=detector_folder, thresholds=with_thresholds(strict, 0.0))
    assert list(objects(result.output).records()) == list(objects(annotated).records())
    assert "has already" in result.notes[0]


def test_the_wrong_kind_of_model_is_named(slip, unlabelled, detector_folder, thresholds, tmp_path):
    command = "care", "label", unlabelled, "--thresholds", thresholds, "-o", tmp_path / "out"
    assert "calibrated for a teacher" in slip(*command, "--detector", detector_folder).error
    assert "'detector'" in slip(*command, "--teacher", detector_folder).error
    assert "Give --teacher" in slip(*command).error


def test_an_object_in_two_tiles_is_one_object_to_find(annotated, detector_folder, strict, tmp_path):
    tiles = pack(annotated, tmp_path / "tiles", tile=176, overlap=160).output
    assert audit(detector=detector_folder, thresholds=strict, data=tiles).pairs == len(objects(annotated))


def test_a_category_may_have_a_plus_in_its_name(unlabelled, found, detector_folder, strict, tmp_path):
    model, path = shutil.copytree(detector_folder, tmp_path / "model"), tmp_path / "boxes.json"
    (model / "model.json").write_text((model / "model.json").read_text().replace('"Ship"', '"Ship+Boat"'))
    renamed = strict.read_text().replace('"Ship"', '"Ship+Boat"')
    path.write_text(renamed.replace(model_identity(detector_folder), model_identity(model)))
    result = label(unlabelled, tmp_path / "out", detector=model, thresholds=path)
    assert [row.category for row in result.rows] == ["Plane", "Ship+Boat", "Vehicle"]
    assert result.uncertified == found.uncertified


@pytest.mark.parametrize("other", [{"scale": 2}, {"tile": 64, "overlap": 16}, {"overlap": 8}, {"poses": 3}])
def test_detect_refuses_settings_that_were_not_calibrated(annotated, detector_folder, strict, other):
    image = next((annotated.parent / "images").iterdir())
    with pytest.raises(SlipError, match=f"promises nothing for {next(iter(other))} "):
        detect(image, model=detector_folder, thresholds=strict, **other)


def test_label_and_detect_scan_as_calibration_did(
    slip, annotated, unlabelled, found, detector_folder, with_thresholds, tmp_path
):
    options = "--detector", detector_folder, "--data", annotated, "--tile", 128, "--overlap", 32, "--scale", 0.9
    assert slip("care", "calibrate", *options, "--no-gate", "-o", tmp_path / "tiled.json").code == 0
    tiled = with_thresholds(tmp_path / "tiled.json", 0.0)
    scene = open_data(label(unlabelled, tmp_path / "out", detector=detector_folder, thresholds=tiled).output).scene(0)
    settings = {"tile": 128, "overlap": 32, "scale": 0.9}
    image = unlabelled.parent / "images" / scene.name
    (detected,) = detect(image, model=detector_folder, thresholds=tiled, **settings).images
    assert len(scene.objects) and scene.objects.boxes == pytest.approx(detected.boxes, abs=0.01)
    with pytest.raises(SlipError, match="found with other settings"):
        label(found.output, tmp_path / "stored", thresholds=tiled)


def test_imagery_unlike_calibration_is_held_back_by_label_audit_and_detect(
    annotated, edited, detector_folder, with_thresholds, tmp_path
):
    gated = with_thresholds(
        calibrate(tmp_path / "t.json", detector=detector_folder, data=annotated, scale=1).output, 0.0
    )
    blurred = edited(lambda content: None)
    images = sorted((blurred.parent / "images").iterdir())
    for path in images:
        Image.open(path).reduce(6).resize((192, 192), Image.Resampling.BICUBIC).save(path, quality=95)
    sharp, soft = (audit(detector=detector_folder, thresholds=gated, data=data) for data in (annotated, blurred))
    assert sharp.written > 0 == soft.written and "images whole" in soft.notes[-1]
    pixels = pack(blurred.parent / "images", tmp_path / "pixels").output
    result = label(pixels, tmp_path / "out", detector=detector_folder, thresholds=gated)
    assert result.gated == result.objects == label(result.output, tmp_path / "again", thresholds=gated).gated > 0
    assert not any(detect(images, model=detector_folder, thresholds=gated, scale=1).counts.values())


def test_no_box_is_written_on_nodata(annotated, detector_folder, strict, with_thresholds, tmp_path):
    (tmp_path / "in").mkdir()
    pixels = np.array(Image.open(min((annotated.parent / "images").iterdir())).convert("RGBA"))
    pixels[:, 96:, 3] = 0
    Image.fromarray(pixels).save(tmp_path / "in" / "half.tif")
    data, everything = pack(tmp_path / "in", tmp_path / "data").output, with_thresholds(strict, 0.0)
    written = objects(label(data, tmp_path / "out", detector=detector_folder, thresholds=everything).output)
    assert len(written) and (written.centres[:, 0] < 97).all()
