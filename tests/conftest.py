import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from slipcli.cli.main import main
from slipcli.synthetic.scenes import write_scenes
from slipcli.vocabulary.dictionary_file import load_dictionary
from tests.tiny import detector_recipe, teacher_recipe

# Compiling a model takes longer than any test's job. tests/engine asks for it by itself.
os.environ["SLIP_ENGINE"] = "pytorch"

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)

    @property
    def error(self):
        assert self.code != 0, self.stdout
        return self.stderr


@pytest.fixture
def slip(capsys):
    """Runs the command line in this process. An exception that is not a user error fails the test."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def dictionary():
    return load_dictionary()


@pytest.fixture(scope="session")
def real_data():
    if "SLIP_TEST_DATA" not in os.environ:
        pytest.skip("SLIP_TEST_DATA is not set")
    return Path(os.environ["SLIP_TEST_DATA"])


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    for seed, (split, count) in enumerate({"train": 12, "calibration": 12, "val": 6}.items()):
        write_scenes(folder / f"{split}.json", count, seed=seed, size=192)
    return folder


@pytest.fixture(scope="session")
def teacher_folder(tmp_path_factory, rendered):
    from slipcli.workflows.tuning import tune_teacher

    folder = tmp_path_factory.mktemp("teacher")
    recipe = teacher_recipe(folder / "recipe.yaml", rendered / "train.json", lora=None, train_all=True)
    return tune_teacher(recipe, folder / "model", overrides=["schedule.steps=30"]).folder


@pytest.fixture(scope="session")
def detector_folder(tmp_path_factory, rendered, teacher_folder):
    from slipcli.workflows.training import train_detector

    folder = tmp_path_factory.mktemp("detector")
    recipe = detector_recipe(folder / "recipe.yaml", rendered / "train.json", teacher_folder)
    return train_detector(recipe, folder / "model").folder
