"""A source's files, listed once for every reader."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from slipcli.data.formats.folders import Locator, find_files, find_images, is_image, loose
from slipcli.errors import SlipError

_SPLIT_WORD = re.compile(r"(?<![a-z])(trainval|train(ing)?|val(id(ation)?)?|test(ing)?|calibration)(?![a-z])", re.I)

_HEAD_BYTES = 65536


@dataclass
class Layout:
    source: Path  # a folder, or one file
    image_folder: Path | None = None
    class_field: str | None = None  # the GeoJSON property that holds the class
    dimensions: frozenset[str] = frozenset()  # folded: GeoJSON properties with these names are attributes
    locator: Locator = field(default_factory=Locator)

    @cached_property
    def root(self) -> Path:
        return self.source if self.source.is_dir() else self.source.parent

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for path in find_files(self.source) if self.source.is_dir() else [self.source]:
            files["image" if is_image(path) else path.suffix.lower()].append(path)
        return files

    def files(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._by_suffix.get(suffix, [])]

    def json_files(self, pattern: str) -> list[Path]:
        """Those in whose opening the pattern occurs."""
        return [path for path in self.files(".json", ".geojson") if re.search(pattern, head(path))]

    @cached_property
    def images(self) -> list[Path]:
        if self.image_folder or not (self.source.is_dir() or is_image(self.source)):
            return find_images(self.image_folder or self.root)
        return self.files("image")

    def name(self, path: Path) -> str:
        """The path within the source."""
        for base in filter(None, (self.image_folder, self.root)):
            if path.parts[: len(base.parts)] == base.parts and (base.parts or not path.is_absolute()):
                return "/".join(path.parts[len(base.parts) :])
        return path.as_posix()

    def split_of(self, path: Path) -> str | None:
        """The outermost folder above a file that is named like a split."""
        return split_in(self.name(path).rpartition("/")[0])

    def namesakes(self, stem: str) -> list[Path]:
        return self._images_by_stem.get(loose(stem), [])

    def image_for(self, annotation: Path, stem: str | None = None) -> Path | None:
        """The image of the same name, unless of another split; of several, the one in the most similar folders."""
        split = self.split_of(annotation) or ""
        splits = {image: self.split_of(image) or "" for image in self.namesakes(stem or annotation.stem)}
        candidates = [image for image, other in splits.items() if split in other or other in split]
        if len(candidates) < 2:
            return next(iter(candidates), None)
        folders = set(self.name(annotation).lower().split("/")[:-1])

        def likeness(image: Path) -> tuple[int, bool, int]:
            parts = self.name(image).lower().split("/")[:-1]
            return len(folders.intersection(parts)), any("images" in part for part in parts), -len(parts)

        best, second, *_ = sorted(candidates, key=likeness, reverse=True)
        if likeness(best) == likeness(second):
            raise SlipError(f"{annotation} could describe {best} or {second}. Remove one, or give --images.")
        return best

    @cached_property
    def _images_by_stem(self) -> dict[str, list[Path]]:
        images = defaultdict(list)
        for path in self.images:
            images[loose(path.stem)].append(path)
        return images


def split_in(name: str) -> str | None:
    found = _SPLIT_WORD.search(name)
    return found[0].lower() if found else None


def head(path: Path) -> str:
    """Enough of a file to tell its format by."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_HEAD_BYTES)
