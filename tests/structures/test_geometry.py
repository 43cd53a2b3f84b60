import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from slipcli.structures.boxes import envelope
from slipcli.structures.detections import Detections
from slipcli.structures.instances import Instances, overlaps
from slipcli.structures.nms import MAX_ROTATED_IOU, nms
from slipcli.structures.objects import Objects
from slipcli.structures.oriented import rotated_iou
from slipcli.structures.poses import POSES
from slipcli.structures.seams import merge_tiles
from tests.structures.rectangles import random_rectangles, rectangles, shapely_iou

seeds = st.integers(0, 2**32)


def oriented(corners):
    return Instances(envelope(corners), np.ones(len(corners)), corners=corners)


@given(seeds)
def test_rotated_iou_equals_shapely(seed):
    random = np.random.default_rng(seed)
    first, second = random_rectangles(random, 100, 30), random_rectangles(random, 100, 30)
    second[:10] = first[:10, ::-1]
    second[10:40] += random.uniform(-0.04, 0.04, (30, 4, 2))  # annotated corners are seldom an exact rectangle
    assert rotated_iou(first + 1e4, second + 1e4) == pytest.approx(shapely_iou(first, second), abs=1e-6)


def test_a_flat_rectangle_overlaps_nothing():
    flat, whole = rectangles([0, 0], [10], [0], 30), rectangles([0, 0], [10], [10], 30)
    assert rotated_iou(flat, whole) == rotated_iou(flat, flat) == 0


def test_overlaps_are_rotated_only_where_both_have_corners():
    crossing = oriented(rectangles([[0, 0], [0, 0]], [10, 10], [1, 1], [45, 135]))
    assert overlaps(crossing, crossing) == pytest.approx(np.array([[1, 1 / 19], [1 / 19, 1]]))
    assert overlaps(crossing, crossing.upright()) == pytest.approx(np.ones((2, 2)))


@given(seeds, st.integers(0, 60))
def test_rotated_nms_equals_the_plain_loop_on_shapely(seed, count):
    random = np.random.default_rng(seed)
    corners, logits = random_rectangles(random, count, 50), random.normal(0, 2, (count, 2)).astype(np.float32)
    corners += random.normal(0, 1e-3, (count, 1, 2))  # no IoU lies exactly on the limit
    table = shapely_iou(corners[:, None], corners) if count else None
    regions, prompts = nms(envelope(corners), logits, -1.0, 3000, corners)
    for prompt, column in enumerate(logits.T):
        kept = []
        for row in np.argsort(-column):
            if column[row] >= -1 and not (table[row, kept] > MAX_ROTATED_IOU).any():
                kept.append(row)
        assert regions[prompts == prompt].tolist() == kept


@pytest.mark.parametrize("pose", POSES)
def test_a_pose_moves_boxes_with_their_pixels(pose):
    pixels = torch.zeros(20, 30, 3)
    pixels[2:5, 7:16] = 1
    box = Instances(np.array([[7.0, 2, 16, 5]]), np.ones(1))
    rows, columns = np.nonzero(pose.of_pixels(pixels)[..., 0].numpy())
    posed = box.transformed(pose.affine(30, 20))
    assert posed.boxes.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
    assert posed.transformed(pose.inverse_affine(30, 20)).boxes.tolist() == box.boxes.tolist()


def test_objects_keep_their_invariant():
    objects = Objects.from_records([{"box": [0, 0, 2, 2], "category": name} for name in ("Plane", "Ship")])
    assert (objects[-1].boxes.shape, objects[-1].categories.tolist()) == ((1, 4), ["Ship"])
    with pytest.raises(ValueError, match="differ in length"):
        Instances(objects.boxes, np.ones(3))


def test_a_window_cuts_an_oriented_object_by_its_own_area():
    (corners,) = rectangles([50, 50], [100], [4], 45)
    ship = Objects.from_records([{"box": envelope(corners[None])[0], "corners": corners, "category": "Ship"}])
    assert ship.in_window(0, 0, 70, 70).flags.tolist() == [""]  # 78% of the ship, and 60% of its upright box
    assert ship.in_window(0, 0, 55, 55).flags.tolist() == ["cut"]
    assert not len(ship.in_window(60, 0, 40, 40))


def test_being_cut_does_not_erase_being_difficult():
    plane = Objects.from_records([{"box": [0, 0, 10, 10], "category": "Plane", "ignore": "difficult"}])
    remnant = plane.in_window(6, 0, 20, 20).in_window(2, 0, 20, 20)
    assert (len(remnant.counted()), remnant.is_whole.any()) == (0, False)
    assert remnant.uncut().flags.tolist() == ["difficult"]


def test_ships_side_by_side_stay_apart_across_a_seam():
    centres = [[100 + 5 * number, 50 - 5 * number] for number in range(-3, 4)]
    ships = rectangles(centres, [60] * 7, [6] * 7, 45)
    views = np.concatenate([ships, ships + 0.4])
    found = Detections(envelope(views), np.linspace(0.9, 0.6, 14), np.zeros(14, int), np.arange(14) // 7, corners=views)
    merged, _ = merge_tiles(found, np.array([[0.0, 0, 150, 100], [50, 0, 200, 100]]))
    assert np.array_equal(merged.corners, ships)


def test_a_ship_that_every_tile_cuts_is_joined_along_its_axis():
    halves = rectangles([[70, 70], [130, 130]], [150, 150], [10, 10], 45)
    windows = np.array([[0.0, 0, 125, 200], [75, 0, 200, 200]])
    found = Detections(envelope(halves), np.array([0.9, 0.8]), np.zeros(2, int), np.arange(2), corners=halves)
    merged, _ = merge_tiles(found, windows)
    assert merged.sides == pytest.approx(np.array([[150 + 60 * 2**0.5, 10]]))
