"""One holder at a time: by the system's lock on a disk, and by a lease in a store."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

from slipcli.files.addresses import Address, StorageError

RENEWAL_SECONDS = 3.0
LEASE_SECONDS = 20.0  # a lease that nobody renews for this long was a killed job's

_holders: dict[Address, bytes] = {}  # of each output that this process has leased


class HeldError(Exception):
    """Another job has the lock."""


def lock_name(name: str) -> str:
    return f".{name}.lock"


@contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Yields False if this thread had the lock already."""
    from filelock import FileLock, Timeout

    is_walled_in = path.is_dir() and not os.access(path.parent, os.W_OK)
    file = (path if is_walled_in else path.parent) / lock_name(path.name)
    lock = FileLock(file, timeout=0.1, is_singleton=True)  # enough to try again if the holder is just leaving
    try:
        lock.acquire()
    except Timeout:
        raise HeldError from None
    is_outermost = lock.lock_counter == 1
    try:
        yield is_outermost
    finally:
        if is_outermost:
            with suppress(OSError):
                file.unlink()  # while it is held, so that filelock lets nobody take the unlinked one
        lock.release()


@contextmanager
def leased(address: Address) -> Iterator[None]:
    """The holder keeps rewriting an object. Others watch it for a change, so no clocks have to agree."""
    lease, holder, is_done = _lease_of(address), uuid4().hex.encode(), Event()
    _take(lease, holder)
    _holders[address] = holder

    def renew() -> None:
        while not is_done.wait(RENEWAL_SECONDS):
            with suppress(StorageError):  # the store may come back
                if not _read(lease).startswith(holder):
                    return
                lease.write_bytes(holder + uuid4().hex.encode())

    renewing = Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        is_done.set()
        renewing.join()
        del _holders[address]
        with suppress(StorageError):
            if _read(lease).startswith(holder):
                lease.unlink()


def check_lease(address: Address) -> None:
    """Before writing: a job that stood still for longer than its lease may have been replaced."""
    for output, holder in list(_holders.items()):
        is_inside = output.host == address.host and address.key.is_relative_to(output.key)
        if is_inside and not _read(_lease_of(output)).startswith(holder):
            raise StorageError(f"Another job has taken over {output}, so this one stops. Let the other finish.")


def _lease_of(address: Address) -> Address:
    return address.with_name(lock_name(address.name))


def _take(lease: Address, holder: bytes) -> None:
    if seen := _read(lease):
        deadline = time.monotonic() + LEASE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 3)
            if _read(lease) != seen:
                raise HeldError
        lease.write_bytes(holder)
        time.sleep(RENEWAL_SECONDS)  # of two jobs that took it together, the later keeps it
    else:
        with suppress(FileExistsError):
            lease.write_bytes(holder, exclusive=True)
    if not _read(lease).startswith(holder):
        raise HeldError


def _read(lease: Address) -> bytes:
    try:
        return lease.read_bytes()
    except FileNotFoundError:
        return b""
