"""A closed-set torchvision Faster R-CNN on SIMD, trained as slip's detector is. After recipes/simd/run.sh:

torchrun --standalone --nproc-per-node 2 -m tests.benchmarks.study_closed_set [STEPS] [--data DATA] [--set K=V]

It has the backbone, widths, SIMD crops, schedule, optimiser, training loop and CPU kernels of `simd/detector`, and by
default its steps. Ignore regions teach it nothing. Its classes are the whole descriptions in the training data, and a
prompt's score is the sum over the classes that imply it. It detects in one pose. `slip eval atomic` scores it.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.ops import clip_boxes_to_image, nms

from slipcli.data.opening import open_data
from slipcli.detector.train.assignment import is_ignored
from slipcli.detector.train.batches import SceneBatches
from slipcli.detector.train.building import first_detector
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.detector.train.targets import Codebook
from slipcli.files import write_json
from slipcli.inference.answering import MIN_SCORE
from slipcli.modeling.model_folder import WEIGHTS, is_finished
from slipcli.modeling.ranks import join_ranks
from slipcli.modeling.stored import read_weights, write_weights
from slipcli.structures.nms import MAX_IOU
from slipcli.training.job import Objective
from slipcli.training.loop import Trainer
from slipcli.training.run import RunFolder
from slipcli.training.sources import open_sources
from slipcli.workflows.evaluating import evaluate
from tests.benchmarks.yardstick import yardstick_like

WHOLLY_LABELLED = ("train", "calibration")  # other sources leave attributes open, which a closed set cannot express
LOW_FLOOR = 0.001


class ClosedSet(Objective):
    def __init__(self, recipe, detector, classes):
        super().__init__()
        self.recipe, self.classes, self.codes = recipe, classes, Codebook(detector.dictionary).encode(classes)
        sampling = recipe.sampling
        self.network = yardstick_like(
            detector,
            len(classes),
            sampling.regions,
            rpn_batch_size_per_image=sampling.anchors,
            rpn_pre_nms_top_n_train=sampling.proposals,
            rpn_post_nms_top_n_train=sampling.proposals,
            image_mean=detector.config.mean,
            image_std=detector.config.deviation,
        )
        rpn, heads = self.network.rpn, self.network.roi_heads
        rpn.assign_targets_to_anchors = self.sparing_ignored(rpn.assign_targets_to_anchors, labels_at=0)
        heads.assign_targets_to_proposals = self.sparing_ignored(heads.assign_targets_to_proposals, labels_at=1)
        self.network.backbone.body = detector.backbone  # with its stochastic depth
        detector.backbone.freeze(recipe.model.frozen)
        self.network.to(memory_format=torch.channels_last)

    @property
    def model(self):
        """Under the names that the recipe's schedule.muon has."""
        network = self.network
        return torch.nn.ModuleDict({"neck": network.backbone.fpn, "proposer": network.rpn, "head": network.roi_heads})

    def forward(self, batch):
        targets = [
            {"boxes": own.boxes, "labels": 1 + (own.codes[:, None] == self.codes).all(dim=2).int().argmax(dim=1)}
            for own in batch.targets
        ]
        self.ignore_regions = [own.ignore_regions for own in batch.targets]
        return self.network([image.permute(2, 0, 1) / 255 for image in batch.images], targets)

    def sparing_ignored(self, assign, labels_at):
        """torchvision's assignment, with the background in ignore regions labelled -1, which is never sampled."""

        def sparing(boxes, *truth):
            assigned = assign(boxes, *truth)
            for own, labels, regions in zip(boxes, assigned[labels_at], self.ignore_regions, strict=True):
                labels[(labels == 0) & is_ignored(own.float(), regions)] = -1
            return assigned

        return sparing

    def rate_factor(self, parameter_name):
        return self.recipe.model.backbone_rate if ".body." in parameter_name else 1.0

    def compile_towers(self):
        self.network.backbone.compile()

    def export(self, folder):
        write_weights(folder / WEIGHTS, self.state_dict())

    @torch.no_grad()
    def regions(self, image):
        """Each class's probability (R, classes) and box (R, classes, 4), before any NMS."""
        model, heads = self.network.eval(), self.network.roi_heads
        images, _ = model.transform([torch.tensor(np.asarray(image)).permute(2, 0, 1) / 255])
        features = model.backbone(images.tensors)
        proposals, _ = model.rpn(images, features)
        logits, offsets = heads.box_predictor(
            heads.box_head(heads.box_roi_pool(features, proposals, images.image_sizes))
        )
        boxes = clip_boxes_to_image(heads.box_coder.decode(offsets, proposals), images.image_sizes[0])
        return logits.softmax(dim=1)[:, 1:], boxes[:, 1:]

    def predictions(self, sample):
        image, scale = sample.image(), self.recipe.images.scale
        image = image.resize([round(side * scale) for side in image.size], Image.Resampling.BILINEAR)
        probabilities, class_boxes = self.regions(image)
        for prompt in {part for description in self.classes for part in description.without_nones().parts()[1:]}:
            shares = probabilities * torch.tensor([description.implies(prompt) for description in self.classes])
            is_kept = shares.sum(dim=1) >= LOW_FLOOR
            scores = shares[is_kept].sum(dim=1)
            boxes = (shares[..., None] * class_boxes)[is_kept].sum(dim=1) / scores[:, None]
            for row in nms(boxes, scores, MAX_IOU):
                left, top, right, bottom = (boxes[row] / scale).tolist()
                place = {"image_id": sample.scene.image_id, "bbox": [left, top, right - left, bottom - top]}
                yield place | {"prompt": str(prompt), "score": min(scores[row].item(), 1)}


def score(closed_set, folder, data):
    closed_set.load_state_dict(read_weights(folder / WEIGHTS))
    records = [record for sample in open_data(data) for record in closed_set.predictions(sample)]
    for floor in (MIN_SCORE, LOW_FLOOR):
        write_json(folder / "predictions.json", [record for record in records if record["score"] >= floor])
        report = evaluate("atomic", data, predictions=folder / "predictions.json")
        print(f"{data}, scores from {floor}: AP50 {report.mean.ap50:.3f}, AP {report.mean.ap:.3f}")
        for row in report.rows:
            print(f"  {row.category} {row.dimensions[0]}: AP50 {row.ap50:.3f}, AP {row.ap:.3f}")


def main(steps, data, overrides):
    recipe = DetectorRecipe.from_recipe("simd/detector", [*overrides, *([f"schedule.steps={steps}"] if steps else [])])
    folder = Path(f"runs/studies/closed-set-{recipe.schedule.steps}")
    sources = open_sources([source for source in recipe.sources if source.data.name in WHOLLY_LABELLED])
    with join_ranks() as ranks:
        torch.manual_seed(recipe.seed)
        detector, _ = first_detector(recipe, sources)
        classes = sorted({own for source in sources for own in source.data.descriptions(detector.dictionary).prompts})
        closed_set, batches = ClosedSet(recipe, detector, classes), SceneBatches(recipe, sources, detector.dictionary)
        if not is_finished(folder):
            Trainer(closed_set, batches, recipe, RunFolder(folder), ranks).train({}, stop_after=None, force=False)
        ranks.on_first(lambda: score(closed_set, folder, data))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("steps", type=int, nargs="?")
    parser.add_argument("--data", default="runs/simd/data/val")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    main(**vars(parser.parse_args()))
