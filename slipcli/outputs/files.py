"""The files that one detection job writes, chosen by their extensions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from slipcli.errors import SlipError
from slipcli.files import atomic
from slipcli.outputs.maps import require_georeference, write_geojson, write_geopackage
from slipcli.outputs.pictures import draw_detections
from slipcli.outputs.results import ImageDetections
from slipcli.outputs.tables import write_csv, write_predictions
from slipcli.raster.base import Raster
from slipcli.raster.georeference import LONGITUDE_LATITUDE

_WRITERS = {".json": write_predictions, ".geojson": write_geojson, ".gpkg": write_geopackage, ".csv": write_csv}
_PICTURES = (".png", ".jpg", ".jpeg")
_MAP_CRS = {".geojson": LONGITUDE_LATITUDE, ".gpkg": None}


class OutputFiles:
    """A table or map holds every image. A picture holds one, so with several images each name gets the image's."""

    def __init__(self, paths: Sequence[Path], names: Sequence[str]) -> None:
        for path in paths:
            if path.suffix.lower() not in (*_WRITERS, *_PICTURES):
                choices = ", ".join([*_WRITERS, *_PICTURES])
                raise SlipError(f"The extension of {path} names no format that slip writes. Use one of {choices}.")
        self._tables = [path for path in paths if path.suffix.lower() in _WRITERS]
        pictures = [path for path in paths if path.suffix.lower() in _PICTURES]
        self._pictures = [[path.with_stem(path.stem + tag) for path in pictures] for tag in _tags(names)]
        self.paths = [*self._tables, *(path for own in self._pictures for path in own)]

    def check_raster(self, raster: Raster) -> None:
        for path in self._tables:
            if path.suffix.lower() in _MAP_CRS:
                require_georeference(raster.name, raster.georeference, _MAP_CRS[path.suffix.lower()])

    def write(
        self,
        images: Sequence[ImageDetections],
        rasters: Iterable[AbstractContextManager[Raster]],
        prompts: Sequence[str],
    ) -> None:
        for path in self._tables:
            with atomic(path) as scratch:
                _WRITERS[path.suffix.lower()](scratch, images)
        for paths, image, opening in zip(self._pictures, images, rasters, strict=True):
            if paths:
                with opening as raster:
                    picture = draw_detections(raster, image, prompts)
                for path in paths:
                    with atomic(path) as scratch:
                        picture.save(scratch, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=92)


def _tags(names: Sequence[str]) -> list[str]:
    stems = [Path(name).stem for name in names]
    if len(stems) == 1:
        return [""]
    is_distinct = max(Counter(map(str.casefold, stems)).values()) == 1
    return [f"-{stem}" if is_distinct else f"-{number}-{stem}" for number, stem in enumerate(stems, start=1)]
