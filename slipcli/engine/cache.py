"""Graphs in the user's cache folder. Each entry is named by all that it was made from, and holds no code."""

import atexit
import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from xxhash import xxh3_128

from slipcli.engine import runtime

MAX_BYTES = 4 * 10**9  # beyond that, the entries that were used longest ago go
DIGEST = "digest"  # is written last, and touched at each use
GRAPH_SOURCES = ("detector", "engine", "modeling", "structures", "teacher")  # the packages whose code shapes a graph

Writer = Callable[[Path], object]


def cached(made_from: object, write: Writer) -> Path:
    """The folder that `write` has filled, now or in an earlier job. A damaged one is made again."""
    name = xxh3_128(repr([made_from, _code_version()]).encode()).hexdigest()
    root = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "slip" / "graphs"  # noqa: PTH111
    try:
        return _entry(root / name, write)
    except OSError:  # a cache that cannot be written only costs time
        return _entry(_own_folder() / name, write)


def _entry(folder: Path, write: Writer) -> Path:
    if not _is_whole(folder):
        from filelock import FileLock

        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):  # other jobs and ranks wait here, and then find the result
            if not _is_whole(folder):
                _make(folder, write)
    with suppress(OSError):
        os.utime(folder / DIGEST)
    return folder


def _make(folder: Path, write: Writer) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _evict(folder.parent)
    folder.mkdir()
    try:
        write(folder)
        (folder / DIGEST).write_bytes(_digest(folder))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / DIGEST).read_bytes() == _digest(folder)
    except OSError:
        return False


def _digest(folder: Path) -> bytes:
    digest = xxh3_128()
    for path in sorted(set(folder.iterdir()) - {folder / DIGEST}):
        with path.open("rb", buffering=0) as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, xxh3_128).digest())
    return digest.hexdigest().encode()


def _evict(root: Path) -> None:
    total = 0
    with suppress(OSError):  # another job is doing the same
        for digest in sorted(root.glob(f"*/{DIGEST}"), key=lambda path: -path.stat().st_mtime):
            total += sum(path.stat().st_size for path in digest.parent.iterdir())
            if total > MAX_BYTES:
                shutil.rmtree(digest.parent)


@cache
def _code_version() -> list[str]:
    package = Path(__file__).parents[1]
    sources = sorted(path for name in GRAPH_SOURCES for path in (package / name).glob("*.py"))
    return [xxh3_128(b"".join(map(Path.read_bytes, sources))).hexdigest(), runtime.VERSION]


@cache
def _own_folder() -> Path:
    folder = Path(mkdtemp(prefix="slip-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
