"""Tar files of samples, with the offset and checksum of each sample and of its annotation."""

import hashlib
import tarfile
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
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
        self._batch, self._batch_size = list[list[bytes]](), 0
        self._writing: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self._file.close()

    def add_sample(self, image: Member, annotation: Member) -> None:
        if self._batch_size >= _BATCH_BYTES:
            self._hand_over()
        head, tail = _in_blocks(*image), b"".join(_in_blocks(*annotation))
        self.annotation_offsets.append(self.offsets[-1] + sum(map(len, head)))
        self.offsets.append(self.annotation_offsets[-1] + len(tail))
        self._batch.append([*head, tail])
        self._batch_size += self.offsets[-1] - self.offsets[-2]

    def finish(self) -> str:
        """The SHA-256. The last sample takes in the archive's end, so no byte goes unchecked."""
        self._batch[-1][-1] += _END_OF_ARCHIVE
        self.offsets[-1] += len(_END_OF_ARCHIVE)
        self._hand_over().result()
        return self._digest.hexdigest()

    def _hand_over(self) -> Future[None]:
        if self._writing:
            self._writing.result()
        self._writing = self._thread.submit(self._write, self._batch)
        self._batch, self._batch_size = [], 0
        return self._writing

    def _write(self, samples: list[list[bytes]]) -> None:
        for parts in samples:
            checksum = 0
            for part in parts:
                checksum = zlib.crc32(part, checksum)
            self.checksums.append(checksum)
            self.annotation_checksums.append(zlib.crc32(parts[-1]))
        content = b"".join(chain.from_iterable(samples))
        self._digest.update(content)
        self._file.write(content)


def read_member(span: bytes, start: int) -> tuple[str, bytes, int]:
    """Its name, its content, and where the next member starts."""
    header = tarfile.TarInfo.frombuf(span[start : start + _BLOCK], "utf-8", "strict")
    end = start + _BLOCK + header.size
    return header.name, span[start + _BLOCK : end], end + -end % _BLOCK


def _in_blocks(name: str, content: bytes) -> list[bytes]:
    header = tarfile.TarInfo(name)
    header.size = len(content)
    return [header.tobuf(tarfile.USTAR_FORMAT), content, bytes(-len(content) % _BLOCK)]
