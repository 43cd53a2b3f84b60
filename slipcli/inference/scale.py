"""How much to resize imagery by, so that objects look as large as they did in training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from slipcli.inference.probing import Probe as Probe
from slipcli.inference.probing import estimate_scale
from slipcli.inference.sliding_window import SlidingWindow
from slipcli.progress import note

PROBED_IMAGES = 6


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
        return self.announce(ScaleChoice(source, estimate_scale(self.window.detector, probes)))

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
