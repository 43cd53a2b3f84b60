"""Paths in object storage or on a web server, with the part of pathlib's interface that slip uses."""

import errno
import io
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import total_ordering
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple, Self

from slipcli.errors import SlipError

EXTRAS = {"s3": "s3", "gs": "gs", "http": "http", "https": "http"}  # the extra that installs each scheme's library
CONNECTIONS = 32
WEB_PAUSES = (0.5, 2, 8)  # seconds between tries; s3fs and gcsfs retry by themselves, but fsspec's web client does not

# Never freed: a forked loader worker that freed its parent's would close connections that the parent is waiting on.
_file_systems: dict[int, Any] = {}


class StorageError(SlipError):
    """The fault is the store's or a stored file's, so passing over one record would not help."""


class RefusedError(StorageError):
    """For want of credentials. Some servers also say so of a file that they lack."""


class Stat(NamedTuple):
    st_size: int


@total_ordering
class Address:
    """Made by `location`. It is safe to print, store and fork with, and a store that fails is never taken for empty.

    A file that is absent raises FileNotFoundError, as a Path does. Any other failure is a StorageError.
    """

    # Not a dataclass, whose fields `asdict` would put into a result's JSON.
    __slots__ = ("_login", "host", "key", "query", "scheme")

    def __init__(self, scheme: str, host: str, key: PurePosixPath, login: str = "", query: str = "") -> None:
        self.scheme, self.host, self.key = scheme, host, key  # the host may be a bucket, and the key starts with "/"
        self._login = login  # "user:password@"
        self.query = query  # "?signature"; a folder's holds for all that is in it

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and str(self) == str(other)

    def __lt__(self, other: Self) -> bool:
        return str(self) < str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return f"Address('{self}')"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.key}".removesuffix("/")

    def __truediv__(self, name: str | PurePosixPath) -> Self:
        return self._at(self.key / name)

    @property
    def name(self) -> str:
        return self.key.name or self.host

    @property
    def stem(self) -> str:
        return self.key.stem

    @property
    def suffix(self) -> str:
        return self.key.suffix

    @property
    def parent(self) -> Self:
        return self._at(self.key.parent)

    @property
    def is_web(self) -> bool:
        """A web server can be neither listed nor written."""
        return self.scheme in ("http", "https")

    def with_name(self, name: str) -> Self:
        return self.parent / name

    def with_suffix(self, suffix: str) -> Self:
        return self.with_name(self.stem + suffix)

    def resolve(self) -> Self:
        return self

    def exists(self) -> bool:
        return self._type() is not None

    def is_file(self) -> bool:
        return self._type() == "file"

    def is_dir(self) -> bool:
        return self._type() == "directory"

    def stat(self) -> Stat:
        if (size := self.details()["size"]) is None:
            raise StorageError(f"The server does not give the size of {self}. Download the file.")
        return Stat(size)

    def details(self) -> dict[str, Any]:
        """What the store says of it, such as `size` and `ETag`."""
        return {key: value for key, value in self._ask("info").items() if key not in ("name", "url")}

    def sizes(self) -> dict[str, int]:
        """Of all that lies directly in this folder, by name."""
        try:
            entries = self._ask("ls", detail=True)
        except FileNotFoundError:
            return {}
        inside = [entry for entry in entries if entry["name"].strip("/") != f"{self.host}{self.key}".strip("/")]
        return {PurePosixPath(entry["name"]).name: entry["size"] for entry in inside}

    def iterdir(self) -> Iterator[Self]:
        return (self / name for name in self.sizes())

    def glob(self, pattern: str) -> Iterator[Self]:
        return (path for path in self.iterdir() if PurePosixPath(path.name).match(pattern))

    def read_bytes(self) -> bytes:
        return bytes(self._ask("cat_file"))

    def read_range(self, start: int, end: int) -> bytes:
        content = bytes(self._ask("cat_file", start=start, end=end)) if start < end else b""
        if len(content) > end - start:
            raise StorageError(f"The server of {self} does not serve byte ranges. Download it, or use another server.")
        return content

    def open(self, mode: Literal["rb"] = "rb", buffering: int = 2**23) -> io.BufferedReader:
        """Seekable. Each request is for at least `buffering` bytes."""
        return io.BufferedReader(_RangeReader(self), max(buffering, 1))

    def download(self, target: Path) -> None:
        self._ask("get_file", str(target))

    def upload(self, source: Path) -> None:
        self._ask("put_file", source=str(source))

    def write_bytes(self, content: bytes, *, exclusive: bool = False) -> None:
        """An object appears whole or not at all. If it is `exclusive`, one that is there raises FileExistsError."""
        self._ask("pipe_file", content, mode="create" if exclusive else "overwrite")

    def unlink(self, missing_ok: Literal[True] = True) -> None:
        with suppress(FileNotFoundError):
            self._ask("rm_file")

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """A store's folders are only parts of names."""

    def _at(self, key: PurePosixPath) -> Self:
        return type(self)(self.scheme, self.host, key, self._login, self.query)

    def _type(self) -> str | None:
        try:
            return str(self.details()["type"])
        except FileNotFoundError:
            return None

    def _ask(self, method: str, *arguments: Any, source: str | None = None, **options: Any) -> Any:
        """The libraries' errors quote signed addresses, so only their kind is passed on."""
        call = getattr(self._file_system(), method)
        url = f"{self.scheme}://{self._login}{self.host}{self.key}{self.query}"
        pauses = list(WEB_PAUSES if self.is_web else ())
        while True:
            try:
                return call(*filter(None, [source]), url, *arguments, **options)
            except Exception as error:
                failure, may_pass = self._explained(error)
            if not (may_pass and pauses):
                raise failure
            time.sleep(pauses.pop(0))

    def _file_system(self) -> Any:
        """fsspec keeps one for each process."""
        try:
            import fsspec

            options: dict[str, Any] = {"encoded": bool(self.query)} if self.is_web else {}
            if self.scheme == "s3":
                users = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
                options["config_kwargs"] = {"max_pool_connections": CONNECTIONS, **users}
            file_system = fsspec.filesystem(self.scheme, use_listings_cache=False, **options)
            return _file_systems.setdefault(id(file_system), file_system)
        except ImportError:
            raise StorageError(f"{self} needs a library. Run `pip install 'slipcli[{EXTRAS[self.scheme]}]'`.") from None

    def _explained(self, error: BaseException) -> tuple[Exception, bool]:
        """What to raise, and whether the fault may pass."""
        if self.is_web:
            error = error.__cause__ or error  # fsspec reports any failure to describe a file as its absence
        status = getattr(error, "status", None)
        if isinstance(error, FileNotFoundError) or status == 404:
            return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)), False
        if isinstance(error, FileExistsError) or "PreconditionFailed" in str(error.__cause__):
            return FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(self)), False
        if isinstance(error, PermissionError) or status in (401, 403) or "Credential" in type(error).__name__:
            mend = "Check the credentials, and that they allow this and have not expired."
            return RefusedError(f"Access to {self} was refused. {mend}"), False
        cause = f"status {status}" if status else type(error).__name__
        mend = "Check the address and the server, then run the command again."
        return StorageError(f"A request for {self} failed ({cause}). {mend}"), not status or status >= 429


class _RangeReader(io.RawIOBase):
    def __init__(self, address: Address) -> None:
        self._address, self._size, self._position = address, address.stat().st_size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        content = self._address.read_range(self._position, min(self._position + len(buffer), self._size))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
