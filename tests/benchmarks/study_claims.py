"""The paper's claims, each at equal budgets. After recipes/simd/run.sh:

python -m tests.benchmarks.study_claims sacl|rfla|pseudo-labels
python -m tests.benchmarks.study_claims transfer NWPU_FOLDER
"""

import sys
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from unittest.mock import patch

from slipcli.data.opening import open_data
from slipcli.sacl import contrasts
from slipcli.synthetic.scenes import write_scenes
from slipcli.vocabulary.views import Contrast, PromptSampler
from slipcli.workflows.auditing import audit
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.evaluating import evaluate
from slipcli.workflows.labelling import label
from slipcli.workflows.packing import pack
from slipcli.workflows.training import train_detector
from slipcli.workflows.tuning import evaluate_teacher, tune_teacher
from tests.benchmarks.arms import STUDIES, compare

TRAIN, VAL = "runs/simd/data/train", "runs/simd/data/val"
WHOLE_LABELS = ["prompts.drop=0", "prompts.shuffle=false"]


def sources(*paths):
    return f"sources=[{', '.join(f'{{data: {path}}}' for path in paths)}]"


def budget(steps, batch_size, seed):
    return [f"schedule.steps={steps}", f"schedule.batch_size={batch_size}", "schedule.max_minutes=null", f"seed={seed}"]


@dataclass(frozen=True)
class OtherObjects(PromptSampler):
    """CLIP's negatives in place of hard ones: views of the other descriptions in the data, where those are false."""

    descriptions: tuple = ()

    def contrast(self, view, annotated, random):
        own = dict(view.attributes)
        others = dict.fromkeys(self.view(description, random) for description in self.descriptions)
        false = [
            other
            for other in others
            if other.category != view.category or any(own.get(key, value) != value for key, value in other.attributes)
        ]
        return Contrast(view, self._choose(false, random))


def teacher_arm(changes, hard_negatives, folder, seed):
    seen = sorted({description for scene in open_data(TRAIN).scenes() for description in scene.objects.descriptions()})
    small = ["crop.size=96", "crop.poses=1", "prompts.negatives=6", "prompts.long_views=null", "prompts.atomic=false"]
    with patch.object(
        contrasts, "PromptSampler", PromptSampler if hard_negatives else partial(OtherObjects, descriptions=seen)
    ):
        tune_teacher("simd/teacher", folder, overrides=[*budget(100, 16, seed), *small, *changes], force=True)
    return {"balanced accuracy": evaluate_teacher(folder, VAL).mean["balanced_accuracy"]}


def sacl():
    arms = {
        "monolithic": (WHOLE_LABELS, False),
        "no hard negatives": ([], False),
        "no drop and shuffle": (WHOLE_LABELS, True),
        "SACL": ([], True),
        "SACL and each value alone": (["prompts.atomic=true"], True),
    }
    compare("sacl", {name: partial(teacher_arm, *arm) for name, arm in arms.items()}, seeds=3)


def detector_arm(recipe, changes, steps, protocol, val, folder, seed):
    train_detector(recipe, folder, overrides=[*budget(steps, 4, seed), *changes], force=True)
    report = evaluate(protocol, val, model=folder)
    vehicles = fmean(row.ap50 for row in report.rows if row.category == "Vehicle")
    return {"AP50": report.mean.ap50, "AP": report.mean.ap, "vehicle AP50": vehicles}


def rfla():
    small = [sources(TRAIN), "model.backbone=convnext_atto.d2_in1k", "model.pyramid_width=64", "model.proposals=300"]
    small += ["schedule.warmup_steps=30", "schedule.learning_rate=1e-3"]
    arms = {
        name: partial(detector_arm, "simd/detector", [*small, f"sampling.assigner={name}"], 400, "atomic", VAL)
        for name in ("rfla", "max-iou")
    }
    compare("rfla", arms, seeds=3)


def pseudo_labels():
    """Rendered scenes, one in ten with attributes. So few leave the teacher errors for the rules to deal with."""
    folder = STUDIES / "pseudo-labels"
    teacher, corpora = folder / "teacher", {"no pseudo-labels": folder / "corpus.json"}
    corpora |= {guarantee: folder / guarantee for guarantee in ("coverage", "precision")}
    if not corpora["precision"].exists():
        for seed, (split, count) in enumerate({"seed": 50, "corpus": 450, "calibration": 100, "val": 100}.items()):
            write_scenes(folder / f"{split}.json", count, seed=seed, with_attributes=split != "corpus")
        tune_teacher("demo/teacher", teacher, overrides=[sources(folder / "seed.json"), *budget(150, 32, 0)])
        for guarantee in ("coverage", "precision"):
            thresholds = folder / f"{guarantee}.json"
            calibrate(thresholds, teacher=teacher, data=folder / "calibration.json", guarantee=guarantee)
            label(folder / "corpus.json", corpora[guarantee], teacher=teacher, thresholds=thresholds)
    for guarantee in ("coverage", "precision"):
        labels = audit(teacher=teacher, thresholds=folder / f"{guarantee}.json", data=folder / "val.json")
        print(f"The {guarantee} rule keeps {labels.kept:.1%} of the labels, {labels.error:.1%} of them wrong.")
    arms = {}
    for name, corpus in corpora.items():
        changes = [f"teacher={teacher}", sources(folder / "seed.json", corpus)]
        arms[name] = partial(detector_arm, "demo/detector", changes, 400, "atomic", folder / "val.json")
    compare("pseudo-labels", arms, seeds=3)


def transfer(nwpu):
    """slip's detector has seen some NWPU crops already, so one ImageNet arm gets more steps."""
    train, val = (STUDIES / "transfer" / split for split in ("train", "val"))
    for shards in (train, val):
        pack(f"{nwpu}/{shards.name}.json", shards, class_map="nwpu", force=True)
    changes = [sources(train), "prompts.attributes=false", "images.scale=0.75", "model.proposals=300"]
    changes += ["schedule.warmup_steps=10"]
    arms = {
        "ImageNet": (changes, 100),
        "ImageNet, longer": (changes, 200),
        "slip": ([*changes, "start_from=runs/simd/detector"], 100),
    }
    arms = {name: partial(detector_arm, "simd/detector", *arm, "detection", val) for name, arm in arms.items()}
    compare("transfer", arms, seeds=2)


if __name__ == "__main__":
    {"sacl": sacl, "rfla": rfla, "pseudo-labels": pseudo_labels, "transfer": transfer}[sys.argv[1]](*sys.argv[2:])
