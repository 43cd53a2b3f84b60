"""Tar files of samples, with the offset and checksum of each sample and of its annotation."""

import hashlib
import tarfile
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

_BLOCK = tarfile.BLOCKSIZE
_END_OF_ARCHIVE = bytes(2 * _BLOCK)
_BATCH_BYTES = 2**21

Member = tuple[str, bytes]  # its name and content


class TarWriter:
    """Hashes and writes on a second thread, while the caller prepares the next samples."""

    def __init__(self, path: Path) -> None:
        self._file, self._thread = path.open("wb"), ThreadPoolExecutor(1)
        self.offsets, self.checksums = [0], list[int]()
        self.annotation_offsets, self.annotation_checksums = list[int](), list[int]()
        self._digest = hashlib.sha256()
        self._batch, self._batch_size = list[bytes](), 0
        self._writing: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self._file.close()

    def add_sample(self, image: Member, annotation: Member) -> None:
        head, tail = _in_blocks(*image), _in_blocks(*annotation)
        self.annotation_offsets.append(self.offsets[-1] + len(head))
        self.annotation_checksums.append(zlib.crc32(tail))
        self.offsets.append(self.annotation_offsets[-1] + len(tail))
        self.checksums.append(zlib.crc32(tail, zlib.crc32(head)))
        self._batch += [head, tail]
        self._batch_size += len(head) + len(tail)
        if self._batch_size >= _BATCH_BYTES:
            self._hand_over()

    def finish(self) -> str:
        """The SHA-256. The last sample takes in the archive's end, so no byte goes unchecked."""
        self._batch.append(_END_OF_ARCHIVE)
        self.offsets[-1] += len(_END_OF_ARCHIVE)
        for checksums in (self.checksums, self.annotation_checksums):
            checksums[-1] = zlib.crc32(_END_OF_ARCHIVE, checksums[-1])
        self._hand_over().result()
        return self._digest.hexdigest()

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


def _in_blocks(name: str, content: bytes) -> bytes:
    header = tarfile.TarInfo(name)
    header.size = len(content)
    return b"".join([header.tobuf(tarfile.USTAR_FORMAT), content, bytes(-len(content) % _BLOCK)])
