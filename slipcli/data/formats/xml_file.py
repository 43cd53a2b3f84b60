"""XML annotation files. Entities are refused, so that none can expand without bound or read another file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from slipcli.data.formats.fields import Record, is_set, numbers
from slipcli.errors import SlipError, option
from slipcli.structures.objects import DIFFICULT

MAX_BYTES = 64_000_000
MAX_STREAMED_BYTES = 1_000_000_000
_MAX_BLANK = 4096  # characters before the declaration


def read_xml(path: Path, root_tag: str) -> Element:
    """With every tag in lower case and without its namespace."""
    with _opened(path, MAX_BYTES) as file:
        root: Element = ElementTree.fromstring(file.read())
    _simplify_tags(root)
    _check_root(path, root.tag, root_tag)
    return root


def stream_xml(path: Path, root_tag: str) -> Iterator[Element]:
    """The root's children, as `read_xml` gives them. Each is let go once it has been read."""
    depth = 0
    with _opened(path, MAX_STREAMED_BYTES) as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            if not depth:
                _check_root(path, element.tag.rpartition("}")[2].lower(), root_tag)
            depth += 1 if event == "start" else -1
            if event == "end" and depth == 1:
                _simplify_tags(element)
                yield element
                element.clear()


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[TextIO]:
    """Past any blank lines, which XML forbids before its declaration."""
    if path.stat().st_size > limit:
        raise SlipError(f"{path} is larger than {limit:,} bytes, the limit for such an XML file. Split it.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            opening = file.read(_MAX_BLANK)
            file.seek(0)
            file.read(len(opening) - len(opening.lstrip()))
            yield file
    except DefusedXmlException:
        raise SlipError(f"{path} declares XML entities, which slip does not expand. Remove its DOCTYPE.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise SlipError(f"{path} is not valid XML: {error}. Mend it, and save it as UTF-8.") from None


def _simplify_tags(root: Element) -> None:
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()


def _check_root(path: Path, found: str, wanted: str) -> None:
    if found != wanted:
        mend = f"Check {option('format')}, or move the file away."
        raise SlipError(f"{path} starts with <{found}>, not <{wanted}>. {mend}")


def text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def values(element: Element, *paths: str) -> list[float]:
    found = []
    for path in paths:
        try:
            found += numbers([text(element, path)], 1)
        except ValueError:
            raise ValueError(f"<{path}> should hold a number, not '{text(element, path)[:40]}'") from None
    return found


def stated_size(root: Element, width: str, height: str) -> tuple[int, int]:
    try:
        across, down = values(root, width, height)
    except ValueError:
        return 0, 0
    return round(across), round(down)


def read_objects(path: Path, elements: Iterable[Element], read: Callable[[Element], Record]) -> list[Record]:
    records = []
    for number, element in enumerate(elements, start=1):
        try:
            record = read(element)
            if not record["category"]:
                raise ValueError("it has no class name")
        except ValueError as error:
            raise SlipError(f"{path}, object {number}: {error}. Mend that object.") from None
        records.append({"ignore": DIFFICULT if is_set(text(element, "difficult")) else ""} | record)
    return records
