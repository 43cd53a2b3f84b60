"""Training on ranks that have nothing in common but the store."""

import json

from slipcli.detector.model import Detector
from slipcli.files import location
from slipcli.teacher.model import Teacher
from slipcli.workflows.splitting import merge
from tests.processes import started_ranks
from tests.storage.servers import SECRET
from tests.tiny import detector_recipe, teacher_recipe

STEPS = 16


def test_ranks_give_the_local_weights_though_a_rank_and_the_server_die(s3, s3_server, slip, tmp_path, rendered):
    def tune(data, output):
        schedule = {"steps": STEPS, "batch_size": 4, "learning_rate": 3e-3}
        recipe = teacher_recipe(tmp_path / "r.yaml", data, schedule=schedule)
        often = "--set=runtime.log_every=1", f"--set=runtime.checkpoint_minutes={0 if data == stored else 5}"
        return started_ranks(tmp_path, 2, "teacher", "tune", recipe, "-o", output, *often)

    def saved_step():
        descriptions = (own / "checkpoint.json" for own in (run / "checkpoints").glob("step-*"))
        return max((int(own.parent.name[5:]) for own in descriptions if own.exists()), default=0)

    stored, run = f"{s3}/data", location(s3) / "run"
    for data in (tmp_path / "data", stored):
        merge([rendered / "train.json"], data)
    with tune(tmp_path / "data", tmp_path / "local") as ranks:
        assert [rank.wait() for rank in ranks] == [0, 0]

    with tune(stored, run) as (first, second):
        first.wait_until(lambda: saved_step() >= 2)
        second.kill()
        assert first.wait() == 1 and "lost another rank" in first.output and "Traceback" not in first.output
    for victim in ("the first rank", "the server"):
        done = saved_step()
        with tune(stored, run) as (first, second):
            first.wait_until(lambda done=done: saved_step() > done)
            assert f"after step {done}." in first.output
            if victim == "the first rank":
                first.kill()
                continue
            s3_server.kill()
            s3_server.start()
            is_finished = [first.wait(), second.wait()] == [0, 0]  # unless the library gave up too soon
    if not is_finished:
        with tune(stored, run) as ranks:
            assert [rank.wait() for rank in ranks] == [0, 0]

    objects = s3_server.objects(run)
    assert objects["weights.safetensors"] == (tmp_path / "local/weights.safetensors").read_bytes()
    assert [json.loads(line)["step"] for line in objects["log.jsonl"].splitlines()] == list(range(1, STEPS + 1))
    assert {name.partition("/")[0] for name in objects} == {own.name for own in (tmp_path / "local").iterdir()}
    assert not any(SECRET.encode() in content for content in objects.values())
    assert Teacher.load(run).identity == slip("model", "info", run, "--json").json["identity"]
    assert slip("teacher", "eval", "--teacher", run, "--data", stored).code == 0


def test_a_detector_trains_from_a_store_and_replaces_a_model_there(s3, slip, tmp_path, rendered, teacher_folder):
    Teacher.load(teacher_folder).save(f"{s3}/teacher")
    for data in (tmp_path / "data", f"{s3}/data"):
        merge([rendered / "train.json"], data)
    local = detector_recipe(tmp_path / "local.yaml", tmp_path / "data", teacher_folder)
    stored = detector_recipe(tmp_path / "stored.yaml", f"{s3}/data", f"{s3}/teacher")
    assert slip("train", local, "-o", tmp_path / "run").code == 0
    assert slip("train", stored, "-o", f"{s3}/run", "--set=seed=1", "--set=schedule.steps=1").code == 0
    assert "holds a finished model" in slip("train", stored, "-o", f"{s3}/run").error
    assert slip("train", stored, "-o", f"{s3}/run", "--force", "--json").json["folder"] == f"{s3}/run"
    assert Detector.load(f"{s3}/run").identity == Detector.load(tmp_path / "run").identity
    assert "does not exist" in slip("model", "info", f"{s3}/absent").error
