import multiprocessing
import os
import pickle
import signal
import sys
import traceback
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from slipcli.data.opening import has_data, open_data
from slipcli.data.shards import spans
from slipcli.data.shards.saving import check_output, save_data
from slipcli.errors import SlipError
from slipcli.files import StorageError, addresses, atomic, claim, local_copy, location, remove, sha256
from slipcli.workflows.inspecting import verify
from slipcli.workflows.packing import pack
from slipcli.workflows.splitting import merge, split
from tests.data.builders import box, coco, contents
from tests.storage.servers import BUCKET, HOST, KEY, SECRET, environment, relay

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork"),
]
FORK = multiprocessing.get_context("fork")


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    source = coco(folder, {f"{n}.png": [box([n, 1, 5, 5])] for n in range(8)}, (200, 200))
    return pack(source, folder / "data").output


def files(folder):
    return {path.as_posix(): content for path, content in contents(folder).items()}


def images(data):
    return [sample.encoded for sample in open_data(data)]


def test_commands_write_to_a_store_what_they_write_to_a_disk(slip, s3, s3_server, packed, tmp_path):
    for root in (s3, tmp_path):
        assert slip("data", "pack", packed.parent / "data.json", "-o", f"{root}/all", "--json").json["images"] == 8
        assert slip("data", "split", f"{root}/all", "-o", f"{root}/parts", "--parts", "a=1,b=1").code == 0
        merged = slip("data", "merge", f"{root}/parts/a", f"{root}/parts/b", "-o", f"{root}/merged", "--json")
        assert merged.json["output"] == f"{root}/merged"
    assert s3_server.objects(s3) == files(tmp_path)
    assert slip("data", "verify", f"{s3}/merged", "--json").json == {"shards": 1, "images": 8}
    assert slip("data", "stats", f"{s3}/all", "--json").json == slip("data", "stats", packed, "--json").json
    assert "--force" in slip("data", "merge", packed, "-o", f"{s3}/merged").error
    assert "inputs" in slip("data", "split", f"{s3}/parts/a", "-o", f"{s3}/parts", "--force").error
    split(packed, f"{s3}/parts", parts={"b": 3, "c": 1}, force=True)
    expected = {"b/manifest.json", "b/shard-000000-b.tar", "c/manifest.json", "c/shard-000000.tar"}
    assert set(s3_server.objects(f"{s3}/parts")) == expected


def test_another_tools_shards_are_left_alone(s3, s3_server, packed):
    (location(s3) / "shard-000000.tar").write_bytes(b"theirs")
    with pytest.raises(SlipError, match="leaves it alone"):
        merge([packed], s3, force=True)
    assert s3_server.objects(s3) == {"shard-000000.tar": b"theirs"}


def test_a_killed_replacement_keeps_the_old_data_and_its_claim_runs_out(s3, s3_server, short_leases, packed):
    out, is_halfway = location(s3) / "out", FORK.Event()
    merge([packed], out)

    def job():
        from slipcli.data.shards import writing

        def samples():
            yield from reversed(list(open_data(out)))
            is_halfway.set()
            signal.pause()

        writing.SHARD_BYTES = 1
        with claim(out):
            check_output(out, [], force=True)
            save_data(out, samples(), ["Plane"], [])

    process = FORK.Process(target=job)
    process.start()
    try:
        assert is_halfway.wait(60)
        with pytest.raises(SlipError, match="Another job is writing"):
            merge([packed], out, force=True)
    finally:
        process.kill()
        process.join()
    assert "shard-000001.tar" in s3_server.objects(out)
    assert (verify(out).images, images(out)) == (8, images(packed))
    merge([packed, packed], out, force=True)
    assert set(s3_server.objects(s3)) == {"out/manifest.json", "out/shard-000000-b.tar"}
    assert images(out) == images(packed) * 2


def test_a_job_that_was_taken_for_dead_writes_no_more(s3, s3_server, short_leases):
    out, is_held, may_write = location(s3) / "a.txt", FORK.Event(), FORK.Event()

    def job():
        with pytest.raises(StorageError, match="taken over"), claim(out), atomic(out) as scratch:
            scratch.write_text("stale")
            is_held.set()
            may_write.wait(60)

    process = FORK.Process(target=job)
    process.start()
    assert is_held.wait(60)
    os.kill(process.pid, signal.SIGSTOP)
    try:
        with claim(out), atomic(out) as scratch:
            scratch.write_text("fresh")
    finally:
        os.kill(process.pid, signal.SIGCONT)
        may_write.set()
        process.join()
    assert (process.exitcode, s3_server.objects(s3)) == (0, {"a.txt": b"fresh"})


def test_files_and_folders_round_trip(s3, s3_server, packed):
    folder = location(s3) / "a [1]* é"
    with atomic(folder) as scratch:
        (scratch / "inner").mkdir(parents=True)
        (scratch / "inner/b.bin").write_bytes((packed / "manifest.json").read_bytes())
    with local_copy(folder / "inner/b.bin") as copy:
        assert sha256(copy) == sha256(folder / "inner/b.bin") == sha256(packed / "manifest.json")
    assert (folder.is_dir(), folder.is_file(), list(folder.iterdir())) == (True, False, [folder / "inner"])
    remove(folder)
    assert (s3_server.objects(s3), has_data(folder)) == ({}, False)


def test_a_damaged_shard_in_a_store_is_named(s3, packed):
    merge([packed], s3)
    shard = location(s3) / "shard-000000.tar"
    content = shard.read_bytes()
    shard.write_bytes(content[:2000] + bytes(9) + content[2009:])
    with pytest.raises(StorageError, match=r"shard-000000\.tar was altered"):
        images(s3)
    shard.write_bytes(content[:-512])
    with pytest.raises(StorageError, match="was cut"):
        open_data(s3)


def test_only_the_bytes_that_are_needed_travel(s3, s3_server, packed, monkeypatch, tmp_path):
    import s3fs

    merge([packed], s3)
    expected, size = images(packed), (packed / "shard-000000.tar").stat().st_size
    with relay(s3_server.port) as (port, sent):
        for name, value in environment(port).items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        data = pickle.loads(pickle.dumps(open_data(s3)))

        def share_sent(job):
            spans._buffer.cache_clear()
            before = sent.value
            job()
            return (sent.value - before) / size

        assert share_sent(lambda: list(data.scenes())) < 0.03
        assert 0.49 < share_sent(lambda: [data.prefetch([1, 3]), *data.read(range(4))]) < 0.52
        monkeypatch.setenv("SLIP_CACHE", str(tmp_path / "roomy"))
        assert [round(share_sent(lambda: list(data))) for _ in range(2)] == [1, 0]
        assert [sample.encoded for sample in data] == expected
        monkeypatch.setenv("SLIP_CACHE", str(tmp_path / "tight"))
        monkeypatch.setenv("SLIP_CACHE_GB", str(size / 2e9))
        share_sent(lambda: list(data))
        assert sum(path.stat().st_size for path in (tmp_path / "tight").rglob("*.val")) <= size / 2


def whole_error(job):
    with pytest.raises(SlipError) as caught:
        job()
    return "".join(traceback.format_exception(caught.value))


def test_refused_credentials_are_neither_shown_nor_taken_for_absence(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", wrong := SECRET[::-1])
    for job in (partial(has_data, s3), partial(open_data, s3)):
        error = whole_error(job)
        assert "was refused" in error
        assert KEY not in error
        assert wrong not in error


def test_a_signed_address_is_read_and_never_shown(s3, s3_server):
    (location(s3) / "a b.bin").write_bytes(b"0123456789")
    where = {"Bucket": BUCKET, "Key": s3.rpartition("/")[2] + "/a b.bin"}
    url = s3_server.client().generate_presigned_url("get_object", where)
    with location(url).open("rb", 2) as file:
        assert (file.seek(4), file.read(3), file.read()) == (4, b"456", b"789")
    error = whole_error(location(url[:-4] + "0000").exists)
    assert "was refused" in error
    assert KEY not in error
    assert url[-40:-4] not in error


@pytest.fixture
def web(packed, monkeypatch):
    """Serves the shards to those who know the token, lists nothing, and fails every fifth request."""
    pytest.importorskip("aiohttp", reason="the http extra is not installed")
    monkeypatch.setattr(addresses, "WEB_PAUSES", (0,) * 8)
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            path, _, query = self.path.partition("?")
            file, wanted = packed / path.rpartition("/")[2], self.headers["Range"]
            if query != "token=hush" or not len(requests) % 5 or not file.is_file():
                return self.send_error(403 if query != "token=hush" else 503 if file.is_file() else 404)
            content = file.read_bytes()
            if wanted and "whole" not in path:
                first, last = map(int, wanted.removeprefix("bytes=").split("-"))
                content = content[first : last + 1]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://{HOST}:{server.server_port}"
        server.shutdown()


def test_shards_are_read_from_a_web_server(slip, web, packed, tmp_path):
    result = slip("data", "merge", f"{web}/data?token=hush", "-o", tmp_path, "--json")
    assert (result.json["images"], images(tmp_path)) == (8, images(packed))
    assert has_data(f"{web}/data?token=hush")
    outputs = [result.stdout, result.stderr, (tmp_path / "manifest.json").read_text()]
    outputs += (
        slip("data", "verify", f"{web}/data?token=hush").stdout,
        slip("data", "stats", f"{web}/data?token=hush").stdout,
    )
    for command, cause in {
        ("stats", f"{web}/data?token=hush-no-more"): "was refused",
        ("stats", f"{web}/whole?token=hush"): "byte ranges",
        ("merge", packed, "-o", f"{web}/out?token=hush"): "only be read",
    }.items():
        outputs.append(slip("data", *command).error)
        assert cause in outputs[-1]
    assert "hush" not in "".join(outputs)
