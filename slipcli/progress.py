"""Progress and notes on standard error. Under torchrun, only the first rank speaks."""

import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

Item = TypeVar("Item")

SECONDS_BETWEEN_LOG_LINES = 15


class Activity:
    """What this process is doing, for the watchdog that tells a stalled rank from those that wait for it."""

    def __init__(self) -> None:
        self.advances = 0
        self.is_waiting = False

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For other ranks. That they all came is progress too."""
        self.is_waiting = True
        try:
            yield
        finally:
            self.is_waiting = False
            self.advances += 1


activity = Activity()


def is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, quiet=not is_first_rank())


def note(message: str) -> None:
    _console().print(message, soft_wrap=True)


class Meter:
    """A bar in a terminal; in a log file, a line now and then."""

    def __init__(self, bar: "Progress", label: str, total: int | None, done: int) -> None:
        self._bar = bar
        self._task = bar.add_task(label, total=total, completed=done, detail="")
        self._label, self._total, self._done, self._done_at_start = label, total, done, done
        self._started = time.monotonic()
        self._next_line = self._started + 2

    def advance(self, count: int = 1, detail: str = "", *, seconds_allowed: float = math.inf) -> None:
        """`seconds_allowed` is what is left of a time limit."""
        self._done += count
        activity.advances += 1
        if not self._bar.disable:
            self._bar.update(self._task, completed=self._done, detail=f"{self._left(seconds_allowed)} {detail}")
        elif count and (now := time.monotonic()) >= self._next_line:
            self._next_line = now + SECONDS_BETWEEN_LOG_LINES
            position = f"{self._done}/{self._total}, {self._left(seconds_allowed)}" if self._total else self._done
            note(f"{self._label}: {position} {detail}".rstrip())

    def _left(self, seconds_allowed: float) -> str:
        if self._total is None or self._done == self._done_at_start:
            return ""
        seconds_each = (time.monotonic() - self._started) / (self._done - self._done_at_start)
        seconds = min(seconds_each * (self._total - self._done), seconds_allowed)
        return f"{timedelta(seconds=round(max(seconds, 0)))} left"


@contextmanager
def meter(label: str, total: int | None, done: int = 0) -> Iterator[Meter]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    console = _console()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield Meter(bar, label, total, done)


def track(items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    with meter(label, total) as progress:
        for item in items:
            yield item
            progress.advance()
