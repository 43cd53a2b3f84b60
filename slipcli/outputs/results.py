"""What was detected. Every output format is written from this."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely
from PIL import Image

from slipcli.errors import SlipError
from slipcli.outputs import conversions, maps, pictures
from slipcli.raster.base import Raster
from slipcli.raster.georeference import Georeference, GroundSizes
from slipcli.structures.boxes import Floats
from slipcli.structures.objects import Objects, Records

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from supervision import Detections

NOTEBOOK_SIDE = 1280


class ScoredValue(NamedTuple):
    value: str
    score: float  # of the prompt "category + value"


class Detection(NamedTuple):
    prompt: str  # as typed, or the category of a described object
    score: float
    box: list[float]  # xmin, ymin, xmax, ymax in the image's pixels
    attributes: dict[str, ScoredValue]  # by dimension, for a described object


@dataclass(frozen=True, eq=False, repr=False)
class ImageDetections:
    """One image's N detections, as arrays. Iterate to get each as a `Detection`. In a notebook it draws itself."""

    name: str
    width: int
    height: int
    georeference: Georeference | None
    gsd: float | None  # metres per pixel
    scale: float  # what the image was resized by for the network
    from_index: bool
    objects: Objects  # a category is a prompt, and the evidence has the score of each attribute
    labels: Sequence[str]  # all the prompts that were asked, or the categories that were described
    dimensions: Sequence[str]  # that were described
    is_oriented: bool
    polygons: Sequence[tuple[str, shapely.Geometry]] | None  # named areas of interest, in its pixels
    open_raster: Callable[[], AbstractContextManager[Raster]] = field(repr=False)

    def __len__(self) -> int:
        return len(self.objects)

    def __iter__(self) -> Iterator[Detection]:
        objects = self.objects
        rows = zip(objects.categories, objects.scores.tolist(), objects.boxes.tolist(), strict=True)
        for (prompt, score, box), values, scores in zip(rows, objects.attributes, objects.evidence, strict=True):
            yield Detection(prompt, score, box, {name: ScoredValue(own, scores[name]) for name, own in values.items()})

    def __repr__(self) -> str:
        return f"ImageDetections({self.name!r}, {self.counts})"

    @property
    def boxes(self) -> Floats:
        """(N, 4) xmin, ymin, xmax, ymax in the image's pixels."""
        return self.objects.boxes

    @property
    def outlines(self) -> Floats:
        """(N, 4, 2) corners: of the oriented boxes, or else of the upright ones."""
        return self.objects.outlines

    @property
    def scores(self) -> Floats:
        return self.objects.scores

    @property
    def prompts(self) -> Records:
        return self.objects.categories

    @property
    def counts(self) -> dict[str, int]:
        return self._count(self.prompts)

    @property
    def area_counts(self) -> dict[str, dict[str, int]]:
        """For each area of interest, the counts of the detections whose centres lie in it."""
        centres = self.objects.centres
        return {
            name: self._count(self.prompts[shapely.intersects_xy(own, centres)]) for name, own in self.polygons or ()
        }

    def measure(self) -> GroundSizes:
        """(N,) lengths and widths in metres, and bearings of the long axes in degrees; NaN where they are unknown."""
        if self.georeference and self.georeference.crs:
            return self.georeference.measure(self.outlines)
        length, width = self.objects.sides.T * (self.gsd or np.nan)
        return GroundSizes(length, width, np.full(len(self), np.nan))

    def plot(self, longest_side: int = pictures.LONGEST_SIDE) -> Image.Image:
        """The image with its detections and a legend."""
        with self.open_raster() as raster:
            return pictures.draw_detections(raster, self, longest_side)

    def to_geodataframe(self) -> "GeoDataFrame":
        """A row for each detection, in the raster's CRS, or in pixels if it has none. Needs geopandas."""
        return conversions.to_geodataframe([self])

    def to_supervision(self) -> "Detections":
        """Class ids count through `labels`. Needs supervision."""
        converted: Detections = conversions.to_supervision(self)
        return converted

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A GeoJSON feature collection, in longitude and latitude."""
        return {"type": "FeatureCollection", "features": list(maps.features_of(self))}

    def _repr_png_(self) -> bytes | None:
        try:
            picture = self.plot(NOTEBOOK_SIDE)
        except (SlipError, OSError):  # the image is gone, so the notebook shows the counts
            return None
        picture.save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    def _count(self, prompts: Records) -> dict[str, int]:
        counts = Counter(prompts)
        return {label: counts[label] for label in self.labels}
