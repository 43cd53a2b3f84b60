"""Ranks that have only the store in common. They are forks, which spares importing torch for each."""

import multiprocessing
import os
import signal
import sys

import pytest
import torch

from slipcli.files import atomic, location
from slipcli.labelling.receipts import Receipt
from slipcli.workflows.labelling import label
from slipcli.workflows.splitting import merge
from tests.care.conftest import annotated, bare, edited, thresholds  # noqa: F401
from tests.data.builders import contents
from tests.storage.servers import HOST, free_ports

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
    pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="needs a safe fork"),
]
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def ranks(s3, short_leases, bare, teacher_folder, thresholds, tmp_path):  # noqa: F811
    """Starts a job's ranks, each in folders of its own. `after_piece` runs in them with the rank's number."""
    merge([bare], f"{s3}/in")
    with atomic(location(s3) / "thresholds.json") as scratch:
        scratch.write_bytes(thresholds.read_bytes())
    started = []

    def rank(number, size, port, output, after_piece):
        import tempfile

        (home := tmp_path / f"node-{number}").mkdir(exist_ok=True)
        os.chdir(home)
        tempfile.tempdir = str(home)
        place = {
            "RANK": number,
            "WORLD_SIZE": size,
            "MASTER_ADDR": HOST,
            "MASTER_PORT": port,
            "GLOO_SOCKET_IFNAME": "lo",
        }
        os.environ.update({name: str(value) for name, value in place.items()})
        torch.set_num_threads(1)
        write = Receipt.write
        Receipt.write = lambda *arguments: (write(*arguments), after_piece(number))
        label(f"{s3}/in", output, teacher=teacher_folder, thresholds=f"{s3}/thresholds.json")

    def start(output, size=2, after_piece=lambda _: None):
        (port,) = free_ports(1)
        processes = [FORK.Process(target=rank, args=(n, size, port, output, after_piece)) for n in range(size)]
        started.extend(processes)
        for process in processes:
            process.start()
        return processes

    yield start
    for process in started:
        process.kill()


def codes(processes):
    return [process.join(180) or process.exitcode for process in processes]


def test_ranks_give_the_local_result_whether_a_rank_or_the_server_dies(s3, s3_server, ranks, tmp_path):
    assert codes(ranks(tmp_path / "local", size=1)) == [0]
    expected = {path.name: content for path, content in contents(tmp_path / "local").items()}

    def second_dies(number):
        if number:
            os.kill(os.getpid(), signal.SIGKILL)

    assert codes(ranks(f"{s3}/killed", after_piece=second_dies)) == [1, -signal.SIGKILL]
    assert "manifest.json" not in s3_server.objects(f"{s3}/killed")
    assert codes(ranks(f"{s3}/killed", after_piece=lambda _: sys.exit("Every piece was done."))) == [0, 0]
    assert s3_server.objects(f"{s3}/killed") == expected

    is_under_way, is_down = FORK.Event(), FORK.Event()
    processes = ranks(f"{s3}/restarted", after_piece=lambda _: (is_under_way.set(), is_down.wait(60)))
    assert is_under_way.wait(120)
    s3_server.kill()
    is_down.set()
    s3_server.start()
    if codes(processes) != [0, 0]:  # the server was away for longer than the library tries
        assert codes(ranks(f"{s3}/restarted")) == [0, 0]
    assert s3_server.objects(f"{s3}/restarted") == expected
