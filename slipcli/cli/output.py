"""Results on standard output. Users' text is never read as markup or as terminal control codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

from slipcli.progress import is_first_rank

if TYPE_CHECKING:
    from rich.console import RenderableType

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    return _CONTROL_CODES.sub("\ufffd", str(text))


def print_error(message: str) -> None:
    print(f"Error: {plain(message)}", file=sys.stderr)


def print_json(result: Any) -> None:
    """Dataclasses become objects, and paths become text."""
    from slipcli.files import Address

    def encode(value: Any) -> Any:
        if is_dataclass(value) and not isinstance(value, Address):  # whose text leaves out any credentials
            return {field.name: getattr(value, field.name) for field in fields(value)}
        return str(value)

    if is_first_rank():
        print(json.dumps(result, default=encode, allow_nan=False))


def show(item: "RenderableType") -> None:
    from rich.console import Console

    if not is_first_rank():
        return
    is_text = isinstance(item, str)
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)
    console.print(plain(item) if is_text else item, soft_wrap=is_text)


def show_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], *, labels: int = 1) -> None:
    """The first `labels` columns are text; the others are figures, aligned right."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD)
    for position, name in enumerate(columns):
        table.add_column(plain(name), justify="left" if position < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    show(title)
    show(table)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"
