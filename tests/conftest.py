import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from slipcli.cli.main import main
from slipcli.vocabulary.dictionary_file import load_dictionary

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
