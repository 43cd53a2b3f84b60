"""Lines, numbers and flags as annotation files give them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from slipcli.errors import SlipError

Record = dict[str, Any]  # one object, for Objects.from_records

MAX_COORDINATE = 1e12
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank or comments, with their numbers."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SlipError(f"{path} is not UTF-8 text. Save it with that encoding.") from None
    for number, line in enumerate(text.split("\n"), start=1):
        if (line := line.strip()) and not line.startswith("#"):
            yield number, line


def numbers(values: Any, *counts: int) -> list[float]:
    """Raises ValueError, with a phrase for the message, unless there are as many finite numbers as one of `counts`."""
    try:
        parsed = [] if isinstance(values, str) else list(map(float, values))
    except (TypeError, ValueError, OverflowError):
        parsed = []
    if len(parsed) not in counts or not sum(map(abs, parsed)) < MAX_COORDINATE:
        raise ValueError(f"expected {' or '.join(map(str, counts))} numbers, found {str(values)[:120]}")
    return parsed


def resolution(text: str) -> float | None:
    """Metres per pixel, which files also give as 'null', as nothing or as 0."""
    try:
        return max(numbers([text], 1)[0], 0) or None
    except ValueError:
        return None


def is_set(flag: object) -> bool:
    return bool(flag) and str(flag).strip().lower() not in ("", "0", "0.0", "false", "no")


def base_name(file_name: str) -> str:
    """Of a path from any system."""
    return file_name.replace("\\", "/").rpartition("/")[2]


@contextmanager
def reading(path: Path, where: str) -> Iterator[None]:
    """Name the record in which a value is missing or has the wrong form."""
    try:
        yield
    except MALFORMED as error:
        raise malformed(path, where, error) from None


def malformed(path: Path, where: str, error: Exception) -> SlipError:
    if isinstance(error, KeyError):
        return SlipError(f"{path}, {where}: {error} is missing. Add it.")
    return SlipError(f"{path}, {where}: {error}. Mend that record.")


def keep_repeats(pairs: list[tuple[str, Any]]) -> Record:
    """A JSON object in which a key that is repeated with text gets a list, so that no value is lost unseen."""
    content = dict(pairs)
    if len(content) < len(pairs):
        texts: dict[str, list[str]] = {}
        for key, value in pairs:
            if isinstance(value, str):
                texts.setdefault(key, []).append(value)
        content |= {key: values for key, values in texts.items() if len(set(values)) > 1}
    return content
