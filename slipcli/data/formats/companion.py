"""The file beside an export that keeps what its form cannot: each image's scene, and the marks of its objects."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from slipcli.data.formats.fields import Record, reading
from slipcli.data.formats.folders import is_image
from slipcli.data.formats.marks import SAME_PLACE, category_key, extent, restored
from slipcli.data.formats.provenance import FIRST_SPARE_ID, Provenance, scene_fields
from slipcli.data.formats.source import Entry, Source
from slipcli.files import is_housekeeping, read_json, sha256
from slipcli.structures.objects import Objects
from slipcli.structures.scene import fingerprint
from slipcli.vocabulary.names import fold

COMPANION = "slip-export.json"


def folder_digest(folder: Path) -> str:
    """Of an export's file names and labels, so that replacing it never loses what somebody added or corrected."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != COMPANION)
    files = [path for path in paths if not is_housekeeping(path.name)]
    rows = [
        (path.relative_to(folder).as_posix(), path.stat().st_size if is_image(path) else sha256(path)) for path in files
    ]
    return hashlib.sha256(repr(rows).encode()).hexdigest()


def is_export_folder(folder: Path) -> bool:
    """Whether it holds an export as it was written, and nothing else."""
    content = read_json(folder / COMPANION) if (folder / COMPANION).is_file() else None
    return isinstance(content, dict) and content.get("folder") == folder_digest(folder)


@dataclass(frozen=True)
class Companion:
    path: Path
    format: str
    provenance: Provenance
    categories: list[str]
    files: dict[Path, Record]  # by the image's resolved path

    @classmethod
    def find(cls, source: Path, *folders: Path) -> Self | None:
        """That of an export in one file has the file's name before its own."""
        found = [path for folder in folders for path in sorted(folder.glob(f"*{COMPANION}"))]
        path = min(found, key=lambda path: path.name != f"{source.name}.{COMPANION}", default=None)
        if path is None:
            return None
        content = read_json(path)
        with reading(path, "which slip wrote and which may also be deleted"):
            files = {(path.parent / name).resolve(): dict(row) for name, row in content["files"].items()}
            categories = list(map(str, content["categories"]))
            return cls(path, content["format"], Provenance.from_json(content), categories, files)

    def row_of(self, image: Path | None) -> Record:
        """Empty for an image that was not exported."""
        return self.files.get(image.resolve(), {}) if image else {}

    def restore(self, source: Source) -> None:
        """For the images that still have the bytes that were exported."""
        spare_ids, is_used = count(FIRST_SPARE_ID), False
        for index, entry in enumerate(source.entries):
            row = self.row_of(entry.image)
            if entry.image and row and not entry.scene.fingerprint and row.get("bytes") == fingerprint(entry.image):
                with reading(self.path, f"the entry of {entry.image.name}"):
                    source.entries[index], is_used = self._restored(entry, row, spare_ids), True
        if is_used:
            source.provenance, source.categories = self.provenance, [*self.categories, *source.categories]

    def _restored(self, entry: Entry, row: Record, spare_ids: Iterator[int]) -> Entry:
        objects, own = entry.scene.objects, scene_fields(row)
        own.setdefault("split", None)  # not that of the folder that it was put in
        if entry.in_fractions:
            objects = objects.scaled(row["width"], row["height"])
        if "marks" in row:
            records = list(objects.records())
            if "offset" in own:
                records = [record | {"id": next(spare_ids)} for record in records]
            objects = Objects.from_records(self._marked(records, row["marks"]))
        scene = replace(entry.scene, objects=objects, image_id=row["id"], **own)
        return replace(entry, scene=scene, in_fractions=False, is_as_exported=len(objects) <= row["count"])

    def _marked(self, records: list[Record], marks: list[Record]) -> Iterator[Record]:
        """A mark belongs to the object of its class that is still where it was drawn."""
        order = sorted(marks, key=lambda mark: mark["drawn"][0])
        drawn, taken = np.reshape([mark["drawn"] for mark in order], (-1, 4)), set[int]()
        for record in records:
            place, category = np.array(extent(record)), category_key(record)
            start, end = np.searchsorted(drawn[:, 0], [place[0] - SAME_PLACE, place[0] + SAME_PLACE])
            near = start + np.flatnonzero(np.abs(drawn[start:end] - place).max(axis=1) <= SAME_PLACE)
            found = [number for number in near if number not in taken and category_key(order[number]) == category]
            taken.update(found[:1])
            yield self._with_mark(record, order[found[0]]) if found else record

    def _with_mark(self, record: Record, mark: Record) -> Record:
        """DOTA knows only that an object is ignored, and YOLO not even that."""
        if "id" in mark:
            record = record | {"id": int(mark["id"])}
        if self.format == "cvat":
            return record
        if "ignore" in mark and (self.format != "dota" or record.get("ignore")):
            record = record | {"ignore": str(mark["ignore"])}
        if fold(record["category"]) != fold(mark["class"]):  # a person chose other values
            mark = {key: value for key, value in mark.items() if key != "origins"}
        return restored(record, mark)
