"""Trying a few scales on a few windows."""

from collections.abc import Sequence
from typing import NamedTuple

import shapely

from slipcli.detector.model import Detector
from slipcli.inference.sliding_window import RasterOpener


class Probe(NamedTuple):
    open: RasterOpener
    area: shapely.Geometry | None = None


def estimate_scale(detector: Detector, probes: Sequence[Probe]) -> float:
    return detector.scale
