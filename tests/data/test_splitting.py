import shutil
from collections import Counter

import pytest
from PIL import Image

from slipcli.data.opening import open_data
from slipcli.data.shards.saving import save_data
from slipcli.errors import SlipError
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.workflows.splitting import merge, split
from tests.data.builders import box, coco, contents, scenes

HALVES = {"a": 1, "b": 1}


def planes(purpose, count=1):
    return [box([2 * n, 1, 2, 5], attributes={"Purpose": purpose}) for n in range(count)]


def names_by_part(parts):
    return [sorted(scene.name for scene in scenes(part.path)) for part in parts.values()]


@pytest.mark.parametrize("seed", range(3))
def test_rare_values_are_shared_out_like_common_ones(source, out, seed):
    purposes = ["Fighter"] * 32 + ["Bomber", "Trainer"] * 4
    path = coco(source, {f"{n}.png": planes(purpose, 2) for n, purpose in enumerate(purposes)}, (8, 8))
    split(path, out, parts={"train": 2, "calibration": 1, "val": 1}, seed=seed)
    for name, share in {"train": 2, "calibration": 1, "val": 1}.items():
        found = Counter(labels["Purpose"] for scene in scenes(out / name) for labels in scene.objects.attributes)
        assert found == {"Fighter": 16 * share, "Bomber": 2 * share, "Trainer": 2 * share}


def test_tiles_stay_with_their_scene_and_history_is_kept(slip, pack, source, out, tmp_path):
    assert pack(coco(source, {f"{n}.png": planes("Bomber", n) for n in range(4)}), "--tile", 64).code == 0
    assert list(slip("data", "split", out, "-o", tmp_path / "parts", "--json").json["parts"]) == [
        "train",
        "calibration",
        "val",
    ]
    parts = [open_data(folder) for folder in (tmp_path / "parts").iterdir()]
    assert sorted(len(part.fingerprints()) for part in parts) == [1, 1, 2]
    assert sorted(scene.image_id for part in parts for scene in part.scenes()) == list(range(1, 17))
    assert [job["job"] for job in parts[0].history] == ["pack", "split"]


@pytest.mark.parametrize(
    ("form", "group"),
    [("{}_jpg.rf.{}.png", None), ("{}__1__{}___0.png", None), ("{}-crop{}.png", "^(.*)-crop")],
)
def test_copies_and_crops_of_one_image_stay_together(source, out, form, group):
    names = [[form.format(scene, copy) for copy in range(4)] for scene in "PQ"]
    path = coco(source, {name: planes("Bomber" if "P" in name else "Fighter") for name in names[0] + names[1]}, (8, 8))
    assert sorted(names_by_part(split(path, out, parts=HALVES, group=group))) == names


def test_the_same_image_under_two_names_is_one_scene(slip, source, out):
    path = coco(source, {"a.png": [], "b.png": []})
    shutil.copy(source / "images/a.png", source / "images/b.png")
    assert "1 scene(s), too few for 2 parts" in slip("data", "split", path, "-o", out, "--parts", "a=1,b=1").error


def test_the_seed_decides_the_split(slip, source, out):
    path = coco(source, {f"{n}.png": planes("Bomber") for n in range(12)}, (8, 8))
    first = names_by_part(split(path, out, parts=HALVES))
    written = contents(out)
    assert "--force" in slip("data", "split", path, "-o", out).error
    assert names_by_part(split(path, out, parts=HALVES, seed=1, force=True)) != first
    split(path, out, parts=HALVES, force=True)
    assert contents(out) == written


@pytest.mark.parametrize("parts", ["train", "a=1", "a=1,a=2", "a=1,b=0", "a=1,b=nan", "../a=1,b=1"])
def test_bad_parts_are_refused(slip, source, out, parts):
    path = coco(source, {"a.png": [], "b.png": []})
    assert slip("data", "split", path, "-o", out, "--parts", parts).error.startswith("Error: --parts ")


def test_merging_keeps_the_categories_that_all_inputs_annotate(source, out):
    first = coco(source / "1", {"a.png": [box([1, 1, 5, 5], "Ship"), *planes("Bomber")]})
    second = coco(source / "2", {"a.png": [box([1, 1, 5, 5], "plane")]}, (20, 20))
    result = merge([first, second], out)
    assert (result.categories, result.objects, result.dropped) == (["Plane"], 2, {"Ship": 1})
    assert [(scene.image_id, *scene.objects.categories) for scene in scenes(out)] == [(1, "Plane"), (2, "Plane")]


def test_a_split_stores_its_scenes_and_later_jobs_keep_them(source, out, tmp_path):
    path = coco(source, {name: [] for name in ("a-1.png", "a-2.png", "b-1.png", "copy.jpg", "c-1.png")})
    with Image.open(source / "images/b-1.png") as image:
        image.save(source / "images/copy.jpg", quality=90)
    split(path, out, parts=HALVES, group="^(.)-")
    merge([out / "a", out / "b"], tmp_path / "merged")
    split(tmp_path / "merged", tmp_path / "again", parts=HALVES)
    for folders in ([out / "a", out / "b"], [tmp_path / "merged"], (tmp_path / "again").iterdir()):
        units = {}
        for folder in folders:
            for scene in scenes(folder):
                units.setdefault((folder, scene.unit), []).append(scene.name)
        assert sorted(map(sorted, units.values())) == [["a-1.png", "a-2.png"], ["b-1.png", "copy.jpg"], ["c-1.png"]]


def test_dictionaries_are_kept_united_or_refused(source, tmp_path):
    data = open_data(coco(source, {"a.png": planes("Bomber"), "b.png": planes("Bomber")}))
    dimensions = [{"Purpose": ["Bomber"]}, {"purpose": ["bomber", "Glider"], "Paint": ["Red"]}, {"Role": ["Bomber"]}]
    first, second, third = folders = [tmp_path / name for name in "123"]
    for folder, own in zip(folders, dimensions, strict=True):
        save_data(folder, data, data.categories, [], Dictionary({"Plane": own}))
    assert open_data(split(first, tmp_path / "parts", parts=HALVES)["a"].path).dictionary == open_data(first).dictionary
    united = open_data(merge([first, second], tmp_path / "merged").output).dictionary
    assert united.categories == {"Plane": {"Purpose": ["Bomber", "Glider"], "Paint": ["Red"]}}
    with pytest.raises(SlipError, match="Bomber under Role"):
        merge([first, third], tmp_path / "refused")
