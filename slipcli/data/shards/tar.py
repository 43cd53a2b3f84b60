"""Tar files as spans of members, each span with its offset and checksum."""

import hashlib
import tarfile
import zlib
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

_BLOCK = tarfile.BLOCKSIZE
_END_OF_ARCHIVE = bytes(2 * _BLOCK)
_BLANK_HEADER = tarfile.TarInfo("").tobuf(tarfile.USTAR_FORMAT)
_BLANK_SUM = int(_BLANK_HEADER[148:154], 8) - sum(_BLANK_HEADER[124:135])
_BATCH_BYTES = 2**21


class TarWriter:
    """Hashes and writes on a second thread, while the caller prepares the next samples."""

    def __init__(self, path: Path) -> None:
        self._file, self._thread = path.open("wb"), ThreadPoolExecutor(1)
        self._digest, self._offsets, self._checksums = hashlib.sha256(), [0], list[int]()
        self._batch, self._batch_size = list[bytes](), 0
        self._writing: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self._file.close()

    def add_span(self, members: Mapping[str, bytes]) -> None:
        parts = []
        for name, content in members.items():
            parts += [_header(name.encode(), len(content)), content, bytes(-len(content) % _BLOCK)]
        self._batch.append(span := b"".join(parts))
        self._batch_size += len(span)
        self._offsets.append(self._offsets[-1] + len(span))
        self._checksums.append(zlib.crc32(span))
        if self._batch_size >= _BATCH_BYTES:
            self._hand_over()

    def finish(self) -> tuple[str, list[int], list[int]]:
        """The SHA-256, offsets and CRC-32s. The last span takes in the archive's end, so no byte goes unchecked."""
        self._batch.append(_END_OF_ARCHIVE)
        self._offsets[-1] += len(_END_OF_ARCHIVE)
        self._checksums[-1] = zlib.crc32(_END_OF_ARCHIVE, self._checksums[-1])
        self._hand_over().result()
        return self._digest.hexdigest(), self._offsets, self._checksums

    def _hand_over(self) -> Future[None]:
        if self._writing:
            self._writing.result()
        self._writing = self._thread.submit(self._write, b"".join(self._batch))
        self._batch, self._batch_size = [], 0
        return self._writing

    def _write(self, batch: bytes) -> None:
        self._digest.update(batch)
        self._file.write(batch)


def read_member(span: bytes, start: int) -> tuple[str, bytes, int]:
    """Its name, its content, and where the next member starts."""
    header = tarfile.TarInfo.frombuf(span[start : start + _BLOCK], "utf-8", "strict")
    end = start + _BLOCK + header.size
    return header.name, span[start + _BLOCK : end], end + -end % _BLOCK


def _header(name: bytes, size: int) -> bytes:
    """What `TarInfo.tobuf` gives for a short name, in a tenth of the time."""
    header, digits = bytearray(_BLANK_HEADER), b"%011o" % size
    header[: len(name)], header[124:135] = name, digits
    header[148:154] = b"%06o" % (_BLANK_SUM + sum(name) + sum(digits))
    return bytes(header)
