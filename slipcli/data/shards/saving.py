"""Writing a whole shard folder, which appears complete or not at all."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from slipcli.data.answers import REVIEW_FOLDER, answers_path
from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import MANIFEST, Manifest
from slipcli.data.shards.record import ShardRecord
from slipcli.data.shards.writing import SHARD_NAME, write_shards
from slipcli.errors import SlipError, option
from slipcli.files import Address, Location, StorageError, StrPath, atomic, is_housekeeping, refuse_inputs, remove
from slipcli.vocabulary.dictionary import Dictionary

UNFINISHED = ".unfinished"  # in a folder that is written in place: it says that the loose shards there are slip's
JOB = "job.json"  # inside that, if the job can be resumed


def check_output(folder: Location, inputs: Iterable[StrPath], *, force: bool, in_parts: bool = False) -> None:
    """Before the work starts. Even `force` replaces only a folder of shards alone, or of such folders."""
    refuse_inputs(folder, inputs=inputs)
    other = f"Choose another {option('output')}"
    if folder.is_file():
        raise SlipError(f"{folder} is a file. Give {option('output')} a folder.")
    if not (names := _names(folder)):
        return
    parts = [folder / name for name in names] if in_parts else [folder]
    refuse_reviewed(*parts)
    if not all(map(_is_slips, parts)):
        raise SlipError(f"{folder} holds files that are not packed data, so slip leaves it alone. {other}.")
    if not force and any((part / MANIFEST).exists() or (part / UNFINISHED / JOB).exists() for part in parts):
        raise SlipError(f"{folder} already holds packed data. {other}, or pass {option('force', True)} to replace it.")


def refuse_reviewed(*folders: Location) -> None:
    """A person's answers cannot be made again, and other shards would not fit them."""
    for folder in folders:
        if answers_path(folder).exists():
            mend = f"Choose another {option('output')}."
            raise SlipError(f"{folder} holds answers from `slip review`, so slip leaves it alone. {mend}")


def numbered(samples: Iterable[Sample]) -> Iterator[Sample]:
    """With new image ids, from 1."""
    for number, sample in enumerate(samples, start=1):
        yield sample.with_scene(image_id=number)


def save_data(
    folder: Location,
    samples: Iterable[Sample],
    categories: list[str],
    history: list[dict[str, Any]],
    dictionary: Dictionary | None = None,
) -> Manifest:
    """Write samples to a folder that the job has claimed and checked. What it holds stays whole until the end.

    `history` is written after the last sample, so it may hold counts that are made along the way.
    """
    manifest = Manifest(categories, [], history, dictionary)
    save_parts(folder, {".": manifest}, {".": samples})
    return manifest


def save_parts(folder: Location, manifests: Mapping[str, Manifest], samples: Mapping[str, Iterable[Sample]]) -> None:
    """Write a shard folder under each name and fill in its manifest. None appears until all are written."""
    if isinstance(folder, Address):
        _save_in_store(folder, manifests, samples)
        return
    with atomic(folder) as scratch:
        scratch.mkdir()
        for name, manifest in manifests.items():
            manifest.shards = write_shards(scratch / name, samples[name])
            manifest.write(scratch / name)


def _save_in_store(folder: Address, manifests: Mapping[str, Manifest], samples: Mapping[str, Iterable[Sample]]) -> None:
    old_parts = set() if "." in manifests else _names(folder)
    for name, manifest in manifests.items():
        part = folder / name
        remove(part / UNFINISHED)
        (part / UNFINISHED / "packing").write_bytes(b"\n")
        manifest.shards = write_shards(part, samples[name], in_use=shards_in_use(part))
    for name in old_parts:  # parts of two splits would share scenes, so they are never there together
        (folder / name / UNFINISHED / "packing").write_bytes(b"\n")
        (folder / name / MANIFEST).unlink()
    for name, manifest in manifests.items():
        manifest.write(folder / name)
    for name in old_parts | manifests.keys():
        remove_unlisted(folder / name, manifests[name].shards if name in manifests else [])
        remove(folder / name / UNFINISHED)
        if not _names(folder / name):
            remove(folder / name)


def shards_in_use(folder: Location) -> set[str]:
    """Those of the finished data in a folder, if it has any."""
    try:
        return {shard.name for shard in Manifest.read(folder).shards}
    except StorageError:
        raise
    except SlipError:
        return set()


def remove_unlisted(folder: Location, listed: list[ShardRecord]) -> None:
    for name in set(filter(SHARD_NAME.fullmatch, _names(folder))) - {shard.name for shard in listed}:
        (folder / name).unlink(missing_ok=True)


def _names(folder: Location) -> set[str]:
    return {path.name for path in folder.iterdir() if not is_housekeeping(path.name)} if folder.is_dir() else set()


def _is_slips(folder: Location) -> bool:
    """A manifest alone, or tars alone, may be another tool's."""
    names = _names(folder) - {REVIEW_FOLDER}  # with no answers in it, that is only a cache
    is_marked = UNFINISHED in names or (MANIFEST in names and len(names) > 1)
    return (is_marked or not (names or folder.is_file())) and all(
        map(SHARD_NAME.fullmatch, names - {MANIFEST, UNFINISHED})
    )
