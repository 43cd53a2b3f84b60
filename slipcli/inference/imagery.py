"""From what a user names as imagery to the scenes to scan."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from slipcli.data.formats.folders import IMAGE_SUFFIXES, find_images, is_image
from slipcli.errors import SlipError, option
from slipcli.files import Address, Location, StorageError, location
from slipcli.inference.sliding_window import RasterOpener
from slipcli.inference.tiles import pixel_aspect
from slipcli.raster.base import Raster
from slipcli.raster.footprints import touching_groups
from slipcli.raster.georeference import Georeference
from slipcli.raster.memory import as_raster
from slipcli.raster.mosaic import open_mosaic
from slipcli.raster.opening import open_raster
from slipcli.raster.sidecars import raster_files, without_vrt_sources


@dataclass(frozen=True, eq=False)
class SceneFile:
    """A raster that has been opened once, and closed again."""

    name: str
    open: RasterOpener
    paths: Sequence[Location]  # none for an image in memory, and several for a mosaic
    width: int
    height: int
    georeference: Georeference | None
    gsd: float | None
    aspect: float  # of a pixel on the ground

    @classmethod
    def of(cls, name: str, opener: RasterOpener, paths: Sequence[Location], gsd: float | None) -> Self:
        with opener() as raster:
            size, gsd = (raster.width, raster.height), gsd or raster.gsd
            return cls(name, opener, paths, *size, raster.georeference, gsd, pixel_aspect(raster))

    def files(self) -> Iterator[Location]:
        """With sidecars, and the sources of a VRT."""
        for path in self.paths:
            yield from raster_files(path) if isinstance(path, Path) else [path]

    def digest(self) -> str | None:
        with self.open() as raster:
            return raster.digest()


def list_imagery(given: Iterable[Any]) -> list[Any]:
    """Files, and images in memory. Folders are searched, and a file that is named twice is kept once."""
    found: dict[object, Any] = {}
    for item in given:
        if not isinstance(item, str | PathLike | Address):
            found[len(found)] = item
            continue
        for path in _images_at(location(item)):
            found.setdefault(path.resolve(), path)
    if not found:
        raise SlipError("There is nothing to detect in. Give an image, or a folder of images.")
    return list(found.values())


def _images_at(place: Location) -> Sequence[Location]:
    if place.is_file():
        return [place]
    if not place.is_dir():
        raise SlipError(f"{place} does not exist. Give an image, or a folder of images.")
    paths: Sequence[Location]
    if isinstance(place, Path):
        paths = without_vrt_sources(find_images(place))
    else:
        paths = sorted((child for child in place.iterdir() if is_image(Path(child.name))), key=str)
    if not paths:
        raise SlipError(f"{place} holds no image. slip looks for {', '.join(sorted(IMAGE_SUFFIXES))}.")
    return paths


@dataclass(frozen=True)
class Imagery:
    """How images are read."""

    gsd: float | None = None  # overrides a raster's own
    bands: Sequence[int] | None = None
    nodata: float | None = None
    crs: Any = None
    transform: Any = None  # of images in memory
    ignore_exif: bool = False

    def scenes(self, images: Sequence[Any], *, mosaic: bool) -> tuple[list[SceneFile], dict[str, str]]:
        """Those that open, and what is wrong with each of the others."""
        scenes, problems = [], {}
        for number, image in enumerate(images):
            if not isinstance(image, Path | Address):
                name = str(getattr(image, "name", None) or f"array{number}")
                scenes.append(SceneFile.of(name, partial(self._in_memory, image), [], self.gsd))
                continue
            try:
                scenes.append(SceneFile.of(str(image), partial(self._open, image), [image], self.gsd))
            except StorageError:
                raise
            except (SlipError, OSError) as error:
                problems[str(image)] = str(error)
        return self._joined(scenes) if mosaic else scenes, problems

    def _joined(self, scenes: list[SceneFile]) -> list[SceneFile]:
        for scene in scenes:
            if not (scene.paths and scene.georeference and scene.georeference.crs):
                mend = f"Give georeferenced files, with {option('crs')} if they name none, or leave out the mosaic."
                raise SlipError(f"{scene.name} has no place on the ground, which {option('mosaic')} needs. {mend}")
        joined = []
        for group in touching_groups(scenes):
            paths = [scenes[number].paths[0] for number in group]
            opener = partial(open_mosaic, paths, bands=self.bands, nodata=self.nodata, crs=self.crs)
            name = f"mosaic of {paths[0]} and {len(paths) - 1:,} more"
            joined.append(SceneFile.of(name, opener, paths, self.gsd) if len(paths) > 1 else scenes[group[0]])
        return joined

    @contextmanager
    def _in_memory(self, image: Any) -> Iterator[Raster]:
        with as_raster(image, transform=self.transform, crs=self.crs, bands=self.bands, nodata=self.nodata) as raster:
            yield raster

    @contextmanager
    def _open(self, path: Location) -> Iterator[Raster]:
        with open_raster(path, bands=self.bands, nodata=self.nodata, crs=self.crs) as raster:
            if raster.orientation in range(2, 9) and not self.ignore_exif:
                raise SlipError(
                    f"{path} has an EXIF rotation (orientation {raster.orientation}), so programs disagree on where "
                    f"its pixels are. Save it upright, or pass {option('ignore_exif', True)} to take them as stored."
                )
            yield raster
