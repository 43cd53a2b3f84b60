"""A simulated reviewer on real imagery: python -m tests.benchmarks.study_review RUN AIRCRAFT WORK

RUN is what recipes/simd/run.sh writes, AIRCRAFT a COCO file, and WORK a folder that keeps the embeddings.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from slipcli.care.calibration import calibrated
from slipcli.care.draws import UNASKED, UNDECIDED, Pool
from slipcli.care.rules import choose
from slipcli.care.scores import HAS_NONE, Scores
from slipcli.data.opening import open_unreviewed
from slipcli.modeling.model_folder import model_identity
from slipcli.reviewing.cache import Cache
from slipcli.reviewing.catalogue import BLANK, UNKNOWN, Catalogue, Source
from slipcli.reviewing.filling import fill
from slipcli.reviewing.labels import Known
from slipcli.reviewing.seeding import seed_grid
from slipcli.reviewing.session import GRID_SIZE
from slipcli.reviewing.suggesting import Suggester
from slipcli.structures.instances import Instances
from slipcli.vocabulary.dictionary_file import load_dictionary
from tests.review.simulation import SETTINGS, broken_promises, worked_through

SEEDS = (10, 11, 12)  # the queues' settings were chosen on the same data with 0, 1 and 2
WORLDS = [
    ("1", "even", 0, 30),
    ("1", "even", 0, 600),
    ("20", "even", 0.5, 60),
    ("log-normal", "root of size", 0.8, 300),
]


def catalogue_of(path, folder, teacher=None):
    data = open_unreviewed(path)
    reader, model = ("teacher", f"{model_identity(teacher)} auto") if teacher else ("clip", "clip")
    cache = Cache(folder, data, load_dictionary().with_categories(data.categories), reader, model)
    if not cache.is_complete():
        fill(cache, teacher, "auto")
    return Catalogue(cache)


def answerable(catalogue):
    """The questions that the annotations answer. Their `given` is the reviewer's hidden truth."""
    return [question for question in catalogue.questions if (question.given != BLANK).any()]


def part(question, is_in):
    fields = ("rows", "given", "sources", "scores", "logits")
    return replace(question, **{name: getattr(question, name)[is_in[question.rows]] for name in fields})


def probe(embeddings, question, labelled):
    """A function from embeddings to each choice's chance. It is not the queue's own learner."""
    told, own = labelled[question.given[labelled] != BLANK], embeddings[question.rows]
    centre, spread = own.mean(axis=0), np.sqrt(own.var(axis=0).sum())
    model = LogisticRegression(C=30, class_weight="balanced", max_iter=200, tol=1e-3)
    model.fit((own[told] - centre) / spread, question.given[told])
    return lambda new: model.predict_proba((new - centre) / spread) @ np.eye(len(question.choices))[model.classes_]


def balanced_accuracy(chances, truth):
    return np.mean([(chances[truth == value].argmax(axis=1) == value).mean() for value in set(truth) - {BLANK}])


def seeded(embeddings, question, budget, random):
    count = len(question.rows)
    known = Known(np.full(count, BLANK), np.zeros(count, int), np.ones(count, bool))
    while (left := budget - known.by_people.sum()) > 0:
        suggester, waiting = Suggester(embeddings, question, known), np.flatnonzero(~known.by_people)
        grid = seed_grid(suggester, waiting, min(GRID_SIZE, left), random)
        known.choices[grid] = np.where(question.given[grid] == BLANK, UNKNOWN, question.given[grid])
        known.sources[grid] = Source.REVIEW
    return np.flatnonzero(known.by_people)


def seed_accuracies(catalogue, questions, objects, test_catalogue, tests, random):
    """A budget of so many objects gives each question as many answers as that many random objects would."""
    found = {}
    for way, budget in (("random", 300), ("random", 600), ("queue", 300)):
        accuracies = []
        for question, test in zip(questions, tests, strict=True):
            count = round(budget * len(question.rows) / objects)
            if way == "queue":
                labelled = seeded(catalogue.embeddings, question, count, random)
            else:
                labelled = random.permutation(len(question.rows))[:count]
            chances = probe(catalogue.embeddings, question, labelled)(test_catalogue.embeddings[test.rows])
            accuracies.append(balanced_accuracy(chances, test.given))
        found[f"{way} {budget}"] = np.mean(accuracies)
    return found


def print_means(title, runs):
    figures = {way: [run[way] for run in runs] for way in runs[0]}
    print(title, *(f"{way}: {np.mean(own):.3f} {np.round(own, 3)}" for way, own in figures.items()), sep="\n  ")


def pool_of(catalogue, question, chances, random):
    rows, units, none = question.rows, catalogue.units[question.rows], len(question.choices) - 1
    return Pool(
        question.category,
        question.dimension,
        question.choices[:-1],
        chances[:, :-1].astype(np.float64),
        np.select([question.given == BLANK, question.given == none], [UNDECIDED, HAS_NONE], question.given),
        np.ones(len(rows), bool),
        units,
        objects=Instances(catalogue.arrays["box"][rows], catalogue.arrays["score"][rows]),
        embeddings=catalogue.embeddings[rows].astype(np.float16),
        is_annotated=np.zeros(len(rows), bool),
        scene_lots=random.random(units.max() + 1)[units],
        object_lots=random.random(len(rows)),
    )


def whole_scenes(pool, is_labelled):
    rows = np.flatnonzero(is_labelled[pool.scenes] & (pool.truth != UNDECIDED))
    table = Scores(pool.category, pool.dimension, pool.values, pool.matrix[rows], pool.truth[rows], pool.admitted[rows])
    return replace(table, scenes=pool.scenes[rows], objects=pool.objects[rows], embeddings=pool.embeddings[rows])


def outcome(pools, tables):
    """The certified values, and how many labels their thresholds would write on the whole pool."""
    found, _ = calibrated(SETTINGS, tables, gate=True)
    values, written = set(), 0
    for pool in pools:
        subject = pool.category, pool.dimension
        values |= {value for value in pool.values if found.entry(*subject, value).guaranteed}
        written += (choose(pool.matrix, found.limits(*subject, pool.values), "precision") >= 0).sum()
    return values, written


def compare_calibrations(title, pools, random):
    truths = [worked_through(pool, gate=True) for pool in pools]
    asked, total = sum((truth != UNASKED).sum() for truth in truths), sum(len(pool.truth) for pool in pools)
    drawn, written = outcome(pools, [replace(pool, truth=truth) for pool, truth in zip(pools, truths, strict=True)])
    print(f"{title}\n  queue: {asked} answers certify {len(drawn)} values, which write {written} labels")
    lots = random.random(max(pool.scenes.max() for pool in pools) + 1)
    for share in sorted({1, min(2 * asked / total, 1), asked / total}):
        whole, written = outcome(pools, [whole_scenes(pool, lots < share) for pool in pools])
        cost = sum((lots < share)[pool.scenes].sum() for pool in pools)
        differences = f"only here {sorted(whole - drawn)}, only in the queue {len(drawn - whole)}"
        print(
            f"  whole scenes: {cost} answers certify {len(whole)} values, which write {written} labels; {differences}"
        )


def study_simd(run, work):
    train, val = (catalogue_of(run / "data" / name, work / f"simd-{name}") for name in ("train", "val"))
    arguments = train, answerable(train), len(train.embeddings), val, answerable(val)
    print_means("Seed, SIMD", [seed_accuracies(*arguments, np.random.default_rng(seed)) for seed in SEEDS])
    held_out = catalogue_of(run / "data/calibration", work / "simd-calibration", run / "teacher")
    for random in map(np.random.default_rng, SEEDS):
        pools = [pool_of(held_out, own, softmax(own.logits, axis=1), random) for own in answerable(held_out)]
        compare_calibrations("Calibrate, SIMD", pools, random)


def study_aircraft(path, work):
    """Its teacher is a probe on a third of the crops, and each of the other crops is a scene."""
    catalogue, runs = catalogue_of(path, work / "aircraft"), []
    for random in map(np.random.default_rng, SEEDS):
        is_third = random.random(len(catalogue.embeddings)) < 1 / 3
        third, rest = ([part(own, rows) for own in answerable(catalogue)] for rows in (is_third, ~is_third))
        runs.append(seed_accuracies(catalogue, rest, (~is_third).sum(), catalogue, third, random))
        pools = []
        for taught, asked in zip(third, rest, strict=True):
            teacher = probe(catalogue.embeddings, taught, np.arange(len(taught.rows)))
            pools.append(pool_of(catalogue, asked, teacher(catalogue.embeddings[asked.rows]), random))
        compare_calibrations("Calibrate, aircraft", pools, random)
    print_means("Seed, aircraft", runs)


def study_worlds(draws=400):
    for world in WORLDS:
        print(f"Broken promises, {world}: {broken_promises(*world, draws) / draws:.1%}")
    print(f"  stopping at the first certificate: {broken_promises(*WORLDS[1], 100, is_peeking=True) / 100:.1%}")


if __name__ == "__main__":
    run, aircraft, work = map(Path, sys.argv[1:])
    study_simd(run, work)
    study_aircraft(aircraft, work)
    study_worlds()
