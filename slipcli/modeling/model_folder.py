"""A model folder's files, which can be read without waiting for torch."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from safetensors import SafetensorError

from slipcli.errors import SlipError
from slipcli.files import StrPath, atomic, flush_to_disk, read_artefact, sha256

DESCRIPTION = "model.json"  # describes the model in full
WEIGHTS = "weights.safetensors"  # float32
RUN = "run.json"


def description_path(folder: StrPath) -> Path:
    path = Path(folder) / DESCRIPTION
    if not path.is_file():
        state = f"has no {DESCRIPTION}" if Path(folder).exists() else "does not exist"
        mend = "Give a folder written by `slip teacher tune`, `slip train` or `slip model import`."
        raise SlipError(f"The model folder {folder} {state}. {mend}")
    return path


def model_files(model: object) -> list[Path]:
    """What no output may replace, given a model's folder. A model that is already loaded has none."""
    if not isinstance(model, str | PathLike):
        return []
    return [*Path(model).glob(DESCRIPTION), *Path(model).glob("*.safetensors")]


def model_identity(folder: StrPath) -> str:
    """Changes with the weights, the dictionary and the preprocessing."""
    return hashlib.sha256((sha256(description_path(folder)) + sha256(Path(folder) / WEIGHTS)).encode()).hexdigest()


def is_finished(folder: Path) -> bool:
    if (folder / RUN).exists():
        return bool(read_artefact(folder / RUN, "run")["finished"])
    return (folder / DESCRIPTION).exists() and (folder / WEIGHTS).exists()


@contextmanager
def reading_safetensors(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, FileNotFoundError) as error:
        raise SlipError(f"{path} is missing or damaged ({error}). Restore it.") from None


@contextmanager
def writing_safetensors(path: Path) -> Iterator[Path]:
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
