"""A closed-set torchvision Faster R-CNN on SIMD, given as long to train as slip's detector. After recipes/simd/run.sh:

torchrun --standalone --nproc-per-node 2 -m tests.benchmarks.study_closed_set MINUTES

It has the backbone, widths, SIMD crops, optimiser, training loop and CPU kernels of `simd/detector`. Its classes are
the whole descriptions in the training data, and a detection answers each atomic prompt that its class implies.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.ops import nms

from slipcli.data.opening import open_data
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

FOLDER, VAL = Path("runs/studies/closed-set"), "runs/simd/data/val"
LOW_FLOOR = 0.001


class ClosedSet(Objective):
    def __init__(self, recipe, detector, classes):
        super().__init__()
        self.recipe, self.classes, self.codes = recipe, classes, Codebook(detector.dictionary).encode(classes)
        sampling = recipe.sampling
        self.model = yardstick_like(
            detector,
            len(classes),
            sampling.regions,
            rpn_batch_size_per_image=sampling.anchors,
            rpn_pre_nms_top_n_train=sampling.proposals,
            rpn_post_nms_top_n_train=sampling.proposals,
            box_score_thresh=LOW_FLOOR,
        )
        self.model.backbone.body = detector.backbone  # with its stochastic depth
        detector.backbone.freeze(recipe.model.frozen)
        self.model.to(memory_format=torch.channels_last)

    def forward(self, batch):
        targets = [
            {"boxes": own.boxes, "labels": 1 + (own.codes[:, None] == self.codes).all(dim=2).int().argmax(dim=1)}
            for own in batch.targets
        ]
        return self.model([image.permute(2, 0, 1) / 255 for image in batch.images], targets)

    def rate_factor(self, parameter_name):
        return self.recipe.model.backbone_rate if ".body." in parameter_name else 1.0

    def compile_towers(self):
        self.model.backbone.compile()

    def export(self, folder):
        write_weights(folder / WEIGHTS, self.state_dict())

    @torch.no_grad()
    def predictions(self, sample):
        image, scale = sample.image(), self.recipe.images.scale
        image = image.resize([round(side * scale) for side in image.size], Image.Resampling.BILINEAR)
        (found,) = self.model.eval()([torch.tensor(np.asarray(image)).permute(2, 0, 1) / 255])
        for prompt in {part for description in self.classes for part in description.without_nones().parts()[1:]}:
            fits = torch.tensor([False, *(description.implies(prompt) for description in self.classes)])
            boxes, scores = (found[field][fits[found["labels"]]] for field in ("boxes", "scores"))
            for row in nms(boxes, scores, MAX_IOU):
                left, top, right, bottom = (boxes[row] / scale).tolist()
                place = {"image_id": sample.scene.image_id, "bbox": [left, top, right - left, bottom - top]}
                yield place | {"prompt": str(prompt), "score": scores[row].item()}


def score(closed_set):
    closed_set.load_state_dict(read_weights(FOLDER / WEIGHTS))
    records = [record for sample in open_data(VAL) for record in closed_set.predictions(sample)]
    for floor in (MIN_SCORE, LOW_FLOOR):
        write_json(FOLDER / "predictions.json", [record for record in records if record["score"] >= floor])
        report = evaluate("atomic", VAL, predictions=FOLDER / "predictions.json")
        print(f"Scores from {floor}: AP50 {report.mean.ap50:.3f}, AP {report.mean.ap:.3f}")
        for row in report.rows:
            print(f"  {row.category} {row.dimensions[0]}: AP50 {row.ap50:.3f}, AP {row.ap:.3f}")


def main(minutes):
    recipe = DetectorRecipe.from_recipe("simd/detector", ["schedule.steps=100000", f"schedule.max_minutes={minutes}"])
    # Pseudo-labels leave attributes open, which a closed set cannot express.
    sources, run = open_sources([source for source in recipe.sources if not source.optional]), RunFolder(FOLDER)
    with join_ranks() as ranks:
        torch.manual_seed(recipe.seed)
        detector, _ = first_detector(recipe, sources)
        classes = sorted({own for source in sources for own in source.data.descriptions(detector.dictionary).prompts})
        closed_set, batches = ClosedSet(recipe, detector, classes), SceneBatches(recipe, sources, detector.dictionary)
        if not is_finished(FOLDER):
            Trainer(closed_set, batches, recipe, run, ranks).train({}, stop_after=None, force=False)
        ranks.on_first(lambda: score(closed_set))


if __name__ == "__main__":
    main(float(sys.argv[1]))
