"""Ends a job in which no rank makes progress, and names the rank that the others wait for.

A stalled rank cannot be asked through the process group. So a thread in each rank posts to torchrun's key-value store.
"""

import json
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import NamedTuple

from torch import distributed

from slipcli.progress import activity

ROUNDS = 20  # in the limit. Counting them, not the clock, spares a job that was suspended as a whole.


class Report(NamedTuple):
    host: str = "an unknown host"
    pulse: int = 0  # rises while the process lives
    advances: int = 0  # rises while it works
    is_waiting: bool = False


@contextmanager
def ending_stalls(minutes: float) -> Iterator[None]:
    """Does nothing in a process that runs alone."""
    over, size = threading.Event(), int(os.environ.get("WORLD_SIZE", "1"))
    threads = []
    if size > 1 and "MASTER_ADDR" in os.environ:
        watchdog = _Watchdog(int(os.environ["RANK"]), size, minutes, over)
        # Two threads, since a store that hangs must not hold up the verdict.
        threads = [threading.Thread(target=job, daemon=True) for job in (watchdog.exchange, watchdog.judge)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        over.set()
        for thread in threads:
            thread.join(timeout=1)


class _Watchdog:
    def __init__(self, rank: int, size: int, minutes: float, over: threading.Event) -> None:
        self._rank, self._minutes, self._over = rank, minutes, over
        self._interval = 60 * minutes / ROUNDS
        self._reports = [Report()] * size

    def exchange(self) -> None:
        address, keys = os.environ["MASTER_ADDR"], [f"slip/rank-{rank}" for rank in range(len(self._reports))]
        with suppress(distributed.DistError):  # the store ends with the job
            store = distributed.TCPStore(  # type: ignore[attr-defined]
                address, int(os.environ["MASTER_PORT"]), timeout=timedelta(minutes=self._minutes)
            )
            for key in keys:  # so that a rank that never starts is not waited for
                store.compare_set(key, "", json.dumps(Report()))
            pulse = 0
            while not self._over.wait(self._interval / 2):
                pulse += 1
                own = Report(socket.gethostname(), pulse, activity.advances, activity.is_waiting)
                store.set(keys[self._rank], json.dumps(own))
                self._reports = [Report(*json.loads(text)) for text in store.multi_get(keys)]

    def judge(self) -> None:
        idle: list[list[Report]] = []  # each round's reports since the last progress
        progress = None
        while not self._over.wait(self._interval):
            reports = self._reports
            before, progress = progress, [activity.advances, *(report.advances for report in reports)]
            if progress != before:
                idle.clear()
            idle.append(reports)
            if len(idle) > ROUNDS:
                cause = blame(idle[ROUNDS // 2], reports, self._rank)
                mend = "The same command resumes from the last checkpoint. For slow work, raise runtime.stall_minutes."
                print(f"Error: No progress for {self._minutes:g} minutes: {cause}. {mend}", file=sys.stderr, flush=True)
                os._exit(1)  # the main thread is in a call that may never return


def blame(earlier: list[Report], now: list[Report], own_rank: int) -> str:
    silent = [rank for rank, report in enumerate(now) if report.pulse == earlier[rank].pulse]
    if own_rank in silent:
        return f"the node that coordinates the job, {os.environ.get('MASTER_ADDR')}, does not answer"
    stalled = silent or [rank for rank, report in enumerate(now) if not report.is_waiting]
    if not stalled:
        return "every rank waits for the others, so the network or a GPU has stalled"
    return " and ".join(f"rank {rank} on {now[rank].host}" for rank in stalled) + " stalled"
