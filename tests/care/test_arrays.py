import subprocess
import sys

import numpy as np
import pytest

from slipcli.care.arrays import calibrate_scores
from slipcli.care.thresholds import Thresholds
from slipcli.errors import SlipError
from slipcli.workflows.calibrating import calibrate

VALUES = ["Jet", "Propeller", "Rotor"]


def classified(count, seed):
    """One object in ten has none of the values."""
    random = np.random.default_rng(seed)
    truth = random.choice([0, 1, 2, -1], count, p=[0.5, 0.39, 0.01, 0.1])
    logits = 3 * np.eye(4)[truth, :3] + random.normal(size=(count, 3))
    return logits, truth, random.integers(count // 3, size=count)


@pytest.mark.parametrize("guarantee", ["precision", "coverage"])
def test_arrays_give_the_thresholds_of_the_same_scores_in_a_csv(tmp_path, guarantee):
    scores, truth, scenes = classified(600, 0)
    names = np.array([*VALUES, "none of these"])[truth]
    rows = [f"{n},Plane,Drive,{VALUES[v]},{score},{names[n]},{scenes[n]}" for (n, v), score in np.ndenumerate(scores)]
    (tmp_path / "s.csv").write_text("\n".join(["object,category,dimension,value,score,truth,scene", *rows]))
    from_file = calibrate(tmp_path / "t.json", scores=tmp_path / "s.csv", guarantee=guarantee)
    for given in (truth, truth.astype(float), names.tolist()):
        found = calibrate_scores(scores, given, [f"site {n}" for n in scenes], values=VALUES, guarantee=guarantee)
        assert found.entries == Thresholds.read(from_file.output).thresholds["Plane"]["Drive"]
        assert found.promise == from_file.promise


def test_new_scores_get_labels_that_keep_the_promise():
    found, (scores, truth, _) = calibrate_scores(*classified(900, 0)), classified(20_000, 1)
    labels = found.predict(scores)
    assert set(labels) == {-1, 0, 1} and found.thresholds[2] == np.inf and (labels >= 0).mean() > 0.6
    assert all((truth[labels == value] != value).mean() < 0.1 for value in (0, 1))
    with pytest.raises(SlipError, match="2 columns"):
        found.predict(scores[:, :2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [0.1, 0.9]}, "shape"),
        ({"scores": [[0.1, 0.9], [np.nan, 1]]}, "Row 1 of `scores`"),
        ({"scores": [[0.1, 0.9], [1]]}, "not an array"),
        ({"truth": [0]}, "each of the 2 objects"),
        ({"truth": [0, 2]}, "Row 1 of `truth` is 2"),
        ({"truth": ["Jet", "Rottor"], "values": ["Jet", "Rotor"]}, "Did you mean 'Rotor'"),
        ({"truth": [1, 1], "values": [1, 2]}, "both a column and the name"),
        ({"values": ["Jet", "Jet"]}, "a different name"),
        ({"scenes": [1, np.nan]}, "Row 1 of `scenes`"),
        ({"alpha": 10}, "`alpha` is 10"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(SlipError, match=message):
        calibrate_scores(**{"scores": np.eye(2), "truth": [0, 1]} | change)


def test_neither_arrays_nor_a_csv_need_torch():
    code = "import sys, slipcli.care.arrays, slipcli.workflows.calibrating; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
