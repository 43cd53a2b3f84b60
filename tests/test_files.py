import json
import multiprocessing
import os
import signal
import sys
from dataclasses import asdict
from itertools import count
from pathlib import Path

import pytest

from slipcli.errors import SlipError
from slipcli.files import Address, atomic, claim, location, refuse_overwrite
from slipcli.workflows.inspecting import Sheet

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork"),
]
FORK = multiprocessing.get_context("fork")
OLD = {"a/1.bin": "old", "b/2.bin": "old", "manifest.json": "old"}
NEW = {"a/1.bin": "new", "c/3.bin": "new", "manifest.json": "new"}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def held(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def started(job, *arguments):
    process = FORK.Process(target=job, args=arguments)
    process.start()
    return process


def test_a_second_job_is_refused_and_a_killed_one_is_cleared_away(tmp_path):
    out, is_writing = tmp_path / "a.json", FORK.Event()

    def job():
        with claim(out), atomic(out) as scratch:
            scratch.write_text("half")
            is_writing.set()
            signal.pause()

    process = started(job)
    try:
        assert is_writing.wait(60)
        with pytest.raises(SlipError, match="Another job is writing"), claim(out):
            pass
        with claim(tmp_path):  # the folder's holder leaves another job's scratch in it alone
            assert "half" in held(tmp_path).values()
    finally:
        process.kill()
        process.join()
    with claim(out), claim(out), atomic(out) as scratch:
        scratch.write_text("whole")
    assert held(tmp_path) == {"a.json": "whole"}


def test_jobs_that_come_and_go_never_hold_one_output_together(tmp_path):
    def job():
        done = 0
        while done < 25:
            try:
                with claim(tmp_path / "n"):
                    (tmp_path / "n").write_text(str(int((tmp_path / "n").read_text()) + 1))
                    done += 1
            except SlipError:
                pass

    (tmp_path / "n").write_text("0")
    for process in [started(job) for _ in range(4)]:
        process.join()
    assert held(tmp_path) == {"n": "100"}


def test_a_replacement_killed_at_any_step_leaves_the_old_or_the_new(tmp_path):
    def job(out, dies_at):
        steps = count()

        def watch(event, _arguments):
            if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") and next(steps) == dies_at:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        with claim(out), atomic(out) as scratch:
            fill(scratch, NEW)

    outcomes = []
    for dies_at in count():
        out = tmp_path / str(dies_at) / "out"
        fill(out, OLD)
        (process := started(job, out, dies_at)).join()
        if (out / "manifest.json").exists():
            assert {name: text for name, text in held(out).items() if name[0] != "."} in (OLD, NEW)
        with claim(out):
            outcomes.append(held(out))
        assert list(out.parent.iterdir()) == [out]
        if not process.exitcode:
            break
    assert outcomes == [OLD] * outcomes.count(OLD) + [NEW] * outcomes.count(NEW)
    assert min(outcomes.count(OLD), outcomes.count(NEW)) > 3


@pytest.mark.parametrize("before", [{}, OLD])
def test_what_appears_meanwhile_stays(tmp_path, before):
    fill(tmp_path / "out", before)
    theirs = {"notes.txt": "mine", "b/2.bin": "edited"}
    with atomic(tmp_path / "out") as scratch:
        fill(scratch, NEW)
        fill(tmp_path / "out", theirs)
    assert held(tmp_path / "out") == NEW | theirs


def test_neither_side_of_a_clash_is_lost(tmp_path):
    with pytest.raises(SlipError, match="was written while") as caught, atomic(tmp_path / "out") as scratch:
        fill(scratch, NEW)
        fill(tmp_path / "out", OLD)
    assert held(tmp_path / "out") == OLD
    assert held(Path(str(caught.value).rpartition(" in ")[2].removesuffix("."))) == NEW


def test_the_working_directory_can_be_the_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with claim(Path()), atomic(Path()) as scratch:
        fill(scratch, NEW)
    assert held(Path()) == NEW


def test_jobs_share_an_entry(tmp_path):
    together = FORK.Barrier(3)

    def job(name):
        for _ in range(5):
            with atomic(tmp_path / "entry", shared=True) as scratch:
                fill(scratch, {"regions": name, "scene.json": name})
                together.wait(60)

    processes = [started(job, name) for name in "abc"]
    assert [process.join() or process.exitcode for process in processes] == [0, 0, 0]
    assert held(tmp_path) in [{"entry/regions": name, "entry/scene.json": name} for name in "abc"]


def test_bad_outputs_are_refused_and_leave_nothing(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(SlipError, match="file is a file"), claim(tmp_path / "new/a", tmp_path / "file/b/c"):
        pass
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]
    (tmp_path / "link").symlink_to(tmp_path / "file")
    with pytest.raises(SlipError, match="inputs"):
        refuse_overwrite(tmp_path / "link", force=True, inputs=[tmp_path / "file"])


def test_an_address_shows_no_credentials():
    address = location("https://me:hush@127.0.0.1:9/data/a.tif?Signature=hush")
    assert (str(address), address.suffix) == ("https://127.0.0.1:9/data/a.tif", ".tif")
    assert "hush" not in json.dumps([repr(address), asdict(Sheet(address.parent / "b", []))], default=str)
    for typed in ("s3://me:hush@bucket/a", "s3://me:hush/hush@bucket/a", "ftp://me:hush@127.0.0.1/a"):
        with pytest.raises(SlipError) as caught:
            location(typed)
        assert "hush" not in str(caught.value)
    assert location(Path("s3://bucket/a/")) == location("s3://bucket/a") == location("s3://bucket") / "a"
    assert not isinstance(location("./s3:/a"), Address)
