"""Box offsets and pooling, against torchvision, SciPy, Shapely and plain formulas."""

import math

import numpy as np
import pytest
import shapely
import torch
from scipy.linalg import logm
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder

from slipcli.detector import pooling, rpn
from slipcli.detector.geometry import UPRIGHT
from slipcli.detector.oriented import ORIENTED
from slipcli.detector.pyramid import Pyramid
from slipcli.structures.poses import POSES
from tests.structures.rectangles import random_rectangles, rectangles, shapely_iou


def oriented(seed, count=200, spread=40):
    corners = random_rectangles(np.random.default_rng(seed), count, spread)
    return corners, ORIENTED.from_corners(torch.tensor(corners))


def same_shapes(boxes, corners):
    return shapely.hausdorff_distance(*shapely.polygons([ORIENTED.corners(boxes).numpy(), corners])) < 1e-5


def test_upright_offsets_are_torchvisions():
    boxes, references = (ORIENTED.envelope(oriented(seed)[1]) for seed in range(2))
    ways = [(UPRIGHT.encode_anchors, UPRIGHT.decode_anchors, (1, 1, 1, 1))]
    for encode, decode, weights in [*ways, (UPRIGHT.encode_regions, UPRIGHT.decode_regions, (10, 10, 5, 5))]:
        offsets = BoxCoder(weights).encode_single(boxes, references)
        torch.testing.assert_close(encode(boxes, references), offsets)
        torch.testing.assert_close(decode(offsets, references), BoxCoder(weights).decode_single(offsets, references))


def test_a_proposals_shape_is_the_matrix_logarithm():
    turn = np.array([[math.cos(0.4), -math.sin(0.4)], [math.sin(0.4), math.cos(0.4)]])
    (xx, xy), (_, yy) = logm(turn @ np.diag([50.0, 8]) @ turn.T)
    offsets = ORIENTED.encode_anchors(torch.tensor([[30, 18, 50, 8, 0.4]]), torch.tensor([[0.0, 0, 40, 20]]))
    assert offsets[0].tolist() == pytest.approx([0.25, 0.4, xx - math.log(40), yy - math.log(20), xy], abs=1e-5)


def test_oriented_offsets_decode_to_the_same_shape():
    (corners, boxes), regions = oriented(0), oriented(1)[1]
    regions[:, 3] = regions[:, 3].clamp(min=2)
    anchors = torch.tensor([[0.0, 0, 8, 12]]).double()
    assert same_shapes(boxes, corners).all()
    assert same_shapes(ORIENTED.decode_regions(ORIENTED.encode_regions(boxes, regions), regions), corners).all()
    is_square = boxes[:, 2] < 1.01 * boxes[:, 3]  # whose angle is left to the region head
    assert same_shapes(ORIENTED.decode_anchors(ORIENTED.encode_anchors(boxes, anchors), anchors), corners)[
        ~is_square
    ].all()


@pytest.mark.parametrize(("width", "degrees"), [(5, 90), (5, 0), (5, 180), (40, 45), (40, 0)])
def test_offsets_do_not_jump_where_the_angle_wraps(width, degrees):
    near = rectangles([[0, 0]] * 3, [40] * 3, [width] * 3, [degrees - 0.5, degrees + 0.5, degrees])
    before, after, region = ORIENTED.from_corners(torch.tensor(near))[:, None]
    anchor = torch.tensor([[-20.0, -20, 20, 20]])
    assert (ORIENTED.encode_anchors(before, anchor) - ORIENTED.encode_anchors(after, anchor)).abs().max() < 0.05
    assert ORIENTED.encode_regions(after, region)[0].tolist() == pytest.approx([0, 0, 0, 0, 0.0873], abs=1e-3)
    assert same_shapes(ORIENTED.mean(torch.stack([before, after])), near[2:]).all()


def test_the_iou_of_training_is_shapelys():
    random = np.random.default_rng(0)
    corners = rectangles(
        random.uniform(0, 30, (40, 2)), *random.uniform([[20], [3], [0]], [[50], [20], [360]], (3, 40))
    )
    boxes = ORIENTED.from_corners(torch.tensor(corners)).float()
    assert ORIENTED.iou(boxes[:20], boxes[20:]).numpy() == pytest.approx(
        shapely_iou(corners[:20, None], corners[20:]), abs=1e-3
    )


@pytest.mark.parametrize("pose", POSES)
def test_oriented_boxes_follow_a_pose(pose):
    (corners, boxes), affine = oriented(2), pose.affine(90, 70)
    limits = torch.tensor([90.0, 70])
    posed = ORIENTED.posed(boxes, pose, limits)
    assert same_shapes(posed, corners @ affine[:, :2].T + affine[:, 2]).all()
    assert same_shapes(ORIENTED.unposed(posed, pose, limits), corners).all()


def random_pyramid():
    torch.manual_seed(0)
    return Pyramid([torch.randn(2, 3, 256 // stride, 384 // stride) for stride in (4, 8, 16, 32, 64)])


def test_rotated_pooling_equals_grid_sampling():
    pyramid, boxes = random_pyramid(), oriented(3, 40, 256)[1].float()
    boxes[:10, 2:4] *= 6
    images, wanted = torch.randint(2, (len(boxes),)), []
    for (x, y, length, width, angle), image in zip(boxes.tolist(), images, strict=True):
        level = min(max(math.floor(math.log2(math.sqrt(length * width) / 56)), 0), 3)
        cosine, sine = math.cos(angle), math.sin(angle)
        in_pixels = torch.tensor([[length * cosine, -width * sine, 2 * x], [length * sine, width * cosine, 2 * y]])
        theta = in_pixels / torch.tensor([[384], [256]]) - torch.tensor([0, 0, 1])
        grid = functional.affine_grid(theta[None], (1, 3, 14, 14), align_corners=False)
        sampled = functional.grid_sample(pyramid.maps[level][image][None], grid, align_corners=False)
        wanted.append(functional.avg_pool2d(sampled, 2).permute(0, 2, 3, 1).flatten())
    torch.testing.assert_close(pooling.pool(pyramid, boxes, images), torch.stack(wanted), atol=1e-4, rtol=1e-4)


def test_the_ways_for_a_gpu_give_the_same():
    pyramid, boxes = random_pyramid(), ORIENTED.envelope(oriented(4, 600, 120)[1]).float()
    arguments = (pyramid, boxes, torch.randint(2, (600,)), torch.randint(4, (600,)))
    on_gpu, on_cpu = pooling._pool_with_torchvision(*arguments), pooling._pool_from_table(*arguments)
    torch.testing.assert_close(on_gpu, on_cpu, atol=1e-4, rtol=1e-4)

    arguments = (boxes.view(2, 300, 4), torch.rand(2, 300), torch.rand(2, 300) > 0.2, [200, 100], 0.41)
    assert torch.equal(rpn._nms_at_once(*arguments), rpn._nms_in_turn(*arguments))
