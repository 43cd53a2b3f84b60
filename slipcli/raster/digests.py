"""Telling whether any of a raster's files has changed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import xxhash

from slipcli.files import Address, Location
from slipcli.raster.sidecars import raster_files


def digest_raster(path: Location) -> str:
    """Of the file with its sidecars and sources. For a lone local file it is that file's XXH3, which names indexes."""
    if isinstance(path, Path):
        return joint_digest([_of_content(file) for file in raster_files(path)])
    from slipcli.raster.remote import remote_sidecars

    return joint_digest([_of_version(file) for file in [path, *remote_sidecars(path)]])


def joint_digest(digests: Sequence[str]) -> str:
    return digests[0] if len(digests) == 1 else xxhash.xxh3_128_hexdigest("".join(digests).encode())


def _of_content(path: Location) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _of_version(address: Address) -> str:
    """The store's own mark of a version spares a download."""
    details = {key.lower(): value for key, value in address.details().items()}
    if not (version := details.get("etag") or details.get("last-modified")):
        return _of_content(address)
    return xxhash.xxh3_128_hexdigest(f"{address} {details['size']} {version}".encode())
