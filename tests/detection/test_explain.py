import numpy as np
import pytest
import rasterio
import torch
from PIL import Image
from scipy import ndimage

import slipcli
from slipcli.explaining import attribution
from slipcli.explaining.readers import CORNERS, TeacherReader, View, reader_of
from slipcli.raster.memory import as_raster
from slipcli.structures.objects import Objects
from tests.benchmarks.study_explain import study

PROMPT, BOX = "Plane + Jet + Swept wing", [40, 50, 110, 120]


@pytest.fixture(scope="module")
def scene(rendered):
    return sorted((rendered / "images").iterdir())[0]


@pytest.fixture(scope="module")
def models(detector_folder, teacher_folder):
    return {"detector": slipcli.Detector.load(detector_folder), "teacher": slipcli.Teacher.load(teacher_folder)}


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr(attribution, "STEPS", 4)


def test_heat_lies_on_the_thing_that_counts_with_its_sign(models):
    """An embedding that measures red and blue, and is blind to the brighter green."""
    pixels = np.full((60, 80, 3), 100, np.uint8)
    pixels[10:15, 60:65, 0], pixels[40:45, 20:25, 2], pixels[25:35, 35:45, 1] = 200, 200, 255
    view = View(pixels, 50 * CORNERS + 30, lambda image, _: image[..., ::2].mean(dim=(0, 1)))
    (heat,) = attribution.heat_maps(TeacherReader(models["teacher"]), view, np.array([[1, -1]], np.float32))
    assert ndimage.maximum_position(heat) == pytest.approx((12, 62), abs=1)
    assert ndimage.minimum_position(heat) == pytest.approx((42, 22), abs=1)
    assert abs(heat[30, 40]) < 1e-3 * heat.max()


def test_a_map_adds_up_to_the_lead_that_the_object_gives_over_bare_ground(models, scene, monkeypatch):
    monkeypatch.setattr(attribution, "STEPS", 64)
    monkeypatch.setattr(attribution, "STAGGER", 0)  # one path, whose sum is exact
    teacher = models["teacher"]
    (plane,) = slipcli.explain(scene, model=teacher, prompt="Plane + Jet", boxes=BOX)
    crops = torch.tensor(np.stack([plane.pixels, attribution.bare_ground(plane.pixels)])).movedim(-1, 1) / 255
    jet, propeller = teacher.logits(teacher(crops).detach().numpy(), "Plane")["Propulsion type"].T
    seen, bare = jet - propeller
    assert plane.evidence["Propulsion type"].heat.sum() == pytest.approx(seen - bare, rel=0.03)


def test_a_teacher_sees_its_own_crop_and_gives_its_own_scores(models, scene):
    teacher, boxes = models["teacher"], np.array([BOX, [0, 0, 30, 60], [100, 150, 192, 192]], float)
    crops = teacher.crop.cut(Image.open(scene), boxes)
    scores = torch.tensor(teacher.logits(teacher.embed(crops), "Plane")["Propulsion type"]).softmax(dim=1)
    with torch.no_grad():
        explanation = slipcli.explain(scene, model=teacher, prompt="Plane + Propeller", boxes=boxes)
    for plane, crop, (jet, propeller) in zip(explanation, crops, scores.tolist(), strict=True):
        assert np.abs(plane.pixels.astype(int) - crop).max() <= 1
        value, score, rivals, _ = plane.evidence["Propulsion type"]
        assert (value, score) == ("Propeller", pytest.approx(propeller, abs=0.01))
        assert dict(rivals) == pytest.approx({"Jet": jet}, abs=0.01)
    assert slipcli.explain(scene, model=teacher, prompt=PROMPT).objects[0].box == [0, 0, 192, 192]


@pytest.mark.parametrize("kind", ["detector", "teacher"])
def test_the_objects_are_the_best_that_detect_finds(kind, models, scene):
    settings = {"min_score": 0, "scale": 0.75}
    (found,) = slipcli.detect(scene, model=models["detector"], prompts=PROMPT, **settings).images
    finder = models["detector"] if kind == "teacher" else None
    explanation = slipcli.explain(scene, model=models[kind], detector=finder, prompt=PROMPT, max_objects=2, **settings)
    best = sorted(found, key=lambda own: -own.score)[:2]
    assert [(own.box, own.score) for own in explanation] == [(own.box, own.score) for own in best]
    assert explanation.found == len(found) > 2
    for plane in explanation:
        assert [own.value for own in plane.evidence.values()] == ["Swept wing", "Jet"]
        assert all(own.heat.shape == plane.pixels.shape[:2] and own.heat.any() for own in plane.evidence.values())


@pytest.mark.parametrize("kind", ["detector", "teacher"])
def test_the_outline_is_where_the_object_is_in_the_view(kind, models):
    pixels = np.full((300, 400, 3), 50, np.uint8)
    pixels[10:60, 290:390] = 250
    target = Objects.from_records([{"box": [290, 10, 390, 60], "category": "Plane"}])
    with as_raster(pixels) as raster:
        view = reader_of(models[kind], scale=0.5).view(raster, target)
    rows, columns = np.nonzero(view.pixels[..., 0] > 150)
    assert view.outline.min(axis=0) == pytest.approx([columns.min(), rows.min()], abs=1)
    assert view.outline.max(axis=0) == pytest.approx([columns.max() + 1, rows.max() + 1], abs=1)


def test_a_box_in_a_huge_raster_is_explained_as_in_a_small_one(models, scene, tmp_path):
    layout = {"count": 3, "dtype": "uint8", "tiled": True, "sparse_ok": True, "transform": rasterio.Affine.scale(2)}
    with rasterio.open(tmp_path / "huge.tif", "w", "GTiff", 60_000, 60_000, **layout) as raster:
        raster.write(np.moveaxis(np.array(Image.open(scene)), 2, 0), window=((50_000, 50_192),) * 2)
    asked = {"model": models["detector"], "prompt": "Plane + Jet", "scale": 1}
    (small,) = slipcli.explain(scene, boxes=BOX, **asked)
    (huge,) = slipcli.explain(tmp_path / "huge.tif", boxes=np.add(BOX, 50_000), **asked)
    np.testing.assert_allclose(*(own.evidence["Propulsion type"].heat for own in (small, huge)), atol=1e-7)


def test_the_command_draws_and_lists_the_best_value_of_each_dimension(slip, teacher_folder, scene, tmp_path):
    command = ["explain", scene, "--model", teacher_folder, "-p", "plane", "-o", tmp_path / "why.png"]
    result = slip(*command, "--box", "40,50,110,120", "--box", "0,0,50,50", "--json").json
    assert [own["box"] for own in result["objects"]] == [BOX, [0, 0, 50, 50]]
    evidence = result["objects"][0]["evidence"]
    assert len(evidence) == 6
    assert all(own["score"] >= max(own["rivals"].values()) for own in evidence.values())
    two_rows = Image.open(tmp_path / "why.png").size
    assert "pass --force" in slip(*command).error
    assert "Wing configuration" in slip(*command, "--force").stdout
    assert Image.open(tmp_path / "why.png").height < two_rows[1] < two_rows[0]


def test_finding_nothing_says_what_to_try(slip, detector_folder, tmp_path):
    Image.new("RGB", (64, 64)).save(scene := tmp_path / "empty.png")
    options = ["-p", PROMPT, "--scale", 1, "--nodata", 0, "-o", tmp_path / "why.jpg"]
    assert "Lower --min-score" in slip("explain", scene, "--model", detector_folder, *options).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--box", "1,2,3"], "not four numbers"),
        (["--box", "50,50,20,20"], "covers no pixel"),
        (["--box", "200,0,300,50"], "covers no pixel"),
        (["--box", "nan,0,30,50"], "covers no pixel"),
        (["--box", "0,0,9,9"] * 51, "at most 50 boxes"),
        (["--max-objects", 51], "Give 1 to 50"),
        (["--scale", 0, "--box", "0,0,9,9"], "above 0"),
        (["--detector", "other"], "Leave out --detector"),
        (["-p", "Plane + Ten-engine"], "never taught Ten-engine"),
        (["-p", "Helicopter"], "never trained on Helicopter"),
        (["-o", "why.json"], ".png or .jpg"),
    ],
)
def test_mistakes_are_named_and_write_nothing(options, message, slip, detector_folder, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in slip("explain", scene, "--model", detector_folder, "-p", PROMPT, *options).error
    assert not list(tmp_path.iterdir())


def test_the_study_finds_engines_smaller_than_wings(models):
    results = study(models["teacher"], 3)
    assert {part: rows.shape for part, rows in results.items()} == {"engines": (9, 5), "wings": (3, 5)}
    assert 0 < results["engines"][:, 2].mean() < results["wings"][:, 2].mean() < 1
