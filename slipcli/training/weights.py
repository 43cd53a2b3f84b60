"""Errors from other libraries' weight loaders."""

from collections.abc import Iterator
from contextlib import contextmanager

from slipcli.errors import SlipError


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
