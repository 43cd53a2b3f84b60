"""XML annotation files. Entities are refused, so that none can expand without bound or read another file."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from slipcli.data.formats.fields import Record, is_set, numbers
from slipcli.errors import SlipError
from slipcli.structures.objects import DIFFICULT

MAX_BYTES = 64_000_000


def read_xml(path: Path, root_tag: str) -> Element:
    """With every tag in lower case and without its namespace."""
    if path.stat().st_size > MAX_BYTES:
        raise SlipError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for an XML file. Split it.")
    try:
        root: Element = ElementTree.fromstring(path.read_bytes().removeprefix(BOM_UTF8).lstrip())
    except DefusedXmlException:
        raise SlipError(f"{path} declares XML entities, which slip does not expand. Remove its DOCTYPE.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise SlipError(f"{path} is not valid XML: {error}. Mend it, and save it as UTF-8.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != root_tag:
        raise SlipError(f"{path} starts with <{root.tag}>, not <{root_tag}>. Check --format, or move the file away.")
    return root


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
        records.append(record | {"ignore": DIFFICULT if is_set(text(element, "difficult")) else ""})
    return records
