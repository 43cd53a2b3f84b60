"""Long JSON lists, written as they come."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


def write_records(path: Path, records: Iterable[Mapping[str, Any]], before: str = "", after: str = "") -> None:
    """One record a line. `before` and `after` are the JSON text around the list."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{before}[")
        file.writelines(f"{',' if number else ''}\n{encode(record)}" for number, record in enumerate(records))
        file.write(f"\n]{after}\n")
