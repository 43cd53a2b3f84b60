"""One YOLO label file."""

from functools import cache
from pathlib import Path

import numpy as np

from slipcli.data.formats.fields import Record, numbers, read_lines
from slipcli.data.formats.shapes import oriented, outlined
from slipcli.data.formats.source import ReadCounts
from slipcli.data.formats.yolo_config import Names
from slipcli.errors import SlipError
from slipcli.raster.opening import open_raster
from slipcli.structures.objects import Objects

_MAX_FRACTION = 2  # a box may stick out of its image, but beyond this the numbers are pixels
_TRACKED_LENGTHS = (7, 11)  # a class, a box or four corners, a confidence and a track's number


def read_label_file(path: Path | None, names: Names, image: Path | None, tally: ReadCounts) -> Objects:
    """In fractions of the image, which is opened only if a polygon's smallest rectangle needs its size."""
    lines = [(number, line.split()) for number, line in read_lines(path)] if path else []
    if lines and all(_is_tracked(words) for _, words in lines):
        lines = [(number, words[:-1]) for number, words in lines]
        tally.passed_over["the track number after the confidence"] += len(lines)
    size, records = cache(_shown_size), []
    for number, words in lines:
        try:
            record, values = _read_line(words, names)
        except ValueError as error:
            form = "Write 'class cx cy w h' or 'class x1 y1 ... x4 y4', as fractions of the image."
            raise SlipError(f"{path}, line {number}: {error}. {form}") from None
        if len(values) == 4:
            x, y, width, height = values
            records.append(record | {"box": [x - width / 2, y - height / 2, x + width / 2, y + height / 2]})
        else:
            records.append(record | (oriented(values) if len(values) == 8 else _segment(values, size(image))))
    return Objects.from_records(records)


def _is_tracked(words: list[str]) -> bool:
    """A polygon's last y is a fraction, and so is 1 only at the image's edge."""
    if len(words) not in _TRACKED_LENGTHS or not words[-1].isdecimal():
        return False
    return words[-1] not in ("0", "1") or (words[-1] == "1" and len(words) == _TRACKED_LENGTHS[0])


def _read_line(words: list[str], names: Names) -> tuple[Record, list[float]]:
    number, *values = numbers(words, *([len(words)] if len(words) > 5 else [5, 9]))
    if names and number not in names:
        raise ValueError(f"class {words[0]} is not among the {len(names)} names")
    if number < 0 or not number.is_integer():
        raise ValueError(f"{words[0]} is not a class's number")
    record: Record = {"category": names[int(number)] if names else str(int(number))}
    if len(values) % 2:  # a detector's confidence comes last, and so does a track's number or a flag
        record["score"] = last = values.pop()
        if not (0 <= last <= 1 or (last > 0 and last.is_integer())):
            raise ValueError(f"column {len(words)} holds {last:g}, which is no confidence, and angles are not read")
    if max(values) > _MAX_FRACTION:
        raise ValueError(f"{max(values):g} is not a fraction")
    return record, values


def _segment(values: list[float], size: tuple[int, int]) -> Record:
    """A rectangle in fractions would be none in pixels."""
    shape = outlined(np.reshape(values, (-1, 2)) * size)
    return {"box": oriented(values)["box"]} | ({"corners": shape["corners"] / size} if "corners" in shape else {})


def _shown_size(image: Path | None) -> tuple[int, int]:
    if image is None:
        return 1, 1
    with open_raster(image) as raster:
        return (raster.height, raster.width) if raster.orientation > 4 else (raster.width, raster.height)
