"""DOTA: a text file for each image, with lines of `x1 y1 ... x4 y4 class [difficult]`."""

import re
from dataclasses import replace
from pathlib import Path

from slipcli.data.formats.fields import Record, is_set, numbers, read_lines, resolution
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.paired import Annotation, files_like, files_with_images, read_paired
from slipcli.data.formats.shapes import oriented
from slipcli.data.formats.source import Source
from slipcli.errors import SlipError
from slipcli.structures.objects import DIFFICULT

_OBJECT = r"(?im)^[ \t]*([-+]?\d[-+.\de]*[ \t]+){8}[^\W\d]"
_HEADER = re.compile(r"([a-z][a-z _]*):(.*)", re.I)


def recognise(layout: Layout) -> bool:
    return bool(_label_files(layout))


def read(layout: Layout) -> Source:
    source = read_paired(layout, _label_files(layout) or files_with_images(layout, ".txt"), _parse)
    return replace(source, scores_overhang=True)


def _label_files(layout: Layout) -> list[Path]:
    named = [path for path in files_with_images(layout, ".txt") if path.parent.name.lower().startswith("labeltxt")]
    return sorted({*named, *files_like(layout, ".txt", _OBJECT)})


def _parse(path: Path) -> Annotation:
    records, headers = [], {}
    for number, line in read_lines(path):
        if header := _HEADER.match(line):
            headers[header[1].strip().lower()] = header[2]
            continue
        try:
            records.append(_read_object(line.split()))
        except ValueError as error:
            form = "Write 'x1 y1 x2 y2 x3 y3 x4 y4 class difficult'."
            raise SlipError(f"{path}, line {number}: {error}. {form}") from None
    return Annotation(records, gsd=resolution(headers.get("gsd", "")))


def _read_object(words: list[str]) -> Record:
    corners, name = numbers(words[:8], 8), words[8:]
    is_difficult = is_set(name.pop()) if len(name) > 1 and name[-1].isdecimal() else False
    if not name or (len(name) > 1 and not all(any(map(str.isalpha, word)) for word in (name[0], name[-1]))):
        raise ValueError(f"expected a class after the eight numbers, found '{' '.join(words[8:])[:80]}'")
    return oriented(corners) | {"category": " ".join(name), "ignore": DIFFICULT if is_difficult else ""}
