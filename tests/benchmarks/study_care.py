"""What CARE's guarantee costs and what weakens it: python -m tests.benchmarks.study_care [TEACHER SIMD_SHARDS]

Without arguments only the simulations run. SIMD_SHARDS holds the shard folders `calibration` and `val`.
"""

import io
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import special

from slipcli.care.calibration import calibrated, checked_settings
from slipcli.care.precision import precision_threshold
from slipcli.care.rules import candidates, coverage_threshold
from slipcli.care.tally import tally
from slipcli.care.thresholds import Threshold
from slipcli.data.opening import open_data
from slipcli.data.sample import Sample
from slipcli.data.shards.saving import save_data
from slipcli.engine.opening import running_teacher
from slipcli.labelling.observing import observe
from tests.care.worlds import draw_scenes

ALPHA, CONFIDENCE = 0.1, 0.9
SETTINGS = checked_settings("precision", ALPHA, CONFIDENCE)
WORLDS = [
    ("1", "even", 0),
    ("5", "even", 0.8),
    ("20", "even", 0.8),
    ("log-normal", "even", 0.4),
    ("log-normal", "even", 0.8),
    ("geometric", "size", 0.8),
    ("log-normal", "root of size", 0.8),
    ("log-normal", "crowded half", 0.4),
    ("log-normal", "crowded half", 0.8),
    ("2 or 40", "crowded half", 0.8),
    ("20", "even", 1),
]


def slip_rule(scores, right, scenes):
    return precision_threshold(scores, right, ALPHA, CONFIDENCE, scenes)


def by_object(scores, right, _):
    return slip_rule(scores, right, None)


def fixed_sequence(scores, right, _):
    """MAPIE's fixed sequence from the 22 highest scores downward, written out because it runs thousands of times."""
    order = np.argsort(-scores)
    passes = special.bdtr(np.cumsum(~right[order]), np.arange(1, len(order) + 1), ALPHA)[21:] <= 1 - CONFIDENCE
    run = np.cumprod(passes).sum()
    return scores[order][20 + run] if run else None


def one_a_scene(rule):
    """The way to give MAPIE independent examples. It bounds the error of a scene's label, not of a label."""

    def thinned(scores, right, scenes):
        shuffled = np.random.default_rng(len(scores)).permutation(len(scores))
        rows = shuffled[np.unique(scenes[shuffled], return_index=True)[1]]
        return rule(scores[rows], right[rows], None)

    return thinned


def mapie_default(scores, right, _, **options):
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(
        lambda x: np.column_stack([1 - x[:, 0], x[:, 0]]), "precision", 1 - ALPHA, CONFIDENCE, **options
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(scores[:, None], right.astype(int))
    return float(min(controller.valid_predict_params)) if len(controller.valid_predict_params) else None


def mapie_sequence(scores, right, _):
    grid = np.sort(scores)[::-1][21:]
    options = {"list_predict_params": grid, "fwer_method": "fixed_sequence"}
    return mapie_default(scores, right, None, **options) if len(grid) else None


RULES = {
    "slip": slip_rule,
    "slip's boundary on objects": by_object,
    "fixed sequence": fixed_sequence,
    "fixed sequence, one object a scene": one_a_scene(fixed_sequence),
}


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
            kept.append([1 - (rule(scores, right, None) or 1) for rule in (slip_rule, fixed_sequence)])
        ours, theirs = np.mean(kept, axis=0)
        print(f"{examples:>9} {ours:>7.1%} {theirs:>15.1%} {best:>8.1%}")


def clustering(counts=(25, 40, 80, 200), draws=1000):
    print(
        f"\nSynthetic: broken promises (10% allowed) in {draws} draws, with the error just over alpha at every score."
    )
    print(f"Each cell is for {counts} scenes. Columns: {'; '.join(RULES)}.")
    for world in WORLDS:
        broken = [
            np.mean([[rule(*one) is not None for rule in RULES.values()] for one in draw_scenes(*world, n, draws)], 0)
            for n in counts
        ]
        cells = (" ".join(f"{100 * share:4.1f}" for share in column) for column in np.transpose(broken))
        print(f"{world[0]:>10} {world[1]:>13} {world[2]:>4} | {' | '.join(cells)}")


def coverage(size=100, correlation=0.8, draws=2000):
    print(f"\nSynthetic: true values that the paper's rule misses (10% allowed), in scenes of {size} at {correlation}")
    random = np.random.default_rng(0)
    for scenes in (3, 10, 30):
        shared, own = random.normal(size=(draws, scenes, 1)), random.normal(size=(draws, scenes, size))
        scores = special.ndtr(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own).reshape(draws, -1)
        print(f"{scenes:>4} scenes: {np.mean([coverage_threshold(one, ALPHA) for one in scores]):.1%}")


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


def with_rule(tables, rule):
    found = {}
    for table in tables:
        tops = candidates(table.matrix, np.zeros(len(table.values)), "precision")
        for column, value in enumerate(table.values):
            rows = tops[:, column]
            examples = table.matrix[rows, column], table.truth[rows] == column, table.scenes[rows]
            entry = Threshold(threshold=rule(*examples) if rows.any() else None)
            found.setdefault(table.category, {}).setdefault(table.dimension, {})[value] = entry
    return SETTINGS.model_copy(update={"thresholds": found})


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


def one_split(seen, new):
    print("\nSIMD (Haroon, Shahzad and Fraz, 2020): calibrated on `calibration`, audited on `val`.")
    print("'Over 10%' counts the values with at least ten labels. Only the first row has a gate.")
    show("slip (target: 65% kept)", new, calibrated(SETTINGS, seen, gate=True)[0])
    rules = RULES | {
        "MAPIE's fixed sequence": mapie_sequence,
        "MAPIE's default controller": mapie_default,
        "fixed threshold 0.9": lambda *_: 0.9,
    }
    for name, rule in rules.items():
        show(name, new, with_rule(seen, rule))
    show("the paper's rule", new, calibrated(checked_settings("coverage", ALPHA, CONFIDENCE), seen, gate=False)[0])


def scene_draws(seen, new, counts=(121, 250, 500), draws=300):
    """The scenes of both parts are the whole world, so every threshold's true error is known."""
    first, total = len(seen[0].traits), len(seen[0].traits) + len(new[0].traits)
    values, pairs = [], 0
    for a, b in zip(seen, new, strict=True):
        matrix, truth = np.r_[a.matrix, b.matrix], np.r_[a.truth, b.truth]
        scenes, pairs = np.r_[a.scenes, b.scenes + first], pairs + (truth >= 0).sum()
        tops = candidates(matrix, np.zeros(len(a.values)), "precision")
        values += [(matrix[rows, n], truth[rows], n, scenes[rows]) for n, rows in enumerate(tops.T) if rows.sum() > 9]
    print(
        f"\nSIMD: {draws} draws of scenes from all {total}, with replacement and no gate. Broken: for the worst value."
    )
    for count in counts:
        random = np.random.default_rng(0)
        kept, broken = np.zeros(len(RULES)), np.zeros((len(RULES), len(values)))
        for _ in range(draws):
            drawn = random.integers(total, size=count)
            for value, (scores, truth, column, scenes) in enumerate(values):
                copies, rows = np.nonzero(drawn[:, None] == scenes)
                for number, rule in enumerate(RULES.values()):
                    threshold = rule(scores[rows], truth[rows] == column, copies) if len(rows) else None
                    written = truth[scores >= (threshold or np.inf)]
                    kept[number] += (written >= 0).sum() / pairs
                    broken[number, value] += (written != column).sum() > ALPHA * len(written)
        for name, share, worst in zip(RULES, kept / draws, broken.max(axis=1) / draws, strict=True):
            print(f"{count:>4} scenes  {name:<36} kept {share:6.1%}  broken {worst:6.1%}")


def simd(teacher, shards, scratch):
    val = open_data(shards / "val")
    seen, new = observe(teacher, open_data(shards / "calibration")), observe(teacher, val)
    one_split(seen, new)
    scene_draws(seen, new)
    print()
    gated, ungated = (calibrated(SETTINGS, seen, gate=gate)[0] for gate in (True, False))
    for name, enlarge_again in (("sides / 4", False), ("sides / 4, enlarged again", True)):
        shifted = observe(teacher, resized(val, scratch / str(enlarge_again), 4, enlarge_again=enlarge_again))
        show(name + ("" if enlarge_again else " (target: 10% wrong)"), shifted, gated)
        show(f"{name}, no gate", shifted, ungated)


if __name__ == "__main__":
    power()
    clustering()
    coverage()
    if len(sys.argv) == 3:
        with tempfile.TemporaryDirectory() as scratch, running_teacher(sys.argv[1]) as (teacher, _):
            simd(teacher, Path(sys.argv[2]), Path(scratch))
