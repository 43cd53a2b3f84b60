"""Atomic writes, hashes and versioned JSON."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from slipcli.errors import SlipError, option

StrPath = str | os.PathLike[str]

FORMAT_VERSIONS: dict[str, int] = {}  # of each kind of stored file that has left its first


def format_version(kind: str) -> int:
    return FORMAT_VERSIONS.get(kind, 1)


def bundled(folder: str) -> Path:
    """`attributes` or `recipes`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def claim(*outputs: Path) -> Iterator[None]:
    """Hold these files or folders for this job alone. Taking the lock also proves that they can be written."""
    from filelock import FileLock, Timeout

    with ExitStack() as locks:
        for output in dict.fromkeys(path.resolve() for path in outputs):
            try:
                output.parent.mkdir(parents=True, exist_ok=True)
                locks.enter_context(FileLock(output.with_name(f".{output.name}.lock"), blocking=False))
            except Timeout:
                mend = f"Wait for it to end, or choose another {option('output')}."
                raise SlipError(f"Another job is writing {output}. {mend}") from None
            except OSError as error:
                mend = f"Choose another {option('output')}."
                raise SlipError(f"{output} cannot be written ({error.strerror}). {mend}") from None
        yield


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that takes the place of `path` once the block has succeeded."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield scratch
        if scratch.is_dir():
            remove(path)
        scratch.replace(path)
    finally:
        remove(scratch)


def flush_to_disk(path: Path) -> None:
    """For a file that has to survive a power cut, because it replaces the only other copy."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def refuse_overwrite(*paths: Path, force: bool, inputs: Iterable[StrPath] = ()) -> None:
    """Check output files before the work starts. Even `force` replaces none of the `inputs`."""
    kept = {Path(path).resolve() for path in inputs}
    for path in paths:
        if path.resolve() in kept:
            raise SlipError(f"{path} is one of this job's inputs. Choose another -o.")
        if path.is_dir():
            raise SlipError(f"{path} is a folder. Give -o a file name.")
        if path.exists() and not force:
            raise SlipError(f"{path} already exists. Choose another -o, or pass --force to replace it.")


def read_json(path: Path, *, object_pairs_hook: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=object_pairs_hook)
    except (ValueError, RecursionError) as error:
        raise SlipError(f"{path} is not valid JSON: {error}. Mend it, or write it again as UTF-8 JSON.") from None


def write_json(path: Path, content: Any, *, indent: int | None = 2) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def write_artefact(path: Path, kind: str, content: Mapping[str, Any], *, indent: int | None = 2) -> None:
    write_json(path, {"kind": kind, "format_version": format_version(kind), **content}, indent=indent)


def read_artefact(path: Path, kind: str) -> dict[str, Any]:
    """What `write_artefact` was given, provided that the file is of this kind and not from a newer slip."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int) or "kind" not in content:
        raise SlipError(f"{path} has no kind and format version, so it is not a {kind} file that slip wrote.")
    if (found := content.pop("kind")) != kind:
        raise SlipError(f"{path} is of kind '{found}', but kind '{kind}' is needed here. Check the path.")
    if (version := content.pop("format_version")) > (newest := format_version(kind)):
        raise SlipError(f"{path} has format version {version}, and this slip reads {newest}. Upgrade slip.")
    return content
