"""The SIMD teacher's settings, by cross-validation over the scenes of `train` and `calibration`. After run.sh:

python -m tests.benchmarks.study_teacher [ARM...] [--steps 200]

Each arm is `simd/teacher` with one change, and is scored at two and at four poses.
"""

import argparse
from functools import partial
from itertools import chain

from slipcli.data.opening import open_data
from slipcli.data.shards.saving import save_data
from slipcli.teacher.model import Teacher
from slipcli.workflows.tuning import evaluate_teacher, tune_teacher
from tests.benchmarks.arms import STUDIES, compare

FOLDS = 3
CONVNEXT = "{embed_dim: 128, vision_cfg: {timm_model_name: convnext_tiny.fb_in22k_ft_in1k}, text_cfg: {width: 64, heads: 2, layers: 2}}"  # noqa: E501
ARMS = {
    "recipe": [],
    "convnext": [
        f"model={{weights: timm, custom: {CONVNEXT}}}",
        *("lora=null", "train_all=true", "crop.size=96", "schedule.learning_rate=2e-4"),
    ],
}


def data_of(fold, part):
    return STUDIES / "teacher" / f"{part}-{fold}"


def write_folds():
    """Neighbouring frames overlap, so a fold is a run of consecutive ones."""
    parts = [open_data(f"runs/simd/data/{name}") for name in ("train", "calibration")]
    samples = sorted(chain(*parts), key=lambda sample: sample.scene.name)
    for fold in range(FOLDS):
        start, end = (len(samples) * edge // FOLDS for edge in (fold, fold + 1))
        for part, own in ("train", samples[:start] + samples[end:]), ("held-out", samples[start:end]):
            if not data_of(fold, part).exists():
                save_data(data_of(fold, part), own, parts[0].categories, [])


def arm(changes, folder, fold):
    tune_teacher("simd/teacher", folder, overrides=[f"sources.0.data={data_of(fold, 'train')}", *changes], force=True)
    teacher, figures = Teacher.load(folder), {}
    for poses in (2, 4):
        teacher.crop = teacher.crop.model_copy(update={"poses": poses})
        figures[f"{poses} poses"] = evaluate_teacher(teacher, data_of(fold, "held-out")).mean["balanced_accuracy"]
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("arms", nargs="*", default=list(ARMS))
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    write_folds()
    arms = {name: partial(arm, [*ARMS[name], f"schedule.steps={options.steps}"]) for name in options.arms}
    compare(f"teacher-{options.steps}", arms, seeds=FOLDS)
