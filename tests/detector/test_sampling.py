"""What anchors, proposals and regions are taught, against loops and torchvision."""

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.functional import cross_entropy
from torchvision.models.detection._utils import BoxCoder
from torchvision.ops import box_iou, clip_boxes_to_image, nms

from slipcli.detector.geometry import UPRIGHT
from slipcli.detector.oriented import ORIENTED
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.rpn import RegionProposalNetwork
from slipcli.detector.train.assignment import NO_ANCHOR, assign_by_receptive_field
from slipcli.detector.train.losses import proposal_losses, region_losses
from slipcli.detector.train.recipe import Loss, Sampling
from slipcli.detector.train.sampling import sample_anchors, sample_regions
from slipcli.detector.train.targets import Targets

SIZES = [(96, 128), (70, 100)]
PROMPTS = torch.tensor([[0, -1], [0, 0], [0, 1]])  # a category, and each of its two values


def random_boxes(count):
    corner = torch.rand(count, 2) * 50
    return torch.cat([corner, corner + 8 + torch.rand(count, 2) * 30], dim=1)


def targets_of(boxes, ignore_regions=None, has_shape=True):
    values = torch.arange(len(boxes)) % 2
    return Targets(
        boxes=boxes,
        has_shape=torch.full((len(boxes),), has_shape),
        codes=torch.stack([0 * values, values], dim=1),
        contrasts=torch.stack([1 + values, 2 - values], dim=1),
        ignore_regions=torch.zeros(0, 4) if ignore_regions is None else ignore_regions,
        annotated=torch.tensor([True]),
    )


@pytest.fixture
def network():
    torch.manual_seed(0)
    rpn = RegionProposalNetwork(8, 4)
    for parameter in rpn.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    return rpn, Pyramid([torch.randn(2, 8, -(-96 // stride), 128 // stride) for stride in (4, 8, 16, 32, 64)])


def dense(rpn, pyramid, image):
    """Each level's logits and offsets, for every anchor."""
    hidden = [rpn.conv(level[image]).relu().permute(1, 2, 0) for level in pyramid.maps]
    return [rpn.objectness(own).flatten() for own in hidden], [rpn.offsets(own).reshape(-1, 4) for own in hidden]


def test_proposals_are_the_best_of_each_level_after_nms(network):
    rpn, pyramid = network
    anchors = rpn.anchors(pyramid)
    for image, found in enumerate(rpn.propose(pyramid, SIZES, 40)):
        wanted = []
        for logits, offsets, own in zip(*dense(rpn, pyramid, image), anchors.boxes.split(anchors.counts), strict=True):
            best = logits.argsort(descending=True)[:40]
            boxes = clip_boxes_to_image(BoxCoder((1,) * 4).decode_single(offsets[best], own[best]), SIZES[image])
            rows = torch.column_stack([boxes, logits[best].sigmoid()])[(boxes[:, 2:] > boxes[:, :2]).all(dim=1)]
            wanted += rows[nms(rows[:, :4], rows[:, 4], 0.7)].tolist()
        wanted.sort(key=lambda row: -row[4])
        assert torch.column_stack(found[:2]).numpy() == pytest.approx(np.array(wanted[:40]), abs=1e-3)


@pytest.mark.parametrize("objects", [(3, 0), (30, 1)])
def test_anchor_losses_equal_the_dense_ones(network, objects):
    rpn, pyramid = network
    anchors, targets = rpn.anchors(pyramid), [targets_of(random_boxes(count)) for count in objects]
    pairs = zip(rpn.propose(pyramid, SIZES, 40), targets, strict=True)
    samples = [sample_anchors(anchors, *pair, Sampling(anchors=32), UPRIGHT) for pair in pairs]
    objectness = box = 0
    for image, (sample, truth) in enumerate(zip(samples, targets, strict=True)):
        assignment = assign_by_receptive_field(anchors, truth.boxes)
        owners = dict(zip(assignment.anchors.tolist(), assignment.objects.tolist(), strict=True))
        owners.pop(NO_ANCHOR, None)
        logits, offsets = map(torch.cat, dense(rpn, pyramid, image))
        numbers = sample.items[sample.is_used].tolist()
        assert (len(numbers), sum(number in owners for number in numbers)) == (32, min(len(owners), 16))
        for number in numbers:
            objectness += functional.softplus(-logits[number] if number in owners else logits[number]).item()
            if number in owners:
                wanted = BoxCoder((1,) * 4).encode_single(truth.boxes[[owners[number]]], anchors.boxes[[number]])
                box += (offsets[number] - wanted).abs().sum().item()
    losses = {name: loss.item() for name, loss in proposal_losses(rpn, pyramid, samples, targets).items()}
    assert losses == pytest.approx({"objectness": objectness / 64, "proposal_box": box / 64}, rel=1e-4)


@pytest.mark.parametrize("objects", [(2, 0), (20, 5)])
def test_region_losses_equal_a_plain_loop(objects):
    torch.manual_seed(0)
    targets, coder = [targets_of(random_boxes(count)) for count in objects], BoxCoder((10, 10, 5, 5))
    samples = [sample_regions(random_boxes(200), truth, 64, UPRIGHT) for truth in targets]
    logits, offsets = torch.randn(128, 3), torch.randn(128, 4)
    sacl, presence, box = [], 0, 0
    for image, (sample, truth) in enumerate(zip(samples, targets, strict=True)):
        assert sample.is_used.all()
        for row, region in enumerate(sample.items[:, None], start=64 * image):
            overlaps, wanted = box_iou(region, truth.boxes)[0], torch.zeros(3)
            if (overlaps >= 0.5).any():
                match = truth.boxes[[int(overlaps.argmax())]]
                value = int(overlaps.argmax()) % 2
                box += (offsets[row] - coder.encode_single(match, region)).abs().sum()
                sacl.append(cross_entropy(logits[row, 1:], torch.tensor(value), label_smoothing=0.1))
                wanted[[0, 1 + value]] = box_iou(coder.decode_single(offsets[[row]], region), match).item()
                wanted[2 - value] = 0.1 * wanted[0]
            scores = logits[row].sigmoid()
            presence += (-(wanted * scores.log() + (1 - wanted) * (1 - scores).log()) * (scores - wanted) ** 2).sum()
    assert 0 < len(sacl) <= 32
    losses = region_losses(logits, offsets, samples, targets, PROMPTS, UPRIGHT, Loss(presence=1))
    wanted = {"sacl": sum(sacl) / len(sacl), "presence": presence / 128, "box": box / 128}
    torch.testing.assert_close(losses, wanted, rtol=1e-4, atol=1e-6)


def test_regions_on_an_ignore_region_are_left_out():
    targets = targets_of(torch.tensor([[0.0, 0, 10, 10]]), torch.tensor([[50.0, 50, 70, 70]]))
    proposals = torch.tensor([[1.0, 0, 10, 10], [51, 50, 70, 70], [100, 100, 110, 110]])
    sample = sample_regions(proposals, targets, 64, UPRIGHT)
    assert sample.objects[sample.is_positive].tolist() == [0, 0]
    assert sample.items[sample.is_used][2:].tolist() == [[100, 100, 110, 110]]


def test_an_upright_box_around_a_slanted_ship_teaches_only_its_centre():
    ship, around = torch.tensor([[50, 50, 60, 8, 0.78]]), torch.tensor([[50.0, 50, 48, 48, 0]])
    assert sample_regions(ship, targets_of(around), 8, ORIENTED).is_positive.sum() == 1
    targets = targets_of(around, has_shape=False)
    sample = sample_regions(ship, targets, 8, ORIENTED)
    assert sample.is_positive.sum() == 2
    offsets = torch.ones(len(sample.items), 5, requires_grad=True)
    region_losses(torch.zeros(len(offsets), 3), offsets, [sample], [targets], PROMPTS, ORIENTED, Loss())[
        "box"
    ].backward()
    assert offsets.grad.abs().sum(dim=0).bool().tolist() == [True, True, False, False, False]
