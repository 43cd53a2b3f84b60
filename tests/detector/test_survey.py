"""Settings that follow from the data."""

import json

import pytest
from PIL import Image

from slipcli.detector.train.building import first_detector
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.detector.train.survey import Survey
from slipcli.errors import SlipError
from slipcli.training.sources import open_sources
from tests.tiny import detector_recipe


@pytest.fixture
def survey(tmp_path, dictionary):
    def of(lengths, gsds=None, *overrides):
        gsds = gsds or [None] * len(lengths)
        size = {"width": 1000, "height": 1000}
        for number in range(len(gsds)):
            Image.new("1", (1000, 1000)).save(tmp_path / f"{number}.png")
        images = [{"id": n, "file_name": f"{n}.png", "gsd": gsd, **size} for n, gsd in enumerate(gsds)]
        boxes = [{"image_id": n, "category_id": 1, "bbox": [0, 0, own, own / 4]} for n, own in enumerate(lengths)]
        content = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "Ship"}]}
        (tmp_path / "data.json").write_text(json.dumps(content))
        settings = ["teacher=any", f"sources=[{{data: {tmp_path / 'data.json'}}}]", *overrides]
        recipe = DetectorRecipe.from_recipe("own/detector", settings)
        return Survey(recipe, open_sources(recipe.sources), dictionary)

    return of


@pytest.mark.parametrize(
    ("lengths", "scale", "size"),
    [([12] * 9, 4, 256), ([880] * 9, 0.1, 256), ([40] * 5 + [50] * 3 + [400] * 2, 1, 512)],
)
def test_scale_and_crop_follow_the_objects(survey, capsys, lengths, scale, size):
    found = survey(lengths)
    found.report()
    assert (found.scale, found.crop_size, found.is_oriented) == (scale, size, False)
    assert f"images.scale is {scale} and images.size is {size}" in capsys.readouterr().err


def test_what_the_user_writes_wins(survey):
    found = survey([100] * 3, None, "images.scale=0.3", "images.size=128")
    assert (found.scale, found.crop_size, found.object_sizes()) == (0.3, 128, {"Ship": (15, 15, 15)})
    with pytest.raises(SlipError, match=r"images\.scale is 'big'.*or auto"):
        survey([100], None, "images.scale=big")


def test_one_odd_resolution_is_brought_to_the_others(survey, capsys):
    found = survey([88] * 29 + [22], [0.5] * 29 + [2.0])
    found.report()
    assert (found.gsd, found.object_sizes()) == (0.5, {"Ship": (44, 44, 44)})
    assert "resized to match" in capsys.readouterr().err


def test_a_model_left_without_a_resolution_says_so(survey, capsys):
    found = survey([48] * 4, [0.1, 0.3, 1, 3])
    found.report()
    assert found.gsd is None
    assert "images.gsd" in capsys.readouterr().err


def test_only_well_annotated_categories_have_their_scores_shifted(teacher_folder, rendered, tmp_path):
    content = json.loads((rendered / "val.json").read_text())
    content["images"] = [own | {"file_name": str(rendered / "images" / own["file_name"])} for own in content["images"]]
    (tmp_path / "bridges.json").write_text(
        json.dumps(content | {"annotations": [], "categories": [{"id": 1, "name": "Bridge"}]})
    )
    sources = [{"data": str(rendered / "train.json")}, {"data": str(tmp_path / "bridges.json"), "weight": 0.2}]
    recipe = DetectorRecipe.from_recipe(
        detector_recipe(tmp_path / "recipe.yaml", None, teacher_folder, sources=sources)
    )
    detector, _ = first_detector(recipe, open_sources(recipe.sources))
    assert set(detector.categories) - set(detector.config.score_shifts) == {"Bridge"}
