from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage

import slipcli
from slipcli.synthetic import planes
from slipcli.synthetic.aircraft.designs import choose_design
from slipcli.synthetic.aircraft.pictures import render_aircraft
from slipcli.vocabulary.dictionary import NONE

SHAPE = ["Wing configuration", "Number of engines", "Propulsion type", "Engine position"]


@pytest.fixture(scope="module")
def descriptions():
    random = np.random.default_rng(0)
    return [choose_design(random).description() for _ in range(4000)]


def having(*values):
    return lambda description: set(values) <= set(dict(description.attributes).values())


def test_every_value_is_drawn_and_spelled_as_in_the_dictionary(descriptions, dictionary):
    known = dictionary.categories["Plane"]
    counts = Counter(pair for description in descriptions for pair in description.attributes)
    assert min(counts[dimension, value] for dimension in SHAPE for value in known[dimension]) > 40
    assert all(value in [*known[dimension], NONE] for dimension, value in counts)
    assert all(own == own.in_dictionary_order(dictionary) for own in descriptions)


def test_wings_count_and_propulsion_occur_in_every_pairing(descriptions):
    rows = [dict(own.attributes) for own in descriptions if NONE not in dict(own.attributes).values()]
    rows = [row for row in rows if "variable" not in row["Wing configuration"]]  # which can carry few engines
    for first, second in combinations(SHAPE[:3], 2):
        pairs = {(row[first], row[second]) for row in rows}
        assert len(pairs) == len({one for one, _ in pairs}) * len({other for _, other in pairs})


def test_the_box_is_that_of_the_parts_and_the_engines_show():
    for seed in range(60):
        aircraft = render_aircraft(np.random.default_rng(seed))
        cover = sum(aircraft.masks.values())
        rows, columns = np.nonzero(cover)
        assert cover.max() == 1
        assert aircraft.box == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=3)
        assert aircraft.masks["engines"].any()


@pytest.mark.parametrize(("value", "count"), [("Twin-engine", 2), ("Four-engine", 4)])
def test_the_engines_that_are_labelled_can_be_counted(value, count):
    allowed = having(value, "Jet", "Beneath the wings", "Straight wing")
    masks = [render_aircraft(np.random.default_rng(seed), allowed=allowed).masks["engines"] for seed in range(10)]
    assert [ndimage.label(ndimage.binary_opening(mask, np.ones((2, 2))))[1] for mask in masks].count(count) >= 8


def test_allowing_nothing_is_refused(monkeypatch):
    monkeypatch.setattr("slipcli.synthetic.aircraft.pictures.TRIES", 50)
    with pytest.raises(slipcli.SlipError, match="refused 50 aircraft"):
        render_aircraft(np.random.default_rng(0), allowed=lambda _: False)


def test_the_command_writes_each_aircraft_with_its_own_labels(slip, tmp_path):
    assert slip("data", "render", "-o", tmp_path / "shards", "--count", 5, "--seed", 3, "--json").json["images"] == 5
    for number, sample in enumerate(slipcli.open_data(tmp_path / "shards"), 1):
        aircraft = render_aircraft(np.random.default_rng([3, number]))
        assert np.abs(np.asarray(sample.image(), int) - np.asarray(aircraft.image)).mean() < 2
        assert list(sample.scene.objects.attributes) == [dict(aircraft.description.attributes)]
    assert "--force" in slip("data", "render", "-o", tmp_path / "shards").error


def test_a_cartoons_masks_divide_it_and_hold_its_propellers():
    kind = next(filter(having("Four-engine", "Propeller"), planes.KINDS))
    sketch = planes.sketch_plane(np.random.default_rng(0), dict(kind.attributes)).placed(2j, 96 + 96j)
    masks, pixels = sketch.masks(192, 192), np.asarray(sketch.paint("RGBA", 192, 192))
    assert (sum(masks.values()) != (pixels[..., 3] >= 128)).mean() < 0.002
    assert masks["engines"][(pixels == (232, 36, 36, 255)).all(axis=2)].mean() == 1
    assert ndimage.label(masks["engines"])[1] == 4
