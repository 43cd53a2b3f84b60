import json
import shutil

import pytest

from slipcli.synthetic.scenes import write_scenes
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.labelling import label


@pytest.fixture(scope="session")
def thresholds(tmp_path_factory, rendered, teacher_folder):
    """Lenient enough for the tiny teacher to get some values certified."""
    path = tmp_path_factory.mktemp("thresholds") / "thresholds.json"
    return calibrate(path, teacher=teacher_folder, data=rendered / "calibration.json", alpha=0.7, confidence=0.6).output


@pytest.fixture(scope="session")
def annotated(tmp_path_factory):
    path = tmp_path_factory.mktemp("annotated") / "scenes.json"
    write_scenes(path, 10, seed=77, size=192)
    return path


@pytest.fixture(scope="session")
def edited(tmp_path_factory, annotated):
    """A copy of `annotated`, with its images, after a function has changed its COCO content."""

    def edit(change):
        folder = shutil.copytree(annotated.parent, tmp_path_factory.mktemp("edited") / "data")
        content = json.loads(annotated.read_text())
        change(content)
        (folder / annotated.name).write_text(json.dumps(content))
        return folder / annotated.name

    return edit


@pytest.fixture(scope="session")
def bare(edited):
    return edited(lambda content: [annotation.pop("attributes", None) for annotation in content["annotations"]])


@pytest.fixture(scope="session")
def labelled(tmp_path_factory, bare, teacher_folder, thresholds):
    return label(bare, tmp_path_factory.mktemp("labelled"), teacher=teacher_folder, thresholds=thresholds)


@pytest.fixture
def with_thresholds(tmp_path):
    """A copy of a thresholds file in which every threshold is `limit`."""

    def copy(path, limit):
        content = json.loads(path.read_text())
        for dimensions in content["thresholds"].values():
            for values in dimensions.values():
                for entry in values.values():
                    entry["threshold"] = limit
        (tmp_path / f"at-{limit}.json").write_text(json.dumps(content))
        return tmp_path / f"at-{limit}.json"

    return copy
