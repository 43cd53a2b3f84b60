import numpy as np
import pytest
from PIL import Image

from slipcli.care.calibration import calibrated, checked_settings
from slipcli.care.gate import Gate, fit_gate
from slipcli.care.scene_gate import ImageTraits, SceneGate, sharpness
from slipcli.care.scores import BOX, Scores
from slipcli.raster.array import ArrayRaster
from slipcli.structures.instances import Instances
from slipcli.synthetic.scenes import render_scene


def squares(*sides):
    return Instances(np.array([[0, 0, side, side] for side in sides], float).reshape(-1, 4), np.ones(len(sides)))


def lengths(instances):
    return instances.sides[:, 0]


def objection(gate, traits):
    return gate.objection(traits, lengths(traits.objects))


def objects(random, count, centre=0):
    """In scenes of five, whose objects are much alike."""
    scenes = np.arange(count) // 5
    points = (
        3 * np.eye(16)[centre] + 0.3 * random.normal(size=(count, 16))[scenes] + 0.05 * random.normal(size=(count, 16))
    )
    embeddings = (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float16)
    return np.full(count, 30.0), np.ones((count, 1)), embeddings, scenes


def test_new_scenes_pass_as_often_as_calibration_did_and_strangers_do_not():
    random = np.random.default_rng(0)
    fitted, admitted = fit_gate(*objects(random, 1000))
    gate = Gate.model_validate_json(fitted.model_dump_json())
    assert admitted.mean() == pytest.approx(0.98, abs=0.002)
    shares = [fit_gate(*objects(random, 1000))[0].admits(*objects(random, 1000)[:3]).mean() for _ in range(20)]
    assert np.mean(shares) == pytest.approx(0.98, abs=0.01)
    assert not gate.admits(*objects(random, 200, centre=1)[:3]).any()


@pytest.mark.parametrize("count", [1, 2, 5, 22])
def test_a_small_calibration_set_loses_nothing(count):
    assert fit_gate(*objects(np.random.default_rng(0), count))[1].all()


def test_a_bus_the_size_of_a_car_is_held_back():
    car, bus, embeddings = [1, 0], [0, 1], np.ones((4, 1), np.float16)
    gate, _ = fit_gate(np.array([20, 40, 100, 120]), np.array([car, car, bus, bus]), embeddings, np.arange(4))
    admitted = gate.admits(np.array([19, 30, 30, 95, 121]), np.array([car, car, bus, bus, bus]), None)
    assert admitted.tolist() == [False, True, False, True, False]


def test_an_image_at_another_scale_is_held_back_but_not_for_one_odd_object():
    gate = SceneGate.around(
        [ImageTraits(["Car", "Car"], squares(20, 100), 0.3), ImageTraits([], squares(), None)], lengths
    )
    assert not objection(gate, ImageTraits(["Car", "Car", "Ship"], squares(5, 50, 5), 0.3))
    assert "2 of its 4 objects" in objection(gate, ImageTraits(["Car"] * 4, squares(5, 5, 50, 50), 0.3))


def test_an_image_that_was_shrunk_and_enlarged_is_held_back():
    def image_traits(seed, factor=1):
        image, found = render_scene(np.random.default_rng(seed))
        image = image.reduce(factor).resize(image.size, Image.Resampling.BICUBIC)
        return ImageTraits(["Object"], squares(10), sharpness(image, found.boxes))

    gate = SceneGate.around([image_traits(seed) for seed in range(12)], lengths)
    assert sum(not objection(gate, image_traits(seed)) for seed in range(12, 20)) >= 7
    assert all(objection(gate, image_traits(seed, 4)) for seed in range(12, 20))


def scanned(confident, doubtful, scale=1.0):
    found = squares(*[30] * (confident + doubtful))
    found.scores[confident:] = 0.2
    noise = ArrayRaster(np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8))
    return ImageTraits.of_scan(found, ["Car"] * len(found), noise, scale)


@pytest.mark.parametrize(
    ("traits", "cause"),
    [((1, 1), None), ((800, 200), None), ((0, 0), None), ((1, 7), "unsure of 7"), ((9, 1, 2.5), "at scale 2.5")],
)
def test_a_detectors_image_is_held_back_for_its_scale_or_for_many_doubts(traits, cause):
    found = objection(SceneGate.around([scanned(9, 1), scanned(8, 1), scanned(6, 0)], lengths), scanned(*traits))
    assert cause in found if cause else found is None


def test_an_oriented_object_is_as_long_at_any_angle():
    def ship(degrees):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        corners = np.array([[0, 0], [100, 0], [100, 10], [0, 10]]) @ np.array([[cos, sin], [-sin, cos]])
        return Instances(np.r_[corners.min(axis=0), corners.max(axis=0)][None], np.ones(1), corners=corners[None])

    def admitted(level):
        sizes = Instances.concatenate([level.scaled(0.95, 0.95), level.scaled(1.05, 1.05)])
        rows = np.ones((2, 1)), np.zeros(2, int), np.ones(2, bool), np.arange(2)
        table = Scores("Ship", BOX, ["Ship"], *rows, objects=sizes, annotated=sizes)
        thresholds, _ = calibrated(checked_settings("precision", 0.1, 0.9), [table], gate=True)
        return thresholds.admits("Ship", BOX, ship(45), np.ones((1, 1)))[0]

    assert admitted(ship(0)) and not admitted(ship(0).upright())
