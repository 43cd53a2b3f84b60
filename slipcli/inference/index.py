"""Regions kept on disk, so that new prompts need no image model."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128

from slipcli.errors import SlipError
from slipcli.files import atomic, read_artefact, write_artefact
from slipcli.inference.answering import TileRegions

KIND = "region index"
DESCRIPTION, REGIONS = "scene.json", "regions.npy"


class IndexEntry:
    """One image's folder in an index. It is named by a hash of the image's bytes and of all that shapes its regions,
    so an entry for another model or an earlier state of the image is never even opened."""

    def __init__(self, index: Path, image: Path, settings: Mapping[str, Any]) -> None:
        if index.is_file():
            raise SlipError(f"{index} is a file. Give --index a folder.")
        self._image, self._changed_at = image, image.stat().st_ctime_ns
        self._made_from = {"image": _digest(image), **settings}
        self._folder = index / xxh3_128(json.dumps(self._made_from).encode()).hexdigest()

    def is_whole(self) -> bool:
        """A missing or damaged entry is simply made again."""
        try:
            return read_artefact(self._folder / DESCRIPTION, KIND) == self._description(self._folder)
        except (FileNotFoundError, SlipError):
            return False

    def read(self) -> Iterator[TileRegions]:
        with (self._folder / REGIONS).open("rb") as file:
            while file.peek(1):
                yield TileRegions(*(np.load(file, allow_pickle=False) for _ in TileRegions._fields))

    def record(self, tiles: Iterable[TileRegions]) -> Iterator[TileRegions]:
        """Pass the tiles on while storing them. The entry appears once the last has passed."""
        with atomic(self._folder) as scratch:
            scratch.mkdir()
            with (scratch / REGIONS).open("wb") as file:
                for tile in tiles:
                    for array in tile:
                        np.save(file, array)
                    yield tile
            if self._image.stat().st_ctime_ns != self._changed_at:
                raise SlipError(f"{self._image} changed while it was being read. Run the command again.")
            write_artefact(scratch / DESCRIPTION, KIND, self._description(scratch))

    def _description(self, folder: Path) -> dict[str, Any]:
        return {"made_from": self._made_from, "regions": _digest(folder / REGIONS)}


def _digest(path: Path) -> str:
    """XXH3 and not SHA-256, which would take longer over a large raster than the answer does."""
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()
