"""OpenAI's CLIP ViT-B/32 on SIMD without tuning: zero-shot, and under a linear probe. After recipes/simd/run.sh:

python -m tests.benchmarks.study_classifiers [DATA ...]

Both get the teacher's framing and poses, at CLIP's own size. The probe also gets each object's length and width, and
chooses their weight and its penalty by cross-validation over the scenes of `train`. Both choose among the values that
DATA (by default `val`) holds, which is easier than the teacher's choice among the whole dictionary.
"""

import sys
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from slipcli.data.opening import open_data
from slipcli.modeling.cpu_kernels import use_cpu_kernels
from slipcli.sacl.text import encode_texts
from slipcli.teacher.crops import CropSettings
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.model import Teacher
from slipcli.teacher.pretrained import load_clip
from slipcli.teacher.recipe import BaseClip

SIZE_WEIGHTS, PENALTIES = (1, 4, 16), (0.003, 0.03, 0.3)


class Examples(NamedTuple):
    embeddings: np.ndarray
    sides: np.ndarray  # the logarithms of length and width
    values: np.ndarray
    scenes: np.ndarray

    def features(self):
        return np.hstack([self.sides, self.embeddings])


def untuned_clip():
    config = Teacher.read_config("runs/simd/teacher")
    crop = config.crop.model_copy(update={"size": CropSettings().size})
    clip = Teacher(config.model_copy(update={"crop": crop}), load_clip(BaseClip(weights="openai"), crop.size))
    use_cpu_kernels(clip)
    return clip.eval()


def examples(clip, path):
    """For each category and dimension."""
    data, found = open_data(path), {}
    for reading in embed_objects(clip, data, range(len(data))):
        objects, scene = reading.objects[reading.rows], reading.sample.scene.unit
        for own, embedding, sides in zip(
            objects.descriptions(), reading.embeddings, np.log(objects.sides), strict=True
        ):
            for dimension, value in own.attributes:
                found.setdefault((own.category, dimension), []).append((embedding, sides, value, scene))
    return {row: Examples(*map(np.array, zip(*own, strict=True))) for row, own in sorted(found.items())}


@torch.no_grad()
def zero_shot(clip, category, asked):
    values = np.unique(asked.values)
    texts = [f"a satellite image of a {category}: {value}" for value in values]
    return values[(asked.embeddings @ encode_texts(clip.clip.text, texts).numpy().T).argmax(axis=1)]


def linear_probe(seen, asked):
    rows = np.isin(seen.values, asked.values)
    scaling = ColumnTransformer([("size", StandardScaler(), [0, 1])], remainder=StandardScaler())
    probe = Pipeline([("scaling", scaling), ("fit", LogisticRegression(class_weight="balanced", max_iter=1000))])
    grid = {"scaling__transformer_weights": [{"size": weight} for weight in SIZE_WEIGHTS], "fit__C": PENALTIES}
    search = GridSearchCV(probe, grid, scoring="balanced_accuracy", cv=StratifiedGroupKFold(3))
    return search.fit(seen.features()[rows], seen.values[rows], groups=seen.scenes[rows]).predict(asked.features())


def main(paths):
    clip = untuned_clip()
    train = examples(clip, "runs/simd/data/train")
    for path in paths:
        table = {}
        for row, asked in examples(clip, path).items():
            choices = zero_shot(clip, row[0], asked), linear_probe(train[row], asked)
            table[" ".join(row)] = [balanced_accuracy_score(asked.values, chosen) for chosen in choices]
        table["mean"] = list(map(fmean, zip(*table.values(), strict=True)))
        for name, (zero, probe) in table.items():
            print(f"{path}, {name}: balanced accuracy zero-shot {zero:.3f}, linear probe {probe:.3f}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["runs/simd/data/val"])
