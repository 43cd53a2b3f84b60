"""Stock torchvision Faster R-CNN with a slip detector's backbone, widths, anchors and sample counts, and no text."""

import copy
from collections import OrderedDict

import torch
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead

from slipcli.detector.anchors import ASPECTS, STRIDES
from slipcli.detector.backbone import Backbone
from slipcli.modeling.cpu_kernels import sped_up


class Features(nn.Module):
    def __init__(self, detector):
        super().__init__()
        self.body, self.fpn = Backbone(detector.config.network), copy.deepcopy(detector.neck)
        self.body.load_state_dict(detector.backbone.state_dict())
        self.out_channels = detector.config.network.pyramid_width

    def forward(self, images):
        return self.fpn(OrderedDict((str(level), own) for level, own in enumerate(self.body(images))))


def yardstick_like(detector, classes=4, regions=512, **options):
    """Takes lists of (3, H, W) images from 0 to 1, and does not resize them."""
    network = detector.config.network
    model = FasterRCNN(
        Features(detector),
        rpn_anchor_generator=AnchorGenerator(
            tuple((network.anchor_scale * stride,) for stride in STRIDES), (ASPECTS,) * len(STRIDES)
        ),
        box_head=TwoMLPHead(49 * network.pyramid_width, network.head_width),
        box_predictor=FastRCNNPredictor(network.head_width, classes + 1),
        box_batch_size_per_image=regions,
        box_detections_per_img=3000,
        **{f"rpn_{when}_nms_top_n_{mode}": network.proposals for when in ("pre", "post") for mode in ("train", "test")}
        | options,
    )
    model.transform.resize = lambda image, target: (image, target)
    return model


def trained_alike(detector):
    """For inference: with the detector's own RPN and its floor on objectness, so that it has as many proposals."""
    model = yardstick_like(detector, rpn_score_thresh=detector.min_objectness).eval()
    head, proposer = model.rpn.head, detector.proposer
    for theirs, ours in (
        (head.conv[0][0], proposer.conv),
        (head.cls_logits, proposer.objectness),
        (head.bbox_pred, proposer.offsets),
    ):
        theirs.load_state_dict({"weight": ours.weight.reshape(theirs.weight.shape), "bias": ours.bias})
    # Untrained, it would call every box an object and pay for sorting them. It finds none instead.
    model.roi_heads.box_predictor.cls_score.bias.data[0] = 20
    return sped_up(model.to(memory_format=torch.channels_last))
