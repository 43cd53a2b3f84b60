"""Pretrained weights that other libraries load."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import PlainSerializer

from slipcli.errors import SlipError
from slipcli.files import Address, location, sha256


def printable(name: str) -> str:
    """With no credentials, if it is an address."""
    return str(place) if isinstance(place := location(name), Address) else name


WeightsName = Annotated[str, PlainSerializer(printable, when_used="json")]  # a file, an address or a library's tag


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
        raise SlipError(f"The weights '{printable(str(name))}' could not be loaded ({cause}). {mend}") from None


def weights_digest(name: str) -> str:
    """Frozen weights are not in a checkpoint, so a file of them may not change before the run resumes."""
    return sha256(location(name)) if location(name).is_file() else name
