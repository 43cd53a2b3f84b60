"""Running a detector over a data set, in the same way for scoring, calibration and labelling."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.data.sampling import some_scenes, spread
from slipcli.inference.scale import (
    PROBED_IMAGES,
    Probe,
    ScaleChoice,
    ScaleChooser,
    resolution_band,
    source_name,
)
from slipcli.inference.sliding_window import Scan, SlidingWindow
from slipcli.inference.tiles import TileRegions

SURVEYED_SCENES = 256


class ScannedSample(NamedTuple):
    index_in_data: int
    sample: Sample
    scale: float
    tiles: Iterator[TileRegions]  # read them before the next sample; those of a bad image raise BadImageError


class DataScanner:
    """The scale follows from the data alone, so it is the same on every rank and after an interruption."""

    def __init__(self, window: SlidingWindow, data: Dataset, *, is_like_training: bool = False) -> None:
        self.window, self._data, self._chooser = window, data, ScaleChooser(window)
        self._choices: dict[int | None, ScaleChoice] = {}
        if is_like_training or window.scale:
            return
        bands: dict[int | None, list[int]] = {}
        for index, scene in some_scenes(data, SURVEYED_SCENES).items():
            if self._chooser.known(scene.gsd) is None:
                bands.setdefault(resolution_band(scene.gsd), []).append(index)
        for band, indices in bands.items():
            probes = [Probe(data[index].raster) for index in spread(indices, PROBED_IMAGES)]
            self._choices[band] = self._chooser.from_imagery(source_name(str(data.path), band), probes)

    @property
    def scales(self) -> list[ScaleChoice]:
        """Those that were worked out from the imagery."""
        return list(self._choices.values())

    def scale_of(self, gsd: float | None) -> float:
        if known := self._chooser.known(gsd):
            return known
        band = resolution_band(gsd)
        if band in self._choices:
            return self._choices[band].scale
        if band is None or not (others := [other for other in self._choices if other is not None]):
            return self.window.detector.scale
        nearest = min(others, key=lambda other: abs(other - band))
        return float(self._choices[nearest].scale * 2.0 ** (band - nearest))

    def scan(self, indices: Iterable[int]) -> Iterator[ScannedSample]:
        indices = list(indices)
        samples = zip(indices, self._data.read(indices), strict=True)
        scans = (((index, own), Scan(own.raster, self.scale_of(own.scene.gsd))) for index, own in samples)
        for (index, sample), tiles in self.window.scan_all(scans):
            yield ScannedSample(index, sample, self.scale_of(sample.scene.gsd), tiles)
