"""A source's files, listed once for every reader."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from slipcli.data.formats.companion import COMPANION, Companion
from slipcli.data.formats.fields import base_name
from slipcli.data.formats.folders import Locator, each_place_once, find_files, is_image, loose
from slipcli.errors import SlipError, option

_SPLIT_WORD = re.compile(r"(?<![a-z])(trainval|train(ing)?|val(id(ation)?)?|test(ing)?|calibration)(?![a-z])", re.I)

_HEAD_BYTES = 65536


@dataclass
class Layout:
    source: Path  # a folder, or one file
    image_folder: Path | None = None
    class_field: str | None = None  # the field of a vector layer that holds the class
    crs: str | None = None  # of rasters that name none
    locator: Locator = field(default_factory=Locator)
    _folders: dict[tuple[object, ...], list[Path]] = field(default_factory=dict)

    @cached_property
    def root(self) -> Path:
        is_folder = (
            self.source.is_dir() and self.source.suffix.lower() != ".gdb"
        )  # a geodatabase is one file to its user
        return self.source if is_folder else self.source.parent

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for path in find_files(self.source) if self.source.is_dir() else [self.source]:
            if not path.name.endswith(COMPANION):
                files["image" if is_image(path) else path.suffix.lower()].append(path)
        return files

    def files(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._by_suffix.get(suffix, [])]

    def json_files(self, pattern: str) -> list[Path]:
        """Those in whose opening the pattern occurs."""
        return [path for path in self.files(".json", ".geojson") if head(path, pattern)]

    @cached_property
    def images(self) -> list[Path]:
        return each_place_once(self._image_files)

    @cached_property
    def _image_files(self) -> list[Path]:
        if self.image_folder or not (self.source == self.root or is_image(self.source)):
            return list(filter(is_image, find_files(self.image_folder or self.root)))
        return self.files("image")

    @cached_property
    def companion(self) -> Companion | None:
        """Of the export that the images come from, of which the source may be one split."""
        inner = [folder.absolute() for folder in (self.root, self.image_folder) if folder]
        return Companion.find(self.source, *inner, *(outer for folder in inner for outer in folder.parents[:2]))

    def image_folders(self, annotation: Path, *names: str) -> list[Path]:
        """Beside a file for many images, then in `images/`, then in folders of these names, such as a split's."""
        bases = [self.image_folder] if self.image_folder else [annotation.parent]
        if not self.image_folder and annotation.absolute().parent.name.lower() == "annotations":
            bases.append(annotation.absolute().parent.parent)
        places = [".", "images", *names, *(f"images/{name}" for name in names), *(f"{name}/images" for name in names)]
        key = (*bases, *places)
        if key not in self._folders:
            found = (self.locator.find(base, place) for base in bases for place in [*places, "images/default"])
            self._folders[key] = list(dict.fromkeys(folder for folder in found if folder and folder.is_dir()))
        return self._folders[key]

    def find_image(self, folders: list[Path], file_name: str, *, is_unique: bool) -> Path | None:
        """A path from another machine still finds its image, if its last part `is_unique` among the annotated."""
        names = [file_name, base_name(file_name)] if is_unique else [file_name]
        tries = (self.locator.find(folder, name) for name in names for folder in folders)
        return next(filter(None, tries), None) if file_name else None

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
            mend = f"Remove one, or give {option('images')}."
            raise SlipError(f"{annotation} could describe {best} or {second}. {mend}")
        return best

    @cached_property
    def _images_by_stem(self) -> dict[str, list[Path]]:
        images = defaultdict(list)
        for path in self.images:
            images[loose(path.stem)].append(path)
        for path in sorted(set(self._image_files) - set(self.images)):  # a VRT's source may have labels of its own
            images.setdefault(loose(path.stem), [path])
        return images


def split_in(name: str) -> str | None:
    found = _SPLIT_WORD.search(name)
    return found[0].lower() if found else None


def head(path: Path, pattern: str = r"\S") -> bool:
    """Whether the pattern occurs in as much of a file as it takes to tell its format."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.search(pattern, file.read(_HEAD_BYTES)))
