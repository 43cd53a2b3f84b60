import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import torch
from safetensors.torch import load_file

from slipcli.data.opening import open_data
from slipcli.data.shards.manifest import Manifest
from slipcli.data.shards.writing import write_shards
from slipcli.workflows.packing import pack
from tests.tiny import detector_recipe, teacher_recipe

TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
TIMEOUT = 180


@contextmanager
def started(*command):
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())},
    )
    try:
        yield process
    finally:
        process.terminate()
        process.communicate(timeout=TIMEOUT)


def output_of(process):
    stdout, stderr = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0, stderr
    assert "Warning" not in stderr
    return stdout


def wait_for(condition, process):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_two_ranks_on_one_shard_equal_one_rank_that_accumulates(slip, tmp_path, rendered):
    pack(rendered / "train.json", tmp_path / "data")
    tune = ("teacher", "tune", teacher_recipe(tmp_path / "recipe.yaml", tmp_path / "data"), "-o")
    with started(*TORCHRUN, "--standalone", "--nproc-per-node", 2, "-m", "slipcli", *tune, tmp_path / "two") as run:
        assert slip(*tune, tmp_path / "one", "--set", "runtime.accumulate=2").code == 0
        assert output_of(run).count("Finished after step 4") == 1
    one, two = (load_file(tmp_path / name / "weights.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(one, two, atol=1e-5, rtol=1e-5)


def test_two_nodes_on_uneven_shards(tmp_path, rendered, teacher_folder):
    data, folder = open_data(rendered / "train.json"), tmp_path / "data"
    Manifest(data.categories, write_shards(folder, data, max_samples=5), []).write(folder)
    recipe = detector_recipe(tmp_path / "recipe.yaml", folder, teacher_folder, schedule={"epochs": 1, "batch_size": 5})
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        meeting = ("--nnodes", 2, "--master-addr", "127.0.0.1", "--master-port", probe.getsockname()[1])
    train = ("-m", "slipcli", "train", recipe, "-o", tmp_path / "run", f"--set=validation.data={rendered / 'val.json'}")
    with (
        started(*TORCHRUN, *meeting, "--node-rank", 0, *train) as first,
        started(*TORCHRUN, *meeting, "--node-rank", 1, *train) as second,
    ):
        assert "Finished after step 2 of 2" in output_of(first)
        assert output_of(second) == ""


def test_a_terminated_and_a_killed_run_resume_bit_for_bit(slip, tmp_path, rendered, teacher_folder):
    recipe = detector_recipe(tmp_path / "recipe.yaml", rendered / "train.json", teacher_folder)
    train, run = ("train", recipe, "--set", "schedule.steps=40", "--set", "runtime.log_every=1", "-o"), tmp_path / "run"

    def steps_logged():
        return (run / "log.jsonl").read_text().count("\n") if (run / "log.jsonl").exists() else 0

    with started(sys.executable, "-m", "slipcli", *train, run, "--set", "runtime.workers=1") as process:
        wait_for(lambda: steps_logged() >= 2, process)
        os.killpg(process.pid, signal.SIGTERM)  # as schedulers do: the loader worker gets it too
        assert "resumes after step" in process.communicate(timeout=TIMEOUT)[1]
    done = steps_logged()
    assert [path.name for path in (run / "checkpoints").iterdir()] == [f"step-{done:09d}"]
    with started(sys.executable, "-m", "slipcli", *train, run, "--set", "runtime.checkpoint_minutes=0") as process:
        wait_for(lambda: steps_logged() >= done + 3, process)
        process.kill()
    assert "Resuming" in slip(*train, run).stderr
    assert slip(*train, tmp_path / "unbroken").code == 0
    assert (run / "weights.safetensors").read_bytes() == (tmp_path / "unbroken/weights.safetensors").read_bytes()
    assert steps_logged() == 40
