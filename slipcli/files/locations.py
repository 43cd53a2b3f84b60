"""What the user typed as a path or an address, and what can be done with either."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from slipcli.errors import SlipError
from slipcli.files.addresses import EXTRAS, Address

Location = Path | Address
StrPath = str | os.PathLike[str] | Address

# A Path has made one slash of the two.
_SCHEME = re.compile(rf"({'|'.join(EXTRAS)}):/+|([a-z][a-z0-9+]+)://", re.I)
_PARTS = re.compile(r"([^/?#]*@|)([^/?#]*)([^?#]*)(\?[^#]*|)")


def location(typed: StrPath) -> Location:
    """An Address for `s3://`, `gs://` and `http(s)://`, else a Path. Never give it text from inside a data file."""
    if isinstance(typed, Address):
        return typed
    text = os.fspath(typed)
    if not (found := _SCHEME.match(text)):
        return Path(text)
    if found[2]:
        raise SlipError(f"slip does not open {found[2]}:// addresses. Give a path, or s3://, gs:// or https://.")
    scheme, rest = found[1].lower(), text[found.end() :]
    parts = _PARTS.match(rest)
    assert parts
    login, host, key, query = parts.groups()
    if not re.fullmatch(r"([\w.-]+|\[[\w:.]+\])(:\d+)?", host):
        raise SlipError(f"The {scheme}:// address names no bucket or server. Write it as {scheme}://NAME/PATH.")
    address = Address(scheme, host, PurePosixPath(key or "/"), login, query)
    if not address.is_web and (login or query):
        raise SlipError(f"{address} cannot carry credentials or options. Set them in the environment.")
    return address


def local_path(typed: StrPath) -> Path:
    """For what has to be on a disk."""
    path = location(typed)
    if isinstance(path, Address):
        raise SlipError(f"{path} is an address, and a path on this machine is needed here.")
    return path


def bundled(folder: str) -> Path:
    """`attributes` or `recipes`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def sha256(path: Location) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_sizes(folder: Location) -> dict[str, int]:
    """By name, from one listing. A folder that is not there has none."""
    if isinstance(folder, Address):
        return folder.sizes()
    return {path.name: path.stat().st_size for path in folder.glob("*") if path.is_file()}


def read_range(path: Location, start: int, end: int) -> bytes:
    if isinstance(path, Address):
        return path.read_range(start, end)
    with path.open("rb") as file:
        file.seek(start)
        return file.read(end - start)


@contextmanager
def local_copy(path: Location) -> Iterator[Path]:
    """A file on this machine, for a library that needs one: the file itself, or a download that goes afterwards."""
    if isinstance(path, Path):
        yield path
        return
    with TemporaryDirectory(prefix="slip-") as folder:
        path.download(Path(folder) / path.name)
        yield Path(folder) / path.name


def remove(path: Location) -> None:
    """A file, or a folder with all that it holds, if it is there."""
    if not path.is_dir():
        path.unlink(missing_ok=True)
    elif isinstance(path, Path):
        shutil.rmtree(path)
    else:
        for entry in path.iterdir():
            remove(entry)
        path.unlink()  # some stores have real folders
