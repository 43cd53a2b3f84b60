"""Whether heat maps point at the right parts of the demo's synthetic planes. After `slip demo`:

python -m tests.benchmarks.study_explain runs/demo/detector runs/demo/teacher [--planes 100]

Each plane is explained at its true box, for its true values. Chance is the part's share of the plane's upright box, and
of the plane itself. Hiding paints cells in the ground's colour: the hottest tenth of those on the plane, or as many of
them at random. It reports the fall in the value's score.
"""

import argparse
from collections import defaultdict
from itertools import count, islice

import numpy as np
from PIL import Image

from slipcli.explaining.attribution import bare_ground, embedding_of
from slipcli.explaining.evidence import contests, weigh_evidence
from slipcli.explaining.readers import reader_of
from slipcli.raster.memory import as_raster
from slipcli.synthetic.scenes import sketch_scene
from slipcli.vocabulary.prompts import Prompt
from slipcli.workflows.explaining import load_either

PARTS = {
    "Number of engines": "engines",
    "Propulsion type": "engines",
    "Engine position": "engines",
    "Wing configuration": "wings",
}
SEED = 2027  # not the demo's
CELLS, HIDDEN = 12, 0.1  # along the plane; the share of those on it


def planes(seed):
    for number in count():
        image, objects, sketches = sketch_scene(np.random.default_rng([seed, number]), with_corners=True)
        for row in np.flatnonzero(objects.categories == "Plane"):
            yield image, objects[[row]], sketches[row].masks(*image.size)


def view_of(reader, image, plane):
    with as_raster(image) as raster:
        return reader.view(raster, plane)


def falls(reader, view, dimension, values, evidence, on_plane, random):
    """Of the score, with the hottest cells hidden and with random ones."""
    rows, columns = (np.indices(on_plane.shape) * CELLS / view.length).astype(int)
    cells = rows * on_plane.shape[1] + columns
    candidates = np.unique(cells[on_plane])
    heat = np.bincount(cells.ravel(), evidence.heat.ravel())[candidates] / np.bincount(cells.ravel())[candidates]
    for order in np.argsort(-heat), random.permutation(len(candidates)):
        hidden = np.isin(cells, candidates[order[: round(HIDDEN * len(candidates))]])
        pixels = np.where(hidden[..., None], bare_ground(view.pixels), view.pixels)
        embedding = embedding_of(reader, view._replace(pixels=pixels))
        scores = reader.scores(reader.logits(embedding[None], "Plane", dimension, values)[0])
        yield evidence.score - scores[values.index(evidence.value)]


def study(model, how_many, seed=SEED):
    """For each part, a row for each prompt: is the peak on it, two chances of that, and the two falls."""
    reader, random, results = (
        reader_of(model, scale=getattr(model, "scale", None)),
        np.random.default_rng(0),
        defaultdict(list),
    )
    for image, plane, masks in islice(planes(seed), how_many):
        prompt = Prompt("Plane", tuple((dimension, plane.attributes[0][dimension]) for dimension in PARTS))
        view, dimensions = view_of(reader, image, plane), contests(prompt, model.config)
        seen = {name: view_of(reader, Image.fromarray(own).convert("RGB"), plane) for name, own in masks.items()}
        seen = {name: own.pixels[..., 0] >= 128 for name, own in seen.items()}
        on_plane = np.any(list(seen.values()), axis=0)
        for dimension, evidence in weigh_evidence(reader, view, prompt, dimensions).items():
            part = PARTS[dimension]
            chances = masks[part].sum() / plane.sizes.prod(), seen[part].sum() / on_plane.sum()
            hot, other = falls(reader, view, dimension, dimensions[dimension], evidence, on_plane, random)
            results[part].append((seen[part].flat[evidence.heat.argmax()], *chances, hot, other))
    return {part: np.array(rows) for part, rows in results.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("models", nargs="+")
    parser.add_argument("--planes", type=int, default=100)
    arguments = parser.parse_args()
    for folder in arguments.models:
        for part, rows in study(load_either(folder), arguments.planes).items():
            peak, in_box, on_plane, hot, other = rows.mean(axis=0)
            print(
                f"{folder}, {len(rows)} prompts on {part}: the peak is on them in {peak:.0%} "
                f"(chance: {in_box:.0%} in the box, {on_plane:.0%} on the plane). "
                f"Hiding the hottest cells lowers the score by {hot:.2f}, and random ones by {other:.2f}."
            )
