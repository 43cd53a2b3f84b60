"""The images of an export: their names, and their files."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path, PurePosixPath

from slipcli.data.formats.folders import Locator, is_image, loose
from slipcli.data.sample import Sample
from slipcli.errors import SlipError
from slipcli.files import atomic
from slipcli.structures.scene import Scene, fingerprint

_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*\ud800-\udfff]|^\.')
_MAX_NAME_BYTES = 200
_COMMON_FORMATS = ("jpg", "png", "bmp", "webp", "tif")


def file_name_of(scene: Scene, extension: str | None = None) -> str:
    """The scene's name as a relative path that leads nowhere but down, with a tile's offset."""
    parts = [part for part in re.split(r"[/\\]", scene.name) if part.strip(". ")] or ["image"]
    path = PurePosixPath(*(_shortened(_UNSAFE.sub("_", part)) for part in parts[-8:]))
    if scene.offset:
        return str(path.with_name(f"{path.stem}_x{scene.offset[0]:d}_y{scene.offset[1]:d}.{extension or 'png'}"))
    is_picture = is_image(Path(path)) and path.suffix.lower() != ".vrt"
    return str(path) if is_picture or not extension else f"{path}.{extension}"


class FlatNames:
    """File names for one folder, with distinct stems, since label files are found by the stem."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, scene: Scene, extension: str | None) -> str:
        name = PurePosixPath(file_name_of(scene, extension))
        stems = chain([name.stem], (f"{name.stem}_{number}" for number in count(len(self._taken) + 1)))
        stem = next(stem for stem in stems if loose(stem) not in self._taken)
        self._taken.add(loose(stem))
        return f"{stem}.{extension}" if extension else f"{stem}{name.suffix or '.png'}"


def as_tools_show_it(sample: Sample) -> Sample:
    """A PNG of what slip sees, where other tools would turn the picture by its EXIF tag, or not know its bands."""
    with sample.raster() as raster:
        if raster.orientation == 1 and raster.stretch is None and sample.extension in _COMMON_FORMATS:
            return sample
        picture, file = raster.image(), io.BytesIO()
        picture.save(file, "PNG", compress_level=1, exif=b"")
    return Sample(replace(sample.scene, stretch=None), file.getvalue(), "png")


def save_images(folder: Path, samples: Iterable[Sample]) -> Iterator[tuple[str, Scene]]:
    """Into `images/`, in their own folders. Yields each scene with its file's name."""
    locator = Locator()
    for sample in samples:
        yield save_image(folder, file_name_of(sample.scene, sample.extension), sample.encoded, locator), sample.scene


def save_image(folder: Path, file_name: str, encoded: bytes, locator: Locator) -> str:
    """No file is ever replaced: an image whose name is taken by another gets a longer one, which is returned."""
    name = PurePosixPath(file_name)
    for choice in map(str, (name, name.with_stem(f"{name.stem}_{fingerprint(encoded)}"))):
        target = folder / in_images(choice)
        if all(_is_free_for(rival, encoded) for rival in filter(None, [locator.find(folder, choice), target])):
            break
    else:
        raise SlipError(f"{target} already exists, and is another image. Export into another folder.")
    if not target.exists():
        with atomic(target) as scratch:
            scratch.write_bytes(encoded)
    return choice


def in_images(file_name: str) -> str:
    return file_name if file_name.startswith("images/") else f"images/{file_name}"


def _is_free_for(path: Path, content: bytes) -> bool:
    return path.read_bytes() == content if path.is_file() else not (path.exists() or path.is_symlink())


def _shortened(part: str) -> str:
    return part.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").lstrip(".")
