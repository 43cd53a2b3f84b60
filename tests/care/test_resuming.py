import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch

from slipcli.data.opening import open_data
from slipcli.data.shards.manifest import Manifest
from slipcli.data.shards.saving import save_data
from slipcli.data.shards.writing import write_shards
from slipcli.data.truth import open_truth
from slipcli.errors import SlipError
from slipcli.workflows.labelling import label

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
forks = pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="needs a safe fork")


def files(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def run_until(bare, teacher_folder, thresholds, labelled):
    """Labels in a child process, which dies just before its n-th operation on the output folder, or once it has
    renamed a file to the name `after`."""

    def child(folder, dies_at, after, options):
        operations, renamed = count(), []

        def watch(event, arguments):
            is_operation = event in ("open", "os.rename", "os.mkdir", "os.remove", "os.rmdir")
            # shutil.rmtree removes by bare names
            is_in_folder = is_operation and (str(folder) in str(arguments[0]) or event == "os.remove")
            if is_in_folder and (next(operations) == dies_at or after in renamed):
                os.kill(os.getpid(), signal.SIGKILL)
            if event == "os.rename":
                renamed.append(os.path.basename(arguments[1]))  # noqa: PTH119

        torch.set_num_threads(1)
        sys.addaudithook(watch)
        label(bare, folder, **{"teacher": teacher_folder, "thresholds": thresholds} | options)

    def run(folder, dies_at=None, after=None, **options):
        process = multiprocessing.get_context("fork").Process(target=child, args=(folder, dies_at, after, options))
        process.start()
        process.join()
        return process.exitcode

    return run


@forks
def test_a_job_killed_at_random_gives_the_same_bytes(run_until, tmp_path):
    assert run_until(tmp_path / "unbroken") == 0
    random, kills = Random(0), 0
    for attempt in range(4):
        folder = tmp_path / str(attempt)
        # With `force`, since a job may die when all but its lock is done.
        while code := run_until(folder, random.randrange(50), force=True):
            assert code == -signal.SIGKILL
            kills += 1
        assert files(folder) == files(tmp_path / "unbroken")
    assert kills >= 4


@forks
def test_finished_shards_are_kept_but_only_for_the_same_job(
    slip, run_until, bare, labelled, teacher_folder, thresholds, with_thresholds, tmp_path
):
    folder = tmp_path / "out"
    run_until(folder, after="000000.json")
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


@forks
def test_force_resumes_the_same_job_and_keeps_the_old_output_until_the_end(
    run_until, with_thresholds, thresholds, tmp_path
):
    assert run_until(tmp_path / "unbroken") == 0
    folder, strict = tmp_path / "out", with_thresholds(thresholds, None)
    assert run_until(folder, thresholds=strict) == 0
    old = files(folder)
    assert run_until(folder, after="000000.json", force=True) == -signal.SIGKILL
    assert old.items() <= files(folder).items()
    first = (folder / "shard-000000-b.tar").stat().st_mtime_ns
    assert run_until(folder, after="shard-000001.tar", force=True) == -signal.SIGKILL  # while the new move in
    assert run_until(folder, force=True) == 0
    assert (folder / "shard-000000.tar").stat().st_mtime_ns == first
    assert files(folder) == files(tmp_path / "unbroken")


@pytest.mark.parametrize("form", ["coco", "shards"])
def test_a_bad_image_is_left_out_and_only_its_piece_is_redone(slip, bare, teacher_folder, thresholds, tmp_path, form):
    source = shutil.copytree(bare.parent, tmp_path / "source") / bare.name
    whole = open_data(source)
    samples, name = list(whole), whole.scene(5).name
    (image,) = source.parent.rglob(Path(name).name)

    def with_image(encoded):
        image.write_bytes(encoded)
        if form == "coco":
            return source
        folder = tmp_path / f"data-{len(encoded)}"
        own = [*samples[:5], replace(samples[5], encoded=encoded), *samples[6:]]
        Manifest(whole.categories, write_shards(folder, own), []).write(folder)
        return folder

    other = tmp_path / "other"
    save_data(other, reversed(samples), whole.categories, [])

    def run(data, folder):
        return slip("care", "label", data, "--teacher", teacher_folder, "--thresholds", thresholds, "-o", folder)

    def times():
        return [path.stat().st_mtime_ns for path in sorted((tmp_path / "out").glob("*.tar"))]

    first = run(with_image(samples[5].encoded[:2000]), tmp_path / "out")
    assert image.name in first.stdout + first.error
    assert [scene.name for scene in open_data(tmp_path / "out").scenes()] == [
        sample.scene.name for sample in samples if sample.scene.name != name
    ]
    assert "other data" in run(other, tmp_path / "out").error
    before, mended = times(), with_image(samples[5].encoded)
    assert run(mended, tmp_path / "out").code == run(mended, tmp_path / "fresh").code == 0
    assert [old == new for old, new in zip(before, times(), strict=True)] == [True, False, True]
    assert files(tmp_path / "out") == files(tmp_path / "fresh")


def test_boxes_that_were_packed_with_a_score_of_one_are_the_truth(bare, tmp_path):
    def packed(score):
        sample = open_data(bare)[0]
        objects = replace(sample.scene.objects, scores=np.full(len(sample.scene.objects), score))
        save_data(tmp_path / str(score), [sample.with_scene(objects=objects)], [], [])
        return tmp_path / str(score)

    assert open_truth(packed(1.0)).detected_boxes
    with pytest.raises(SlipError, match="boxes from a detector"):
        open_truth(packed(0.9))
