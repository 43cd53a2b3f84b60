import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slipcli.engine import cache


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Asks for an entry, and counts how often one is written."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def write(folder):
        make.count += 1
        (folder / "graph.bin").write_bytes(b"first half, ")
        time.sleep(0.02)
        (folder / "graph.bin").write_bytes(b"first half, second half")

    def make(name):
        return cache.cached([name], write) / "graph.bin"

    make.count = 0
    return make


def test_jobs_at_once_share_one_whole_entry(make):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda name: make(name).read_bytes(), "aaaa")) == {b"first half, second half"}
    assert make.count == 1 and make("b") != make("a")


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(b"first half, \0econd half")])
def test_a_damaged_entry_is_made_again(make, damage):
    damage(make("a"))
    assert make("a").read_bytes() == b"first half, second half"


def test_a_cache_that_cannot_be_written_only_costs_time(make, tmp_path):
    (tmp_path / "slip").touch()
    assert make("unwritable").read_bytes() == b"first half, second half"


def test_the_entries_that_were_used_longest_ago_go(make, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 120)  # two of them
    paths = {name: make(name) for name in "abcad"}
    assert {name for name, path in paths.items() if path.exists()} == set("acd")
