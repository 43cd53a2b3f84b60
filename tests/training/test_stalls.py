import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import torch

from slipcli.detector.train.batches import SceneBatches
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.errors import SlipError
from slipcli.modeling.ranks import Ranks, join_ranks
from slipcli.progress import track
from slipcli.training.feed import Feed
from slipcli.training.job import Batches
from slipcli.training.order import Order
from slipcli.training.sources import open_sources
from slipcli.training.watchdog import Report, blame, ending_stalls
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.workflows.packing import pack
from tests.processes import in_own_process, started_ranks
from tests.storage.servers import free_ports
from tests.tiny import detector_recipe, teacher_recipe


@pytest.mark.parametrize("how", ["frozen", "stuck on a read"])
def test_a_stalled_rank_ends_the_job_and_is_named(tmp_path, rendered, how):
    for rank in (0, 1):  # each node has its own copy of the data
        pack(rendered / "train.json", tmp_path / f"node-{rank}/data")
    recipe, log = teacher_recipe(tmp_path / "r.yaml", "data"), tmp_path / "node-0/run/log.jsonl"
    limits = "--set=schedule.steps=100000", "--set=runtime.stall_minutes=0.2"
    with started_ranks(tmp_path, 2, "teacher", "tune", recipe, "-o", "run", *limits) as (first, second):
        first.wait_until(lambda: log.exists() and log.read_text())
        if how == "frozen":
            os.kill(second.process.pid, signal.SIGSTOP)
        else:
            os.mkfifo(tmp_path / "never")
            (tmp_path / "never").replace(tmp_path / "node-1/data/shard-000000.tar")
        stalled_at = time.monotonic()
        assert first.wait() == 1 and time.monotonic() - stalled_at > 10
        assert how == "frozen" or second.wait() == 1
        assert "No progress for 0.2 minutes: rank 1 on " in first.output + second.output


def _wait_for_a_busy_first_rank(rank, port):
    def work():
        return sum(time.sleep(0.1) or 1 for _ in track(range(60), "Validating", 60))

    os.environ.update(RANK=str(rank), WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    with join_ranks("cpu") as ranks, ending_stalls(minutes=0.04):
        return ranks.on_first(work)


def test_ranks_may_wait_past_the_limit_for_one_that_makes_progress():
    wait = partial(in_own_process, _wait_for_a_busy_first_rank)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(wait, (0, 1), free_ports(1) * 2)) == [60, 60]


def test_no_rank_is_blamed_without_evidence():
    earlier, now = (
        [Report("a", 1, 5, True), Report("b", 1, 5, True)],
        [Report("a", 9, 5, True), Report("b", 9, 5, True)],
    )
    assert "the network or a GPU" in blame(earlier, now, 0)
    assert "coordinates the job" in blame(earlier, earlier, 1)


class Stuck(Batches):
    order = Order([np.arange(4)], [4], 0)

    def make(self, items, random):
        time.sleep(600)


def test_a_loader_worker_has_a_time_limit():
    feed = Feed(Stuck(), Ranks(0, 1, torch.device("cpu")), 1, 1, 0)
    with closing(feed.load(range(2), workers=1, patience=0.2)) as loader:
        (error,) = loader
    assert isinstance(error, SlipError) and "Rank 0" in str(error) and "timed out" in str(error)


def test_with_several_ranks_workers_are_not_forked(tmp_path, rendered, teacher_folder, monkeypatch):
    pack(rendered / "train.json", tmp_path / "data")
    recipe = DetectorRecipe.from_recipe(detector_recipe(tmp_path / "r.yaml", tmp_path / "data", teacher_folder))
    batches = SceneBatches(recipe, open_sources(recipe.sources), load_dictionary())
    feed = Feed(batches, Ranks(1, 2, torch.device("cpu"), group=threading.Lock()), 1, 2, 0)  # as unpicklable
    wanted = [feed[step][0].images for step in (3, 4)]
    monkeypatch.setattr(SceneBatches, "make", None)  # which a fork would inherit
    torch.testing.assert_close([batch.images for (batch,) in feed.load(range(3, 5), workers=1)], wanted)
