"""Regions kept on disk, so that new prompts need no image model."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128

from slipcli.errors import SlipError
from slipcli.files import atomic, read_artefact, write_artefact
from slipcli.inference.tiles import TileRegions

KIND = "region index"
DESCRIPTION, REGIONS = "scene.json", "regions.npy"


def key_of(made_from: object) -> str:
    return xxh3_128(json.dumps(made_from).encode()).hexdigest()


@dataclass(frozen=True)
class Index:
    """Each thing in it is named by a hash of all that it was made from, so that one for another model or an earlier
    state of an image is never even opened. Any number of jobs may share it."""

    folder: Path

    def entry(self, made_from: Mapping[str, Any], *, is_oriented: bool) -> "IndexEntry":
        return IndexEntry(self.folder / key_of(made_from), made_from, is_oriented)

    def read_scale(self, made_from: object) -> float | None:
        with suppress(FileNotFoundError, SlipError, KeyError):
            return float(read_artefact(self._scale_file(made_from), "scale")["scale"])
        return None

    def write_scale(self, made_from: object, scale: float) -> None:
        write_artefact(self._scale_file(made_from), "scale", {"scale": scale})

    def _scale_file(self, made_from: object) -> Path:
        return self.folder / "scales" / f"{key_of(made_from)}.json"


@dataclass(frozen=True)
class IndexEntry:
    """One image's regions."""

    folder: Path
    made_from: Mapping[str, Any]
    is_oriented: bool

    def is_whole(self) -> bool:
        """A missing or damaged entry is simply made again."""
        try:
            return read_artefact(self.folder / DESCRIPTION, KIND) == self._description(self.folder)
        except (FileNotFoundError, SlipError):
            return False

    def read(self) -> Iterator[TileRegions]:
        arrays = len(TileRegions._fields) - (not self.is_oriented)
        with (self.folder / REGIONS).open("rb") as file:
            while file.peek(1):
                yield TileRegions(*(np.load(file, allow_pickle=False) for _ in range(arrays)))

    def record(self, tiles: Iterable[TileRegions], check_unchanged: Callable[[], None]) -> Iterator[TileRegions]:
        """Pass the tiles on while storing them. The entry appears once the last has passed."""
        with atomic(self.folder, shared=True) as scratch:
            scratch.mkdir()
            with (scratch / REGIONS).open("wb") as file:
                for tile in tiles:
                    for array in tile:
                        if array is not None:
                            np.save(file, array)
                    yield tile
            check_unchanged()
            write_artefact(scratch / DESCRIPTION, KIND, self._description(scratch))

    def _description(self, folder: Path) -> dict[str, Any]:
        with (folder / REGIONS).open("rb", buffering=0) as file:
            return {"made_from": self.made_from, "regions": hashlib.file_digest(file, xxh3_128).hexdigest()}
