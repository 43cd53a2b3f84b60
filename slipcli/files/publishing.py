"""Writing to scratch, which takes the output's place only once it is complete."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from uuid import uuid4

from slipcli.errors import SlipError
from slipcli.files.addresses import Address
from slipcli.files.locations import Location, remove
from slipcli.files.locks import HeldError, check_lease, lock_name, locked

_SCRATCH = re.compile(r"\.(.*)\.[0-9a-f]{8}\.partial(\.[^.]*|)")
_READY = ".ready.partial"  # inside a folder: its complete new contents, on their way in
_OUTDATED = ".outdated"  # inside that: the files that they replace

Listing = dict[str, tuple[int, int]]  # each file's size and time of change, by its path in a folder


@contextmanager
def atomic(path: Location, *, shared: bool = False) -> Iterator[Path]:
    """Yield a local scratch path, for a file or a folder, that takes the place of `path` once the block succeeds.

    A folder's files at the start are replaced, and those that appear meanwhile stay. JSON describes the other
    files, so it goes first and comes last.

    Args:
        path: The output, which the job has claimed.
        shared: It is not claimed, and any job's version will do. If another is writing it, this one's is dropped.
    """
    with ExitStack() as stack:
        if isinstance(path, Address):
            yield stack.enter_context(_uploading(path))
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        if shared:
            was_left = path.with_name(lock_name(path.name)).exists()  # spares listing a large folder for every entry
            try:
                stack.enter_context(locked(path))
                if was_left:
                    recover(path)
            except HeldError:
                path = Path(stack.enter_context(TemporaryDirectory(prefix="slip-"))) / path.name
        yield stack.enter_context(_renaming(path))


def recover(path: Location) -> None:
    """For a new holder: clear what a killed job left, and publish what it had completed."""
    if isinstance(path, Address):
        for scratch in Path(gettempdir()).glob(f"slip-*{_tag(path)}*"):
            with suppress(PermissionError):  # another user's
                remove(scratch)
        return
    for scratch, name in _scratches(path.parent):
        if name == path.name:
            remove(scratch)
    for scratch, name in _scratches(path):
        if not (path / lock_name(name)).exists():  # else it is another job's output
            remove(scratch)
    if (path / _READY).is_dir():
        _move_in(path)


def is_housekeeping(name: str) -> bool:
    return name in (_READY, ".DS_Store") or bool(_SCRATCH.fullmatch(name) or re.fullmatch(r"\..+\.lock", name))


def flush_to_disk(path: Path) -> None:
    """For a file that has to survive a power cut, because it replaces the only other copy."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def _renaming(path: Path) -> Iterator[Path]:
    """A folder that exists stays where it is, since it may be a mount point or somebody's working directory."""
    before, tag = _listing(path), uuid4().hex[:8]
    scratch = path / f"..{tag}.partial" if path.is_dir() else path.with_name(f".{path.stem}.{tag}.partial{path.suffix}")
    try:
        yield scratch
        if not (scratch.is_dir() and path.is_dir()):
            scratch.replace(path)
            return
        now = _listing(path)
        outdated = {name for name in now if now[name] == before.get(name)}
        if clashes := sorted((now.keys() - outdated) & _listing(scratch).keys()):
            kept = scratch.rename(scratch.with_name(f"{path.name}-{tag}"))
            raise SlipError(f"{path / clashes[0]} was written while this job ran, and stays. The output is in {kept}.")
        (scratch / _OUTDATED).write_text(json.dumps(sorted(outdated)))
        scratch.rename(path / _READY)
        _move_in(path)
    finally:
        remove(scratch)


def _move_in(folder: Path) -> None:
    """Each step can be repeated, so the next holder finishes what a kill cut short."""
    ready = folder / _READY
    if (ready / _OUTDATED).exists():
        outdated = _listing(folder).keys() & set(json.loads((ready / _OUTDATED).read_text()))
        for name in reversed(_json_last(outdated)):
            (folder / name).unlink()
            with suppress(OSError):
                os.removedirs((folder / name).parent)  # stops at `folder`, which holds `ready`
        (ready / _OUTDATED).unlink()
    for name in _json_last(_listing(ready)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (ready / name).replace(folder / name)
    remove(ready)


@contextmanager
def _uploading(address: Address) -> Iterator[Path]:
    with TemporaryDirectory(prefix=f"slip-{_tag(address.parent)}-{_tag(address)}-") as folder:
        scratch = Path(folder) / address.name
        yield scratch
        check_lease(address)
        if not scratch.is_dir():
            address.upload(scratch)
            return
        names = _json_last(_listing(scratch))
        for name in names:
            if name.endswith(".json"):
                (address / name).unlink()
        for name in names:
            (address / name).upload(scratch / name)


def _json_last(names: set[str] | Listing) -> list[str]:
    return sorted(names, key=lambda name: (name.endswith(".json"), name))


def _listing(folder: Path) -> Listing:
    listing = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not is_housekeeping(name)]
        for file in (Path(parent, name) for name in files if not is_housekeeping(name)):
            status = file.lstat()
            listing[file.relative_to(folder).as_posix()] = status.st_size, status.st_mtime_ns
    return listing


def _scratches(folder: Path) -> list[tuple[Path, str]]:
    """Each with the name that it was to take."""
    matches = map(_SCRATCH.fullmatch, os.listdir(folder) if folder.is_dir() else [])  # noqa: PTH208
    return [(folder / found[0], found[1] + found[2]) for found in matches if found]


def _tag(address: Address) -> str:
    return hashlib.sha256(str(address).encode()).hexdigest()[:12]
