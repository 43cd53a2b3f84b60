"""The files that one detection job writes, chosen by their extensions."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

from slipcli.errors import SlipError
from slipcli.files import Location, atomic
from slipcli.outputs.maps import require_georeference, write_geojson, write_geopackage
from slipcli.outputs.predictions import write_predictions
from slipcli.outputs.results import ImageDetections
from slipcli.outputs.tables import write_csv
from slipcli.raster.georeference import LONGITUDE_LATITUDE, Georeference


def _write_json(path: Path, images: Sequence[ImageDetections]) -> None:
    write_predictions(path, ((image.name, image.objects) for image in images))


_WRITERS = {".json": _write_json, ".geojson": write_geojson, ".gpkg": write_geopackage, ".csv": write_csv}
_PICTURES = (".png", ".jpg", ".jpeg")
_MAP_CRS = {".geojson": LONGITUDE_LATITUDE, ".gpkg": None}


class OutputFiles:
    """A table or map holds every image. A picture holds one, so with several images each name gets the image's."""

    def __init__(self, paths: Sequence[Location], names: Sequence[str]) -> None:
        for path in paths:
            if path.suffix.lower() not in (*_WRITERS, *_PICTURES):
                choices = ", ".join([*_WRITERS, *_PICTURES])
                raise SlipError(f"The extension of {path} names no format that slip writes. Use one of {choices}.")
        self._tables = [path for path in paths if path.suffix.lower() in _WRITERS]
        pictures = [path for path in paths if path.suffix.lower() in _PICTURES]
        self._pictures = {
            name: [path.with_name(f"{path.stem}{tag}{path.suffix}") for path in pictures]
            for name, tag in zip(names, _tags(names), strict=True)
        }
        self.paths = [*self._tables, *(path for own in self._pictures.values() for path in own)]

    def check_place(self, name: str, georeference: Georeference | None) -> None:
        for path in self._tables:
            if path.suffix.lower() in _MAP_CRS:
                require_georeference(name, georeference, _MAP_CRS[path.suffix.lower()])

    def write(self, images: Sequence[ImageDetections]) -> list[Location]:
        written = list(self._tables)
        for path in self._tables:
            with atomic(path) as scratch:
                _WRITERS[path.suffix.lower()](scratch, images)
        for image in images:
            if paths := self._pictures[image.name]:
                picture = image.plot()
                for path in paths:
                    with atomic(path) as scratch:
                        picture.save(scratch, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=92)
                written += paths
        return written


def _tags(names: Sequence[str]) -> list[str]:
    stems = [PurePath(name).stem for name in names]
    if len(stems) == 1:
        return [""]
    is_distinct = max(Counter(map(str.casefold, stems)).values()) == 1
    return [f"-{stem}" if is_distinct else f"-{number}-{stem}" for number, stem in enumerate(stems, start=1)]
