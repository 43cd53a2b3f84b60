"""Work on several threads whose results come in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

DECODERS = 4


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int = DECODERS) -> Iterator[Result]:
    """Like `map`. Unlike an executor's, it takes only as many items ahead as there are threads."""
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def mapped(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """With one thread, on the caller's own, which may hold a device or an autocast."""
    return map(work, items) if threads == 1 else in_threads(work, items, threads)
