"""Finding files in a user's folders."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from slipcli.raster.sidecars import without_vrt_sources

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".j2k", ".vrt"})

_CLUTTER = (".", "__MACOSX")


def find_images(folder: Path) -> list[Path]:
    """Every image in a folder and below it, in a fixed order."""
    return each_place_once([path for path in find_files(folder) if is_image(path)])


def each_place_once(images: list[Path]) -> list[Path]:
    """A VRT stands for its sources."""
    return without_vrt_sources(images) if any(image.suffix.lower() == ".vrt" for image in images) else images


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def find_files(folder: Path, ancestors: frozenset[str] = frozenset()) -> Iterator[Path]:
    """Hidden files are left out. Links are followed, unless they lead back up."""
    real = os.path.realpath(folder)
    if real in ancestors:
        return
    with os.scandir(folder) as listing:
        children = sorted((child.name, child.is_dir()) for child in listing if not child.name.startswith(_CLUTTER))
    for name, is_folder in children:
        if is_folder:
            yield from find_files(folder / name, ancestors | {real})
        else:
            yield folder / name


def loose(name: str) -> str:
    """The same for file names that Windows or macOS takes for one."""
    return unicodedata.normalize("NFC", name).casefold()


class Locator:
    """Finds files by the names that annotations give them, whatever their letter case, accents and slashes."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, str]] = {}

    def find(self, folder: Path, name: str) -> Path | None:
        name = name.replace("\\", "/")
        if os.path.exists(exact := folder / name):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return exact
        for part in Path(name).parts:
            if part != ".." and not (part := self._listing(folder).get(loose(part), "")):
                return None
            folder = folder / part
        return folder

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            children = sorted(folder.iterdir()) if folder.is_dir() else []
            self._listings[folder] = {loose(child.name): child.name for child in children}
        return self._listings[folder]
