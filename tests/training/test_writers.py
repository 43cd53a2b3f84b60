"""Whatever happens to a run, and whoever else wants its folder, no work is lost."""

import json
import os
import shutil
import signal

import pytest

from slipcli.teacher.model import Teacher
from tests.processes import started_ranks
from tests.tiny import teacher_recipe


@pytest.fixture
def tune(tmp_path, rendered):
    recipe = teacher_recipe(tmp_path / "r.yaml", rendered / "train.json", lora=None, train_all=True)
    return "teacher", "tune", recipe, "-o", tmp_path / "run", "--set=runtime.log_every=1"


def steps_logged(run):
    return (run / "log.jsonl").read_text().count("\n") if (run / "log.jsonl").exists() else 0


@pytest.mark.parametrize("count", [1, 2])
def test_one_job_holds_a_run_until_it_is_killed(slip, tune, tmp_path, count):
    with started_ranks(tmp_path, count, *tune, "--set=schedule.steps=100000") as ranks:
        ranks[0].wait_until(lambda: steps_logged(tmp_path / "run"))
        assert "Another job is writing" in slip(*tune, "--force").error
        assert json.loads((tmp_path / "run/run.json").read_text())["plan"]["schedule"]["steps"] == 100000
    assert slip(*tune).code == 0


def test_force_keeps_a_finished_model_and_resumes_its_replacement(slip, tune, tmp_path, teacher_folder):
    run = shutil.copytree(teacher_folder, tmp_path / "run")
    (run / "log.jsonl").unlink()
    identity, replace = Teacher.load(run).identity, (*tune, "--set=schedule.steps=100000", "--force")
    with started_ranks(tmp_path, 1, *replace) as (job,):
        job.wait_until(lambda: steps_logged(run) >= 2)
        os.kill(job.process.pid, signal.SIGTERM)
        assert job.wait() == 1 and "The same command resumes" in job.output
    done = steps_logged(run)
    assert Teacher.load(run).identity == identity and slip("model", "info", run, "--json").json["finished"]
    assert "holds a finished model" in slip(*tune).error
    assert f"after step {done}." in slip(*replace, "--stop-after", done + 1).stderr
    assert Teacher.load(run).identity != identity and not slip("model", "info", run, "--json").json["finished"]
    assert "Resuming" not in slip(*tune, "--force").stderr and steps_logged(run) == 4


@pytest.mark.parametrize("name", ["weights.safetensors", "optimiser.pt"])
def test_a_damaged_checkpoint_is_noticed_and_force_starts_again(slip, tune, tmp_path, name):
    assert slip(*tune, "--stop-after=2").code == 0
    with (tmp_path / "run/checkpoints/step-000000002" / name).open("r+b") as file:
        file.seek(500_000)
        file.write(b"\x01" * 8)
    assert f"{name} does not match" in slip(*tune).error
    assert "starts again" in slip(*tune, "--force").stderr


def test_a_checkpoint_that_was_cut_short_is_passed_over(slip, tune, tmp_path):
    assert slip(*tune, "--stop-after=2").code == 0
    (tmp_path / "run/checkpoints/step-000000004").mkdir()
    (tmp_path / "run/checkpoints/step-000000004/weights.safetensors").write_bytes(b"half")
    assert "after step 2." in slip(*tune).stderr
