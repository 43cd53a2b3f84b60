"""The devkit's rule, on cases worked out on paper."""

import json
from zipfile import ZipFile

import pytest
from PIL import Image

from slipcli.data.opening import open_data
from slipcli.workflows.packing import pack
from tests.scoring.cases import box, guess, thing, write_case


def dota_ap(slip, files):
    report = slip("eval", "detection", *files, "--rule", "dota", "--json").json
    assert "11-point" in report["statement"]
    return report["mean"]["ap50"]


def ranked(*boxes):
    return [guess(bbox, "Plane", 0.9 - 0.01 * rank) for rank, bbox in enumerate(boxes)]


@pytest.mark.parametrize(
    ("things", "guesses", "ap"),
    [
        # Right, wrong, right of two: precision 1 up to recall 0.5 (six steps), then 2/3 (five).
        ([thing(box(0)), thing(box(1))], ranked(box(0), box(5), box(1)), (6 + 5 * 2 / 3) / 11),
        # A second match is wrong, which gives the same curve.
        ([thing(box(0)), thing(box(1))], ranked(box(0), box(0), box(1)), (6 + 5 * 2 / 3) / 11),
        # One of four: recall 0.25 reaches the steps 0, 0.1 and 0.2.
        ([thing(box(n)) for n in range(4)], ranked(box(0)), 3 / 11),
        # Detections of a difficult object count neither way, however many, and missing one costs nothing.
        ([thing(box(0)), thing(box(1), iscrowd=1), thing(box(2), iscrowd=1)], ranked(box(1), box(1), box(0)), 1),
        # With inclusive widths, 10 x 10 in 10 x 20 is an IoU of exactly 0.5, which is not enough.
        ([thing([0, 0, 9, 19])], ranked([0, 0, 9, 9]), 0),
        # 10 x 5 in 10 x 9 is 0.56 with inclusive widths, and would be 0.5 without.
        ([thing([0, 0, 9, 8])], ranked([0, 0, 9, 4]), 1),
        # The second detection overlaps the taken object most, and does not fall back on the free one as in COCO.
        ([thing([0, 0, 20, 20]), thing([4, 0, 20, 20])], ranked([0, 0, 20, 20], [1, 0, 20, 20]), 6 / 11),
        # The devkit's fourth step is a hair above 0.3.
        ([thing(box(n)) for n in range(10)], ranked(box(0), box(1), box(2)), 3 / 11),
    ],
)
def test_worked_cases(slip, tmp_path, things, guesses, ap):
    assert dota_ap(slip, write_case(tmp_path, things, guesses)) == pytest.approx(ap)


def write_views(folder):
    """Predict every box of every tile, cut ones too."""
    views = [
        guess([left, top, right - left, bottom - top], category, 0.9, scene.image_id)
        for scene in open_data(folder / "tiles").scenes()
        for (left, top, right, bottom), category in zip(scene.objects.boxes, scene.objects.categories, strict=True)
    ]
    (folder / "views.json").write_text(json.dumps(views))
    return views


@pytest.fixture
def tiled(tmp_path):
    """Four tiles of 600 px. One plane is in all four, one is cut by two, and one is cut by every tile that shows it."""
    boxes = [[450, 450, 50, 50], [570, 100, 80, 40], [200, 800, 600, 60]]
    files = write_case(tmp_path, [thing(bbox) for bbox in boxes], ranked(*boxes), categories=["plane", "small-vehicle"])
    Image.new("RGB", (1000, 1000), "grey").save(tmp_path / "scene1.png")
    pack(files[1], tmp_path / "tiles", tile=600, overlap=200)
    assert len(write_views(tmp_path)) == 8
    return ["--data", tmp_path / "tiles", "--predictions", tmp_path / "views.json"]


def test_an_object_in_several_tiles_counts_once(slip, tiled):
    report = slip("eval", "detection", *tiled, "--rule", "dota", "--json").json
    figures = report["rows"][0]["prompts"][0]
    assert (report["images"], figures["objects"], figures["detections"], figures["ap"]) == (1, 3, 3, 1)


def test_cut_objects_are_ignore_regions_on_tiles(slip, tiled):
    figures = slip("eval", "detection", *tiled, "--json").json["rows"][0]["prompts"][0]
    assert (figures["objects"], figures["detections"], figures["ap"]) == (5, 8, pytest.approx(1))


def test_whole_scene_predictions_go_with_the_dota_rule_only(slip, tiled, tmp_path):
    tiled[3].write_text(json.dumps([guess([450, 450, 50, 50], "Plane", image="scene1.png")]))
    assert dota_ap(slip, tiled) == pytest.approx(4 / 11)
    assert "the data holds tiles" in slip("eval", "detection", *tiled).error


def test_the_submission_holds_merged_boxes_in_scene_pixels(slip, tiled, tmp_path):
    assert slip("eval", "detection", *tiled, "--submission", tmp_path / "task2.zip").code == 0
    with ZipFile(tmp_path / "task2.zip") as archive:
        assert archive.namelist() == ["Task2_plane.txt", "Task2_small-vehicle.txt"]
        assert sorted(archive.read("Task2_plane.txt").decode().splitlines()) == [
            "scene1 0.900000 200.00 800.00 800.00 860.00",
            "scene1 0.900000 450.00 450.00 500.00 500.00",
            "scene1 0.900000 570.00 100.00 650.00 140.00",
        ]


def test_a_submission_needs_no_truth(slip, tmp_path):
    files = write_case(tmp_path, [], [guess(box(0), "large vehicle")], categories=[])
    assert slip("eval", "detection", *files, "--submission", tmp_path / "task2.zip", "--json").json["mean"] is None
    with ZipFile(tmp_path / "task2.zip") as archive:
        assert len(archive.namelist()) == 18
        assert archive.read("Task2_large-vehicle.txt") == b"scene1 0.900000 0.00 0.00 20.00 20.00\n"


def test_the_views_of_a_real_marina_merge_into_its_objects(slip, real_data, tmp_path):
    pack(real_data / "formats/dota", tmp_path / "tiles", tile=512, overlap=128)
    assert len(write_views(tmp_path)) > 1000
    files = ["--data", tmp_path / "tiles", "--predictions", tmp_path / "views.json"]
    rows = slip("eval", "detection", *files, "--rule", "dota", "--json").json["rows"]
    assert [(row["prompts"][0]["detections"], row["ap"]) for row in rows] == [(531, 1), (5, 1)]
