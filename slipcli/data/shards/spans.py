"""Checked byte ranges of shards. Those in a store are fetched ahead of need, and may be cached on disk."""

import os
import zlib
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from slipcli.errors import SlipError
from slipcli.files import Address, Location, StorageError, read_range
from slipcli.files.addresses import CONNECTIONS

BUFFER_BYTES = 128 * 2**20  # for each process
BUFFER_SPANS = 4096
CACHE_GIGABYTES = 10.0


class Span(NamedTuple):
    shard: Location
    sha256: str  # the shard's
    sample: int  # its position there
    start: int
    end: int
    checksum: int

    @property
    def size(self) -> int:
        return self.end - self.start


def damaged(shard: Location, how: str) -> StorageError:
    return StorageError(f"The shard {shard} {how}. Restore it, or pack the data again.")


def read_span(span: Span) -> bytes:
    return _buffer(os.getpid()).fetch(span).result() if isinstance(span.shard, Address) else _checked(span)


def prefetch_spans(spans: Iterable[Span]) -> None:
    for span in spans:
        if isinstance(span.shard, Address):
            _buffer(os.getpid()).fetch(span)


def read_spans(spans: Iterable[Span]) -> Iterator[bytes]:
    ahead: deque[Span] = deque()
    size = 0
    for span in spans:
        prefetch_spans([span])
        ahead.append(span)
        size += span.size
        while len(ahead) > CONNECTIONS or size > BUFFER_BYTES // 2:
            size -= ahead[0].size
            yield read_span(ahead.popleft())
    yield from map(read_span, ahead)


class _Buffer:
    """The spans that were last asked for, whether they have arrived or not."""

    def __init__(self) -> None:
        self._spans: OrderedDict[Span, Future[bytes]] = OrderedDict()
        self._size, self._lock, self._threads = 0, Lock(), ThreadPoolExecutor(CONNECTIONS)

    def fetch(self, span: Span) -> Future[bytes]:
        with self._lock:
            fetching = self._spans.get(span)
            if fetching is None:
                self._size += span.size
            if fetching is None or (fetching.done() and fetching.exception()):
                self._spans[span] = fetching = self._threads.submit(_through_cache, span, _cache())
            while self._size > BUFFER_BYTES or len(self._spans) > BUFFER_SPANS:
                self._size -= self._spans.popitem(last=False)[0].size
            return fetching


@cache
def _buffer(_process: int) -> _Buffer:
    """Threads do not survive a fork."""
    return _Buffer()


def _checked(span: Span) -> bytes:
    try:
        content = read_range(span.shard, span.start, span.end)
    except FileNotFoundError:
        raise damaged(span.shard, "is missing") from None
    if zlib.crc32(content) != span.checksum:
        raise damaged(span.shard, f"was altered: sample {span.sample} does not match its checksum")
    return content


def _through_cache(span: Span, disk: Any) -> bytes:
    """The key names the content and not the address, so an entry is never stale."""
    if disk is None:
        return _checked(span)
    key = f"{span.sha256} {span.start} {span.end}"
    content: bytes | None = disk.get(key)
    if content is None or zlib.crc32(content) != span.checksum:
        content = _checked(span)
        disk.set(key, content, retry=True)
        disk.cull(retry=True)
    return content


def _cache() -> Any:
    folder = os.environ.get("SLIP_CACHE")
    return _open_cache(folder, os.environ.get("SLIP_CACHE_GB") or str(CACHE_GIGABYTES)) if folder else None


@cache
def _open_cache(folder: str, gigabytes: str) -> Any:
    from diskcache import Cache

    if not gigabytes.replace(".", "", 1).isdecimal():
        raise SlipError(f"SLIP_CACHE_GB is '{gigabytes}'. Set it to a number of gigabytes, such as 200.")
    return Cache(folder, size_limit=int(float(gigabytes) * 1e9))
