"""Mistakes that the user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class SlipError(Exception):
    """Shown without a traceback, so the message names the file, the record and the mend."""


class ProblemsError(SlipError):
    """Every problem of one file, so that all can be mended in one go."""

    def __init__(self, source: object, problems: Iterable[tuple[int, str]]) -> None:
        self.source = str(source)
        self.problems = sorted(problems)
        super().__init__("\n".join(f"{source}, line {line}: {problem}" for line, problem in self.problems))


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
