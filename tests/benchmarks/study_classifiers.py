"""OpenAI's CLIP ViT-B/32 on SIMD without tuning: zero-shot, and under a linear probe. After recipes/simd/run.sh:

python -m tests.benchmarks.study_classifiers

Both choose among the values that `val` holds, which is easier than the teacher's choice among the whole dictionary.
"""

from statistics import fmean

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slipcli.data.opening import open_data
from slipcli.modeling.cpu_kernels import use_cpu_kernels
from slipcli.sacl.text import encode_texts
from slipcli.teacher.crops import CropSettings
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.model import Teacher
from slipcli.teacher.pretrained import load_clip
from slipcli.teacher.recipe import BaseClip


def untuned_clip():
    config = Teacher.read_config("runs/simd/teacher").model_copy(update={"crop": CropSettings()})
    clip = Teacher(config, load_clip(BaseClip(weights="openai"), config.crop.size))
    use_cpu_kernels(clip)
    return clip.eval()


def examples(clip, split):
    """Embeddings and true values, for each category and dimension."""
    data, found = open_data(f"runs/simd/data/{split}"), {}
    for reading in embed_objects(clip, data, range(len(data))):
        for description, embedding in zip(
            reading.objects[reading.rows].descriptions(), reading.embeddings, strict=True
        ):
            for dimension, value in description.attributes:
                found.setdefault((description.category, dimension), []).append((embedding, value))
    return {row: tuple(map(np.array, zip(*pairs, strict=True))) for row, pairs in sorted(found.items())}


@torch.no_grad()
def zero_shot(clip, category, values, embeddings):
    texts = [f"a satellite image of a {category}: {value}" for value in values]
    return values[(embeddings @ encode_texts(clip.clip.text, texts).numpy().T).argmax(axis=1)]


def linear_probe(seen, seen_truth, values, embeddings):
    rows = np.isin(seen_truth, values)
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced", max_iter=1000))
    return probe.fit(seen[rows], seen_truth[rows]).predict(embeddings)


if __name__ == "__main__":
    clip = untuned_clip()
    train, table = examples(clip, "train"), {}
    for row, (embeddings, truth) in examples(clip, "val").items():
        values = np.unique(truth)
        choices = zero_shot(clip, row[0], values, embeddings), linear_probe(*train[row], values, embeddings)
        table[" ".join(row)] = [balanced_accuracy_score(truth, chosen) for chosen in choices]
    table["mean"] = list(map(fmean, zip(*table.values(), strict=True)))
    for name, (zero, probe) in table.items():
        print(f"{name}: balanced accuracy zero-shot {zero:.3f}, linear probe {probe:.3f}")
