"""Writing a whole shard folder, which appears complete or not at all."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from slipcli.data.sample import Sample
from slipcli.data.shards.folder import write_shards
from slipcli.data.shards.manifest import MANIFEST, Manifest
from slipcli.errors import SlipError
from slipcli.files import atomic
from slipcli.vocabulary.dictionary import Dictionary

_SHARD_NAME = re.compile(r"shard-\d+\.tar")


def check_output(folder: Path, inputs: Iterable[Path], *, force: bool, in_parts: bool = False) -> None:
    """Before the work starts. Even `force` replaces only a folder of shards alone, or of such folders."""
    if any(path.resolve().is_relative_to(folder.resolve()) for path in inputs):
        raise SlipError(f"{folder} is, or holds, this job's input. Choose another -o.")
    if folder.is_file():
        raise SlipError(f"{folder} is a file. Give -o a folder.")
    if not (names := _names(folder)):
        return
    if not all(map(_is_packed, [folder / name for name in names] if in_parts else [folder])):
        raise SlipError(f"{folder} holds files that are not packed data, so slip leaves it alone. Choose another -o.")
    if not force:
        raise SlipError(f"{folder} already holds packed data. Choose another -o, or pass --force to replace it.")


def _names(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()} - {".DS_Store"} if folder.is_dir() else set()


def _is_packed(folder: Path) -> bool:
    names = _names(folder)
    return MANIFEST in names and len(names) > 1 and all(map(_SHARD_NAME.fullmatch, names - {MANIFEST}))


def numbered(samples: Iterable[Sample]) -> Iterator[Sample]:
    """With new image ids, from 1."""
    for number, sample in enumerate(samples, start=1):
        yield sample.with_scene(image_id=number)


def save_data(
    folder: Path,
    samples: Iterable[Sample],
    categories: list[str],
    history: list[dict[str, Any]],
    dictionary: Dictionary | None = None,
) -> Manifest:
    """`history` is written after the last sample, so it may hold counts that are made along the way."""
    with atomic(folder) as scratch:
        scratch.mkdir()
        manifest = Manifest(categories, write_shards(scratch, samples), history, dictionary)
        manifest.write(scratch)
    return manifest
