"""Checking and holding a job's outputs before its work starts."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from slipcli.errors import SlipError, option
from slipcli.files.addresses import Address
from slipcli.files.locations import Location, StrPath, location
from slipcli.files.locks import HeldError, leased, locked
from slipcli.files.publishing import recover


@contextmanager
def claim(*outputs: Location) -> Iterator[None]:
    """Hold these files or folders for this job alone, prove that they can be written, and clear a killed job's scratch.

    Check what is there only once they are held. Under torchrun, the first rank claims for all.
    """
    with ExitStack() as held:
        for output in dict.fromkeys(path.resolve() for path in outputs):
            try:
                held.enter_context(_in_store(output) if isinstance(output, Address) else _on_disk(output))
            except HeldError:
                mend = f"Wait for it to end, or choose another {option('output')}."
                raise SlipError(f"Another job is writing {output}. {mend}") from None
            except OSError as error:
                mend = f"Choose another {option('output')}."
                raise SlipError(f"{output} cannot be written ({error.strerror}). {mend}") from None
        yield


def refuse_inputs(*outputs: Location, inputs: Iterable[StrPath]) -> None:
    """No output may be an input, or a folder that holds one."""
    resolved = [location(path).resolve() for path in inputs]
    for output in outputs:
        place = output.resolve()
        prefix = f"{place}{'/' if isinstance(place, Address) else os.sep}"
        if any(path == place or str(path).startswith(prefix) for path in resolved):
            raise SlipError(f"{output} is, or holds, one of this job's inputs. Choose another {option('output')}.")


def refuse_overwrite(*paths: Location, force: bool, inputs: Iterable[StrPath] = ()) -> None:
    """Check output files before the work starts. Even `force` replaces none of the `inputs`."""
    for path in paths:
        if path.is_dir():
            raise SlipError(f"{path} is a folder. Give {option('output')} a file name.")
    refuse_inputs(*paths, inputs=inputs)
    for path in paths:
        if not force and path.exists():
            mend = f"Choose another {option('output')}, or pass {option('force', True)} to replace it."
            raise SlipError(f"{path} already exists. {mend}")


@contextmanager
def _on_disk(output: Path) -> Iterator[None]:
    made = [folder for folder in output.parents if not folder.exists()]
    try:
        if not (nearest := output.parents[len(made)] if output.parents else output).is_dir():
            raise NotADirectoryError(errno.ENOTDIR, f"{nearest} is a file")
        output.parent.mkdir(parents=True, exist_ok=True)
        if output.is_dir() and not os.access(output, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with locked(output) as is_new_holder:
            if is_new_holder:
                recover(output)
            yield
    finally:
        for folder in made:
            with suppress(OSError):  # it holds the output
                folder.rmdir()


@contextmanager
def _in_store(output: Address) -> Iterator[None]:
    if output.is_web:
        raise PermissionError(errno.EROFS, "a web address can only be read")
    with ExitStack() as held:
        try:
            held.enter_context(leased(output))
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, f"there is no bucket '{output.host}'") from None
        recover(output)
        yield
