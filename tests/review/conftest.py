import shutil
from dataclasses import replace

import pytest

from slipcli.care.calibration import checked_settings
from slipcli.data.opening import open_data, open_unreviewed
from slipcli.data.shards.saving import save_data
from slipcli.modeling.model_folder import model_identity
from slipcli.structures.objects import column
from slipcli.synthetic.scenes import write_scenes
from slipcli.workflows.reviewing import open_session, review
from tests.review.reviewer import Reviewer, labels_of


def without_labels(sample):
    nothing = column([{} for _ in range(len(sample.scene.objects))])
    return sample.with_scene(objects=replace(sample.scene.objects, attributes=nothing, origins=nothing))


@pytest.fixture(scope="session")
def hidden(tmp_path_factory):
    """The annotations that the reviewer answers from."""
    path = tmp_path_factory.mktemp("hidden") / "scenes.json"
    write_scenes(path, 30, seed=41, size=192)
    return path


@pytest.fixture(scope="session")
def truth(hidden):
    return labels_of(hidden)


@pytest.fixture(scope="session")
def embedded(tmp_path_factory, hidden, teacher_folder):
    folder, source = tmp_path_factory.mktemp("embedded") / "bare", open_data(hidden)
    save_data(folder, map(without_labels, source), source.categories, [])
    review(folder, teacher=teacher_folder).close()
    return folder


@pytest.fixture
def boxes(embedded, tmp_path):
    """Shards with bare boxes, which the tiny teacher has embedded already."""
    return shutil.copytree(embedded, tmp_path / "boxes")


@pytest.fixture(scope="session")
def lenient(tmp_path_factory, teacher_folder):
    """An aim that the tiny teacher reaches for some values."""
    path, settings = tmp_path_factory.mktemp("lenient") / "aim.json", checked_settings("precision", 0.7, 0.8)
    bound = {"made_for": "teacher", "identity": model_identity(teacher_folder), "gates": {}}
    settings.model_copy(update=bound).write(path)
    return path


@pytest.fixture
def reviewer(boxes, teacher_folder, lenient, truth):
    return Reviewer(open_session(open_unreviewed(boxes), teacher_folder, lenient), truth)


@pytest.fixture
def machine_made(tmp_path, hidden):
    """A detector's boxes and a teacher's Usage, which is wrong for the ships whose score is under 0.7."""
    source = open_data(hidden)

    def labelled(sample):
        records = []
        for record in sample.scene.objects.records():
            score = 0.6 + (sum(record["box"]) % 40) / 100
            usage = record["attributes"]["Usage"]
            if record["category"] == "Ship" and score < 0.7:
                usage = "Engineering Ship"
            labels = {"attributes": {"Usage": usage}, "origins": {"Usage": "teacher"}}
            records.append(record | labels | {"score": score, "evidence": {"scores": {"Usage": {usage: score}}}})
        return sample.with_scene(objects=type(sample.scene.objects).from_records(records))

    save_data(tmp_path / "machine", map(labelled, source), source.categories, [{"job": "label", "detector": "x"}])
    return tmp_path / "machine"
