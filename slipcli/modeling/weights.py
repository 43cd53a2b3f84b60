"""Pretrained weights that other libraries load."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from slipcli.errors import SlipError
from slipcli.files import sha256


@contextmanager
def loading_weights(name: object) -> Iterator[None]:
    """Hubs, archives and state dicts fail with many kinds of error, and the mend is the same for all."""
    try:
        yield
    except SlipError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:240] or type(error).__name__
        mend = "Check the name and the connection, or download the file and give its path as model.weights."
        raise SlipError(f"The weights '{name}' could not be loaded ({cause}). {mend}") from None


def weights_digest(name: str) -> str:
    """Frozen weights are not in a checkpoint, so a file of them may not change before the run resumes."""
    return sha256(Path(name)) if Path(name).is_file() else name
