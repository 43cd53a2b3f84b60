"""Finding a dictionary or class map by path or bundled name, and checking the shape of its YAML."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from slipcli.errors import SlipError, suggest
from slipcli.files import StrPath
from slipcli.vocabulary.names import fold
from slipcli.yamlfile import YamlFile


def locate(name: StrPath, bundled_folder: Path, what: str) -> Path:
    if (path := Path(str(name))).is_file():
        return path
    choices = {path.stem: path for path in sorted(bundled_folder.glob("*.yaml"))}
    if str(name).lower() in choices:
        return choices[str(name).lower()]
    raise SlipError(f"'{name}' is neither a file nor a bundled {what}. {suggest(str(name), choices)}")


def sections(file: YamlFile, required: str, *optional: str) -> dict[str, Any]:
    """The top-level entries of a file, under their lower-case keys."""
    found = {}
    for key, value in entries(file, file.content, None, f"'{required}:' at the top level"):
        if key.lower() in (required, *optional):
            found[key.lower()] = value
        else:
            file.report(key, f"unknown section '{key}'. {suggest(key, (required, *optional))}")
    if not found.get(required):
        file.report(None, f"there is nothing under '{required}:'. Put the entries there, indented.")
    return found


def entries(file: YamlFile, mapping: Any, parent: str | None, expected: str) -> Iterator[tuple[str, Any]]:
    """The entries of a mapping, which may be left empty. Keys that differ only in spelling are duplicates."""
    if not isinstance(mapping, dict | None):
        file.report(parent, f"expected {expected}" + (f" under '{parent}'." if parent else "."))
        return
    seen: dict[str, str] = {}
    for key, value in (mapping or {}).items():
        if (first := seen.setdefault(fold(key), key)) != key:
            file.report(key, f"duplicate key '{key}': case and spacing aside, it is '{first}'. Merge the two.")
        yield key, value
