import json
import multiprocessing
import os
import signal
import subprocess
import sys
from itertools import count
from random import Random

import pytest
import torch

from slipcli.data.opening import open_data
from slipcli.workflows.labelling import label

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
forks = pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="needs a safe fork")


def files(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def run_until(bare, teacher_folder, thresholds, labelled):
    """Labels in a child process, which dies just before its n-th operation on the output folder."""

    def child(folder, dies_at):
        operations = count()

        def watch(event, arguments):
            is_operation = event in ("open", "os.rename", "os.mkdir", "os.remove", "os.rmdir")
            # shutil.rmtree removes by bare names
            is_in_folder = is_operation and (str(folder) in str(arguments[0]) or event == "os.remove")
            if is_in_folder and next(operations) == dies_at:
                os.kill(os.getpid(), signal.SIGKILL)

        torch.set_num_threads(1)
        sys.addaudithook(watch)
        label(bare, folder, teacher=teacher_folder, thresholds=thresholds)

    def run(folder, dies_at=None):
        process = multiprocessing.get_context("fork").Process(target=child, args=(folder, dies_at))
        process.start()
        process.join()
        return process.exitcode

    return run


@forks
def test_a_job_killed_at_random_gives_the_same_bytes(run_until, tmp_path):
    assert run_until(tmp_path / "unbroken") == 0
    random, kills = Random(0), 0
    for attempt in range(6):
        folder = tmp_path / str(attempt)
        while code := run_until(folder, random.randrange(55)):
            assert code == -signal.SIGKILL
            kills += 1
        assert files(folder) == files(tmp_path / "unbroken")
    assert kills >= 5


@forks
def test_finished_shards_are_kept_but_only_for_the_same_job(
    slip, run_until, bare, labelled, teacher_folder, thresholds, with_thresholds, tmp_path
):
    folder = tmp_path / "out"
    run_until(folder, 28)
    first = (folder / "shard-000000.tar").stat().st_mtime_ns
    command = "care", "label", bare, "--teacher", teacher_folder, "-o", folder, "--thresholds"
    assert "unfinished job with other" in slip(*command, with_thresholds(thresholds, 0.0)).error
    assert slip(*command, thresholds, "--json").json["written"] == labelled.written
    assert (folder / "shard-000000.tar").stat().st_mtime_ns == first
    assert "--force" in slip(*command, thresholds).error
    assert slip(*command, with_thresholds(thresholds, None), "--force", "--json").json["written"] == 0


def test_force_spares_the_input_and_other_peoples_folders(slip, labelled, thresholds, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    command = "care", "label", labelled.output, "--thresholds", thresholds, "--force", "-o"
    assert "input" in slip(*command, labelled.output).error
    assert "leaves it alone" in slip(*command, tmp_path).error
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_two_ranks_write_the_labels_of_one(bare, labelled, teacher_folder, thresholds, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2", "-m", "slipcli"]
    command = ["care", "label", bare, "--teacher", teacher_folder, "--thresholds", thresholds, "-o", tmp_path, "--json"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*torchrun, *command], capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["written"] == labelled.written

    def labels(folder):
        return [(scene.name, list(scene.objects.attributes)) for scene in open_data(folder).scenes()]

    assert labels(tmp_path) == labels(labelled.output)
