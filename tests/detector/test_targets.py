from itertools import permutations, product
from random import Random

import numpy as np
import pytest
import shapely
import torch
from PIL import Image, ImageDraw

from slipcli.detector.train.short_prompts import short_prompts
from slipcli.detector.train.targets import Codebook, known_answers
from slipcli.detector.train.views import random_crop, random_pose, random_turned_crop
from slipcli.structures.boxes import envelope
from slipcli.structures.objects import Objects
from slipcli.training.augment import Augmentation
from slipcli.vocabulary.prompts import parse_prompt, read_prompt
from tests.structures.rectangles import rectangles


def test_only_what_is_known_to_be_false_is_a_negative(dictionary):
    book = Codebook(dictionary)
    answers = {  # of a jet with an unknown wing, and of background, in a source that annotates planes and ships
        "Plane": ("true", "false"),
        "Plane + Jet": ("true", "false"),
        "Plane + Propeller": ("false", "false"),
        "Plane + Swept wing": ("unknown", "false"),
        "Plane + Jet + Swept wing": ("unknown", "false"),
        "Plane + Propeller + Swept wing": ("false", "false"),
        "Ship + Yacht": ("false", "false"),
        "Vehicle": ("unknown", "unknown"),
        "Vehicle + Van": ("unknown", "unknown"),
    }
    prompts = book.encode([parse_prompt(text, dictionary) for text in answers])
    annotated = torch.tensor([name in ("Plane", "Ship") for name in book.categories])
    jets = book.encode([parse_prompt("Plane + Jet", dictionary)] * 2)
    is_true, is_false = known_answers(jets, torch.tensor([True, False]), prompts, annotated)
    wanted = np.array(list(answers.values())).T
    assert is_true.tolist() == (wanted == "true").tolist()
    assert is_false.tolist() == (wanted == "false").tolist()


@pytest.mark.parametrize(("limit", "longest"), [(0, 1), (813, 1), (814, 2), (5000, 2)])
def test_the_prompts_encoded_ahead_are_bounded_and_complete(dictionary, limit, longest):
    prompts = short_prompts(dictionary, ["Plane", "Bridge"], limit)
    pairs = [(dimension, value) for dimension, values in dictionary.categories["Plane"].items() for value in values]
    wanted = {own for size in range(longest + 1) for own in permutations(pairs, size) if len(dict(own)) == size}
    assert {prompt.attributes for prompt in prompts if prompt.category == "Plane"} == wanted
    assert sum(len(prompt.attributes) > 1 for prompt in prompts) <= limit


@pytest.mark.parametrize("seed", range(25))
def test_boxes_stay_on_their_objects(seed):
    random, pixels = Random(seed), np.zeros((200, 300, 3), np.uint8)
    pixels[120:150, 40:100] = 255
    box = [40, 120, 100, 150]
    objects = Objects.from_records([{"box": box, "category": "Ship"}])
    image, objects = random_crop(Image.fromarray(pixels), objects, random.uniform(0.3, 2), 128, box, random)
    pixels, objects = random_pose(image, objects, Augmentation(), random)
    image = Image.fromarray(pixels.numpy())
    assert max(image.size) <= 128
    assert not objects.ignore[0]
    assert image.point(lambda level: level > 127).getbbox() == pytest.approx(objects.boxes[0], abs=1)


@pytest.mark.parametrize(("flips", "turns"), list(product([False, True], repeat=2)))
def test_the_poses_are_those_asked_for(flips, turns):
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    poses = [np.rot90(pixels, quarter) for quarter in (range(4) if turns else (0, 2) if flips else (0,))]
    poses += [np.fliplr(pose) for pose in poses if flips]
    augment, nothing = Augmentation(flips=flips, turns=turns), Objects.from_records([])
    drawn = (random_pose(Image.fromarray(pixels), nothing, augment, Random(seed))[0] for seed in range(100))
    assert {str(np.asarray(image)) for image in drawn} == set(map(str, poses))


@pytest.mark.parametrize("seed", range(10))
def test_corners_stay_on_their_objects_at_any_angle(seed):
    random, image = Random(seed), Image.new("RGB", (300, 200))
    (corners,) = rectangles([90, 120], [60], [20], 25)
    ImageDraw.Draw(image).polygon((corners - 0.5).ravel().tolist(), "white")
    box = envelope(corners[None])[0].tolist()
    objects = Objects.from_records([{"box": box, "corners": corners, "category": "Ship"}])
    image, objects = random_turned_crop(image, objects, random.uniform(0.6, 1), 200, box, random)
    pixels, objects = random_pose(image, objects, Augmentation(), random)
    bright = shapely.multipoints(np.argwhere(pixels[..., 0].numpy() > 127)[:, ::-1] + 0.5).convex_hull
    shown = shapely.Polygon(objects.corners[0]) & shapely.box(0, 0, *pixels.shape[1::-1])
    assert (bright & shown).area / (bright | shown).area > 0.85


def test_having_none_of_the_values_makes_each_false(dictionary):
    book, described = Codebook(dictionary), read_prompt("Vehicle + no Purpose", dictionary)[0]
    prompts = book.encode([parse_prompt(text, dictionary) for text in ("Vehicle", "Vehicle + Van", "Vehicle + Truck")])
    answers = known_answers(book.encode([described]), torch.tensor([True]), prompts, torch.ones(99, dtype=torch.bool))
    assert [own[0].tolist() for own in answers] == [[True, False, False], [False, True, False]]
