"""Mistakes that the user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_FLAGS = {"output": "-o", "class_map": "--map", "overrides": "--set", "prompts": "--prompt"}
_names_options = False


class SlipError(Exception):
    """Shown without a traceback, so the message names the file, the record and the mend."""


class ProblemsError(SlipError):
    """Every problem of one file, so that all can be mended in one go."""

    def __init__(self, source: object, problems: Iterable[tuple[int, str]]) -> None:
        self.source = str(source)
        self.problems = sorted(problems)
        super().__init__("\n".join(f"{source}, line {line}: {problem}" for line, problem in self.problems))


@contextmanager
def naming_options() -> Iterator[None]:
    """While the command line runs, messages name its options in place of Python's keywords."""
    global _names_options
    before, _names_options = _names_options, True
    try:
        yield
    finally:
        _names_options = before


def option(keyword: str, value: object = None) -> str:
    """An argument as the caller would write it: `--min-score 0.3` and `--force`, or `min_score=0.3`, `force=True`."""
    if not _names_options:
        return f"`{keyword}`" if value is None else f"`{keyword}={value!r}`"
    flag = _FLAGS.get(keyword, f"--{keyword.replace('_', '-')}")
    return flag if value is None or value is True else f"{flag} {value}"


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put a file or record in front of any user error raised inside."""
    try:
        yield
    except SlipError as error:
        raise SlipError(f"{where}: {error}") from None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest choice, or with the choices if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower()[:200], by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    names = list(by_lower_case.values())
    return f"Choose from: {'; '.join(names[:12])}{'; ...' if len(names) > 12 else '.'}" if names else "There are none."
