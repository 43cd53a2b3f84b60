from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pytest
import shapely
from PIL import Image
from pycocotools.coco import COCO

from slipcli.structures.instances import overlaps
from slipcli.synthetic.drawing import Sketch
from slipcli.synthetic.layout import GroundPlan
from slipcli.synthetic.scenes import CATEGORIES, render_scene, write_scenes
from slipcli.vocabulary.prompts import parse_prompt


def scene(seed, size=256, **options):
    return render_scene(np.random.default_rng(seed), size, **options)


def covered(sketch, size):
    return np.asarray(sketch.paint("RGBA", size, size).getchannel("A")) > 0


@pytest.fixture(scope="module")
def descriptions():
    return [description for seed in range(150) for description in scene(seed)[1].descriptions()]


def test_the_seed_decides_every_byte(tmp_path):
    def written(name, seed):
        write_scenes(tmp_path / name / "train.json", 3, seed=seed)
        return {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*")}

    first, other = written("first", 1), written("other", 2)
    assert written("again", 1) == first
    assert len({*first.values(), *other.values()}) == 8


@pytest.mark.parametrize("category", CATEGORIES)
def test_labels_are_spelled_and_ordered_as_in_the_dictionary(category, dictionary):
    for kind in CATEGORIES[category].kinds:
        assert parse_prompt(str(kind), dictionary) == kind
        assert set(dictionary.categories[category]) - set(dict(kind.attributes)) <= {"Subcat"}


@pytest.mark.parametrize("category", CATEGORIES)
def test_any_change_of_attributes_changes_many_pixels(category):
    pictures = {}
    for kind in CATEGORIES[category].kinds:
        sketch = CATEGORIES[category].sketch(np.random.default_rng(0), dict(kind.attributes))
        pictures[kind] = np.asarray(sketch.placed(1, 50 + 50j).paint("RGB", 100, 100), np.int16)
    for one, other in combinations(pictures, 2):
        if category != "Plane" or len(set(one.attributes) - set(other.attributes)) <= 2:
            changed = np.abs(pictures[one] - pictures[other]).max(axis=2) > 40
            assert changed.sum() >= 80, (str(one), str(other))


@pytest.mark.parametrize(("size", "seeds"), [(128, 20), (256, 20), (512, 2)])
def test_boxes_are_tight_and_objects_are_whole_and_apart(size, seeds, monkeypatch):
    drawn = []
    stand_on = Sketch.stand_on
    monkeypatch.setattr(Sketch, "stand_on", lambda sketch, *rest: (drawn.append(sketch), stand_on(sketch, *rest)))
    for seed in range(seeds):
        _, objects = scene(seed, size)
        assert ((objects.boxes > 0) & (objects.boxes < size)).all()
        masks = [covered(sketch, size) for sketch in drawn[len(drawn) - len(objects) :]]
        assert np.sum(masks, axis=0).max() <= 1
        for mask, box in zip(masks, objects.boxes, strict=True):
            assert Image.fromarray(mask).getbbox() == pytest.approx(box, abs=1.1)


def test_a_sketch_is_painted_where_its_bounds_are():
    plane = CATEGORIES["Plane"]
    sketch = plane.sketch(np.random.default_rng(0), dict(next(iter(plane.kinds)).attributes))
    sketch = sketch.placed(np.exp(0.7j), 70.4 + 55.8j)
    image = Image.new("RGBA", (128, 128))
    sketch.stand_on(image, shadow=0)
    solid = np.asarray(image.getchannel("A")) > 100
    assert Image.fromarray(solid).getbbox() == pytest.approx(sketch.bounds(), abs=1.5)


@pytest.mark.parametrize("size", [128, 256, 768])
@pytest.mark.parametrize("name", CATEGORIES)
def test_objects_keep_to_their_surface(name, size):
    random, category = np.random.default_rng(0), CATEGORIES[name]
    found = 0
    for kind in list(category.kinds)[:20] * 3:
        layout = GroundPlan(random, size)
        if placed := layout.place(random, category.sketch(random, dict(kind.attributes)), category.surfaces):
            _, near, _, far = placed.bounds()
            assert {s.surface for s in layout.strips if s.near < far and near < s.far} <= category.surfaces
            found += 1
    assert found


def test_every_value_is_common(descriptions):
    counts = defaultdict(Counter)
    for category, attributes in descriptions:
        for dimension, value in attributes:
            counts[category, dimension][value] += 1
    assert len(counts) == 6 + 3 + 2
    for values in counts.values():
        assert 2 <= len(values) <= 4
        assert min(values.values()) > 0.4 * values.total() / len(values), values


@pytest.mark.parametrize("size", [256, 512])
def test_the_number_of_objects_follows_the_area(size):
    tiles = 32
    scenes = range(tiles // (size // 256) ** 2)
    counts = Counter(category for seed in scenes for category in scene(seed, size)[1].categories)
    assert {name: count / tiles for name, count in counts.items()} == pytest.approx(
        {"Plane": 3, "Ship": 2, "Vehicle": 3}, rel=0.25
    )


def test_a_combination_can_be_held_out(descriptions):
    def allowed(description):
        return not {"Four-engine", "Propeller"} <= {value for _, value in description.attributes}

    kept = [description for seed in range(20) for description in scene(seed, allowed=allowed)[1].descriptions()]
    assert not all(map(allowed, descriptions))
    assert all(map(allowed, kept))
    assert {"Four-engine", "Propeller"} <= {value for description in kept for _, value in description.attributes}


def test_a_scene_is_empty_if_nothing_is_allowed():
    image, objects = scene(0, allowed=lambda description: False)
    assert (image.size, len(objects)) == ((256, 256), 0)


def test_pycocotools_reads_the_scenes_that_were_rendered(tmp_path):
    write_scenes(tmp_path / "val.json", 2, seed=5, size=320)
    write_scenes(tmp_path / "bare.json", 2, seed=5, size=320, with_attributes=False)
    coco, bare = COCO(tmp_path / "val.json"), COCO(tmp_path / "bare.json")
    for number, entry in coco.imgs.items():
        image, objects = scene([5, number], 320)
        assert entry["file_name"].startswith("val")
        with Image.open(tmp_path / "images" / entry["file_name"]) as saved:
            assert saved.size == (entry["width"], entry["height"])
            assert np.abs(np.asarray(saved, float) - np.asarray(image)).mean() < 3
        annotations = coco.imgToAnns[number]
        boxes = np.array([annotation["bbox"] for annotation in annotations])
        assert np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) == pytest.approx(objects.boxes)
        assert [coco.cats[a["category_id"]]["name"] for a in annotations] == list(objects.categories)
        assert [a.pop("attributes") for a in annotations] == list(objects.attributes)
    assert bare.anns == coco.anns


def test_with_corners_some_ships_lie_side_by_side_and_none_overlap():
    neighbours = 0
    for seed in range(10):
        objects = render_scene(np.random.default_rng(seed), with_corners=True)[1]
        ships = objects[objects.categories == "Ship"]
        outlines = shapely.polygons(ships.corners)
        assert shapely.covers(shapely.box(*ships.boxes.T), shapely.centroid(outlines)).all()
        assert (np.triu(overlaps(ships, ships), 1) < 0.1).all()
        assert ships.sides[:, 0].min(initial=99) > 40  # none shrinks along its row
        neighbours += np.triu(shapely.distance(outlines[:, None], outlines) < 5, 1).sum()
    assert neighbours >= 5
