"""What the page may send."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from slipcli.reviewing.checking import Filter

Queue = Literal["seed", "calibrate", "check"]
Name = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
Row = Annotated[int, Field(ge=0, lt=2**48)]

MAX_ROWS = 256


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class GridRequest(_Message):
    tab: Name
    queue: Queue
    question: NonNegativeInt
    filter: Filter = Filter()
    rows: list[Row] | None = Field(default=None, max_length=MAX_ROWS)  # the grid that the tab has, if it is to stay


class Reply(_Message):
    question: NonNegativeInt
    row: Row
    choice: NonNegativeInt | None  # None for "unknown"


class KeyPress(_Message):
    name: Name
    catalogue: str  # the key of the one that its numbers refer to
    queue: Queue
    replies: list[Reply] = Field(default=[], max_length=MAX_ROWS)
    undoes: Name | None = None
