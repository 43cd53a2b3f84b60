"""A model folder's files, which can be read without waiting for torch."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors import SafetensorError

from slipcli.errors import SlipError
from slipcli.files import Address, Location, StrPath, atomic, flush_to_disk, location, read_artefact, read_json, sha256

DESCRIPTION = "model.json"  # describes the model in full
WEIGHTS = "weights.safetensors"  # float32
RUN = "run.json"
WEIGHTS_DIGEST = "weights_sha256"  # a key of the description


def description_path(folder: StrPath) -> Location:
    folder = location(folder)
    path = folder / DESCRIPTION
    if not path.is_file():
        state = f"has no {DESCRIPTION}" if folder.exists() else "does not exist"
        mend = "Give a folder written by `slip teacher tune`, `slip train` or `slip model import`."
        raise SlipError(f"The model folder {folder} {state}. {mend}")
    return path


def model_kind(folder: StrPath) -> str:
    """teacher, or else detector. Reading the description as that kind finds any fault in it."""
    stored = read_json(description_path(folder))
    return "teacher" if isinstance(stored, dict) and stored.get("kind") == "teacher" else "detector"


def model_files(model: object) -> list[Location]:
    """What no output may replace, given a model's folder. A model that is already loaded has none."""
    if not isinstance(model, str | PathLike | Address):
        return []
    return [location(model) / DESCRIPTION, location(model) / WEIGHTS]


@contextmanager
def local_model(folder: StrPath) -> Iterator[Path]:
    """The folder itself, or for an address a download that goes afterwards."""
    source = description_path(folder).parent
    if isinstance(source, Path):
        yield source
        return
    with TemporaryDirectory(prefix="slip-", ignore_cleanup_errors=True) as scratch:
        for name in (DESCRIPTION, WEIGHTS):
            with reading_safetensors(source / name):
                (source / name).download(Path(scratch) / name)
        try:
            yield Path(scratch)
        except SlipError as error:
            raise SlipError(str(error).replace(scratch, str(source))) from None


def model_identity(folder: StrPath) -> str:
    """Changes with the weights, the dictionary and the preprocessing. Damaged weights have none."""
    description, weights = description_path(folder), location(folder) / WEIGHTS
    with reading_safetensors(weights):
        digest = sha256(weights)
    stored = read_json(description)
    if isinstance(stored, dict) and stored.get(WEIGHTS_DIGEST, digest) != digest:  # version 1 has none
        mend = "Restore the folder, or finish the run that was writing it."
        raise SlipError(f"{weights} is damaged: it does not match the SHA-256 in {DESCRIPTION}. {mend}")
    return hashlib.sha256((sha256(description) + digest).encode()).hexdigest()


def is_finished(folder: Location) -> bool:
    """Whether the folder has a finished model, perhaps beside an unfinished run that is to replace it."""
    if (folder / RUN).exists():
        run = read_artefact(folder / RUN, "run")
        return bool(run["finished"]) or "replaces" in run
    return (folder / DESCRIPTION).exists() and (folder / WEIGHTS).exists()


@contextmanager
def reading_safetensors(path: Location) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, FileNotFoundError) as error:
        raise SlipError(f"{path} is missing or damaged ({error}). Restore it.") from None


@contextmanager
def writing_safetensors(path: Location) -> Iterator[Path]:
    """Gives the file to save to, which then takes the place of `path`."""
    with atomic(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        try:
            yield scratch
        except SafetensorError as error:
            raise SlipError(f"{path} could not be written ({error}). Check the disk's free space.") from None
        scratch.chmod(usual_mode)  # safetensors leaves the file readable by its owner alone
        flush_to_disk(scratch)
