"""What CARE's guarantee costs and what weakens it: python -m tests.benchmarks.study_care [TEACHER SIMD_SHARDS]

Without arguments only the simulations run. SIMD_SHARDS holds the shard folders `calibration` and `val`.
"""

import io
import sys
import tempfile
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import special, stats

from slipcli.care.calibration import calibrated
from slipcli.care.precision import precision_threshold
from slipcli.care.rules import candidates
from slipcli.care.scores import Scores
from slipcli.care.tally import tally
from slipcli.care.thresholds import Threshold, Thresholds
from slipcli.data.opening import open_data
from slipcli.data.sample import Sample
from slipcli.data.shards.saving import save_data

ALPHA, CONFIDENCE = 0.1, 0.9


def slip_rule(scores, right):
    return precision_threshold(scores, right, ALPHA, CONFIDENCE)


def fixed_sequence(scores, right):
    """From the 22 highest scores downward, until a binomial test fails."""
    order = np.argsort(-scores)
    passes = special.bdtr(np.cumsum(~right[order]), np.arange(1, len(order) + 1), ALPHA)[21:] <= 1 - CONFIDENCE
    run = np.cumprod(passes).sum()
    return scores[order][20 + run] if run else None


def mapie_rule(scores, right):
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(
        lambda x: np.column_stack([1 - x[:, 0], x[:, 0]]), "precision", 1 - ALPHA, CONFIDENCE
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(scores[:, None], right.astype(int))
    return float(min(controller.valid_predict_params)) if len(controller.valid_predict_params) else None


def power():
    print("Synthetic: share kept, over 15 error curves x 40 draws (at best: with the curve known)")
    print(f"{'examples':>9} {'slip':>7} {'fixed sequence':>15} {'at best':>8}")
    grid, random = np.linspace(1, 0, 1000), np.random.default_rng(0)
    curves = [
        floor + 0.6 * special.expit((edge - grid) / 0.12) for floor in (0, 0.02, 0.05) for edge in np.r_[-3:6:2] / 10
    ]
    best = np.mean([np.cumsum(curve) <= ALPHA * np.arange(1, 1001) for curve in curves])
    for examples in (30, 60, 100, 400, 2000):
        kept = []
        for curve in curves * 40:
            scores = random.random(examples)
            right = random.random(examples) >= np.interp(-scores, -grid, curve)
            kept.append([1 - (rule(scores, right) or 1) for rule in (slip_rule, fixed_sequence)])
        ours, theirs = np.mean(kept, axis=0)
        print(f"{examples:>9} {ours:>7.1%} {theirs:>15.1%} {best:>8.1%}")


def clustering(examples=400, draws=1500):
    print(f"\nSynthetic: broken promises (10% allowed) with {examples} examples whose errors cluster by scene.")
    print("Worst case: the error is just over alpha at every score. Usual: it rises from 0 to 40% as the score falls.")
    print(f"{'per scene':>10} {'correlation':>12} {'worst case':>11} {'usual':>7} {'usual, over 15% wrong':>22}")
    random = np.random.default_rng(0)
    for size, shared in ((1, 0), (5, 0.2), (5, 0.5), (20, 0.2), (20, 0.5), (100, 0.5)):
        worst, errors = [], []
        for _ in range(draws):
            # A Gaussian copula: each object's chance of an error stays the same, whatever the correlation.
            scene = np.repeat(random.normal(size=examples // size), size)
            luck = stats.norm.cdf(shared**0.5 * scene + (1 - shared) ** 0.5 * random.normal(size=examples))
            scores = random.random(examples)
            worst.append(slip_rule(scores, luck > 0.1001) is not None)
            errors.append(0.2 * (1 - (slip_rule(scores, luck > 0.4 * (1 - scores)) or 1)))
        broken, badly = (np.mean(np.array(errors) > level) for level in (ALPHA, 0.15))
        print(f"{size:>10} {shared:>12} {np.mean(worst):>11.1%} {broken:>7.1%} {badly:>22.1%}")


def resized(data, folder, factor, *, enlarge_again=False):
    def change(sample):
        scene, file = sample.scene, io.BytesIO()
        image = sample.image().resize((scene.width // factor, scene.height // factor), Image.Resampling.BICUBIC)
        image = image.resize((scene.width, scene.height), Image.Resampling.BICUBIC) if enlarge_again else image
        image.save(file, "JPEG", quality=95)
        objects = scene.objects.scaled(image.width / scene.width, image.height / scene.height)
        return Sample(replace(scene, width=image.width, height=image.height, objects=objects), file.getvalue(), "jpg")

    save_data(folder, map(change, data), data.categories, [])
    return open_data(folder)


def with_rule(settings, tables, rule):
    found = {}
    for table in tables:
        tops = candidates(table.matrix, np.zeros(len(table.values)), "precision")
        for column, value in enumerate(table.values):
            rows = tops[:, column]
            threshold = rule(table.matrix[rows, column], table.truth[rows] == column) if rows.any() else None
            found.setdefault(table.category, {}).setdefault(table.dimension, {})[value] = Threshold(threshold=threshold)
    return settings.model_copy(update={"thresholds": found})


def show(name, tables, thresholds):
    counts = tally([thresholds.gated(table) for table in tables], thresholds)
    rows = [row for row in counts.rows if row.kept >= 10]
    worst = max(rows, key=lambda row: row.error, default=None)
    print(
        f"{name:<38} kept {counts.kept:6.1%}  wrong {counts.error or 0:6.1%} ({counts.wrong}/{counts.written})"
        f"  gated {counts.gated / counts.pairs:6.1%}"
        + (
            f"  over 10%: {sum(row.error > ALPHA for row in rows)}, worst {worst.value} {worst.error:.0%}"
            if worst
            else ""
        )
    )
    return counts.kept


def resplit(settings, seen, new, draws=100):
    """One split is noisy, so pool the scenes and draw again. Frames that overlap may now fall on both sides."""
    random, outcomes = np.random.default_rng(0), []
    pairs = [(a, b) for a, b in zip(seen, new, strict=True) if len(a.truth)]
    first, total = len(seen[0].traits), len(seen[0].traits) + len(new[0].traits)

    def part(a, b, is_chosen):
        rows = is_chosen[np.r_[a.images, b.images + first]]
        matrix, truth = np.r_[a.matrix, b.matrix][rows], np.r_[a.truth, b.truth][rows]
        return Scores(a.category, a.dimension, a.values, matrix, truth, rows[rows])

    for _ in range(draws):
        is_seen = random.permutation(total) < first
        fit, test = ([part(a, b, side) for a, b in pairs] for side in (is_seen, ~is_seen))
        counts = [tally(test, with_rule(settings, fit, rule)) for rule in (slip_rule, fixed_sequence)]
        outcomes.append([(count.kept, count.error) for count in counts])
    for name, (kept, error) in zip(("slip", "fixed sequence"), np.mean(outcomes, axis=0), strict=True):
        print(f"{name}, no gate, mean of {draws} other splits by image: kept {kept:.1%}, wrong {error:.1%}")


def simd(teacher_folder, shards, scratch):
    from slipcli.labelling.observing import observe
    from slipcli.teacher.model import Teacher
    from slipcli.workflows.labelling import label

    teacher, val = Teacher.load(teacher_folder), open_data(shards / "val")
    seen, new = observe(teacher, open_data(shards / "calibration")), observe(teacher, val)
    bound = {"made_for": "teacher", "identity": teacher.identity, "dictionary": teacher.dictionary}
    settings = Thresholds(guarantee="precision", alpha=ALPHA, confidence=CONFIDENCE, **bound)
    gated, ungated = (calibrated(settings, seen, gate=gate)[0] for gate in (True, False))
    print("\nSIMD (Haroon, Shahzad and Fraz, 2020): calibrated on `calibration`, audited on `val`.")
    print("'Over 10%' counts the values with at least ten labels. Other procedures have no gate.")
    ours = show("slip (target: 55% kept, 10% wrong)", new, gated)
    show("slip, no gate", new, ungated)
    show("fixed sequence from 22", new, with_rule(settings, seen, fixed_sequence))
    theirs = show("MAPIE's default controller", new, with_rule(settings, seen, mapie_rule))
    show(
        "the paper's rule", new, calibrated(settings.model_copy(update={"guarantee": "coverage"}), seen, gate=False)[0]
    )
    show("fixed threshold 0.9", new, with_rule(settings, seen, lambda *_: 0.9))
    print(f"slip keeps {ours:.1%}; the aim from MAPIE's share is {min(2 * theirs, (1 + theirs) / 2):.1%}\n")
    resplit(settings, seen, new)
    for name, enlarge_again in (("sides / 4", False), ("sides / 4, enlarged again", True)):
        shifted = observe(teacher, resized(val, scratch / str(enlarge_again), 4, enlarge_again=enlarge_again))
        show(name + ("" if enlarge_again else " (target: 10% wrong)"), shifted, gated)
        show(f"{name}, no gate", shifted, ungated)
    gated.write(scratch / "thresholds.json")
    label(val.path, scratch / "labelled", teacher=teacher_folder, thresholds=scratch / "thresholds.json")
    purposes = Counter(
        labels.get("Purpose")
        for scene in open_data(scratch / "labelled").scenes()
        for labels, origins in zip(scene.objects.attributes, scene.objects.origins, strict=True)
        if labels.get("Usage") == "Engineering Vehicle" and origins["Usage"] != "teacher"
    )
    print(f"\nStair and pushback trucks have no Purpose in the dictionary. They were given: {dict(purposes)}")


if __name__ == "__main__":
    power()
    clustering()
    if len(sys.argv) == 3:
        with tempfile.TemporaryDirectory() as scratch:
            simd(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
