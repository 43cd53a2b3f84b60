"""Bad images, interruptions, and jobs that run at once."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import slipcli
from slipcli.files import claim


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for number in range(5):
        pixels = np.random.default_rng(number).integers(100, size=(96, 96, 3), dtype=np.uint8)
        pixels[10:30, 10 + number : 50] = 255
        Image.fromarray(pixels).save(tmp_path / f"images/{number}.png")
    return tmp_path / "images"


def cut_short(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return whole


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_bad_image_is_passed_over_and_only_it_is_redone(spotter, folder, tmp_path, batch_size):
    options = {"model": spotter, "prompts": "Plane", "scale": 1, "batch_size": batch_size}
    slipcli.detect(folder, output=tmp_path / "clean.csv", **options)
    assert max(map(len, spotter.batches)) == batch_size

    whole = cut_short(folder / "3.png")
    with pytest.raises(slipcli.IncompleteError, match=r"3\.png") as error:
        slipcli.detect(folder, output=tmp_path / "found.csv", **options)
    assert error.value.findings.counts == {"Plane": 4}
    assert len((tmp_path / "found.csv").read_text().splitlines()) == 1 + 4
    with pytest.raises(slipcli.SlipError, match="force=True"):
        slipcli.detect(folder, output=tmp_path / "found.csv", **options | {"prompts": "Ship"})

    (folder / "3.png").write_bytes(whole)
    spotter.batches.clear()
    slipcli.detect(folder, output=tmp_path / "found.csv", **options)
    assert spotter.batches == [[(96, 96)]]
    assert (tmp_path / "found.csv").read_text() == (tmp_path / "clean.csv").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clean.csv", "found.csv", "images"]


def test_an_unfinished_output_that_was_edited_is_kept(spotter, folder, tmp_path):
    cut_short(folder / "0.png")
    with pytest.raises(slipcli.IncompleteError):
        slipcli.detect(folder, model=spotter, output=tmp_path / "found.csv")
    (tmp_path / "found.csv").write_text("my notes")
    with pytest.raises(slipcli.SlipError, match="already exists"):
        slipcli.detect(folder, model=spotter, output=tmp_path / "found.csv")


def test_the_exit_code_says_that_an_image_was_passed_over(slip, detector_folder, folder, tmp_path):
    (folder / "2.png").write_text("not a picture")
    outcome = slip("detect", folder, "--model", detector_folder, "--scale", 1, "-o", tmp_path / "found.json", "--json")
    assert "2.png" in outcome.error
    assert len(json.loads(outcome.stdout)["images"]) == 4
    assert (tmp_path / "found.json").exists()


def test_outputs_are_checked_before_any_scan(spotter, folder, tmp_path):
    with pytest.raises(slipcli.SlipError, match="cannot be written"):
        slipcli.detect(folder, model=spotter, output=folder / "0.png/found.csv")
    assert not spotter.batches


def test_a_killed_job_resumes_and_another_may_share_its_index(slip, detector_folder, folder, tmp_path):
    for number in range(5, 60):
        (folder / f"{number}.png").write_bytes((folder / f"{number % 5}.png").read_bytes() + bytes(number))
    words = [
        "detect",
        folder,
        "--model",
        detector_folder,
        "--min-score",
        0,
        "--scale",
        2,
        "--index",
        tmp_path / "index",
    ]
    job = subprocess.Popen([sys.executable, "-m", "slipcli", *map(str, words), "-o", tmp_path / "found.csv"])
    while len(list(tmp_path.glob(".found.csv.unfinished/[!.]*"))) < 2:
        assert job.poll() is None
        time.sleep(0.005)
    job.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(slipcli.SlipError, match="Another job"), claim(tmp_path / "found.csv"):
            pass
        assert slip(*words, "-o", tmp_path / "beside.csv").code == 0
    finally:
        job.kill()
        job.wait()
    assert not (tmp_path / "found.csv").exists()
    assert "Resuming" in slip(*words, "-o", tmp_path / "found.csv").stderr
    assert (tmp_path / "found.csv").read_text() == (tmp_path / "beside.csv").read_text()
