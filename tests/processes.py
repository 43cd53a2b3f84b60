"""Real processes that start at once, since each is forked from a server that has only imported slip and torch."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager

import torch

from tests.storage.servers import HOST, free_ports

TIMEOUT = 180

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["slipcli.workflows.training", "slipcli.workflows.tuning", "slipcli.teacher.objective", "torch.utils.tensorboard"]
)


def in_own_process(function, *arguments):
    """The result of a function of an importable module. Its exception is raised here."""
    with ProcessPoolExecutor(1, _context) as pool:
        return pool.submit(function, *arguments).result(TIMEOUT)


class Command:
    """`slip` with these arguments, in a working folder of its own."""

    def __init__(self, folder, arguments, environment):
        folder.mkdir(parents=True, exist_ok=True)
        self._log = folder / "output.txt"
        settings = folder, list(map(str, arguments)), {**os.environ, **environment}, torch.get_num_threads()
        self.process = _context.Process(target=_slip, args=settings)
        self.process.start()

    @property
    def output(self):
        return self._log.read_text()

    def wait(self):
        self.process.join(TIMEOUT)
        assert self.process.exitcode is not None, self.output
        return self.process.exitcode

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert self.process.is_alive() and time.monotonic() < deadline, self.output
            time.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.join()


@contextmanager
def started_ranks(folder, count, *arguments):
    """A command on each of `count` ranks, which meet as torchrun would have them. Each works in its own folder."""
    meeting = {"MASTER_ADDR": HOST, "MASTER_PORT": str(free_ports(1)[0]), "WORLD_SIZE": str(count)}
    with ExitStack() as stack:
        ranks = []
        for rank in range(count):
            ranks.append(Command(folder / f"node-{rank}", arguments, meeting | {"RANK": str(rank)}))
            stack.callback(ranks[-1].kill)
        yield ranks


def _slip(folder, arguments, environment, threads):
    from slipcli.cli.main import main
    from slipcli.files import locks

    locks.RENEWAL_SECONDS, locks.LEASE_SECONDS = 0.2, 2  # how long a killed job holds an output in a store
    tempfile.tempdir = str(folder)
    os.chdir(folder)
    os.environ.update(environment)
    torch.set_num_threads(threads)
    with open("output.txt", "w") as log:  # noqa: PTH123
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    main(arguments)
