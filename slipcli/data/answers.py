"""What a person said in `slip review`: a log beside the data, which is only ever added to."""

import json
import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from slipcli.errors import SlipError
from slipcli.files import Location, format_version
from slipcli.structures.objects import DRAWN, REVIEW
from slipcli.vocabulary.dictionary import Dictionary

REVIEW_FOLDER = "review"
RIGHT, WRONG = "right", "wrong"  # the answers about a box
KIND = "answers"


class Answer(BaseModel):
    """About one dimension of one object, or about its box."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    image: str  # its name
    fingerprint: str
    id: int
    box: tuple[float, float, float, float]  # in the whole image
    category: str
    dimension: str | None  # None for the box
    value: str | None  # None if the person could not tell
    origin: Annotated[str, Field(pattern=f"^({REVIEW}|{DRAWN})$")]


class Action(BaseModel):
    """One line of the log: all that one key did."""

    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(min_length=1)]  # unique, so that a page may send it twice
    answers: list[Answer] = []
    undoes: str | None = None  # an earlier action's name
    dictionary: Dictionary | None = None  # takes the place of the data's own


def review_folder(data: Location) -> Location:
    """Inside a shard folder, or beside a COCO file."""
    is_file = data.suffix.lower() == ".json" and not data.is_dir()
    return data.with_suffix(f".{REVIEW_FOLDER}") if is_file else data / REVIEW_FOLDER


def answers_path(data: Location) -> Location:
    return review_folder(data) / "answers.jsonl"


class AnswerLog:
    """The actions on one data set, oldest first. Only the holder of its review folder may add to them."""

    def __init__(self, path: Location, actions: list[Action]) -> None:
        self.path = path
        self.actions = {action.name: action for action in actions}

    @classmethod
    def read(cls, data: Location) -> Self:
        path = answers_path(data)
        try:
            content = _without_torn_line(path.read_bytes())
        except FileNotFoundError:
            content = b""
        lines = [(number, line) for number, line in enumerate(content.splitlines(), start=1) if line.strip()]
        if lines:
            _check_heading(path, lines[0][1])
        return cls(path, [_action(path, *line) for line in lines[1:]])

    @property
    def standing(self) -> list[Action]:
        """Those that were not undone."""
        undone = {action.undoes for action in self.actions.values()}
        return [action for name, action in self.actions.items() if name not in undone]

    @property
    def answers(self) -> list[Answer]:
        """Of two about one thing, the later holds."""
        return [answer for action in self.standing for answer in action.answers]

    @property
    def dictionary(self) -> Dictionary | None:
        return next((action.dictionary for action in reversed(self.actions.values()) if action.dictionary), None)

    def add(self, action: Action) -> None:
        """Returns once the action would survive a power cut."""
        assert isinstance(self.path, Path)
        with self.path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read(1) != b"\n":  # the file is new, or a crash or an editor left its last line open
                file.seek(0)
                kept = _without_torn_line(file.read()).rstrip()
                file.truncate(len(kept))
                heading = json.dumps({"kind": KIND, "format_version": format_version(KIND)}).encode()
                file.write(b"\n" if kept else heading + b"\n")
            file.write(action.model_dump_json(exclude_defaults=True).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.actions[action.name] = action


def _without_torn_line(content: bytes) -> bytes:
    """A last line that a crash cut short was never reported as saved."""
    whole, line_end, last = content.rpartition(b"\n")
    return content if _is_json(last) else whole + line_end


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _check_heading(path: Location, line: bytes) -> None:
    heading = json.loads(line) if _is_json(line) else None
    if not isinstance(heading, dict) or heading.get("kind") != KIND or type(heading.get("format_version")) is not int:
        raise SlipError(f"{path} does not start as the answers of `slip review` do. Restore it, or move it away.")
    if (version := heading["format_version"]) > format_version(KIND):
        raise SlipError(f"{path} has format version {version}, which this slip cannot read. Upgrade slip.")


def _action(path: Location, number: int, line: bytes) -> Action:
    try:
        return Action.model_validate_json(line)
    except ValidationError as error:
        fault = error.errors()[0]["msg"]
        raise SlipError(f"{path}, line {number}, is damaged ({fault}). Restore the file, or delete the line.") from None
