"""How much to resize imagery by, so that objects look as large as they did in training."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import shapely

from slipcli.inference.probing import Prober, passing_over_bad_images
from slipcli.inference.scale_search import search_scale
from slipcli.inference.sliding_window import RasterOpener, SlidingWindow
from slipcli.progress import note

PROBED_IMAGES = 8


class Probe(NamedTuple):
    open: RasterOpener
    area: shapely.Geometry | None = None  # in its pixels


@dataclass(frozen=True)
class ScaleChoice:
    source: str
    scale: float


@dataclass(frozen=True)
class ScaleChooser:
    window: SlidingWindow

    def known(self, gsd: float | None) -> float | None:
        """The scale that was given, or else the one that brings an image to the model's ground resolution."""
        model_gsd = self.window.detector.gsd
        return self.window.scale or (gsd / model_gsd if gsd and model_gsd else None)

    def from_imagery(self, source: str, probes: Sequence[Probe]) -> ScaleChoice:
        detector, images = self.window.detector, []
        with ExitStack() as opened:
            for probe in probes:
                with passing_over_bad_images():
                    images.append((opened.enter_context(probe.open()), probe.area))
            scale = search_scale(
                Prober(detector, images).look, detector.scale, detector.config.object_sizes, len(images)
            )
        return self.announce(ScaleChoice(source, scale))

    def announce(self, choice: ScaleChoice) -> ScaleChoice:
        trained = self.window.detector.scale
        why = "as in training" if choice.scale == trained else f"worked out from the imagery; training had {trained:g}"
        note(f"Scale for {choice.source}: {choice.scale:g}, {why}.")
        return choice


def resolution_band(gsd: float | None) -> int | None:
    """Images of one place and band, a factor of two wide, are one source."""
    return round(math.log2(gsd)) if gsd else None


def source_name(place: str, band: int | None) -> str:
    return place if band is None else f"{place} (pixels near {2.0**band:.2g} m)"
