"""JSON files that carry their kind and its format version."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from slipcli.errors import SlipError
from slipcli.files.locations import Location
from slipcli.files.publishing import atomic

# Of each kind of stored file that has left its first.
FORMAT_VERSIONS = {"checkpoint": 2, "detector": 3, "shards": 2, "teacher": 2, "thresholds": 2}


def format_version(kind: str) -> int:
    return FORMAT_VERSIONS.get(kind, 1)


def read_json(path: Location, *, object_pairs_hook: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=object_pairs_hook)
    except (ValueError, RecursionError) as error:
        raise SlipError(f"{path} is not valid JSON: {error}. Mend it, or write it again as UTF-8 JSON.") from None


def write_json(path: Location, content: Any, *, indent: int | None = 2) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def write_artefact(path: Location, kind: str, content: Mapping[str, Any], *, indent: int | None = 2) -> None:
    write_json(path, {"kind": kind, "format_version": format_version(kind), **content}, indent=indent)


def read_artefact(path: Location, kind: str) -> dict[str, Any]:
    """What `write_artefact` was given, provided that the file is of this kind and not from a newer slip."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int) or "kind" not in content:
        raise SlipError(f"{path} has no kind and format version, so it is not a {kind} file that slip wrote.")
    if (found := content.pop("kind")) != kind:
        raise SlipError(f"{path} is of kind '{found}', but kind '{kind}' is needed here. Check the path.")
    if (version := content.pop("format_version")) > (newest := format_version(kind)):
        raise SlipError(f"{path} has format version {version}, and this slip reads {newest}. Upgrade slip.")
    return content
