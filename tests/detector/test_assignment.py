import math

import numpy as np
import pytest
import torch
from torchvision.models.detection._utils import Matcher
from torchvision.ops import box_iou

from slipcli.detector.anchors import Anchors
from slipcli.detector.train.assignment import assign_by_overlap, assign_by_receptive_field, is_ignored


def naive_anchors(shapes):
    """Centre x, centre y, width and height."""
    return np.array(
        [
            (x * stride, y * stride, 8 * stride / math.sqrt(ratio), 8 * stride * math.sqrt(ratio))
            for (rows, columns), stride in zip(shapes, (4, 8, 16, 32, 64), strict=True)
            for y in range(rows)
            for x in range(columns)
            for ratio in (0.5, 1, 2)
        ]
    )


def naive_scores(anchors, boxes, shrink=1.0):
    xa, ya, wa, ha = anchors.T[:, None] * np.array([1, 1, shrink, shrink])[:, None, None]
    left, top, right, bottom = boxes.T[:, :, None]
    wg, hg, dx, dy = right - left, bottom - top, xa - (left + right) / 2, ya - (top + bottom) / 2
    twice_kl = (wa / wg) ** 2 + (ha / hg) ** 2 + 4 * (dx / wg) ** 2 + 4 * (dy / hg) ** 2
    return 1 / (1 + (twice_kl + 2 * np.log(wg / wa) + 2 * np.log(hg / ha) - 2) / 2)


def naive_pass(scores, count):
    claims = sorted((scores[g, a], a, g) for g in range(len(scores)) for a in np.argsort(-scores[g])[:count])
    return {anchor: owner for _, anchor, owner in claims}


def random_case(seed):
    random = np.random.default_rng(seed)
    height, width = 32 * random.integers(1, 10, 2)
    shapes = tuple((math.ceil(height / stride), math.ceil(width / stride)) for stride in (4, 8, 16, 32, 64))
    centres = random.uniform(0, [width, height], (40, 2))
    sizes = np.exp(random.uniform(np.log(4), np.log(400), (40, 2)))
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, [width, height] * 2)
    # Boxes that fill the image would tie exactly, so keep them a little apart.
    boxes += random.uniform(0, 0.9, (40, 4)) * [1, 1, -1, -1]
    return shapes, boxes


@pytest.mark.parametrize("seed", range(20))
def test_rfla_equals_the_dense_formula(seed):
    shapes, boxes = random_case(seed)
    dense = naive_anchors(shapes)
    scores = naive_scores(dense, boxes)
    wanted = naive_pass(naive_scores(dense, boxes, 0.9), 1) | naive_pass(scores, 2)

    anchors = Anchors(shapes, 8, torch.device("cpu"))
    before = anchors.boxes.clone()
    found = assign_by_receptive_field(anchors, torch.tensor(boxes))
    assert sorted(
        pair for pair in zip(found.anchors.tolist(), found.objects.tolist(), strict=True) if pair[0] >= 0
    ) == sorted(wanted.items())
    assert found.is_background(anchors.boxes).tolist() == (scores.max(axis=0) < 0.8).tolist()
    assert torch.equal(anchors.boxes, before)


def test_max_iou_agrees_with_torchvision():
    shapes, boxes = random_case(0)
    anchors, boxes = Anchors(shapes, 8, torch.device("cpu")), torch.tensor(boxes, dtype=torch.float32)
    overlaps = box_iou(boxes, anchors.boxes)
    matches = Matcher(0.7, 0.3)(overlaps)
    found = assign_by_overlap(anchors, boxes)
    assert set(found.anchors.tolist()) - {-1} == {
        *torch.nonzero(matches >= 0)[:, 0].tolist(),
        *overlaps.argmax(1).tolist(),
    }
    assert torch.equal(found.is_background(anchors.boxes), matches == Matcher.BELOW_LOW_THRESHOLD)


@pytest.mark.parametrize("assign", [assign_by_overlap, assign_by_receptive_field])
def test_with_no_objects_every_anchor_is_background(assign):
    anchors = Anchors(random_case(0)[0], 8, torch.device("cpu"))
    found = assign(anchors, torch.zeros(0, 4))
    assert len(found.anchors) == 0
    assert found.is_background(anchors.boxes).all()


def test_boxes_on_an_ignore_region_are_not_background():
    boxes = torch.tensor([[10, 10, 20, 20], [0, 0, 60, 60], [45, 45, 100, 100], [0, 0, 500, 500]], dtype=torch.float32)
    assert is_ignored(boxes, torch.tensor([[0.0, 0, 50, 50]])).tolist() == [True, True, False, False]
