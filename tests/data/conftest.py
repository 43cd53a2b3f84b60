import pytest


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def pack(slip, out):
    """`slip data pack ... -o out --json`."""
    return lambda *arguments: slip("data", "pack", *arguments, "-o", out, "--json")
