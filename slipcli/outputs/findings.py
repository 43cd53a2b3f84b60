"""What a whole detection job found."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from slipcli.errors import SlipError
from slipcli.files import Location
from slipcli.outputs import conversions, maps
from slipcli.outputs.results import ImageDetections
from slipcli.raster.footprints import overlapping_pairs

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class Findings:
    """In a notebook it draws its first image."""

    images: list[ImageDetections]
    described: bool  # no prompt was given
    min_score: float
    outputs: list[Location]
    notes: list[str]
    scales: dict[str, float]  # by source, where the scale was worked out from the imagery
    hardware: dict[str, Any]

    @cached_property
    def overlaps(self) -> list[tuple[str, str]]:
        """The names of each two images that show some of the same ground."""
        return [(self.images[a].name, self.images[b].name) for a, b in overlapping_pairs(self.images)]

    @property
    def counts(self) -> dict[str, int] | None:
        """For each prompt or category. None if images overlap, as a sum would count some objects twice."""
        return None if self.overlaps else _summed(image.counts for image in self.images)

    @property
    def area_counts(self) -> dict[str, dict[str, int]] | None:
        """The same for each area of interest that an image shows."""
        each = [image.area_counts for image in self.images]
        names = dict.fromkeys(name for own in each for name in own)
        return None if self.overlaps else {name: _summed(own.get(name, {}) for own in each) for name in names}

    def to_geodataframe(self) -> "GeoDataFrame":
        """A row for each detection, in the first raster's CRS, or in pixels if none has one. Needs geopandas."""
        return conversions.to_geodataframe(self.images)

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A GeoJSON feature collection, in longitude and latitude."""
        features = [feature for image in self.images for feature in maps.features_of(image)]
        return {"type": "FeatureCollection", "features": features}

    def _repr_png_(self) -> bytes | None:
        return self.images[0]._repr_png_()


class IncompleteError(SlipError):
    """Some images were passed over. The others' detections are in `findings`, and in the outputs."""

    def __init__(self, findings: Findings, problems: Mapping[str, str]) -> None:
        self.findings, self.problems = findings, dict(problems)
        passed_over = f"{len(problems):,} image(s) were passed over, and {len(findings.images):,} are done."
        again = " Once they are mended, the same command does only those." if findings.outputs else ""
        super().__init__("\n".join([passed_over + again, *problems.values()]))


def _summed(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for own in counts:
        total.update(own)
    return dict(total)
